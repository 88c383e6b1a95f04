/* While it waits for rows, a thread fetches what it will need next into its own cache. The work
 * that is left after the last pixel then runs at the speed of that cache, not of the memory. */
#pragma once

#include "kernels/cpu/routines.h"

/* Fetching stops, within a microsecond or so, when `word` no longer holds `seen`. */
struct lull {
    const _Atomic uint32_t *word;
    uint32_t seen;
};

/* The size of a core's second-level cache. */
size_t warm_cache_bytes(void);

/* How many columns of these tiles a cache of that size can keep; at least one. */
int warm_column_count(size_t cache_bytes, struct span tiles, enum engine_precision precision);

/* Both return false if the lull ended first. */
bool warm_matrix(const struct tiled_matrix *matrix, struct span tiles, struct span columns,
                 struct lull lull);
bool warm_sensor(const struct stored_sensor *sensor, size_t cache_bytes, struct span pixels,
                 struct lull lull);
