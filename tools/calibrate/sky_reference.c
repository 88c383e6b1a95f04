/* The reference that goes with a matrix from the sky. */
#include "ao/estimate/sky_reference.h"
#include "ao/linalg/vector.h"
#include "tools/calibrate/sky.h"
#include "tools/optics_files.h"

/* The reference and the offsets that the loop takes off each sensor's slopes. */
static bool read_taken_off(struct calibration *run, struct array *joined, struct error *error)
{
    static const enum calibration_kind kinds[] = {CALIBRATION_REFERENCE, CALIBRATION_SLOPE_OFFSETS};
    bool done = calibrate_zeros(joined, run->size.slopes, error);
    for (int s = 0; s < run->layout.sensor_count; s++)
        for (size_t k = 0; done && k < COUNT_OF(kinds); k++) {
            const struct layout_sensor *sensor = &run->layout.sensors[s];
            struct array own = {0};
            done = calibrate_read_in_use(run, kinds[k], sensor->name, sensor->slopes, &own, error);
            for (int i = 0; done && i < sensor->slopes; i++)
                joined->values[sensor->first_slope + i] += own.values[i];
            array_free(&own);
        }
    return done;
}

bool sky_add_means(struct sky *sky, struct error *error)
{
    struct array bias = {0}, taken_off = {0};
    bool done = calibrate_read_bias(sky->run, &bias, error) &&
                read_taken_off(sky->run, &taken_off, error) &&
                sky_reference_add_means(&sky->means, &sky->round.blocks, &sky->found.matrix,
                                        bias.values, taken_off.values, error);
    array_free(&bias);
    array_free(&taken_off);
    return done;
}

static bool read_from_set(struct calibration *run, enum calibration_kind kind, size_t rows,
                          size_t columns, struct array *array, struct error *error)
{
    char path[PATH_MAX];
    return calibrate_find(run, kind, "", path, error) &&
           optics_read_matrix(array, path, rows, columns, calibration_roles[kind].name, error);
}

static bool save(struct sky *sky, const struct layout_sensor *sensor, float *joined, bool report,
                 struct error *error)
{
    const struct array own = {1, {sensor->slopes}, joined + sensor->first_slope, PIXEL_F32};
    const struct array_card card = {"FRAMES", "frames averaged, on the sky", .number = sky->frames};
    struct calibrate_file file = {CALIBRATION_REFERENCE, sensor->name, &own, &card, 1};
    if (!calibrate_save(sky->run, file, error))
        return false;
    double rms = vector_float_norm(own.values, sensor->slopes) / sqrt(sensor->slopes);
    if (report)
        calibrate_report(
            sky->run, sensor->name,
            json_pack("{sisisf}", "frames", sky->frames, "boxes", sensor->box_count, "rms", rms),
            "%.3g%s rms, from %d frames", rms, sensor_is_pyramid(sensor->method) ? "" : " px",
            sky->frames);
    return true;
}

bool sky_save_reference(struct sky *sky, bool report, struct error *error)
{
    struct calibration *run = sky->run;
    struct array control = {0}, modes = {0}, reference = {0};
    const struct sky_reference from = {&run->layout, &sky->found.matrix, &control, &modes,
                                       &sky->means};
    bool done = read_from_set(run, CALIBRATION_CONTROL, run->size.actuators, run->size.slopes,
                              &control, error) &&
                read_from_set(run, CALIBRATION_MODES, run->size.actuators, 0, &modes, error) &&
                calibrate_zeros(&reference, run->size.slopes, error) &&
                sky_reference_make(reference.values, &from, error);
    const struct calibrate_step *step = run->step;
    run->step = &calibrate_reference;
    for (int i = 0; done && i < run->layout.sensor_count; i++)
        done = save(sky, &run->layout.sensors[i], reference.values, report, error);
    run->step = step;
    array_free(&control);
    array_free(&modes);
    array_free(&reference);
    return done;
}
