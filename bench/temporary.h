/* The benchmark's temporary folder and its two names of rings. There is one at a time. */
#pragma once

#include "base/core/error.h"

#include <limits.h>

#define TEMPORARY_RINGS 2

/* In $TMPDIR. Until temporary_close(), a signal that ends the process removes it all. */
bool temporary_open(struct error *error);
void temporary_close(void); /* does nothing if there is none */

struct temporary_path {
    char text[PATH_MAX];
};

struct temporary_path temporary_path(const char *name);
const char *temporary_ring(int index);

/* A file, or a folder with all that is in it. */
void temporary_remove(const char *name);
