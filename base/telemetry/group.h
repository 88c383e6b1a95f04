/* The group with which a socket or a ring is shared. */
#pragma once

#include "base/core/error.h"

#include <sys/types.h>

/* By name or number; this process must be able to give files to it. NULL and "" are RING_NO_GROUP.
 */
bool group_find(const char *name, gid_t *group, struct error *error);
