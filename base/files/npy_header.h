/* The start of numpy's .npy: magic, version, the length of a Python dictionary, the dictionary. */
#pragma once

#include "base/core/array.h"
#include "base/files/numbers.h"

#include <stdio.h>

struct npy_header {
    struct array array; /* without values */
    struct number_type type;
    bool by_columns; /* Fortran's order */
};

/* Leaves the file at the first value. */
bool npy_header_read(struct npy_header *header, FILE *file, struct error *error);
