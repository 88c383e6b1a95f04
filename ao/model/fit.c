/* Each pair of a sensor and a mirror is fitted in pixels and pitches. This puts them all on the one
 * pupil, and in metres. */
#include "ao/model/fitting.h"

#define TURNS 8 /* that are tried for a coarse sensor, each flipped too */

static bool is_fine(const struct system_model *model, int sensor)
{
    return model->sensors[sensor].points >= MODEL_FINE_POINTS;
}

static bool choose_main(const struct fitting *fitting, struct error *error)
{
    struct system_model *model = fitting->model;
    const struct model_mirror *best = NULL;
    for (const struct model_mirror *mirror = model->mirrors;
         mirror < model->mirrors + model->mirror_count; mirror++)
        if (mirror->has_bumps && (!best || fabs(mirror->height_m) < fabs(best->height_m) ||
                                  (fabs(mirror->height_m) == fabs(best->height_m) &&
                                   mirror->actuators > best->actuators)))
            best = mirror;
    if (!best)
        return error_input(
            error, "the interaction matrix shows no mirror's actuators as bumps on a grid, so "
                   "there is no model "
                   "of the system; check mirror.map, or measure the matrix with less noise");
    model->main_mirror = (int)(best - model->mirrors);
    for (int i = 0, most = 0; i < model->sensor_count; i++)
        if (fitting_sees(fitting, i, model->main_mirror) && model->sensors[i].points > most) {
            most = model->sensors[i].points;
            model->main_sensor = i;
        }
    model->obscuration = model->sensors[model->main_sensor].obscuration;
    return true;
}

/* Where the ray from a point of the pupil to the sensor's star crosses the mirror's height. */
static struct affine ray_to_plane(const struct system_model *model, int index, int mirror)
{
    const struct model_sensor *sensor = &model->sensors[index];
    double height = model->knows_diameter ? model->mirrors[mirror].height_m : 0;
    return affine_similar(0, sensor->height_m > height ? 1 - height / sensor->height_m : 1, ORIGIN,
                          place_step(ORIGIN, height, sensor->star));
}

static struct affine pupil_of_outline(const struct system_model *model, int index,
                                      struct affine orientation)
{
    const struct model_sensor *sensor = &model->sensors[index];
    return affine_chain(
        affine_similar(0, model->diameter_m / (2 * sensor->radius), sensor->centre, ORIGIN),
        orientation);
}

static struct affine grid_to_plane_by(const struct system_model *model, int sensor, int mirror)
{
    return affine_chain(affine_chain(affine_inverse(model->views[sensor][mirror].to_grid),
                                     model->sensors[sensor].to_pupil),
                        ray_to_plane(model, sensor, mirror));
}

/* A mirror on the ground places the sensors against each other better than their outlines do. */
static void place_fine_sensors(const struct fitting *fitting)
{
    struct system_model *model = fitting->model;
    int main = model->main_mirror;
    struct affine axes = fitting->layout->mirrors[main].occupants
                             ? affine_orientation(model->views[model->main_sensor][main].to_grid)
                             : AFFINE_NONE;
    model->sensors[model->main_sensor].to_pupil = pupil_of_outline(model, model->main_sensor, axes);
    struct affine to_plane = grid_to_plane_by(model, model->main_sensor, main);
    for (int i = 0; i < model->sensor_count; i++) {
        struct affine to_pupil = affine_chain(model->views[i][main].to_grid, to_plane);
        if (!fitting_sees(fitting, i, main))
            to_pupil = pupil_of_outline(model, i, axes);
        else if (model->mirrors[main].height_m != 0)
            to_pupil = pupil_of_outline(model, i, affine_orientation(to_pupil));
        model->sensors[i].to_pupil = to_pupil;
    }
}

/* The mean of what the sensors say. */
static void place_mirror(const struct fitting *fitting, int index)
{
    struct system_model *model = fitting->model;
    struct affine *mean = &model->mirrors[index].to_plane;
    for (int sensor = 0, count = 0; sensor < model->sensor_count; sensor++) {
        if (!fitting_sees(fitting, sensor, index))
            continue;
        struct affine map = grid_to_plane_by(model, sensor, index);
        double share = 1.0 / ++count;
        *mean = (struct affine){
            mean->xx + share * (map.xx - mean->xx), mean->xy + share * (map.xy - mean->xy),
            mean->yx + share * (map.yx - mean->yx), mean->yy + share * (map.yy - mean->yy),
            mean->x0 + share * (map.x0 - mean->x0), mean->y0 + share * (map.y0 - mean->y0)};
    }
    model->mirrors[index].pitch_m = affine_scale(*mean);
}

/* For a sensor that does not show the bumps one by one, the view starts from where both lie. */
static bool fit_expected_view(const struct fitting *fitting, int sensor, int mirror, unsigned free,
                              struct error *error)
{
    struct system_model *model = fitting->model;
    model->views[sensor][mirror].to_grid = affine_chain(
        affine_chain(model->sensors[sensor].to_pupil, ray_to_plane(model, sensor, mirror)),
        affine_inverse(model->mirrors[mirror].to_plane));
    return fit_view(fitting, sensor, mirror, free, error);
}

/* A single spot's half turn is the same as a change of sign, so the first of equals is taken. */
static bool orient_sensor(const struct fitting *fitting, int index, struct error *error)
{
    struct system_model *model = fitting->model;
    struct model_sensor *sensor = &model->sensors[index];
    const struct model_view *view = &model->views[index][model->main_mirror];
    struct affine best = sensor->to_pupil;
    double least = 1;
    if (!is_fine(model, index))
        sensor->obscuration = model->obscuration;
    for (int i = 0; i < 2 * TURNS; i++) {
        struct affine flip = {.xx = 1, .yy = i < TURNS ? 1 : -1};
        sensor->to_pupil = pupil_of_outline(
            model, index,
            affine_chain(flip, affine_similar(2 * M_PI * i / TURNS, 1, ORIGIN, ORIGIN)));
        if (!fit_expected_view(fitting, index, model->main_mirror, 0, error))
            return false;
        if (view->misfit < 0.999 * least) {
            least = view->misfit;
            best = sensor->to_pupil;
        }
    }
    sensor->to_pupil = best;
    if (!fit_expected_view(fitting, index, model->main_mirror, FREE_PLACE, error))
        return false;
    sensor->to_pupil =
        pupil_of_outline(model, index,
                         affine_orientation(affine_chain(
                             view->to_grid, model->mirrors[model->main_mirror].to_plane)));
    return true;
}

static bool place_all(const struct fitting *fitting, struct error *error)
{
    struct system_model *model = fitting->model;
    place_fine_sensors(fitting);
    for (int i = 0; i < model->mirror_count; i++)
        place_mirror(fitting, i);
    bool done = true;
    for (int sensor = 0; done && sensor < model->sensor_count; sensor++) {
        done = fitting_sees(fitting, sensor, model->main_mirror) ||
               orient_sensor(fitting, sensor, error);
        for (int i = 0; done && i < model->mirror_count; i++)
            if (i != model->main_mirror && model->mirrors[i].has_bumps &&
                !fitting_sees(fitting, sensor, i))
                done = fit_expected_view(fitting, sensor, i, FREE_PLACE, error);
    }
    return done;
}

/* A mirror's stroke over the main one's, as the finest sensor that sees both has it; or 0. */
static double relative_stroke(const struct fitting *fitting, int mirror)
{
    const struct system_model *model = fitting->model;
    double ratio = 0;
    for (int i = 0, most = 0; i < model->sensor_count; i++)
        if (fitting_sees(fitting, i, mirror) && fitting_sees(fitting, i, model->main_mirror) &&
            model->sensors[i].points > most) {
            most = model->sensors[i].points;
            ratio = model->views[i][mirror].gain / model->views[i][model->main_mirror].gain;
        }
    return ratio;
}

/* The main mirror's, or 0. A stroke that is given comes first, since a centroid's gain is seldom
 * quite 1. */
static double find_stroke(const struct fitting *fitting)
{
    const struct system_model *model = fitting->model;
    for (int k = 0; k < model->mirror_count; k++) {
        int i = (model->main_mirror + k) % model->mirror_count;
        if (fitting->facts->mirrors[i].stroke_m > 0 && relative_stroke(fitting, i) != 0)
            return fitting->facts->mirrors[i].stroke_m / fabs(relative_stroke(fitting, i));
    }
    for (int k = 0; model->knows_diameter && k < model->sensor_count; k++) {
        int i = (model->main_sensor + k) % model->sensor_count;
        double stroke = fabs(model->views[i][model->main_mirror].gain) *
                        fitting->facts->sensors[i].pixel_arcsec * ARCSEC *
                        affine_scale(model->sensors[i].to_pupil);
        if (stroke > 0 && !sensor_is_pyramid(model->sensors[i].method))
            return stroke;
    }
    return 0;
}

static bool scale_all(const struct fitting *fitting, struct error *error)
{
    struct system_model *model = fitting->model;
    double stroke = find_stroke(fitting);
    model->knows_stroke = stroke > 0;
    stroke = model->knows_stroke ? stroke : 1;
    for (int i = 0; i < model->sensor_count; i++)
        model->sensors[i].gain = model->views[i][model->main_mirror].gain / stroke;
    bool done = true;
    for (int i = 0; done && i < model->mirror_count; i++) {
        model->mirrors[i].stroke_m = stroke * relative_stroke(fitting, i);
        done = model->mirrors[i].has_bumps || fit_shapes(fitting, i, error);
    }
    return done;
}

bool model_fit(struct system_model *model, const struct system_layout *layout,
               const struct array *interaction, const struct model_facts *facts,
               struct error *error)
{
    *model = (struct system_model){.sensor_count = layout->sensor_count,
                                   .mirror_count = layout->mirror_count,
                                   .slopes = layout->slopes,
                                   .actuators = layout->actuators,
                                   .diameter_m = facts->diameter_m > 0 ? facts->diameter_m : 1,
                                   .knows_diameter = facts->diameter_m > 0};
    struct fitting fitting = {model, layout, interaction, .facts = facts};
    bool done = true;
    for (int i = 0; done && i < model->sensor_count; i++)
        done = fit_pupil(&fitting, i, error);
    /* A sensor's pupil is fitted with the first mirror that it sees, and a fine one shows it best.
     */
    int largest = 0;
    for (int i = 0; i < layout->mirror_count; i++)
        largest = layout->mirrors[i].actuators > layout->mirrors[largest].actuators ? i : largest;
    for (int i = 0; done && i < model->mirror_count; i++)
        done = fit_grid(&fitting, (largest + i) % model->mirror_count, error);
    return done && choose_main(&fitting, error) && place_all(&fitting, error) &&
           scale_all(&fitting, error);
}
