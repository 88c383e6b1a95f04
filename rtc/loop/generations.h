/* The loop's parameters, as numbered generations. The output thread uses one, which never changes,
 * while an ordinary thread drafts the next. */
#pragma once

#include "rtc/loop/loop.h"
#include "rtc/loop/mailbox.h"
#include "rtc/loop/snr.h"

struct generation {
    uint64_t number;
    struct loop_settings settings;
    int sensor_bank, matrix_bank;
    uint64_t light_scale; /* changes with whatever makes the same pixels another amount of light */
    bool has_matrix;
    struct law_setting law; /* its design is shared with other generations, until one replaces it */
    float *bias;            /* flat + poke + offsets */
    float *park;
    struct disturbance disturbance;     /* shared with other generations, until one replaces it */
    struct offload *offload;            /* likewise; NULL for none */
    uint64_t first_record, first_frame; /* the output thread's answer */
};

struct generations {
    struct mailbox mailbox;
    struct engine *engine;
    int actuators;
    size_t pixels;
    int sensors;
    struct snr_sample samples[MAX_SENSORS]; /* with the engine's sensor banks */
    struct guard_limits limits;

    pthread_mutex_t drafting; /* held only for the switch, so that nothing waits for an upload */
    int sensor_bank;
    struct law_target target;
    struct law_upload law;
    float *shapes[LOOP_SHAPES];
    bool has_park;
    struct generation pair[2];
    _Atomic uint64_t number; /* of the one in use, which is generations[number % 2] */
};

/* Makes generation 1, and loads the engine for it. */
bool generations_init(struct generations *generations, const struct loop_spec *spec,
                      struct engine *engine, struct event *news, struct error *error);
void generations_free(struct generations *generations);

/* As loop_update(). */
bool generations_update(struct generations *generations, const struct loop_update *update,
                        struct loop_change *change, struct error *error);
