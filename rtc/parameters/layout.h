/* A setup's sensors and mirrors, as ao/ takes them. */
#pragma once

#include "base/layout/system_layout.h"
#include "rtc/parameters/setup.h"

/* Its texts are the setup's. The caller frees it, whether this failed or not. */
bool setup_layout(struct system_layout *layout, const struct setup *setup, struct error *error);
