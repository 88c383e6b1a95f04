/* An ordinary thread that makes control matrices of the loop's size, by each method in turn. */
#pragma once

#include "bench/workload.h"

#define SOLVING_SECONDS 5 /* give a row one of each at the largest size, on a GPU */

/* Means for one matrix. */
struct solving_times {
    double least_squares_s, minimum_variance_s;
};

struct solving {
    struct thread thread;
    const struct workload *workload;
    atomic_bool stopping;
    int rounds;
    int64_t least_squares_ns, minimum_variance_ns; /* of all */
    bool failed;
    struct error error;
};

/* With the solver in use. After a failure too, call solving_stop(). */
bool solving_start(struct solving *solving, const struct workload *workload, struct error *error);

/* Waits for the round under way, so there is at least one. */
bool solving_stop(struct solving *solving, struct solving_times *times, struct error *error);
