#include "bench/solving.h"

#include "base/os/clock.h"
#include "bench/problems.h"

/* The workload's random values stand for the responses: the work does not depend on them. */
static bool solve_both(struct solving *solving)
{
    const struct workload *workload = solving->workload;
    size_t slopes = workload_slopes(workload), actuators = workload_actuators(workload);
    const struct array interaction = {
        2, {slopes, actuators}, (float *)workload->spec.matrix, PIXEL_F32};
    const struct reconstructor_request request = {&interaction,
                                                  .slaving = RECONSTRUCTOR_DEFAULT_SLAVING};
    struct reconstructor plain;
    struct minimum_variance modelled = {0};
    int64_t start_ns = clock_now_ns();
    bool done = problem_least_squares(&plain, request, 0, &solving->error);
    int64_t middle_ns = clock_now_ns();
    done = done &&
           problem_minimum_variance(&modelled, (int)slopes, (int)actuators, 0, &solving->error);
    solving->least_squares_ns += middle_ns - start_ns;
    solving->minimum_variance_ns += clock_now_ns() - middle_ns;
    reconstructor_free(&plain);
    minimum_variance_free(&modelled);
    return done;
}

static void keep_solving(void *argument)
{
    struct solving *solving = argument;
    for (; !solving->failed && !(solving->rounds && solving->stopping); solving->rounds++)
        solving->failed = !solve_both(solving);
}

bool solving_start(struct solving *solving, const struct workload *workload, struct error *error)
{
    *solving = (struct solving){.workload = workload};
    return thread_start(&solving->thread, "solve", (struct thread_wish){.core = THREAD_ANY_CORE},
                        keep_solving, solving, error);
}

bool solving_stop(struct solving *solving, struct solving_times *times, struct error *error)
{
    solving->stopping = true;
    thread_join(&solving->thread);
    double divisor = (double)NS_PER_S * solving->rounds;
    *times = (struct solving_times){solving->least_squares_ns / divisor,
                                    solving->minimum_variance_ns / divisor};
    return !solving->failed || error_runtime(error, "solving failed: %s", solving->error.text);
}
