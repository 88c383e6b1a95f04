/* Records into a folder, through every restart of the service. */
#pragma once

#include "tools/record/folder.h"
#include "tools/record/source.h"

/* Until the plan is met or a signal comes; fails if the folder does. It takes an open source, which
 * the caller closes afterwards. */
bool record_night(struct record_folder *folder, struct record_source *source,
                  const char *socket_path, struct record_plan *plan, struct error *error);
