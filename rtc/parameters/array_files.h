/* The files of arrays that came from memory. */
#pragma once

#include "rtc/parameters/setup.h"

/* A path that no other array has had. Nothing is written yet. */
const char *array_files_name(const struct config *config, const char *key, char path[PATH_MAX]);
