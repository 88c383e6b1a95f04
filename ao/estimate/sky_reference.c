#include "ao/estimate/sky_reference.h"

#include "ao/linalg/floats.h"
#include "ao/linalg/vector.h"
#include "ao/model/sites.h"
#include "ao/modes/projector.h"
#include "base/core/running_stats.h"

#include <stdlib.h>

#define GROUPS 8
#define LEAST_FAULT 1e-4
#define SIGNIFICANT 5    /* standard errors */
#define OFF_LATTICE 0.05 /* px */
#define RIDGE 1e-9

bool sky_reference_add_means(struct matrix *means, const struct matrix *blocks,
                             const struct array *interaction, const float *bias,
                             const float *taken_off, struct error *error)
{
    int slopes = (int)interaction->shape[0], actuators = (int)interaction->shape[1];
    struct matrix fresh = {0};
    float correction[MAX_ACTUATORS];
    bool done = matrix_zeros(&fresh, blocks->rows, slopes, error);
    for (int row = 0; done && row < blocks->rows; row++) {
        const double *block = matrix_row(blocks, row);
        for (int i = 0; i < actuators; i++)
            correction[i] = (float)block[slopes + i] - bias[i];
        for (int i = 0; i < slopes; i++)
            matrix_row(&fresh, row)[i] =
                block[i] + taken_off[i] -
                vector_float_dot(floats_row(interaction, i), correction, actuators);
    }
    means->columns = slopes;
    done = done && matrix_append(means, &fresh, error);
    matrix_free(&fresh);
    return done;
}

/* The mean of a column, and the variance of its error. Groups of blocks that differ as much as
 * the blocks do are not independent, and count as fewer. */
struct mean {
    double value, variance;
};

static struct mean mean_of(const struct matrix *blocks, int column)
{
    struct running_stats all = {0}, groups[GROUPS] = {0}, among = {0};
    for (int row = 0; row < blocks->rows; row++) {
        running_stats_add(&all, matrix_row(blocks, row)[column]);
        running_stats_add(&groups[row * GROUPS / blocks->rows], matrix_row(blocks, row)[column]);
    }
    for (int i = 0; i < GROUPS; i++)
        running_stats_add(&among, groups[i].mean);
    double variance = running_stats_variance(&among);
    double alike = variance > 0 ? fmin(variance / running_stats_variance(&all), 1) : 0;
    return (struct mean){all.mean, variance / (GROUPS * (1 - alike) + alike)};
}

/* One Shack-Hartmann sensor's. */
struct lenslets {
    const struct layout_sensor *sensor;
    struct place *middles; /* of the boxes, from their own middle */
    bool rounded; /* the boxes lie off their lattice, since its steps are no whole pixels */
};

static void find_middles(const struct lenslets *lenslets)
{
    int count = lenslets->sensor->box_count;
    struct place mean = ORIGIN;
    for (int i = 0; i < count; i++) {
        lenslets->middles[i] = place_of_box(lenslets->sensor->boxes[i]);
        mean = place_step(mean, 1.0 / count, lenslets->middles[i]);
    }
    for (int i = 0; i < count; i++)
        lenslets->middles[i] = place_step(lenslets->middles[i], -1, mean);
}

/* The spots lie on a lattice, and their boxes only as near to it as whole pixels allow. */
static bool keep_rounding(double *kept, struct lenslets *lenslets, struct place *grid,
                          struct error *error)
{
    int count = lenslets->sensor->box_count;
    struct lattice_steps lattice = {0};
    struct affine to_pixels;
    if (count >= MIN_PLACED && !sites_find(grid, &lattice, lenslets->middles, count, error))
        return false;
    if (!lattice.count || isinf(affine_fit(&to_pixels, grid, lenslets->middles, count)))
        return true;
    for (int i = 0; i < count; i++) {
        struct place off = place_step(affine_apply(to_pixels, grid[i]), -1, lenslets->middles[i]);
        if (!place_known(off))
            continue;
        kept[lenslets->sensor->first_slope + i] = off.x;
        kept[lenslets->sensor->first_slope + count + i] = off.y;
        lenslets->rounded |= place_length(off) > OFF_LATTICE;
    }
    return true;
}

/* A shift or a stretch of that lattice looks like tilt, focus or astigmatism. Boxes with whole
 * steps are taken to suit their spots, but for whole pixels of shift, unless they differ beyond
 * doubt. Rounded ones were placed by the air of a moment, and are no guide. */
static bool keep_change(double *kept, const struct lenslets *lenslets, struct affine change,
                        const struct matrix *means, struct error *error)
{
    int count = lenslets->sensor->box_count, first = lenslets->sensor->first_slope;
    struct matrix shape = {0}, amounts = {0};
    bool done = matrix_zeros(&shape, 1, means->columns, error);
    for (int i = 0; done && i < count; i++) {
        struct place move = affine_apply(change, lenslets->middles[i]);
        shape.values[first + i] = move.x;
        shape.values[first + count + i] = move.y;
    }
    double power = done ? vector_dot(shape.values, shape.values, shape.columns) : 0;
    done = done && matrix_product(&amounts, means, AS_IS, &shape, TRANSPOSED, error);
    if (done && power > 0) {
        struct mean found = mean_of(&amounts, 0);
        double amount = (found.value - vector_dot(kept, shape.values, shape.columns)) / power;
        double usual = change.x0 + change.y0 > 0 ? round(amount) : 0;
        bool differs = fabs(amount - usual) * power > SIGNIFICANT * sqrt(found.variance);
        vector_add(kept, lenslets->rounded || differs ? amount : usual, shape.values, shape.columns,
                   1);
    }
    matrix_free(&shape);
    matrix_free(&amounts);
    return done;
}

static bool keep_lattice(double *kept, const struct layout_sensor *sensor,
                         const struct matrix *means, struct error *error)
{
    static const struct affine changes[] = {
        {.x0 = 1}, {.y0 = 1}, {.xx = 1, .yy = 1}, {.xx = 1, .yy = -1}, {.xy = 1, .yx = 1}};
    struct lenslets lenslets = {
        sensor, .middles = calloc(2 * (size_t)sensor->box_count, sizeof(struct place))};
    if (!lenslets.middles)
        return error_no_memory(error);
    find_middles(&lenslets);
    bool done = keep_rounding(kept, &lenslets, lenslets.middles + sensor->box_count, error);
    for (size_t i = 0; done && i < COUNT_OF(changes); i++)
        done = keep_change(kept, &lenslets, changes[i], means, error);
    free(lenslets.middles);
    return done;
}

/* What the four pupils have in common is the light of the pupil, and no wavefront. */
static void keep_light(double *kept, const struct layout_sensor *sensor, const double *mean)
{
    int points = layout_points(sensor);
    for (int i = 0; i < sensor->slopes; i++)
        for (int pupil = 0; pupil < PYRAMID_PUPILS; pupil++)
            kept[sensor->first_slope + i] +=
                mean[sensor->first_slope + pupil * points + i % points] / PYRAMID_PUPILS;
}

/* Takes from the mean what is the sensor's in any case, and adds it to `kept`. */
static bool set_aside(double *kept, double *mean, const struct sky_reference *from,
                      struct error *error)
{
    for (const struct layout_sensor *sensor = from->layout->sensors;
         sensor < from->layout->sensors + from->layout->sensor_count; sensor++) {
        if (sensor->method == SENSOR_PYRAMID_PIXELS)
            keep_light(kept, sensor, mean);
        if (!sensor_is_pyramid(sensor->method) && !keep_lattice(kept, sensor, from->means, error))
            return false;
    }
    vector_add(mean, -1, kept, from->means->columns, 1);
    return true;
}

/* Each row of `rows`, times a matrix in single precision. */
static bool apply(struct matrix *result, const struct array *matrix, const struct matrix *rows,
                  struct error *error)
{
    struct array given = {0}, product = {0};
    bool done = matrix_to_array(&given, rows, AS_IS, error) &&
                floats_product(&product, &given, AS_IS, matrix, TRANSPOSED, error) &&
                matrix_from_array(result, &product, AS_IS, error);
    array_free(&given);
    array_free(&product);
    return done;
}

static bool to_modes(struct matrix *amounts, const struct matrix *slopes,
                     const struct matrix *projector, const struct sky_reference *from,
                     struct error *error)
{
    struct matrix commands = {0};
    bool done = apply(&commands, from->control, slopes, error) &&
                matrix_product(amounts, &commands, AS_IS, projector, TRANSPOSED, error);
    matrix_free(&commands);
    return done;
}

/* The part of the mean that no mirror can make is free of the large scales of the air, and so shows
 * the size of the faults: in a sensor as a whole, and in each slope. Makes one row of their rms. */
static bool size_faults(struct matrix *faults, const struct matrix *mean,
                        const struct matrix *amounts, const struct matrix *responses,
                        const struct system_layout *layout, struct error *error)
{
    if (!matrix_copy(faults, mean, error))
        return false;
    matrix_add_product(faults, -1, amounts, AS_IS, responses, AS_IS);
    double seen = (double)GREATER(mean->columns - amounts->columns, 1) / mean->columns;
    for (const struct layout_sensor *sensor = layout->sensors;
         sensor < layout->sensors + layout->sensor_count; sensor++) {
        double *own = faults->values + sensor->first_slope;
        double usual = vector_dot(own, own, sensor->slopes) / sensor->slopes;
        for (int i = 0; i < sensor->slopes; i++)
            own[i] = sqrt((usual + own[i] * own[i]) / 2 / seen) + LEAST_FAULT;
    }
    return true;
}

/* The likeliest air, of all modes together, since their responses overlap. It is solved in units of
 * each mode's air and each slope's fault, and uses up `responses`. */
static bool take_out_likeliest(const struct matrix *mean, const struct matrix *responses,
                               const struct matrix *blocks, const struct matrix *faults,
                               struct error *error)
{
    struct matrix gram = {0}, air = {0};
    for (int mode = 0; mode < responses->rows; mode++) {
        double rms = sqrt(mean_of(blocks, mode).variance);
        for (int i = 0; i < mean->columns; i++)
            matrix_row(responses, mode)[i] *= rms / faults->values[i];
    }
    for (int i = 0; i < mean->columns; i++)
        mean->values[i] /= faults->values[i];
    bool done = matrix_gram(&gram, responses, AS_IS, error) &&
                matrix_product(&air, responses, AS_IS, mean, TRANSPOSED, error);
    if (done)
        matrix_add_to_diagonal(&gram, 1);
    done = done &&
           (matrix_solve(&gram, &air) || error_runtime(error, "the mean slopes are not finite"));
    if (done)
        matrix_add_product(mean, -1, &air, TRANSPOSED, responses, AS_IS);
    for (int i = 0; i < mean->columns; i++)
        mean->values[i] *= faults->values[i];
    matrix_free(&gram);
    matrix_free(&air);
    return done;
}

static bool take_out_air(const struct matrix *mean, const struct sky_reference *from,
                         struct error *error)
{
    struct matrix modes = {0}, responses = {0}, amounts = {0}, blocks = {0}, faults = {0};
    bool done = matrix_from_array(&modes, from->modes, TRANSPOSED, error) &&
                apply(&responses, from->interaction, &modes, error) &&
                projector_make(&modes, RIDGE, "control.modes", error) &&
                to_modes(&amounts, mean, &modes, from, error) &&
                to_modes(&blocks, from->means, &modes, from, error) &&
                size_faults(&faults, mean, &amounts, &responses, from->layout, error) &&
                take_out_likeliest(mean, &responses, &blocks, &faults, error);
    matrix_free(&modes);
    matrix_free(&responses);
    matrix_free(&amounts);
    matrix_free(&blocks);
    matrix_free(&faults);
    return done;
}

bool sky_reference_make(float *reference, const struct sky_reference *from, struct error *error)
{
    struct matrix mean = {0}, kept = {0};
    int slopes = from->means->columns;
    bool done = matrix_zeros(&mean, 1, slopes, error) && matrix_zeros(&kept, 1, slopes, error);
    for (int i = 0; done && i < slopes; i++)
        mean.values[i] = mean_of(from->means, i).value;
    done = done && set_aside(kept.values, mean.values, from, error) &&
           take_out_air(&mean, from, error);
    for (int i = 0; done && i < slopes; i++)
        reference[i] = (float)(mean.values[i] + kept.values[i]);
    matrix_free(&mean);
    matrix_free(&kept);
    return done;
}
