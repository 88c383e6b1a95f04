/* Matching pursuit: the wind that best explains what is left is added, and all are refined. */
#include "ao/tomography/winds.h"

#include "ao/linalg/nonnegative.h"
#include "ao/linalg/vector.h"
#include "ao/tomography/coherence.h"

#include <stdlib.h>
#include <string.h>

#define UNALIASED 0.35 /* cycles to a lenslet */
#define MOST_WINDS 8
#define LEAST_FRACTION 0.03
#define LEAST_GAINED 0.04 /* of what was left, or a further wind is only chance */
#define SPEEDS 20
#define SLOWEST 0.1 /* of the rms speed */
#define FASTEST 5.0
#define HEADINGS 32
#define REFINEMENTS 2
#define HALVINGS 6
#define PARTED 0.8        /* the coherence at whose lag the speed is judged */
#define LEAST_SHARE 0.2   /* of a layer, for a wind to count there */
#define LEAST_MATCHED 0.3 /* of a layer, for its winds to be known */

struct pursuit {
    struct coherence coherence;
    struct turbulence found; /* all on the ground, so a laser's winds are too fast by its cone */
    struct matrix shapes;    /* a row for each, and one for trials */
    struct matrix rest;      /* of the data */
    double speed;
};

/* How much of the rest a layer would explain. */
static double score(const struct pursuit *work, const struct turbulence_layer *layer)
{
    double *shape = matrix_row(&work->shapes, MOST_WINDS);
    coherence_of_layer(shape, &work->coherence, layer);
    double match = vector_dot(shape, work->rest.values, work->rest.columns);
    return match > 0 ? match * match / vector_dot(shape, shape, work->rest.columns) : 0;
}

static struct turbulence_layer search(const struct pursuit *work)
{
    struct turbulence_layer best = {0};
    double most = score(work, &best);
    for (int i = 0; i < SPEEDS; i++)
        for (int k = 0; k < HEADINGS; k++) {
            double speed = work->speed * SLOWEST * pow(FASTEST / SLOWEST, i / (SPEEDS - 1.0));
            double heading = 2 * M_PI * (k + 0.5 * i) / HEADINGS;
            struct turbulence_layer trial = {.wind = {speed * cos(heading), speed * sin(heading)},
                                             .spread = 0.05 * speed};
            double gained = score(work, &trial);
            best = gained > most ? trial : best;
            most = fmax(most, gained);
        }
    return best;
}

static void refine(const struct pursuit *work, struct turbulence_layer *layer)
{
    double step = 0.08 * fmax(hypot(layer->wind.x, layer->wind.y), SLOWEST * work->speed);
    double most = score(work, layer);
    for (int halvings = 0, moves = 0; halvings < HALVINGS && moves < 100; moves++) {
        double before = most;
        for (int way = 0; way < 6; way++) {
            struct turbulence_layer trial = *layer;
            double *values[] = {&trial.wind.x, &trial.wind.y, &trial.spread};
            *values[way / 2] += way % 2 ? step : -step;
            trial.spread = fabs(trial.spread);
            double gained = score(work, &trial);
            *layer = gained > most ? trial : *layer;
            most = fmax(most, gained);
        }
        halvings += most == before;
        step /= most == before ? 2 : 1;
    }
}

/* Fits the fractions together, and renews the rest. */
static bool balance(struct pursuit *work, double *left, struct error *error)
{
    struct matrix shapes = matrix_rows(&work->shapes, 0, work->found.count);
    double fractions[MOST_WINDS];
    for (int i = 0; i < shapes.rows; i++)
        coherence_of_layer(matrix_row(&shapes, i), &work->coherence, &work->found.layers[i]);
    if (!nonnegative_fit(fractions, left, &shapes, work->coherence.data.values, error))
        return false;
    memcpy(work->rest.values, work->coherence.data.values, shapes.columns * sizeof(double));
    for (int i = 0; i < shapes.rows; i++) {
        work->found.layers[i].fraction = fractions[i];
        vector_add(work->rest.values, -fractions[i], matrix_row(&shapes, i), shapes.columns, 1);
    }
    return true;
}

static bool refine_all(struct pursuit *work, double *left, struct error *error)
{
    bool done = true;
    for (int i = 0; done && i < REFINEMENTS * work->found.count; i++) {
        int index = work->found.count - 1 - i % work->found.count;
        struct turbulence_layer *layer = &work->found.layers[index];
        vector_add(work->rest.values, layer->fraction, matrix_row(&work->shapes, index),
                   work->rest.columns, 1);
        refine(work, layer);
        done = balance(work, left, error);
    }
    return done;
}

static bool pursue(struct pursuit *work, struct error *error)
{
    double left = 0;
    if (!matrix_zeros(&work->shapes, MOST_WINDS + 1, work->coherence.data.columns, error) ||
        !matrix_copy(&work->rest, &work->coherence.data, error) || !balance(work, &left, error))
        return false;
    for (bool worth = left > 0; worth && work->found.count < MOST_WINDS;) {
        struct turbulence before = work->found;
        double left_before = left;
        struct turbulence_layer *layer = &work->found.layers[work->found.count++];
        *layer = search(work);
        if (!refine_all(work, &left, error))
            return false;
        worth = layer->fraction > LEAST_FRACTION && left < (1 - LEAST_GAINED) * left_before;
        work->found = worth ? work->found : before;
    }
    for (int i = 0; i < work->found.count; i++)
        work->found.layers[i].fraction *= work->found.layers[i].fraction > LEAST_FRACTION;
    turbulence_normalise(&work->found);
    return true;
}

/* A wind that was found on the ground, as it is at this height. */
static struct turbulence_layer lift(const struct turbulence_layer *wind, double height_m,
                                    double fraction, const struct survey *survey)
{
    double cone = turbulence_cone(height_m, survey->stars[0].height_m);
    struct turbulence_layer layer = {height_m, .fraction = fraction};
    turbulence_set_wind(&layer, place_step(ORIGIN, cone, wind->wind), cone * wind->spread);
    return layer;
}

static int by_speed_then_height(const void *first, const void *second)
{
    const struct turbulence_layer *a = first, *b = second;
    double more = hypot(a->wind.x, a->wind.y) - hypot(b->wind.x, b->wind.y);
    more = more ? more : a->height_m - b->height_m;
    return (more > 0) - (more < 0);
}

/* Each wind goes to the height that has as much turbulence below it as is slower than the wind. */
static void match_by_speed(struct turbulence *result, struct turbulence *winds,
                           struct turbulence prior, const struct survey *survey)
{
    for (int i = 0; i < prior.count; i++)
        prior.layers[i].wind = ORIGIN;
    qsort(prior.layers, prior.count, sizeof *prior.layers, by_speed_then_height);
    qsort(winds->layers, winds->count, sizeof *winds->layers, by_speed_then_height);
    double slower = 0, below = prior.layers[0].fraction;
    for (int i = 0, at = 0; i < winds->count; slower += winds->layers[i++].fraction) {
        const struct turbulence_layer *wind = &winds->layers[i];
        while (at + 1 < prior.count && below < slower + wind->fraction / 2)
            below += prior.layers[++at].fraction;
        result->layers[result->count++] =
            lift(wind, prior.layers[at].height_m, wind->fraction, survey);
    }
}

/* `shares` has how much of the turbulence lies at the layer's height with each wind. */
static void split_layer(struct turbulence *result, const struct turbulence_layer *layer,
                        const struct turbulence *winds, const double *shares,
                        const struct survey *survey)
{
    double all = 0, kept = 0;
    for (int i = 0; i < winds->count; i++)
        all += shares[i];
    for (int i = 0; i < winds->count; i++)
        kept += shares[i] > LEAST_SHARE * all ? shares[i] : 0;
    bool matched = kept > LEAST_MATCHED * layer->fraction;
    if (!matched && result->count < TURBULENCE_MOST_LAYERS)
        result->layers[result->count++] = *layer;
    for (int i = 0; matched && i < winds->count && result->count < TURBULENCE_MOST_LAYERS; i++)
        if (shares[i] > LEAST_SHARE * all)
            result->layers[result->count++] = lift(&winds->layers[i], layer->height_m,
                                                   layer->fraction * shares[i] / kept, survey);
}

static bool match_by_height(struct turbulence *result, const struct turbulence *winds,
                            const struct turbulence *profile, const struct survey *survey,
                            struct error *error)
{
    struct coherence between;
    struct matrix shapes = {0};
    double shares[TURBULENCE_MOST_LAYERS * MOST_WINDS];
    bool done = coherence_make(&between, survey, true, SURVEY_LAGS, UNALIASED, error) &&
                matrix_zeros(&shapes, profile->count * winds->count, between.data.columns, error);
    for (int row = 0; done && row < shapes.rows; row++) {
        struct turbulence_layer layer =
            lift(&winds->layers[row % winds->count], profile->layers[row / winds->count].height_m,
                 1, survey);
        coherence_of_layer(matrix_row(&shapes, row), &between, &layer);
    }
    done = done && nonnegative_fit(shares, &(double){0}, &shapes, between.data.values, error);
    for (int i = 0; done && i < profile->count; i++)
        split_layer(result, &profile->layers[i], winds, shares + (size_t)i * winds->count, survey);
    coherence_free(&between);
    matrix_free(&shapes);
    return done;
}

bool winds_fit(struct turbulence *turbulence, const struct survey *survey, bool resolved,
               double speed, struct error *error)
{
    struct pursuit work = {.speed = speed};
    const struct turbulence profile = *turbulence;
    bool done = coherence_make(&work.coherence, survey, false, SURVEY_LAGS, UNALIASED, error) &&
                pursue(&work, error);
    if (done && work.found.count) {
        turbulence->count = 0;
        if (resolved)
            done = match_by_height(turbulence, &work.found, &profile, survey, error);
        else
            match_by_speed(turbulence, &work.found, profile, survey);
    }
    coherence_free(&work.coherence);
    matrix_free(&work.shapes);
    matrix_free(&work.rest);
    return done;
}

/* At first a wave keeps 1 - (pi frequency speed lag)^2 of itself, as the mean over the headings. */
bool winds_speed(double *speed, const struct survey *survey, struct error *error)
{
    struct coherence own;
    bool done = coherence_make(&own, survey, false, SURVEY_LAGS, UNALIASED, error);
    double kept = 1;
    for (int term = 0; done && term < own.term_count && kept > PARTED; term++) {
        double sum = 0, whole = 0, squares = 0;
        for (int k = 0; k < own.wave_count; k++) {
            double weight = matrix_row(&own.waves, 2)[k];
            sum += weight * own.data.values[2 * ((size_t)term * own.wave_count + k)];
            whole += weight * weight;
            squares += pow(weight * hypot(own.waves.values[k], matrix_row(&own.waves, 1)[k]), 2);
        }
        kept = sum / whole / own.terms[term].weight;
        double found =
            sqrt(-log(fmax(kept, 0.01)) * whole / squares) / (M_PI * own.terms[term].lag);
        *speed = found > 0 ? found : *speed;
    }
    coherence_free(&own);
    return done;
}
