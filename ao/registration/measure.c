/* From frame to frame the slopes change by
 *
 *     ds = g (D + sum over k of move[k] dD/dk) du + turbulence + noise
 *
 * The command u holds the loop's answer to the last two, so the equations are correlated with the
 * same terms of the probe z, which does not. Only each actuator's nearby points are used. */
#include "ao/registration/measure.h"

#include "ao/linalg/vector.h"
#include "ao/model/response.h"
#include "base/core/parallel.h"

#include <stdlib.h>
#include <string.h>

#define TERMS (1 + MOVES) /* the first is the gain's */
#define BATCH 8           /* frames. The errors come from the scatter between batches */
#define NUDGE 0.01        /* pitches, for a derivative */
#define MOST_ROUNDS 6
#define MOST_STEP 0.35 /* pitches */
#define SETTLED 0.1    /* likewise; a step this short is linear */
#define LEAST_GAIN 0.03
#define GAIN_DEVIATIONS 6

typedef float each_frame
    __attribute__((vector_size(BATCH * sizeof(float)), aligned(sizeof(float)), may_alias));

/* One actuator at one point. */
struct entry {
    int point;
    float terms[2 * TERMS]; /* each one's x and y */
};

struct entries {
    int count;
    struct entry *list;
};

struct sums {
    double seen[TERMS][TERMS]; /* the probe's term times the command's */
    double slopes[TERMS];      /* the probe's term times the slopes */
};

struct correlation {
    const struct system_model *model;
    int sensor, mirror;
    const struct frames *frames;
    int *rows, batches;
    struct entries *entries;               /* of each actuator */
    float (*answers)[2 * TERMS][2][BATCH]; /* of each point: the terms times du and dz */
    struct sums *sums;                     /* of each batch */
};

static bool is_usable(const struct frames *frames, int row)
{
    return row > 0 && frames->follows[row] && frames->probed[row];
}

int registration_frames(const struct frames *frames, int count)
{
    int usable = 0;
    for (int row = GREATER(frames->count - count, 0); row < frames->count; row++)
        usable += is_usable(frames, row);
    return usable;
}

static void view_nudged(const struct correlation *work, struct affine views[TERMS])
{
    struct system_model nudged = *work->model;
    for (int term = 0; term < TERMS; term++) {
        double move[TERMS] = {0};
        move[term] = NUDGE;
        nudged.mirrors[work->mirror].registration = registration_moved(
            &nudged, work->mirror, work->model->mirrors[work->mirror].registration, move + 1);
        views[term] = model_pixels_to_grid(&nudged, work->sensor, work->mirror);
    }
}

static bool add_actuator(const struct correlation *work, const struct responder *responder,
                         const struct affine views[TERMS], int actuator, int *points)
{
    const struct model_mirror *mirror = &work->model->mirrors[work->mirror];
    struct wave wave = wave_of_bump(views[0], mirror->grid[actuator], mirror->coupling);
    int count = response_points_near(&responder->sensor, &wave, points);
    double gain = work->model->views[work->sensor][work->mirror].gain * mirror->strengths[actuator];
    struct place *responses = malloc((2 * count + 1) * sizeof *responses);
    struct entry *entries = responses ? malloc((count + 1) * sizeof *entries) : NULL;
    for (int term = 0; entries && term < TERMS; term++) {
        struct place *own = responses + (term ? count : 0);
        wave = wave_of_bump(views[term], mirror->grid[actuator], mirror->coupling);
        response_at(responder, &wave, points, count, own);
        for (int i = 0; i < count; i++) {
            struct entry *entry = &entries[i];
            struct place value =
                term ? place_step(ORIGIN, 1 / NUDGE, place_step(own[i], -1, responses[i])) : own[i];
            entry->point = points[i];
            entry->terms[2L * term] = (float)(gain * value.x);
            entry->terms[2L * term + 1] = (float)(gain * value.y);
        }
    }
    free(responses);
    work->entries[actuator] = (struct entries){count, entries};
    return entries;
}

static bool list_entries(void *context, int first, int end)
{
    const struct correlation *work = context;
    const struct model_mirror *mirror = &work->model->mirrors[work->mirror];
    const struct model_sensor *sensor = &work->model->sensors[work->sensor];
    struct affine views[TERMS];
    struct responder responder;
    int *points = calloc(sensor->points, sizeof *points);
    bool done = responder_begin(&responder, sensor, &(struct error){0}) && points;
    view_nudged(work, views);
    for (int i = first; done && i < end; i++)
        done = mirror->strengths[i] == 0 || add_actuator(work, &responder, views, i, points);
    responder_free(&responder);
    free(points);
    return done;
}

VECTORISED static void answer(const struct correlation *work, const int *rows, int actuator)
{
    const struct frames *frames = work->frames;
    const struct entries own = work->entries[actuator];
    each_frame command = {0}, probe = {0}; /* du and dz */
    for (int t = 0; t < BATCH; t++) {
        size_t at = (size_t)rows[t] * frames->actuators +
                    work->model->mirrors[work->mirror].first_actuator + actuator;
        command[t] = frames->seen[at] - frames->seen[at - frames->actuators];
        probe[t] = frames->probe[at] - frames->probe[at - frames->actuators];
    }
    for (int i = 0; i < own.count; i++) {
        const struct entry *entry = &own.list[i];
        each_frame *answers = (each_frame *)work->answers[entry->point];
        for (size_t k = 0; k < COUNT_OF(entry->terms); k++) {
            answers[2 * k] += entry->terms[k] * command;
            answers[2 * k + 1] += entry->terms[k] * probe;
        }
    }
}

static double dot_batch(const float *a, const float *b)
{
    float sum = 0;
    for (int t = 0; t < BATCH; t++)
        sum += a[t] * b[t];
    return sum;
}

static void correlate(const struct correlation *work, const int *rows, struct sums *sums)
{
    const struct model_sensor *sensor = &work->model->sensors[work->sensor];
    const struct layout_sensor layout = model_sensor_layout(sensor);
    size_t width = work->frames->slope_count;
    for (int point = 0; point < sensor->points; point++)
        for (int axis = 0; axis < 2; axis++) {
            float change[BATCH];
            for (int t = 0; t < BATCH; t++) {
                const float *slopes = work->frames->slopes + rows[t] * width;
                change[t] = (float)(layout_slope_along(&layout, slopes, 1, point, axis) -
                                    layout_slope_along(&layout, slopes - width, 1, point, axis));
            }
            for (int j = 0; j < TERMS; j++) {
                const float *probe = work->answers[point][2 * j + axis][1];
                sums->slopes[j] += dot_batch(probe, change);
                for (int k = 0; k < TERMS; k++)
                    sums->seen[j][k] += dot_batch(probe, work->answers[point][2 * k + axis][0]);
            }
        }
}

/* The sums are not quite symmetric. */
static bool invert(double square[TERMS][TERMS], double inverse[TERMS][TERMS])
{
    double gram[TERMS][TERMS] = {0};
    for (int j = 0; j < TERMS; j++)
        for (int k = 0; k < TERMS; k++) {
            inverse[j][k] = square[k][j];
            for (int i = 0; i < TERMS; i++)
                gram[j][k] += square[i][j] * square[i][k];
        }
    return matrix_solve(&(struct matrix){TERMS, TERMS, *gram},
                        &(struct matrix){TERMS, TERMS, *inverse});
}

/* Over the sensors: the moves, each over its variance, and the inverse variances. */
struct tally {
    double moves[MOVES], weights[MOVES];
};

static void solve(const struct correlation *work, struct tally *tally)
{
    struct sums all = {0};
    double inverse[TERMS][TERMS], found[TERMS], variances[TERMS] = {0};
    for (const struct sums *sums = work->sums; sums < work->sums + work->batches; sums++) {
        vector_add(*all.seen, 1, *sums->seen, TERMS * TERMS, 1);
        vector_add(all.slopes, 1, sums->slopes, TERMS, 1);
    }
    if (!invert(all.seen, inverse))
        return;
    for (int j = 0; j < TERMS; j++)
        found[j] = vector_dot(inverse[j], all.slopes, TERMS);
    for (const struct sums *sums = work->sums; sums < work->sums + work->batches; sums++) {
        double rest[TERMS];
        for (int j = 0; j < TERMS; j++)
            rest[j] = sums->slopes[j] - vector_dot(sums->seen[j], found, TERMS);
        for (int j = 0; j < TERMS; j++)
            variances[j] +=
                pow(vector_dot(inverse[j], rest, TERMS), 2) * work->batches / (work->batches - 1);
    }
    if (!(found[0] > fmax(LEAST_GAIN, GAIN_DEVIATIONS * sqrt(variances[0]))))
        return;
    for (int i = 0; i < MOVES; i++) {
        double weight = 1 / (variances[1 + i] / (found[0] * found[0]) + 1e-12);
        tally->moves[i] += weight * found[1 + i] / found[0];
        tally->weights[i] += weight;
    }
}

static bool sum_batches(void *context, int first, int end)
{
    struct correlation work = *(struct correlation *)context;
    size_t bytes = work.model->sensors[work.sensor].points * sizeof *work.answers;
    if (!(work.answers = malloc(bytes)))
        return false;
    for (size_t batch = first; batch < (size_t)end; batch++) {
        memset(work.answers, 0, bytes);
        for (int i = 0; i < work.model->mirrors[work.mirror].actuators; i++)
            answer(&work, work.rows + batch * BATCH, i);
        correlate(&work, work.rows + batch * BATCH, &work.sums[batch]);
    }
    free(work.answers);
    return true;
}

static bool ask_sensor(struct correlation work, struct tally *tally, struct error *error)
{
    int actuators = work.model->mirrors[work.mirror].actuators;
    work.entries = calloc(actuators, sizeof *work.entries);
    work.sums = calloc(work.batches, sizeof *work.sums);
    bool done = work.entries && work.sums &&
                parallel_run(actuators, response_cost(&work.model->sensors[work.sensor]),
                             list_entries, &work) &&
                parallel_run(work.batches, (size_t)actuators * TERMS * BATCH, sum_batches, &work);
    if (done)
        solve(&work, tally);
    for (int i = 0; work.entries && i < actuators; i++)
        free(work.entries[i].list);
    free(work.entries);
    free(work.sums);
    return done || error_no_memory(error);
}

/* Moves the model's mirror. Returns whether it has further to go. */
static bool take_step(struct system_model *model, int mirror, const struct tally *tally,
                      struct registration_estimate *estimate)
{
    double move[MOVES];
    if (tally->weights[0] == 0)
        return false;
    for (int i = 0; i < MOVES; i++)
        move[i] = tally->moves[i] / tally->weights[i];
    double length = vector_norm(move, MOVES);
    vector_scale(move, MOVES, fmin(1, MOST_STEP / length));
    struct registration *now = &model->mirrors[mirror].registration;
    *now = registration_moved(model, mirror, *now, move);
    if (length > SETTLED)
        return true;
    estimate->registration = *now;
    for (int i = 0; i < MOVES; i++)
        estimate->errors[i] = 1 / sqrt(tally->weights[i]);
    return false;
}

bool registration_measure(struct registration_estimate *estimate, const struct system_model *model,
                          int mirror, const struct frames *frames, int count, struct error *error)
{
    *estimate = (struct registration_estimate){model->mirrors[mirror].registration,
                                               {INFINITY, INFINITY, INFINITY, INFINITY}};
    struct system_model moved = *model;
    struct correlation work = {&moved, .mirror = mirror, .frames = frames,
                               .rows = calloc(frames->count + 1, sizeof(int))};
    if (!work.rows)
        return error_no_memory(error);
    int usable = 0;
    for (int row = frames->count - 1; row >= GREATER(frames->count - count, 0); row--)
        if (is_usable(frames, row))
            work.rows[usable++] = row;
    work.batches = usable / BATCH;
    bool done = true, further = usable >= REGISTRATION_LEAST_FRAMES;
    for (int round = 0; done && further && round < MOST_ROUNDS; round++) {
        struct tally tally = {0};
        for (work.sensor = 0; done && work.sensor < model->sensor_count; work.sensor++)
            if (model->sensors[work.sensor].points >= MODEL_FINE_POINTS &&
                model->views[work.sensor][mirror].gain != 0)
                done = ask_sensor(work, &tally, error);
        further = done && take_step(&moved, mirror, &tally, estimate);
    }
    free(work.rows);
    return done;
}
