/* The `mmap` mirror's keys, and what they say: where each sample goes in the window, and as what.
 */
#pragma once

#include "base/core/common.h"
#include "mirror/mirror.h"

enum {
    MMAP_KEY_PATH,
    MMAP_KEY_UIO_MAP,
    MMAP_KEY_OFFSET,
    MMAP_KEY_FORMAT,
    MMAP_KEY_BITS,
    MMAP_KEY_BIG_ENDIAN,
    MMAP_KEY_SCALE,
    MMAP_KEY_ZERO,
    MMAP_KEY_STRIDE,
    MMAP_KEY_ORDER,
    MMAP_KEY_ORDER_FILE,
    MMAP_KEY_STROBE,
    MMAP_KEY_STROBE_VALUE,
    MMAP_KEYS,
};

extern const struct aortc_key mmap_keys[MMAP_KEYS];

/* sample = zero + scale * command, kept from `least` to `most` */
struct mmap_sample {
    int bytes;
    bool floating, big_endian;
    double scale, zero, least, most;
};

struct mmap_layout {
    struct mmap_sample sample;
    int actuators;
    uint64_t offset, places[MAX_ACTUATORS]; /* in bytes from the window's start */
    bool has_strobe, strobe_counts;
    uint64_t strobe, strobe_value;
    uint64_t end; /* of all that is written */
};

int mmap_parse_sample(struct mmap_sample *sample, const struct aortc_value *values,
                      struct aortc_error *error);

/* Where the setup has no count, an order gives it. */
int mmap_parse_layout(struct mmap_layout *layout, const struct aortc_mirror_setup *setup,
                      struct aortc_error *error);
