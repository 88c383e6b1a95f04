#include "ao/estimate/probing.h"

#include "ao/linalg/floats.h"

#include <math.h>
#include <stdlib.h>

/* For each actuator. With fewer, chance likenesses of the signs would grow. */
#define ROWS_TO_ITERATE 12
#define ITERATIONS 5
#define SPOT_MOTION 0.025   /* of a box's width */
#define PYRAMID_SIGNAL 0.12 /* in its normalised slopes */
#define MOST_FOR_NOISE 2.5  /* times those */

bool probing_reserve(struct probing *probing, int rows, int slopes, int actuators,
                     struct error *error)
{
    probing_free(probing);
    *probing = (struct probing){0,
                                slopes,
                                actuators,
                                malloc(sizeof(float) * rows * slopes),
                                malloc(sizeof(float) * rows * actuators),
                                malloc(sizeof(float) * rows * actuators)};
    return (probing->slopes && probing->commands && probing->probe) || error_no_memory(error);
}

void probing_free(struct probing *probing)
{
    free(probing->slopes);
    free(probing->commands);
    free(probing->probe);
    *probing = (struct probing){0};
}

struct work {
    float *left;              /* (rows, slopes): what the matrix does not explain */
    float *update;            /* (slopes, actuators) */
    double *weights, *powers; /* of each actuator: 1 / sum of command x probe; sum of probe^2 */
};

static void weigh(const struct probing *probing, const struct work *work)
{
    for (size_t at = 0; at < (size_t)probing->rows * probing->actuators; at += probing->actuators)
        for (int i = 0; i < probing->actuators; i++) {
            work->weights[i] += probing->commands[at + i] * probing->probe[at + i];
            work->powers[i] += probing->probe[at + i] * probing->probe[at + i];
        }
    for (int i = 0; i < probing->actuators; i++)
        work->weights[i] = work->weights[i] > 0 ? 1 / work->weights[i] : 0;
}

static void improve(const struct probing *probing, const struct work *work, float *matrix)
{
    int rows = probing->rows, slopes = probing->slope_count, actuators = probing->actuators;
    matrix_float_product(work->left, (struct float_factor){probing->commands, actuators, AS_IS},
                         (struct float_factor){matrix, actuators, TRANSPOSED}, rows, actuators,
                         slopes);
    for (size_t i = 0; i < (size_t)rows * slopes; i++)
        work->left[i] = probing->slopes[i] - work->left[i];
    matrix_float_product(work->update, (struct float_factor){work->left, slopes, TRANSPOSED},
                         (struct float_factor){probing->probe, actuators, AS_IS}, slopes, rows,
                         actuators);
    for (size_t at = 0; at < (size_t)slopes * actuators; at += actuators)
        for (int i = 0; i < actuators; i++) {
            float weight = (float)work->weights[i];
            matrix[at + i] = weight > 0 ? matrix[at + i] + weight * work->update[at + i] : 0;
        }
}

/* Of the changes from row to row, in some columns of (rows, slopes). */
static double sum_squares(const struct probing *probing, const float *rows, int first, int count)
{
    size_t slopes = probing->slope_count;
    double squares = 0;
    for (size_t at = slopes + first; at < probing->rows * slopes; at += slopes)
        for (size_t i = at; i < at + count; i++)
            squares += (rows[i] - rows[i - slopes]) * (rows[i] - rows[i - slopes]);
    return squares;
}

/* A second difference has six times the variance of white noise. */
void probing_scatter(const struct probing *probing, const struct system_layout *layout, double *rms)
{
    for (int i = 0; i < layout->sensor_count; i++) {
        const struct layout_sensor *sensor = &layout->sensors[i];
        rms[i] = sqrt(sum_squares(probing, probing->slopes, sensor->first_slope, sensor->slopes) /
                      (6.0 * (probing->rows - 1) * sensor->slopes));
    }
}

/* Summed by parts, the error is each step's own sign times the change of what is left. */
static void find_noise(const struct probing *probing, const struct work *work, double *noise)
{
    double squares = sum_squares(probing, work->left, 0, probing->slope_count);
    for (int i = 0; i < probing->actuators; i++)
        noise[i] =
            squares * work->powers[i] / (2 * probing->rows) * work->weights[i] * work->weights[i];
}

bool probing_estimate(const struct probing *probing, float *matrix, double *noise,
                      struct error *error)
{
    struct work work = {malloc(sizeof(float) * probing->rows * probing->slope_count),
                        malloc(sizeof(float) * probing->slope_count * probing->actuators),
                        calloc(probing->actuators, sizeof(double)),
                        calloc(probing->actuators, sizeof(double))};
    bool done = (work.left && work.update && work.weights && work.powers) || error_no_memory(error);
    if (done) {
        weigh(probing, &work);
        int iterations = probing->rows >= ROWS_TO_ITERATE * probing->actuators ? ITERATIONS : 1;
        for (int i = 0; i < iterations; i++)
            improve(probing, &work, matrix);
        find_noise(probing, &work, noise);
    }
    free(work.left);
    free(work.update);
    free(work.weights);
    free(work.powers);
    return done;
}

struct probing_verdict probing_compare(const struct array *estimate, const double *noise,
                                       const struct array *modelled,
                                       const struct layout_mirror *mirror)
{
    double power = 0, apart = 0, error = 0;
    int first = mirror->first_actuator, end = first + mirror->actuators;
    for (size_t at = 0; at < array_count(estimate); at += estimate->shape[1])
        for (int i = first; i < end; i++) {
            double value = estimate->values[at + i];
            double difference = value - (modelled->values ? modelled->values[at + i] : 0);
            power += value * value;
            apart += difference * difference;
        }
    for (int i = first; i < end; i++)
        error += noise[i];
    double signal = power - error;
    if (!(signal > 0))
        return (struct probing_verdict){0, 1};
    return (struct probing_verdict){sqrt(signal / fmax(error, 1e-12 * signal)),
                                    sqrt(fmax(apart - error, 0) / signal)};
}

/* The four pixels of a place add up to a slope. */
static double usual_rms(const struct layout_sensor *sensor)
{
    if (!sensor_is_pyramid(sensor->method))
        return SPOT_MOTION * sensor->boxes[0].width;
    return PYRAMID_SIGNAL / (sensor->method == SENSOR_PYRAMID_PIXELS ? 2 * M_SQRT2 : 1);
}

/* For a probe that moves each sensor's slopes by `rms`. */
static double factor_for(const struct system_layout *layout, const double *rms, const double *noise)
{
    double factor = INFINITY;
    for (int i = 0; i < layout->sensor_count; i++) {
        double usual = usual_rms(&layout->sensors[i]);
        factor = fmin(factor, fmin(fmax(noise[i], usual), MOST_FOR_NOISE * usual) / rms[i]);
    }
    return factor;
}

double probing_factor(const struct probing *probing, const struct system_layout *layout,
                      const double *noise)
{
    double rms[MAX_SENSORS];
    probing_scatter(probing, layout, rms);
    for (int i = 0; i < layout->sensor_count; i++)
        rms[i] = sqrt(fmax(rms[i] * rms[i] - noise[i] * noise[i], 0));
    return factor_for(layout, rms, noise);
}

double probing_amplitude(const struct array *matrix, const struct system_layout *layout,
                         const struct layout_mirror *mirror, const double *noise)
{
    double rms[MAX_SENSORS];
    for (int s = 0; s < layout->sensor_count; s++) {
        const struct layout_sensor *sensor = &layout->sensors[s];
        double squares = floats_squares(matrix, sensor->first_slope, sensor->slopes,
                                        mirror->first_actuator, mirror->actuators);
        rms[s] = sqrt(squares / sensor->slopes);
    }
    return factor_for(layout, rms, noise);
}
