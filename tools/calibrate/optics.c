#include "tools/calibrate/optics.h"

static bool ask_sensors(struct optics *optics, const struct calibration *run, struct error *error)
{
    bool done = true;
    optics->sensor_count = (int)run->sensor_count;
    for (size_t i = 0; done && i < run->sensor_count; i++) {
        struct array boxes = {0};
        optics->sensors[i] = (struct sensor_points){.first_slope = run->sensors[i].first_slope,
                                                    .slopes = run->sensors[i].slopes};
        done = calibrate_boxes(run, &run->sensors[i], &boxes, error) &&
               optics_set_boxes(&optics->sensors[i], &boxes, error);
        array_free(&boxes);
    }
    return done;
}

bool calibrate_optics(struct optics *optics, const struct calibration *run, struct error *error)
{
    if (!optics_begin(optics, (int)run->size.slopes, (int)run->size.actuators, error) ||
        !ask_sensors(optics, run, error))
        return false;
    optics->mirror_count = (int)run->mirror_count;
    for (size_t i = 0; i < run->mirror_count; i++) {
        const struct calibrate_mirror *mirror = &run->mirrors[i];
        char map[PATH_MAX];
        optics->mirrors[i] =
            (struct optics_mirror){mirror->name, mirror->first_actuator, mirror->actuators};
        if (!calibrate_get_file(run, "mirror", mirror->name, "map", map, error) ||
            (*map && !optics_read_map(optics, &optics->mirrors[i], map, error)))
            return false;
    }
    return true;
}

bool calibrate_read_interaction(const struct calibration *run, bool needed,
                                struct array *interaction, struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "control", "", "interaction", path, error) ||
        (!*path && !calibrate_find(run, CALIBRATION_INTERACTION, "", path, error)))
        return false;
    if (!*path)
        return !needed ||
               error_input(error, "the set has no interaction.fits; run `aortc calibrate "
                                  "interaction` first");
    return optics_read_matrix(interaction, path, run->size.slopes, run->size.actuators,
                              "(slopes, actuators)", error);
}
