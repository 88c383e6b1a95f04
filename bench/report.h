/* All that a run of the benchmark found, and the forms in which it is given out. */
#pragma once

#include "base/core/json.h"
#include "bench/clients.h"
#include "bench/machine.h"
#include "bench/plan.h"
#include "bench/schedule.h"
#include "bench/solving.h"
#include "bench/stats.h"
#include "bench/verify.h"
#include "bench/workload.h"

#include <stdio.h>

/* One loop: both readouts run through it. */
struct variant {
    enum plan_engine engine;
    enum engine_precision precision;
    int threads; /* of the CPU engine; 1 for the others */
    int law;     /* as in laws.h */
};

/* How the loop did under one load. */
struct outcome {
    struct stats latency;
    size_t missed;
    struct verdict verdict;
    int checked;
};

/* A figure that was not measured is NaN. */
struct row {
    struct variant variant;
    enum readout readout;
    struct schedule schedule;
    struct outcome under[LOADS]; /* those of the plan */
    size_t swaps;                /* that took effect in the timed frames */
    struct stats neighbour;      /* its own times */
    struct client_activity clients;
    struct solving_times solved;
    double max_kernel_ms;
    double ingest_us, product_us, command_us; /* medians, each from the last pixel */
    double max_rate_hz;
    double matrix_bytes, device_bytes, host_peak_bytes, host_growth_bytes;
    char device[128];
    int thread_count;
    struct thread_report threads[CORES_MAX];
};

/* A row again, through a real service's drivers. */
struct outside_row {
    enum plan_driver driver;
    const struct row *inside;
    struct outcome outcome;
    double own_p50_us; /* as the service's status gives it */
    bool spins;        /* the sender had a core of its own */
};

struct sgemv {
    struct stats time; /* with a count of 0 if it was not measured */
    double rate_hz;
    const char *layout;
};

struct gpu_floors {
    struct stats doorbell, frame, strip; /* with counts of 0 if they were not measured */
    double gb_per_s;
};

/* One size, or the user's system. */
struct section {
    char name[WORKLOAD_NAME_BYTES];
    const char *sensor, *order;
    char title[WORKLOAD_NAME_BYTES + 64]; /* the name, and what is not the default */
    int width, height, slopes, actuators;
    double matrix_bytes; /* in fp32, as the floors take it */
    struct row *rows;    /* with room for all that the plan asks for */
    int row_count;
    struct outside_row *outside;
    int outside_count;
    struct sgemv sgemv;
    struct gpu_floors gpu;
    double cpu_gb_per_s[PLAN_MAX_LIST]; /* for each of the plan's thread counts */
};

struct report {
    const struct plan *plan;
    struct machine machine;
    struct stats jitter, neighbour_alone;
    struct section sections[1 + PLAN_MAX_LIST * SENSOR_KINDS * READOUT_ORDERS];
    int section_count;
};

/* The baseline's p50 over the row's: whole-frame cuda-launch in fp32 for cuda, sgemv for cpu. */
double row_speedup(const struct section *section, const struct row *row);

/* The p99 under a load over that without. */
static inline double row_p99_ratio(const struct row *row, enum load load)
{
    return row->under[load].latency.p99_us / row->under[LOAD_NONE].latency.p99_us;
}

/* The range of histogram bins that holds every time of the section. */
void section_bins(const struct section *section, int *first, int *end);

struct label {
    char text[512];
};

/* "cuda", or "cpu x4 fp16 modal" */
struct label variant_label(struct variant variant);

/* What the threads really got: "cores 2 1; 2 of 2 threads spin; ordinary priority" */
struct label row_placement(const struct row *row);

static inline double floor_us(double bytes, double gb_per_s)
{
    return bytes / gb_per_s / 1e3;
}

void report_text(const struct report *report, FILE *file);
void report_json(const struct report *report); /* on standard output */
void report_csv(const struct report *report, FILE *file);
void report_svg(const struct report *report, FILE *file);

/* Parts of those, for rows of another kind. */
void report_print_machine(FILE *file, const struct machine *machine);
void report_print_number(FILE *file, int width, int decimals, double number); /* "-" for NaN */
void report_print_stats(FILE *file, const struct stats *stats);
json_t *report_machine(const struct machine *machine);
json_t *report_with_stats(json_t *object, const struct stats *stats);
json_t *report_with_outcome(json_t *object, const struct outcome *outcome);
