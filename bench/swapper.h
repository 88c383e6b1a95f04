/* An ordinary thread that replaces the loop's whole control matrix over and over. */
#pragma once

#include "bench/verify.h"

struct swapper {
    struct thread thread;
    const struct workload *workload;
    struct loop *loop;
    float *other;                    /* matrix */
    struct telemetry_record *record; /* room for one */
    struct samples *edges;
    atomic_bool stopping;
    bool failed;
    struct error error;
};

/* Nothing else may change the loop's parameters. `edges` gets the frames on either side of each
 * swap, where a mixture would be, while it has room. After a failure too, call swapper_stop(). */
bool swapper_start(struct swapper *swapper, const struct workload *workload, struct loop *loop,
                   struct thread_wish wish, struct samples *edges, struct error *error);

/* Leaves the loop with the workload's own matrix. Says whether every swap succeeded. */
bool swapper_stop(struct swapper *swapper, struct error *error);
