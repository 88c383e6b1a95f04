#include "ao/tomography/far_response.h"

#define FADED 1e-4     /* of a bump's top */
#define MOST_ALIKE 0.3 /* the correlation of one lenslet with the next: noise has none */

struct far_view {
    const struct array *interaction;
    const struct model_sensor *sensor;
    const struct model_mirror *mirror;
    struct affine to_grid;
    double reach; /* in pitches */
};

/* It sums the far entries' squares and their products with the next point's; or it clears them. */
static void visit(const struct far_view *view, bool clears, double *squares, double *products)
{
    const struct model_sensor *sensor = view->sensor;
    size_t columns = view->interaction->shape[1];
    for (int slope = 0; slope < 2 * sensor->points; slope++) {
        struct place at = affine_apply(view->to_grid, sensor->pixels[slope % sensor->points]);
        float *row = view->interaction->values + (sensor->first_slope + slope) * columns +
                     view->mirror->first_actuator;
        const float *next = slope + 1 < 2 * sensor->points ? row + columns : row - columns;
        for (int i = 0; i < view->mirror->actuators; i++) {
            if (!(place_distance_squared(view->mirror->grid[i], at) > view->reach * view->reach))
                continue;
            *squares += (double)row[i] * row[i];
            *products += (double)row[i] * next[i];
            row[i] = clears ? 0 : row[i];
        }
    }
}

void far_response_clear(const struct array *interaction, const struct system_model *model)
{
    for (int s = 0; s < model->sensor_count; s++)
        for (int m = 0; m < model->mirror_count; m++) {
            struct far_view view = {interaction, &model->sensors[s], .mirror = &model->mirrors[m]};
            if (!view.mirror->has_bumps || !model->views[s][m].gain)
                continue;
            double squares = 0, products = 0;
            view.to_grid = model_pixels_to_grid(model, s, m);
            view.reach = sqrt(log(FADED) / log(view.mirror->coupling)) +
                         0.5 * view.sensor->width * affine_scale(view.to_grid);
            visit(&view, false, &squares, &products);
            if (squares > 0 && products < MOST_ALIKE * squares)
                visit(&view, true, &squares, &products);
        }
}
