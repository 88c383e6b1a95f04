/* What the command line asks the benchmark to measure, checked before anything runs. */
#pragma once

#include "base/layout/readout_order.h"
#include "base/os/clock.h"
#include "bench/cores.h"
#include "bench/sensors.h"
#include "rtc/parameters/setup.h"

#define PLAN_MAX_LIST 16
_Static_assert(SENSOR_KINDS <= PLAN_MAX_LIST, "--sensor may name them all");

enum readout { READOUT_WHOLE, READOUT_STREAMED, READOUTS };
enum plan_engine { PLAN_CUDA, PLAN_CUDA_LAUNCH, PLAN_CPU, PLAN_ENGINES };
enum plan_driver { PLAN_UDP, PLAN_SHM, PLAN_DRIVERS };
#define PRECISIONS 2

/* What else goes on while a row plays. */
enum load { LOAD_NONE, LOAD_SWAPS, LOAD_NEIGHBOUR, LOAD_CLIENTS, LOAD_SOLVES, LOADS };

extern const char *const readout_names[READOUTS], *const plan_engine_names[PLAN_ENGINES],
                                                      *const precision_names[PRECISIONS];

extern const char *const plan_driver_names[PLAN_DRIVERS];
extern const char *const load_phrases[LOADS]; /* to follow a row's name */

/* Places in a table of names, or plain numbers; each once, in the order given. */
struct picks {
    int count;
    int items[PLAN_MAX_LIST];
};

struct plan {
    const char *config_path; /* or NULL, like its setup */
    struct setup *setup;
    struct {
        int count;
        struct size items[PLAN_MAX_LIST];
    } sizes;
    struct sensor_kind kinds[SENSOR_KINDS]; /* with the levels that were asked for */
    struct picks sensors, laws, engines, readouts, precisions, threads;
    struct picks orders, drivers;
    int frames;     /* for each row, or 0 for a second's worth */
    double rate_hz; /* or 0 for the size's own, lowered where an engine needs it */
    int strips;
    double readout_share; /* of the period */
    double max_kernel_ms; /* or 0 */
    bool loads[LOADS];    /* under which each row is played */
    bool shuffle, quick, json;
    bool gige;       /* the rows of bench/gige.h, in place of all others */
    bool supervisor; /* likewise the row of bench/supervised.h */
    int packet_size;
    const char *csv_path, *svg_path;
    struct cores cores;     /* of the measured threads */
    struct cores all_cores; /* for set-up and checking */
    bool lock_memory;
    int device; /* the GPU's number, if an engine needs one */
    struct gpu_info gpu;
};

/* After a failure too, call setup_free() on its setup. */
bool plan_make(struct plan *plan, int argc, char **argv, struct error *error);

bool picks_has(const struct picks *picks, int item);

static inline int64_t plan_max_kernel_ns(const struct plan *plan)
{
    return (int64_t)(plan->max_kernel_ms * NS_PER_MS);
}

static inline const struct gpu_info *plan_gpu(const struct plan *plan)
{
    return plan->gpu.name[0] ? &plan->gpu : NULL;
}
