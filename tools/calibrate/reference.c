/* The reference: what each sensor gives when the wavefront is as it should be. */
#include "ao/estimate/exposure.h"
#include "ao/estimate/slope_statistics.h"
#include "base/core/log.h"
#include "tools/calibrate/measure.h"

#include <stdlib.h>

#define LIGHT_FRAMES 16

static const char no_light[] =
    "there is no light in the boxes; check the source, sensor.threshold and sensor.min_flux, and "
    "that the dark was taken without light";

/* One sensor's. */
struct reference_measurement {
    struct calibration *run;
    const struct layout_sensor *sensor;
    struct pixel_statistics pixels;
    struct array frame;
    struct array light; /* of each box in the mean frame, above the threshold */
    struct array reference, offsets;
    json_t *unlit;
    struct running_stats variance, change;
};

static bool check_exposure(struct reference_measurement *found, const struct average *average,
                           struct error *error)
{
    struct calibration *run = found->run;
    const struct layout_sensor *sensor = found->sensor;
    const struct pixel_statistics *pixels = &found->pixels;
    double saturation, threshold = 0;
    found->pixels = calibrate_pixels(run, average, sensor);
    if (!calibrate_clean_frame(run, pixels, sensor, &found->frame, error) ||
        !calibrate_zeros(&found->light, sensor->box_count, error) ||
        !calibrate_saturation(run, pixels, sensor, &saturation, error) ||
        !calibrate_get_number(run, "sensor", sensor->name, "threshold", &threshold, error))
        return false;
    struct exposure exposure = exposure_measure(sensor, pixels, found->frame.values, threshold,
                                                saturation, found->light.values);
    if (exposure.saturated)
        return error_runtime(error,
                             "%d of %d boxes are saturated, at %g counts; dim the source or "
                             "shorten the exposure",
                             exposure.saturated, sensor->box_count, saturation);
    if (exposure.biased)
        log_warning("even the darkest pixel in the boxes is above the threshold, which weakens the "
                    "slopes; run `aortc calibrate dark`, or raise sensor.threshold");
    if (!exposure.lit)
        return error_runtime(error, no_light);
    for (size_t i = 0; i < array_count(&found->frame); i++) /* now it is the engine's p */
        found->frame.values[i] -= (float)threshold;
    return true;
}

static bool save_correlation_image(struct reference_measurement *found, struct error *error)
{
    if (!sensor_methods[found->sensor->method].needs_image)
        return true;
    for (size_t i = 0; i < array_count(&found->frame); i++)
        found->frame.values[i] = fmaxf(found->frame.values[i], 0);
    const struct array_card card = {"FRAMES", "frames averaged", .number = found->run->frames};
    struct calibrate_file file = {CALIBRATION_CORRELATION_IMAGE, found->sensor->name, &found->frame,
                                  &card, 1};
    return calibrate_offer(found->run, file, error);
}

static bool add_means(struct reference_measurement *found, const struct average *slopes,
                      struct error *error)
{
    struct calibration *run = found->run;
    const struct layout_sensor *sensor = found->sensor;
    double min_flux = 0;
    if (!calibrate_get_number(run, "sensor", sensor->name, "min_flux", &min_flux, error) ||
        !calibrate_read_in_use(run, CALIBRATION_REFERENCE, sensor->name, sensor->slopes,
                               &found->reference, error) ||
        !calibrate_read_in_use(run, CALIBRATION_SLOPE_OFFSETS, sensor->name, sensor->slopes,
                               &found->offsets, error))
        return false;
    struct reference_update update = {slopes->stats,
                                      run->frames,
                                      found->offsets.values,
                                      pixels_are_noiseless(&found->pixels) ? found->light.values
                                                                           : NULL,
                                      min_flux,
                                      found->reference.values,
                                      .unlit = calloc(sensor->box_count, sizeof(bool))};
    if (!update.unlit)
        return error_no_memory(error);
    slopes_update_reference(sensor, &update);
    for (int box = 0; box < sensor->box_count; box++)
        if (update.unlit[box])
            json_array_append_new(found->unlit, json_integer(box));
    free(update.unlit);
    found->variance = update.variance;
    found->change = update.change;
    return found->change.count || error_runtime(error, no_light);
}

static bool save_reference(const struct reference_measurement *found, struct error *error)
{
    struct calibration *run = found->run;
    const struct layout_sensor *sensor = found->sensor;
    double scatter = sqrt(found->variance.mean), change = sqrt(found->change.mean);
    const char *unit = sensor_is_pyramid(sensor->method) ? "" : " px";
    const struct array array = {1, {sensor->slopes}, found->reference.values, PIXEL_F32};
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {"SCATTER", "rms of a slope from frame to frame", .number = scatter},
    };
    struct calibrate_file file = {CALIBRATION_REFERENCE, sensor->name, &array, cards,
                                  COUNT_OF(cards)};
    if (!calibrate_save(run, file, error))
        return false;
    calibrate_report(run, sensor->name,
                     json_pack("{sisisOsfsf}", "frames", run->frames, "boxes", sensor->box_count,
                               "unlit", found->unlit, "scatter", scatter, "change", change),
                     "%d of %d boxes lit, scatter %.3g%s rms, changed by %.3g%s rms, from %d "
                     "frames",
                     sensor->box_count - (int)json_array_size(found->unlit), sensor->box_count,
                     scatter, unit, change, unit, run->frames);
    calibrate_warn_of(found->unlit, "boxes without light", "they keep the reference that they had");
    return true;
}

/* The dark's if that was measured, or else that of the unlit pixels. */
static bool offer_noise(const struct reference_measurement *found, struct error *error)
{
    const char *name = found->sensor->name;
    char dark[PATH_MAX];
    if (!calibrate_get_file(found->run, "sensor", name, "dark", dark, error))
        return false;
    double noise = calibration_card_number(dark, CARD_NOISE);
    struct array frame = {0};
    bool done = !isnan(noise) ||
                (calibrate_clean_frame(found->run, &found->pixels, found->sensor, &frame, error) &&
                 pixels_unlit_noise(&found->pixels, frame.values, &noise, error));
    array_free(&frame);
    return done && calibrate_offer_number(found->run, CALIBRATION_NOISE, name, &noise, error);
}

/* Every sensor is checked before anything of any is replaced. On the sky the slopes are left to
 * sky_reference.c, which needs the interaction matrix. */
static bool measure(struct calibration *run, struct reference_measurement *sensors, size_t count,
                    struct error *error)
{
    int frames = LIGHT_FRAMES;
    for (size_t i = 0; i < count; i++)
        if (sensor_methods[sensors[i].sensor->method].needs_image)
            frames = GREATER(frames, run->frames);
    struct average pixels = {0}, slopes = {0};
    bool done = calibrate_average_pixels(run, frames, false, &pixels, error) &&
                calibrate_check_on_flat(run, pixels.command, error);
    for (size_t i = 0; done && i < count; i++)
        done = check_exposure(&sensors[i], &pixels, error) ||
               calibrate_blame(sensors[i].sensor->name, error);
    for (size_t i = 0; done && i < count; i++)
        done = save_correlation_image(&sensors[i], error);
    telemetry_reader_catch_up(run->reader);
    done = done && (run->options.sky || calibrate_average_still_slopes(run, &slopes, error));
    for (size_t i = 0; done && !run->options.sky && i < count; i++)
        done = add_means(&sensors[i], &slopes, error) ||
               calibrate_blame(sensors[i].sensor->name, error);
    for (size_t i = 0; done && i < count; i++)
        done = offer_noise(&sensors[i], error);
    calibrate_free_average(&pixels);
    calibrate_free_average(&slopes);
    return done;
}

static bool run_reference(struct calibration *run, struct error *error)
{
    struct reference_measurement sensors[MAX_SENSORS];
    size_t count = 0;
    for (int i = 0; i < run->layout.sensor_count; i++)
        if (calibrate_is_chosen(run, &run->layout.sensors[i]))
            sensors[count++] =
                (struct reference_measurement){run, &run->layout.sensors[i], .unlit = json_array()};
    bool done = measure(run, sensors, count, error);
    for (struct reference_measurement *found = sensors; found < sensors + count; found++) {
        done = done && (run->options.sky || save_reference(found, error));
        json_decref(found->unlit);
        array_free(&found->frame);
        array_free(&found->light);
        array_free(&found->reference);
        array_free(&found->offsets);
    }
    return done;
}

const struct calibrate_step calibrate_reference = {
    .name = "reference",
    .summary = "The slopes of a wavefront that is as it should be",
    .about =
        "Averages 64 frames of the calibration source. Run `aortc ctl open` first, so that the\n"
        "mirror is at its flat. A correlation sensor also gets its image.",
    .example = "aortc calibrate reference --frames 1000",
    .frames = 64,
    .sky_share = 0.125, /* of a correlation image */
    .states = ~(STATE_BIT(STATE_CLOSED) | STATE_BIT(STATE_HOLD)),
    .needs_boxes = true,
    .each_sensor = true,
    .run = run_reference,
};
