#include "ao/estimate/sky_matrix.h"

#include "ao/linalg/floats.h"
#include "base/core/running_stats.h"

#include <stdlib.h>

#define WORST_MISFIT 0.4
#define NEAR 1e-3                /* of the greatest power at a point */
#define PYRAMID_UNSATURATED 2.5F /* about its gain in closed loop over that in open loop */

bool sky_matrix_is_modelled(const struct sky_matrix *found, int mirror)
{
    return found->verdicts[mirror].misfit <= WORST_MISFIT;
}

/* How one sensor sees one mirror, as measured and in the model. */
struct pair {
    const struct array *measured, *modelled;
    const struct layout_sensor *sensor;
    int first, end; /* actuators */
    int points;
    double least_power; /* of the model's at a point that is near an actuator */
};

static double power_at(const struct pair *pair, int point, int actuator)
{
    double power = 0;
    for (int slope = point; slope < pair->sensor->slopes; slope += pair->points) {
        double value = floats_row(pair->modelled, pair->sensor->first_slope + slope)[actuator];
        power += value * value;
    }
    return power;
}

static bool is_near(const struct pair *pair, int slope, int actuator)
{
    return power_at(pair, slope % pair->points, actuator) > pair->least_power;
}

/* The part of what the model leaves near the actuators that is not noise. Far from them there is
 * nothing else, so the two are compared; `noise` of a slope serves where nothing is far. */
static double real_share(const struct pair *pair, double noise)
{
    struct running_stats squares[2] = {0}; /* far and near */
    for (int slope = 0, row = pair->sensor->first_slope; slope < pair->sensor->slopes;
         slope++, row++)
        for (int i = pair->first; i < pair->end; i++) {
            double left = floats_row(pair->measured, row)[i] - floats_row(pair->modelled, row)[i];
            running_stats_add(&squares[is_near(pair, slope, i)], left * left);
        }
    noise = squares[0].count > squares[1].count ? squares[0].mean : noise;
    return squares[1].mean > noise ? 1 - noise / squares[1].mean : 0;
}

/* No real mirror has quite the model's bumps, and no lenslet at the rim quite its light. Those few
 * elements are measured well, so each keeps that share of its difference. */
static void take_model(struct pair pair, double noise)
{
    for (int point = 0; point < pair.points; point++)
        for (int i = pair.first; i < pair.end; i++)
            pair.least_power = fmax(pair.least_power, NEAR * power_at(&pair, point, i));
    float share = (float)real_share(&pair, noise);
    for (int slope = 0, row = pair.sensor->first_slope; slope < pair.sensor->slopes;
         slope++, row++) {
        float *measured = floats_row(pair.measured, row);
        const float *modelled = floats_row(pair.modelled, row);
        for (int i = pair.first; i < pair.end; i++)
            measured[i] =
                modelled[i] + (is_near(&pair, slope, i) ? share * (measured[i] - modelled[i]) : 0);
    }
}

static void take_mirror(const struct array *measured, const struct array *modelled,
                        const struct system_layout *layout, const struct layout_mirror *mirror,
                        const double *noise)
{
    int first = mirror->first_actuator, end = first + mirror->actuators;
    double variance = 0;
    for (int i = first; i < end; i++)
        variance += noise[i] / mirror->actuators / layout->slopes;
    for (const struct layout_sensor *sensor = layout->sensors;
         sensor < layout->sensors + layout->sensor_count; sensor++)
        take_model(
            (struct pair){measured, modelled, sensor, first, end, .points = layout_points(sensor)},
            variance);
}

/* Where no model can be fitted, the measured matrix may still do. */
static bool fit_model(struct array *modelled, struct sky_matrix *found,
                      const struct system_layout *layout, const struct model_facts *facts,
                      struct error *error)
{
    model_free(&found->model);
    if (model_fit(&found->model, layout, &found->matrix, facts, error))
        return model_interaction(modelled, &found->model, error);
    return error->kind == ERROR_INPUT;
}

bool sky_matrix_estimate(struct sky_matrix *found, const struct probing *probing,
                         const struct system_layout *layout, const struct model_facts *facts,
                         struct error *error)
{
    struct array modelled = {0};
    double *noise = calloc(layout->actuators, sizeof *noise);
    bool done = (noise || error_no_memory(error)) &&
                (found->matrix.values ||
                 floats_zeros(&found->matrix, layout->slopes, layout->actuators, error)) &&
                probing_estimate(probing, found->matrix.values, noise, error) &&
                fit_model(&modelled, found, layout, facts, error);
    for (int i = 0; done && i < layout->mirror_count; i++) {
        found->verdicts[i] = probing_compare(&found->matrix, noise, &modelled, &layout->mirrors[i]);
        if (sky_matrix_is_modelled(found, i))
            take_mirror(&found->matrix, &modelled, layout, &layout->mirrors[i], noise);
    }
    array_free(&modelled);
    free(noise);
    return done;
}

void sky_matrix_free(struct sky_matrix *found)
{
    array_free(&found->matrix);
    model_free(&found->model);
}

double sky_matrix_snr(const struct sky_matrix *found, const struct system_layout *layout)
{
    double snr = INFINITY;
    for (int i = 0; i < layout->mirror_count; i++)
        if (!layout->mirrors[i].mount && !sky_matrix_is_modelled(found, i))
            snr = fmin(snr, found->verdicts[i].snr);
    return snr;
}

bool sky_matrix_unsaturate(const struct sky_matrix *found, const struct system_layout *layout)
{
    bool any = false;
    for (const struct layout_sensor *sensor = layout->sensors;
         sensor < layout->sensors + layout->sensor_count; sensor++) {
        if (!sensor_is_pyramid(sensor->method))
            continue;
        float *rows = floats_row(&found->matrix, sensor->first_slope);
        for (size_t i = 0; i < sensor->slopes * found->matrix.shape[1]; i++)
            rows[i] *= PYRAMID_UNSATURATED;
        any = true;
    }
    return any;
}
