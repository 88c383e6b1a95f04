#include "ao/model/response.h"

#include "ao/modes/basis.h"

#define HALF_STEP 1e-3 /* px */

struct wave wave_of_bump(struct affine to_grid, struct place actuator, double coupling)
{
    struct affine from_pixels = affine_chain(to_grid, affine_similar(0, 1, actuator, ORIGIN));
    return (struct wave){from_pixels, log(coupling), 0,
                         affine_apply(affine_inverse(from_pixels), ORIGIN),
                         bump_reach(coupling) / affine_scale(to_grid)};
}

struct wave wave_of_zernike(const struct model_sensor *sensor, int noll)
{
    struct affine to_disc =
        affine_chain(affine_similar(0, 1 / sensor->radius, sensor->centre, ORIGIN),
                     affine_orientation(sensor->to_pupil));
    return (struct wave){to_disc, 0, noll, sensor->centre, 2 * sensor->radius};
}

double wave_at(const struct wave *wave, struct place pixel)
{
    struct place at = affine_apply(wave->from_pixels, pixel);
    return wave->noll ? basis_zernike_at(wave->noll, at) : exp(wave->falloff * place_dot(at, at));
}

static struct place wave_gradient(const struct wave *wave, struct place pixel)
{
    if (!wave->noll)
        return place_step(ORIGIN, 2 * wave->falloff * wave_at(wave, pixel),
                          affine_turn(affine_transposed(wave->from_pixels),
                                      affine_apply(wave->from_pixels, pixel)));
    struct place rise = {wave_at(wave, (struct place){pixel.x + HALF_STEP, pixel.y}) -
                             wave_at(wave, (struct place){pixel.x - HALF_STEP, pixel.y}),
                         wave_at(wave, (struct place){pixel.x, pixel.y + HALF_STEP}) -
                             wave_at(wave, (struct place){pixel.x, pixel.y - HALF_STEP})};
    return place_step(ORIGIN, 0.5 / HALF_STEP, rise);
}

double response_light(const struct model_sensor *sensor, struct place pixel, double side)
{
    double radius = place_distance(pixel, sensor->centre), inside = sensor->radius - radius;
    if (sensor->obscuration > 0)
        inside = fmin(inside, radius - sensor->obscuration * sensor->radius);
    return inside > side / 2 ? 1 : fmax(0.5 + inside / side, 0);
}

bool responder_begin(struct responder *responder, const struct model_sensor *sensor,
                     struct error *error)
{
    *responder = (struct responder){*sensor, NULL};
    return !sensor_is_pyramid(sensor->method) ||
           (responder->pyramid = pyramid_create(sensor, error));
}

void responder_free(struct responder *responder)
{
    pyramid_destroy(responder->pyramid);
    responder->pyramid = NULL;
}

int response_points_near(const struct model_sensor *sensor, const struct wave *wave, int *points)
{
    double reach = wave->reach + sensor->width * M_SQRT1_2;
    int count = 0;
    for (int i = 0; i < sensor->points; i++)
        if (place_distance_squared(sensor->pixels[i], wave->top) < reach * reach)
            points[count++] = i;
    return count;
}

/* A spot moves by the mean gradient over the lit part of its lenslet. A box that the pupil all but
 * misses has light all the same, so it is taken as evenly lit. */
static struct place spot_motion(const struct model_sensor *sensor, const struct wave *wave,
                                int point)
{
    int samples = sensor->samples;
    double side = sensor->width / samples, total = 0;
    struct place sum = ORIGIN;
    for (int row = 0; row < samples; row++)
        for (int column = 0; column < samples; column++) {
            struct place at =
                place_step(sensor->pixels[point], side,
                           (struct place){column - (samples - 1) / 2.0, row - (samples - 1) / 2.0});
            double light = response_light(sensor, at, side) + 1e-3;
            total += light;
            if (place_distance(at, wave->top) < wave->reach)
                sum = place_step(sum, light, wave_gradient(wave, at));
        }
    return place_step(ORIGIN, 1 / total, sum);
}

void response_at(const struct responder *responder, const struct wave *wave, const int *points,
                 int count, struct place *responses)
{
    if (responder->pyramid)
        pyramid_respond(responder, wave, points, count, responses);
    else
        for (int i = 0; i < count; i++)
            responses[i] = spot_motion(&responder->sensor, wave, points[i]);
}

/* A pyramid's responder keeps much from one actuator to the next, so its work is not shared. */
size_t response_cost(const struct model_sensor *sensor)
{
    return sensor_is_pyramid(sensor->method) ? 0 : 2000;
}
