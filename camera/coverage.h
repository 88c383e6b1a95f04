/* Which bytes of a frame have arrived, when they come in pieces of any size and in any order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct coverage {
    size_t prefix;  /* every byte before this one has arrived */
    size_t reach;   /* no bit is set from this byte on */
    uint64_t *bits; /* one a byte, only for pieces beyond a gap, so pieces in order cost nothing */
};

/* False if out of memory. Nothing else allocates. */
bool coverage_create(struct coverage *coverage, size_t max_bytes);
void coverage_destroy(struct coverage *coverage);

void coverage_clear(struct coverage *coverage);

/* The bytes from `begin` up to, but not including, `end`. */
void coverage_add(struct coverage *coverage, size_t begin, size_t end);

bool coverage_has(const struct coverage *coverage, size_t byte);
