#include "ao/model/model.h"

#include <stdlib.h>

void model_free(struct system_model *model)
{
    for (int i = 0; i < MAX_SENSORS; i++)
        free(model->sensors[i].pixels);
    for (int i = 0; i < MAX_MIRRORS; i++) {
        free(model->mirrors[i].grid);
        free(model->mirrors[i].strengths);
        free(model->mirrors[i].shapes);
    }
    *model = (struct system_model){0};
}

bool model_check(const struct system_model *model, unsigned needs, struct error *error)
{
    if ((needs & MODEL_NEEDS_DIAMETER) && !model->knows_diameter)
        return error_input(error, "telescope.diameter_m is not set");
    if (!(needs & MODEL_NEEDS_STROKE) || model->knows_stroke)
        return true;
    return error_input(error, "the scale in metres is not known; set mirror.stroke_m%s",
                       sensor_is_pyramid(model->sensors[model->main_sensor].method) ? ""
                       : model->knows_diameter
                           ? ", or sensor.pixel_arcsec"
                           : ", or telescope.diameter_m and sensor.pixel_arcsec");
}

struct affine model_grid_to_plane(const struct model_mirror *mirror)
{
    const struct registration *moved = &mirror->registration;
    struct place centre = affine_apply(mirror->to_plane, ORIGIN);
    return affine_chain(mirror->to_plane,
                        affine_similar(moved->rotation, moved->magnification, centre,
                                       place_step(centre, mirror->pitch_m, moved->shift)));
}

struct affine model_pixels_to_grid(const struct system_model *model, int sensor, int mirror)
{
    const struct model_mirror *about = &model->mirrors[mirror];
    return affine_chain(affine_chain(model->views[sensor][mirror].to_grid, about->to_plane),
                        affine_inverse(model_grid_to_plane(about)));
}

double model_shape(const struct model_mirror *mirror, int actuator, int shape)
{
    const double *shapes = mirror->shapes[actuator];
    struct place tilt =
        affine_turn(affine_similar(mirror->registration.rotation, 1, ORIGIN, ORIGIN),
                    (struct place){shapes[0], shapes[1]});
    return shape == 0 ? tilt.x : shape == 1 ? tilt.y : shapes[shape];
}

struct layout_sensor model_sensor_layout(const struct model_sensor *sensor)
{
    return (struct layout_sensor){
        .method = sensor->method,
        .box_count = sensor->points * (sensor_is_pyramid(sensor->method) ? PYRAMID_PUPILS : 1),
        .first_slope = sensor->first_slope,
        .slopes = sensor->points * sensor_methods[sensor->method].slopes_per_point};
}

struct place model_point(const struct model_sensor *sensor, int point)
{
    return affine_apply(sensor->to_pupil, sensor->pixels[point]);
}

double model_point_width(const struct model_sensor *sensor)
{
    return sensor->width * affine_scale(sensor->to_pupil);
}

struct place model_slopes_of_gradient(const struct model_sensor *sensor, struct place gradient)
{
    return place_step(ORIGIN, sensor->gain,
                      affine_turn(affine_transposed(sensor->to_pupil), gradient));
}
