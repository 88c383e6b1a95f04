/* An ordinary thread that makes a least-squares control matrix of the loop's size over and over. */
#pragma once

#include "bench/workload.h"

#define SOLVING_SECONDS 5 /* give a row several at the largest size, on a GPU */

struct solving {
    struct thread thread;
    const struct workload *workload;
    atomic_bool stopping;
    int count;
    double seconds; /* of all */
    bool failed;
    struct error error;
};

/* After a failure too, call solving_stop(). */
bool solving_start(struct solving *solving, const struct workload *workload, struct error *error);

/* Waits for the matrix under way, so there is at least one. Gives the mean time of one. */
bool solving_stop(struct solving *solving, double *seconds, struct error *error);
