/* The interaction matrix that the model alone gives. */
#include "ao/linalg/floats.h"
#include "ao/model/response.h"
#include "base/core/parallel.h"

#include <stdlib.h>

struct drawing {
    const struct system_model *model;
    int sensor;
    struct array *interaction;
    struct responder responder;
    int *points;
    struct place *responses;
};

/* A pyramid's signal spreads over the whole pupil. */
static void draw(const struct drawing *drawing, struct wave wave, int actuator, double gain)
{
    const struct model_sensor *sensor = &drawing->responder.sensor;
    struct wave spread = {.top = wave.top,
                          .reach = drawing->responder.pyramid ? INFINITY : wave.reach};
    int count = response_points_near(sensor, &spread, drawing->points);
    response_at(&drawing->responder, &wave, drawing->points, count, drawing->responses);
    int parts = sensor_methods[sensor->method].slopes_per_point;
    size_t actuators = drawing->interaction->shape[1];
    for (int part = 0; part < parts; part++) {
        const struct layout_sensor kind = model_sensor_layout(sensor);
        double share = gain / (parts == PYRAMID_PUPILS ? PYRAMID_PUPILS : 1);
        double x = share * layout_slope_sign(&kind, part, 0),
               y = share * layout_slope_sign(&kind, part, 1);
        float *column = drawing->interaction->values +
                        (sensor->first_slope + part * sensor->points) * actuators + actuator;
        for (int i = 0; i < count; i++)
            column[drawing->points[i] * actuators] +=
                (float)(x * drawing->responses[i].x + y * drawing->responses[i].y);
    }
}

static void draw_mirror(const struct drawing *drawing, int index, int first, int end)
{
    const struct system_model *model = drawing->model;
    const struct model_mirror *mirror = &model->mirrors[index];
    int sensor = drawing->sensor;
    double gain = model->views[sensor][index].gain;
    end = LESSER(end - mirror->first_actuator, mirror->actuators);
    for (int i = GREATER(first - mirror->first_actuator, 0); gain != 0 && i < end; i++) {
        int actuator = mirror->first_actuator + i;
        if (mirror->has_bumps && place_known(mirror->grid[i]))
            draw(drawing,
                 wave_of_bump(model_pixels_to_grid(model, sensor, index), mirror->grid[i],
                              mirror->coupling),
                 actuator, gain * mirror->strengths[i]);
        for (int shape = 0; !mirror->has_bumps && shape < MODEL_SHAPES; shape++)
            draw(drawing, wave_of_zernike(&model->sensors[sensor], MODEL_FIRST_NOLL + shape),
                 actuator, gain * model_shape(mirror, i, shape));
    }
}

static bool draw_actuators(void *context, int first, int end)
{
    struct drawing drawing = *(struct drawing *)context;
    const struct model_sensor *sensor = &drawing.model->sensors[drawing.sensor];
    drawing.points = calloc(sensor->points, sizeof *drawing.points);
    drawing.responses = calloc(sensor->points, sizeof *drawing.responses);
    bool done = responder_begin(&drawing.responder, sensor, &(struct error){0}) && drawing.points &&
                drawing.responses;
    for (int mirror = 0; done && mirror < drawing.model->mirror_count; mirror++)
        draw_mirror(&drawing, mirror, first, end);
    responder_free(&drawing.responder);
    free(drawing.points);
    free(drawing.responses);
    return done;
}

bool model_interaction(struct array *interaction, const struct system_model *model,
                       struct error *error)
{
    bool done = floats_zeros(interaction, model->slopes, model->actuators, error);
    for (int sensor = 0; done && sensor < model->sensor_count; sensor++)
        done =
            parallel_run(model->actuators, response_cost(&model->sensors[sensor]), draw_actuators,
                         &(struct drawing){model, sensor, .interaction = interaction}) ||
            error_no_memory(error);
    return done;
}
