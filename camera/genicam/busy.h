/* A camera may answer any request with BUSY, which means "ask again". Aravis takes it for a
 * refusal, in the middle of whatever it was doing. */
#pragma once

#include <arv.h>

/* From now on every device of that class asks again, for up to three seconds. */
void busy_install_retries(GType type);
