/* The history, projected on the modes once for all the tasks of a thread. */
#pragma once

#include "rtc/supervisor/history.h"

/* It begins zeroed. */
struct window {
    struct modal_model model;
    struct series series;
    uint64_t revision;    /* of the snapshot that the model suits */
    uint64_t start, next; /* the history's fresh start that it follows; the place to be read */
    uint64_t added;       /* the series' count, which outlasts it */
    float *values;        /* of one frame */
};

/* The keys that it is made from, ending with NULL. */
extern const char *const window_keys[];

/* Says which of them is missing. */
bool window_check(const struct config *config, struct error *error);

/* Suits it to the parameters, and takes in what is new. NULL, with the reason, unless it then has
 * so many frames that count. */
const struct series *window_series(struct window *window, struct snapshot *snapshot,
                                   const struct history_look *look, int frames,
                                   struct error *error);

void window_free(struct window *window); /* leaves it ready for use */
