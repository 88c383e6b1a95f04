/* Each sensor shows roughly where the bumps are. That ties the mirror's map to its pixels; and a
 * mirror without a map gets the square or hexagonal lattice on which they lie, if there is one. */
#include "ao/model/fitting.h"

#include <stdlib.h>

#define USUAL_COUPLING 0.2
#define MOST_MISS 0.4 /* pitches, for places to be those of a grid */

struct grid_fit {
    struct fitting *fitting;
    int index;
    struct model_mirror *mirror;
    struct place *seen[MAX_SENSORS]; /* in pixels */
    int order[MAX_SENSORS];          /* the sensor that shows the most comes first */
    struct lattice_steps lattice;
};

static int count_seen(const struct grid_fit *fit, int sensor)
{
    return actuator_positions_count_known(fit->seen[sensor], fit->mirror->actuators);
}

static bool locate(struct grid_fit *fit, struct place *places, struct error *error)
{
    const struct fitting *fitting = fit->fitting;
    int actuators = fit->mirror->actuators;
    for (int sensor = 0; sensor < fitting->model->sensor_count; sensor++) {
        fit->seen[sensor] = places + (size_t)sensor * actuators;
        for (int i = 0; i < actuators; i++)
            fit->seen[sensor][i] = PLACE_UNKNOWN;
        if (fitting->model->sensors[sensor].points >= MODEL_FINE_POINTS &&
            !actuator_positions_in_pixels(fit->seen[sensor], actuators, fitting->interaction,
                                          fit->mirror->first_actuator,
                                          &fitting->layout->sensors[sensor], error))
            return false;
        int at = sensor;
        for (; at > 0 && count_seen(fit, fit->order[at - 1]) < count_seen(fit, sensor); at--)
            fit->order[at] = fit->order[at - 1];
        fit->order[at] = sensor;
    }
    return true;
}

static bool grid_without_map(struct grid_fit *fit, struct error *error)
{
    return sites_find(fit->mirror->grid, &fit->lattice, fit->seen[fit->order[0]],
                      fit->mirror->actuators, error);
}

static void grid_of_map(struct model_mirror *mirror, const struct layout_mirror *about)
{
    for (int i = 0; i < mirror->actuators; i++) {
        int row = about->cells[i] / about->columns;
        mirror->grid[i] = (struct place){about->cells[i] % about->columns, row};
    }
}

static bool fit_views(const struct grid_fit *fit, struct error *error)
{
    struct fitting *fitting = fit->fitting;
    struct model_mirror *mirror = fit->mirror;
    for (int i = 0; i < fitting->model->sensor_count; i++) {
        int sensor = fit->order[i];
        struct affine to_pixels;
        if (count_seen(fit, sensor) < MIN_PLACED ||
            !(affine_fit(&to_pixels, mirror->grid, fit->seen[sensor], mirror->actuators) <
              MOST_MISS))
            continue;
        fitting->model->views[sensor][fit->index].to_grid = affine_inverse(to_pixels);
        unsigned free = FREE_PLACE | FREE_SCALE | (mirror->has_bumps ? 0 : FREE_COUPLING) |
                        (fitting->knows_pupil[sensor] ? 0 : FREE_PUPIL);
        if (!fit_view(fitting, sensor, fit->index, free, error))
            return false;
        mirror->has_bumps |= fitting_sees(fitting, sensor, fit->index);
        fitting->knows_pupil[sensor] |= fitting_sees(fitting, sensor, fit->index);
    }
    return true;
}

static void centre(const struct grid_fit *fit)
{
    struct system_model *model = fit->fitting->model;
    struct model_mirror *mirror = fit->mirror;
    struct affine shift =
        affine_similar(0, 1, actuator_positions_middle(mirror->grid, mirror->actuators), ORIGIN);
    for (int i = 0; i < mirror->actuators; i++)
        mirror->grid[i] = affine_apply(shift, mirror->grid[i]);
    for (int i = 0; i < model->sensor_count; i++)
        model->views[i][fit->index].to_grid =
            affine_chain(model->views[i][fit->index].to_grid, shift);
}

static bool place_all(struct grid_fit *fit, struct error *error)
{
    const struct layout_mirror *about = &fit->fitting->layout->mirrors[fit->index];
    if (count_seen(fit, fit->order[0]) < MIN_PLACED)
        return true;
    if (about->occupants)
        grid_of_map(fit->mirror, about);
    if ((!about->occupants && !grid_without_map(fit, error)) || !fit_views(fit, error))
        return false;
    if (!fit->mirror->has_bumps)
        return true;
    if (fit->lattice.count && !fit_sites(fit->fitting, fit->index, &fit->lattice, error))
        return false;
    centre(fit);
    return fit_strengths(fit->fitting, fit->index, error);
}

bool fit_grid(struct fitting *fitting, int index, struct error *error)
{
    const struct layout_mirror *about = &fitting->layout->mirrors[index];
    struct model_mirror *mirror = &fitting->model->mirrors[index];
    *mirror =
        (struct model_mirror){.first_actuator = about->first_actuator,
                              .actuators = about->actuators,
                              .grid = calloc(about->actuators, sizeof *mirror->grid),
                              .strengths = calloc(about->actuators, sizeof *mirror->strengths),
                              .shapes = calloc(about->actuators, sizeof *mirror->shapes),
                              .coupling = USUAL_COUPLING,
                              .height_m = fitting->facts->mirrors[index].height_m,
                              .registration = REGISTRATION_NONE};
    if (!mirror->grid || !mirror->strengths || !mirror->shapes)
        return error_no_memory(error);
    for (int i = 0; i < mirror->actuators; i++) {
        mirror->grid[i] = PLACE_UNKNOWN;
        mirror->strengths[i] = 1;
    }
    struct grid_fit fit = {fitting, index, .mirror = mirror};
    struct place *places = calloc(mirror->actuators, sizeof *places * fitting->model->sensor_count);
    if (!places)
        return error_no_memory(error);
    bool done = locate(&fit, places, error) && place_all(&fit, error);
    free(places);
    return done;
}
