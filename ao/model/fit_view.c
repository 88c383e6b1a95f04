/* The fit is to a sample of the actuators, each on the points near it, so its time does not grow
 * with the system. */
#include "ao/linalg/nonlinear.h"
#include "ao/linalg/vector.h"
#include "ao/model/fitting.h"

#include <stdlib.h>
#include <string.h>

#define MOST_SAMPLED 100
#define WIDEST_COUPLING 0.35  /* for the points that count */
#define LEAST_SIGNIFICANCE 10 /* of the gain, in standard deviations */
#define LEAST_EXPLAINED 0.05  /* of the power */

/* Each is a change from the start: in pitches at the pupil's edge, in points' widths for the pupil,
 * and otherwise in the logarithm. */
enum value {
    SHIFT_X,
    SHIFT_Y,
    TURN,
    ZOOM,
    STRETCH,
    SHEAR,
    FALLOFF,
    CENTRE_X,
    CENTRE_Y,
    RADIUS,
    HOLE,
    MODULATION,
    VALUES
};

struct view_fit {
    const struct fitting *fitting;
    struct model_sensor start;
    const struct model_mirror *mirror;
    struct affine start_to_grid;

    int count, actuators[MOST_SAMPLED], starts[MOST_SAMPLED + 1];
    int *points;
    struct place *measured, *responses;

    /* Of the last trial. */
    struct responder responder;
    double pupil[VALUES - CENTRE_X], coupling;
    struct model_view view;
};

static double within(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

static bool try_pupil(struct view_fit *fit, const double *values, struct error *error)
{
    bool same = fit->responder.sensor.points;
    for (int i = CENTRE_X; i < VALUES; i++) {
        same &= fit->pupil[i - CENTRE_X] == values[i];
        fit->pupil[i - CENTRE_X] = values[i];
    }
    if (same)
        return true;
    struct model_sensor sensor = fit->start;
    double width = sensor.width, most = 1 + 0.1 * sensor.radius / width;
    sensor.centre = place_step(sensor.centre, width,
                               (struct place){within(values[CENTRE_X], -most, most),
                                              within(values[CENTRE_Y], -most, most)});
    sensor.radius += width * within(values[RADIUS], -most, most);
    sensor.obscuration = within(sensor.obscuration + width * values[HOLE] / sensor.radius, 0, 0.9);
    sensor.modulation *= exp(within(values[MODULATION], -4, 2.5));
    responder_free(&fit->responder);
    return responder_begin(&fit->responder, &sensor, error);
}

static struct affine try_view(const struct view_fit *fit, const double *values)
{
    double edge = fit->start.radius * affine_scale(fit->start_to_grid);
    double stretch = within(values[STRETCH] / edge, -0.3, 0.3),
           shear = within(values[SHEAR] / edge, -0.3, 0.3);
    struct place centre = affine_apply(fit->start_to_grid, fit->start.centre);
    struct affine map =
        affine_chain(fit->start_to_grid,
                     affine_similar(values[TURN] / edge,
                                    exp(within(values[ZOOM] / edge, -0.5, 0.5)), centre, ORIGIN));
    return affine_chain(map,
                        (struct affine){1 + stretch, shear, shear, 1 - stretch,
                                        centre.x + values[SHIFT_X], centre.y + values[SHIFT_Y]});
}

static bool residuals(void *context, const double *values, double *rest, struct error *error)
{
    struct view_fit *fit = context;
    if (!try_pupil(fit, values, error))
        return false;
    fit->view.to_grid = try_view(fit, values);
    fit->coupling = within(pow(fit->mirror->coupling, exp(values[FALLOFF])), 1e-3, 0.8);
    for (int i = 0; i < fit->count; i++) {
        struct wave wave =
            wave_of_bump(fit->view.to_grid, fit->mirror->grid[fit->actuators[i]], fit->coupling);
        response_at(&fit->responder, &wave, fit->points + fit->starts[i],
                    fit->starts[i + 1] - fit->starts[i], fit->responses + fit->starts[i]);
    }
    int count = 2 * fit->starts[fit->count];
    const double *model = &fit->responses->x, *measured = &fit->measured->x;
    double power = vector_dot(model, model, count);
    fit->view.gain = power > 0 ? vector_dot(model, measured, count) / power : 0;
    memcpy(rest, measured, count * sizeof *rest);
    vector_add(rest, -fit->view.gain, model, count, 1);
    fit->view.scatter = vector_norm(rest, count) / sqrt(count);
    fit->view.misfit = vector_norm(rest, count) / vector_norm(measured, count);
    return true;
}

static int points_near(const struct view_fit *fit, int actuator, int *points)
{
    struct wave wave = wave_of_bump(fit->start_to_grid, fit->mirror->grid[actuator],
                                    fmax(fit->mirror->coupling, WIDEST_COUPLING));
    return response_points_near(&fit->start, &wave, points);
}

/* Steps by the golden section spread the sample over the mirror, in any order of actuators. */
static void choose_actuators(struct view_fit *fit, int *room)
{
    const struct model_mirror *mirror = fit->mirror;
    double share =
        (double)MOST_SAMPLED / actuator_positions_count_known(mirror->grid, mirror->actuators);
    for (int i = 0; i < mirror->actuators && fit->count < MOST_SAMPLED; i++) {
        if (!place_known(mirror->grid[i]) || mirror->strengths[i] != 1 ||
            fmod(i * 0.6180339887, 1) >= share)
            continue;
        fit->starts[fit->count + 1] = fit->starts[fit->count] + points_near(fit, i, room);
        fit->actuators[fit->count++] = i;
    }
}

static bool take_sample(struct view_fit *fit, int sensor, struct error *error)
{
    int *room = calloc(fit->start.points, sizeof *room);
    if (!room)
        return error_no_memory(error);
    choose_actuators(fit, room);
    free(room);
    int count = fit->starts[fit->count];
    fit->points = calloc(count + 1, sizeof *fit->points);
    fit->measured = calloc(count + 1, sizeof *fit->measured);
    fit->responses = calloc(count + 1, sizeof *fit->responses);
    if (!fit->points || !fit->measured || !fit->responses)
        return error_no_memory(error);
    for (int i = 0; i < fit->count; i++) {
        points_near(fit, fit->actuators[i], fit->points + fit->starts[i]);
        for (int k = fit->starts[i]; k < fit->starts[i + 1]; k++)
            fit->measured[k] =
                fitting_measured(fit->fitting, sensor,
                                 fit->mirror->first_actuator + fit->actuators[i], fit->points[k]);
    }
    return true;
}

static bool is_free(const struct view_fit *fit, enum value value, unsigned free)
{
    if (value == MODULATION && !sensor_is_pyramid(fit->start.method))
        return false;
    if (value == HOLE && (!isnan(fit->fitting->facts->obscuration) || fit->start.obscuration == 0))
        return false;
    return free & (value <= TURN      ? FREE_PLACE
                   : value <= SHEAR   ? FREE_SCALE
                   : value == FALLOFF ? FREE_COUPLING
                                      : FREE_PUPIL);
}

bool fit_view(const struct fitting *fitting, int sensor, int mirror, unsigned free_values,
              struct error *error)
{
    struct system_model *model = fitting->model;
    struct model_view *view = &model->views[sensor][mirror];
    struct view_fit fit = {fitting, model->sensors[sensor], &model->mirrors[mirror],
                           .start_to_grid = view->to_grid};
    bool done = take_sample(&fit, sensor, error);
    struct nonlinear problem = {VALUES, 2 * fit.starts[fit.count], .residuals = residuals,
                                .context = &fit};
    for (enum value value = 0; value < VALUES; value++)
        problem.steps[value] = is_free(&fit, value, free_values) ? 0.003 : 0;
    done = done && (!problem.residual_count || nonlinear_fit(&problem, error));
    double explained = 1 - fit.view.misfit * fit.view.misfit;
    bool sees = done && explained > LEAST_EXPLAINED &&
                explained * problem.residual_count > pow(LEAST_SIGNIFICANCE * fit.view.misfit, 2);
    *view = sees ? fit.view : (struct model_view){.to_grid = view->to_grid, .misfit = 1};
    if (sees) {
        model->sensors[sensor] = fit.responder.sensor;
        model->mirrors[mirror].coupling = fit.coupling;
    }
    responder_free(&fit.responder);
    free(fit.points);
    free(fit.measured);
    free(fit.responses);
    return done;
}
