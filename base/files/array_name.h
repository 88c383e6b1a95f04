/* "night.fits[FLAT]" names one of the arrays in a file. */
#pragma once

#include <limits.h>

struct array_name {
    char file[PATH_MAX];
    char member[256]; /* what stood in the brackets, or "" */
};

/* The brackets are part of the file's name if a file of that whole name exists. */
struct array_name array_name_split(const char *path);
