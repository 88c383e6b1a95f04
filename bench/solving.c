#include "bench/solving.h"

#include "ao/reconstruct/reconstructor.h"
#include "base/os/clock.h"

static bool go_on(void *context, double fraction, struct error *error)
{
    (void)context, (void)fraction, (void)error;
    return true;
}

/* The workload's random values stand for the responses: the work does not depend on them. */
static bool solve(const struct workload *workload, const struct optics *optics, struct error *error)
{
    const struct array interaction = {2,
                                      {workload_slopes(workload), workload_actuators(workload)},
                                      (float *)workload->spec.matrix,
                                      PIXEL_F32};
    const struct reconstructor_request request = {.interaction = &interaction,
                                                  .optics = optics,
                                                  .slaving = RECONSTRUCTOR_DEFAULT_SLAVING,
                                                  .progress = go_on};
    struct reconstructor result;
    bool done = reconstructor_make(&result, &request, error);
    reconstructor_free(&result);
    return done;
}

static void keep_solving(void *argument)
{
    struct solving *solving = argument;
    int slopes = (int)workload_slopes(solving->workload);
    int actuators = (int)workload_actuators(solving->workload), across = (int)sqrt(actuators);
    const struct system_layout layout = {
        {{.slopes = slopes}}, {{"", .actuators = actuators}}, 1, 1, slopes, actuators};
    struct optics optics;
    solving->failed = !optics_begin(&optics, &layout, &solving->error);
    for (int i = 0; !solving->failed && i < actuators; i++)
        optics.places[i] = (struct place){i % across, floor((double)i / across)};
    int64_t start_ns = clock_now_ns();
    for (; !solving->failed && !(solving->count && solving->stopping); solving->count++)
        solving->failed = !solve(solving->workload, &optics, &solving->error);
    solving->seconds = (double)(clock_now_ns() - start_ns) / NS_PER_S;
    optics_free(&optics);
}

bool solving_start(struct solving *solving, const struct workload *workload, struct error *error)
{
    *solving = (struct solving){.workload = workload};
    return thread_start(&solving->thread, "solve", (struct thread_wish){.core = THREAD_ANY_CORE},
                        keep_solving, solving, error);
}

bool solving_stop(struct solving *solving, double *seconds, struct error *error)
{
    solving->stopping = true;
    thread_join(&solving->thread);
    *seconds = solving->seconds / solving->count;
    return !solving->failed || error_runtime(error, "solving failed: %s", solving->error.text);
}
