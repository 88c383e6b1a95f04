/* The latest frames of the closed loop, projected on the modes once for all tasks. */
#pragma once

#include "ao/control/series.h"
#include "rtc/parameters/snapshot.h"

#define WINDOW_FRAMES 2048

/* It begins zeroed. */
struct window {
    struct modal_model model;
    struct series series;
    struct error lack; /* why there is no series */
    uint64_t revision; /* of the snapshot that it suits */
    uint64_t next;     /* the ring index to be read */
    struct telemetry_record *record;
};

/* The keys that it is made from, ending with NULL. */
extern const char *const window_keys[];

/* Suits it to the parameters. It starts afresh if those that it rests on have changed. */
void window_follow(struct window *window, struct snapshot *snapshot);

/* Takes in what is new in the ring. */
void window_read(struct window *window, const struct ring *records);

/* NULL, with the reason, unless it has so many frames that count. */
const struct series *window_series(struct window *window, int frames, struct error *error);

void window_forget(struct window *window); /* the frames */
void window_free(struct window *window);   /* leaves it zeroed */
