#include "ao/control/optical_gain.h"

#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define TAPS 2
#define CORRELATED 1.5 /* by how much the filter raises a sum's variance */
#define FEWEST_FRAMES 256
#define GOOD_ERROR 0.04 /* as a part of the gain */

static inline double filtered(const double *now)
{
    return now[0] - now[-1];
}

static bool is_usable(const struct series *series, int frame)
{
    for (int i = 0; i < TAPS; i++)
        if (frame < i || series->uses[frame - i] != FRAME_COUNTED)
            return false;
    for (int mode = 0; mode < series->probe.rows; mode++)
        if (matrix_row(&series->probe, mode)[frame] != 0)
            return true;
    return false;
}

int optical_gain_frames(const struct series *series)
{
    int count = 0;
    for (int frame = 0; series->probed_until && frame < series->frames; frame++)
        count += is_usable(series, frame);
    return count;
}

/* Of products of what the sensor measured, e; what the matrix says of the command, u; and likewise
 * of the probe, z. Only z is unrelated to the turbulence and the noise. */
struct sums {
    double ez, uz, zz, ee, eu, uu;
};

static void add_frames(struct sums *sums, const struct series *series, int mode, const int *frames,
                       int count)
{
    struct mode_series one = series_of_mode(series, mode);
    const double *probe = matrix_row(&series->probe, mode);
    struct sums sum = *sums;
    for (int i = 0; i < count; i++) {
        double u = filtered(one.applied + frames[i]), z = filtered(probe + frames[i]);
        double e = (filtered(one.open + frames[i]) + u) * series->gains.values[mode];
        sum = (struct sums){sum.ez + e * z, sum.uz + u * z, sum.zz + z * z,
                            sum.ee + e * e, sum.eu + e * u, sum.uu + u * u};
    }
    *sums = sum;
}

/* The inverse of a variance, and that times a gain. */
struct pool {
    double weight, sum;
};

/* As for Zernike's polynomials without piston, counting from 0. */
static int radial_order(int mode)
{
    return (int)((sqrt(8.0 * mode + 9) - 3) / 2);
}

static struct pool pool_of_mode(struct sums sums, int frames)
{
    if (!(sums.uz > 0 && sums.ee > 0))
        return (struct pool){0, 0};
    double gain = sums.ez / sums.uz;
    double rest = fmax(sums.ee - 2 * gain * sums.eu + gain * gain * sums.uu, 1e-9 * sums.ee);
    double weight = sums.uz * sums.uz * frames / (CORRELATED * sums.zz * rest);
    return (struct pool){weight, weight * gain};
}

static bool is_good(struct pool pool)
{
    return pool.sum > 0 && GOOD_ERROR * pool.sum > sqrt(pool.weight);
}

/* An order takes in its neighbours as far as it must. Its gain differs little from theirs, and the
 * less the higher it is. */
static struct pool pool_around(const struct pool *orders, int count, int order)
{
    struct pool pool = orders[order];
    for (int far = 1; far < count && (!pool.weight || (!is_good(pool) && far <= 1 + order / 4));
         far++)
        for (int other = order - far; other <= order + far; other += 2 * far)
            if (other >= 0 && other < count) {
                pool.weight += orders[other].weight;
                pool.sum += orders[other].sum;
            }
    return pool;
}

static void conclude(struct optical_gains *found, const struct sums *sums, int modes,
                     struct pool *orders)
{
    int count = radial_order(modes - 1) + 1;
    for (int order = 0; order < count; order++)
        orders[order] = (struct pool){0, 0};
    for (int mode = 0; mode < modes; mode++) {
        struct pool own = pool_of_mode(sums[mode], found->frames);
        orders[radial_order(mode)].weight += own.weight;
        orders[radial_order(mode)].sum += own.sum;
    }
    double sum = 0, variances = 0;
    for (int mode = 0; mode < modes; mode++) {
        struct pool pool = pool_around(orders, count, radial_order(mode));
        sum += found->gains.values[mode] = pool.weight > 0 ? (float)(pool.sum / pool.weight) : 0;
        variances += pool.weight > 0 ? 1 / pool.weight : 0;
    }
    found->mean = sum / modes;
    found->error = sqrt(variances / modes);
}

bool optical_gain_measure(struct optical_gains *found, const struct series *series,
                          struct error *error)
{
    int modes = series->open.rows, usable = 0;
    *found = (struct optical_gains){.gains = {1, {modes}, calloc(modes, sizeof(float)), PIXEL_F32}};
    struct sums *sums = calloc(modes, sizeof *sums);
    struct pool *orders = calloc(modes, sizeof *orders);
    int *frames = calloc(series->capacity, sizeof *frames); /* the newest first */
    bool allocated = found->gains.values && sums && orders && frames;
    for (int frame = series->frames - 1; allocated && frame >= 0; frame--)
        if (is_usable(series, frame))
            frames[usable++] = frame;
    while (found->frames < usable && !(found->error < GOOD_ERROR * found->mean)) {
        int more = LESSER(GREATER(found->frames, FEWEST_FRAMES), usable - found->frames);
        for (int mode = 0; mode < modes; mode++)
            add_frames(&sums[mode], series, mode, frames + found->frames, more);
        found->frames += more;
        conclude(found, sums, modes, orders);
    }
    free(sums);
    free(orders);
    free(frames);
    return allocated || error_no_memory(error);
}

/* A file may have lost or gained axes of length 1, so only the count is taken on trust. */
static void multiply(float *product, const struct array *matrix, int rows,
                     const float *vector)
{
    int inner = (int)(array_count(matrix) / rows);
    matrix_float_product(product, (struct float_factor){matrix->values, inner, AS_IS},
                         (struct float_factor){vector, 1, AS_IS}, rows, inner, 1);
}

/* Turns a command into (gains - 1) times each of its modes. */
static bool scale_modes(float *command, int actuators, const struct array *modes,
                        const struct array *gains, struct error *error)
{
    int count = (int)array_count(gains);
    const struct array shaped = {2, {actuators, count}, modes->values, PIXEL_F32};
    struct matrix shapes = {0}, gram = {0}, given = {0}, parts = {0}, scaled = {0};
    bool done =
        matrix_from_array(&shapes, &shaped, AS_IS, error) &&
        matrix_from_array(&given, &(struct array){1, {actuators}, command, PIXEL_F32}, AS_IS,
                          error) &&
        matrix_gram(&gram, &shapes, TRANSPOSED, error) &&
        matrix_product(&parts, &shapes, TRANSPOSED, &given, AS_IS, error) &&
        (matrix_solve(&gram, &parts) || error_input(error, "control.modes are not independent"));
    for (int mode = 0; done && mode < count; mode++)
        parts.values[mode] *= gains->values[mode] - 1;
    if ((done = done && matrix_product(&scaled, &shapes, AS_IS, &parts, AS_IS, error)))
        matrix_to_floats(command, &scaled, AS_IS);
    struct matrix *made[] = {&shapes, &gram, &given, &parts, &scaled};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        matrix_free(made[i]);
    return done;
}

bool optical_gain_add_offset_change(const struct array *reference, const float *offsets,
                                    const struct array *gains, const struct array *modes,
                                    const struct array *matrix, const struct array *interaction,
                                    struct error *error)
{
    int slopes = (int)array_count(reference), actuators = (int)(array_count(matrix) / slopes);
    float *command = malloc(((size_t)actuators + slopes) * sizeof *command);
    if (!command)
        return error_no_memory(error);
    float *change = command + actuators;
    multiply(command, matrix, actuators, offsets);
    bool done = scale_modes(command, actuators, modes, gains, error);
    if (done)
        multiply(change, interaction, slopes, command);
    for (int i = 0; done && i < slopes; i++)
        reference->values[i] += change[i];
    free(command);
    return done;
}
