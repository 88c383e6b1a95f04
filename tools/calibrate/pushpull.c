/* Pushes and pulls patterns, each held for a few frames. A frame counts only if every command that
 * it can have seen had arrived at one shape, so ramps, lost frames and a slow client do no harm. */
#include "ao/estimate/slope_statistics.h"
#include "ao/linalg/floats.h"
#include "tools/calibrate/excitation.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STEPS_VALUES (1 << 23) /* in one sequence */
#define MOST_SHAPES 256             /* likewise */
#define PATIENT_CYCLES 3            /* before the shapes are held for longer */
#define MOST_ATTEMPTS 6
#define IN_TRANSIT (-1)

/* Some of the patterns. Shape 2 k is the push of the k-th, and 2 k + 1 its pull. */
struct batch {
    const struct excitation *excitation;
    struct pushpull job;
    int first, shapes;
    int hold;     /* frames for each shape */
    bool lenient; /* the guard never comes to rest, so half of each hold has to do */

    struct running_stats *slopes; /* (shapes, slopes) */
    struct matrix commands;       /* (shapes, free actuators): the mean of those that arrived */
    int *arrivals;
    int *frames;     /* that have counted for each shape */
    int *held;       /* the shape that the mirror had, for the latest frames */
    double *command; /* the latest frame's */
};

static int *held_at(const struct batch *batch, int64_t position)
{
    int size = batch->excitation->run->lags.last + 1;
    return &batch->held[(position % size + size) % size];
}

/* The guard's ramp moves at every frame, so a limited command that repeats has gone all its way. */
static int note_command(struct batch *batch, const struct telemetry_record *record,
                        uint64_t position)
{
    const struct excitation *excitation = batch->excitation;
    const float *command = record->values + excitation->run->size.slopes;
    bool repeats = position % batch->hold != 0;
    for (int i = 0; i < excitation->count; i++) {
        repeats = repeats && batch->command[i] == command[excitation->actuators[i]];
        batch->command[i] = command[excitation->actuators[i]];
    }
    bool late = batch->lenient && 2 * (int)(position % batch->hold) >= batch->hold - 1;
    if (!record->sent || (record->clipped && !repeats && !late))
        return IN_TRANSIT;
    int shape = (int)(position / batch->hold % batch->shapes);
    double *mean = matrix_row(&batch->commands, shape), count = ++batch->arrivals[shape];
    for (int i = 0; i < excitation->count; i++)
        mean[i] += (batch->command[i] - mean[i]) / count;
    return shape;
}

static void count_frame(struct batch *batch, const struct telemetry_record *record,
                        int64_t position)
{
    const struct calibration *run = batch->excitation->run;
    int shape = *held_at(batch, position - run->lags.last);
    for (int lag = run->lags.first; lag < run->lags.last; lag++)
        if (*held_at(batch, position - lag) != shape)
            return;
    if (shape == IN_TRANSIT)
        return;
    slopes_add(&run->layout, record->values, batch->slopes + (size_t)shape * run->size.slopes, NULL,
               0, 0);
    batch->frames[shape]++;
}

static bool has_enough(const struct batch *batch)
{
    for (int shape = 0; shape < batch->shapes; shape++)
        if (batch->frames[shape] < GREATER(PUSHPULL_LEAST_FRAMES, batch->job.frames / 2))
            return false;
    return true;
}

static void show_progress(const struct batch *batch, uint64_t position)
{
    struct pushpull job = batch->job;
    double patterns = batch->first + fmin((double)position / batch->hold, batch->shapes) / 2;
    if (job.progress_to > job.progress_from)
        calibrate_progress(batch->excitation->run,
                           job.progress_from + (job.progress_to - job.progress_from) * patterns /
                                                   job.patterns->rows);
}

enum outcome { FAILED, MEASURED, DISTURBED, TOO_BRIEF };

static enum outcome watch(struct batch *batch, const struct playing *playing, struct error *error)
{
    struct calibration *run = batch->excitation->run;
    int64_t cycle = (int64_t)batch->shapes * batch->hold + run->lags.last, before = -1;
    for (int lag = 0; lag <= run->lags.last; lag++)
        batch->held[lag] = IN_TRANSIT;
    for (int64_t seen = 0; seen < PATIENT_CYCLES * cycle; seen++) {
        uint64_t position, index = run->record_index;
        const struct telemetry_record *record =
            excitation_next_frame(run, playing, &position, error);
        if (!record)
            return FAILED;
        if (record->generation != playing->generation)
            return DISTURBED;
        /* The mirror stood still through frames that the loop missed, but not those that we did. */
        int kept = run->record_index == index + 1 ? *held_at(batch, before) : IN_TRANSIT;
        for (int64_t gap = GREATER(before + 1, (int64_t)position - run->lags.last);
             gap < (int64_t)position; gap++)
            *held_at(batch, gap) = kept;
        before = (int64_t)position;
        *held_at(batch, before) = note_command(batch, record, position);
        count_frame(batch, record, before);
        show_progress(batch, position);
        if (before + 1 >= cycle && has_enough(batch))
            return MEASURED;
    }
    return TOO_BRIEF;
}

static enum outcome play(struct batch *batch, struct error *error)
{
    struct calibration *run = batch->excitation->run;
    struct array steps;
    if (!floats_zeros(&steps, (size_t)batch->shapes * batch->hold, run->size.actuators, error))
        return FAILED;
    for (size_t step = 0; step < steps.shape[0]; step++) {
        int shape = (int)(step / batch->hold);
        excitation_spread(
            batch->excitation, matrix_row(batch->job.patterns, batch->first + shape / 2),
            shape % 2 ? -batch->job.amplitude : batch->job.amplitude, floats_row(&steps, step));
    }
    struct playing playing;
    bool begun = excitation_play(run, &steps, &playing, error);
    array_free(&steps);
    memset(batch->slopes, 0,
           (size_t)batch->shapes * run->size.slopes * sizeof(struct running_stats));
    memset(batch->frames, 0, batch->shapes * sizeof(int));
    memset(batch->arrivals, 0, batch->shapes * sizeof(int));
    return begun ? watch(batch, &playing, error) : FAILED;
}

static struct held_shape shape_at(const struct batch *batch, int shape)
{
    return (struct held_shape){matrix_row(&batch->commands, shape),
                               batch->slopes + (size_t)shape * batch->excitation->run->size.slopes,
                               batch->frames[shape]};
}

static bool measure_batch(struct batch *batch, struct response *response, struct error *error)
{
    enum outcome outcome = FAILED;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        size_t room = MOST_STEPS_VALUES / batch->excitation->run->size.actuators / batch->hold / 2;
        int patterns = LESSER(batch->job.patterns->rows - batch->first, MOST_SHAPES / 2);
        batch->shapes = 2 * (int)LESSER((size_t)patterns, GREATER(room, 1));
        if (2.0 * batch->hold * batch->excitation->run->size.actuators > MAX_DISTURBANCE_VALUES)
            return error_input(error, "a shape would be held for %d frames; give fewer --frames",
                               batch->hold);
        if (!excitation_stop(batch->excitation->run, true,
                             error)) /* which shows another client's poke */
            return false;
        outcome = play(batch, error);
        if (outcome == FAILED || outcome == MEASURED)
            break;
        batch->hold *= outcome == TOO_BRIEF ? 2 : 1;
        batch->lenient |= outcome == TOO_BRIEF;
    }
    if (outcome == DISTURBED)
        return error_runtime(error, "the service's parameters keep changing; leave them alone "
                                    "during the measurement");
    if (outcome == TOO_BRIEF)
        return error_runtime(error, "too few frames saw the mirror at rest; see frames_lost and "
                                    "frames_skipped in `aortc ctl status`");
    for (int push = 0; outcome == MEASURED && push < batch->shapes; push += 2)
        response_take_pair(response, batch->first + push / 2, shape_at(batch, push),
                           shape_at(batch, push + 1));
    return outcome == MEASURED;
}

static int frames_to_hold(const struct excitation *excitation, struct pushpull job)
{
    double ramp = floor(2 * job.amplitude / excitation->max_step);
    return (int)fmin(ramp, 1e6) + excitation->run->lags.last - excitation->run->lags.first +
           job.frames;
}

bool pushpull_measure(const struct excitation *excitation, struct pushpull job,
                      struct response *response, struct error *error)
{
    int slopes = (int)excitation->run->size.slopes,
        shapes = LESSER(2 * job.patterns->rows, MOST_SHAPES);
    struct batch batch = {excitation,
                          job,
                          .hold = frames_to_hold(excitation, job),
                          .slopes = calloc((size_t)shapes * slopes, sizeof(struct running_stats)),
                          .frames = calloc(shapes, sizeof(int)),
                          .arrivals = calloc(shapes, sizeof(int)),
                          .held = calloc(excitation->run->lags.last + 1, sizeof(int)),
                          .command = calloc(excitation->count, sizeof(double))};
    bool done = ((batch.slopes && batch.frames && batch.arrivals && batch.held && batch.command) ||
                 error_no_memory(error)) &&
                matrix_zeros(&batch.commands, shapes, excitation->count, error) &&
                response_begin(response, job.patterns->rows, excitation->count, slopes, error);
    for (; done && batch.first < job.patterns->rows; batch.first += batch.shapes / 2)
        done = measure_batch(&batch, response, error);
    matrix_free(&batch.commands);
    free(batch.slopes);
    free(batch.frames);
    free(batch.arrivals);
    free(batch.held);
    free(batch.command);
    return done;
}
