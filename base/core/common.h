/* Small things that every folder needs. */
#pragma once

#include <stddef.h>

#define AORTC_VERSION "0.2.0"

/* The largest system that aortc takes. Larger input is refused before anything is allocated. */
#define MAX_FRAME_SIDE 4096
#define MAX_SLOPES 131072
#define MAX_ACTUATORS 16384
#define MAX_CAMERAS 8
#define MAX_SENSORS 8
#define MAX_MIRRORS 8
#define MAX_DEVICES 8 /* of any one of those kinds */
#define MAX_MOUNT_AXES 64
#define MAX_OFFSETS 16
#define MAX_DISTURBANCE_VALUES (1 << 26)

#define CACHE_LINE 64

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

/* Compiles a plain loop once for each vector width; the loader picks the widest that runs.
 * That choice is made before a sanitizer is ready, so sanitized builds do without. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__) &&      \
    !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif
