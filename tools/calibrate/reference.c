/* The reference: what each sensor gives when the wavefront is as it should be. */
#include "base/core/log.h"
#include "tools/calibrate/calibrate.h"

#define LIGHT_FRAMES 16
#define LIGHT_CONTRAST 2 /* of the brightest pixel over the mean, in units of a frame's noise */

static const char no_light[] =
    "there is no light in the boxes; check the source, sensor.threshold and sensor.min_flux, and "
    "that the dark was taken without light";

/* One sensor's. */
struct reference_measurement {
    struct calibration *run;
    const struct layout_sensor *sensor;
    struct array frame;
    struct array light; /* of each box in the mean frame, above the threshold */
    struct array reference, offsets;
    json_t *unlit;
    struct running_stats variance, change;
};

struct exposure {
    struct ceiling ceiling;
    double threshold, peak, lowest;
    struct running_stats level, variance;
    int saturated; /* boxes */
};

/* The cleaned frame is 0 at bad pixels, and at those that are stuck in the dark too. */
static void expose_box(struct reference_measurement *found, const struct average *pixels,
                       size_t box, struct exposure *exposure)
{
    struct box place = found->sensor->boxes[box];
    bool saturated = false;
    for (int y = place.y; y < place.y + place.height; y++)
        for (int x = place.x; x < place.x + place.width; x++) {
            size_t index = y * found->sensor->area.width + x;
            const struct running_stats *raw =
                calibrate_pixel(found->run, pixels, found->sensor, index);
            double value = found->frame.values[index];
            running_stats_add(&exposure->level, value);
            running_stats_add(&exposure->variance, value ? running_stats_variance(raw) : NAN);
            exposure->peak = fmax(exposure->peak, value);
            exposure->lowest = value ? fmin(exposure->lowest, value) : exposure->lowest;
            saturated |= value > 0 && calibrate_is_saturated(exposure->ceiling, raw);
            found->light.values[box] += (float)fmax(value - exposure->threshold, 0);
        }
    exposure->saturated += saturated;
}

/* Under a low threshold, bias and noise give slopes too. Only the pixels tell them from spots. A
 * pyramid's or a scene's boxes are evenly lit, so there it is their level that must stand out. */
static bool has_light(const struct reference_measurement *found, const struct exposure *exposure)
{
    double least = LIGHT_CONTRAST * sqrt(exposure->variance.mean), darkest = INFINITY;
    if (exposure->peak - exposure->level.mean > least)
        return true;
    for (size_t i = 0; i < array_count(&found->frame); i++)
        darkest = fmin(darkest, found->frame.values[i]);
    return !sensor_methods[found->sensor->method].needs_spots &&
           exposure->level.mean - darkest > least;
}

static bool check_exposure(struct reference_measurement *found, const struct average *pixels,
                           struct error *error)
{
    struct calibration *run = found->run;
    const struct layout_sensor *sensor = found->sensor;
    struct exposure exposure = {.peak = -INFINITY, .lowest = INFINITY};
    if (!calibrate_clean_frame(run, pixels, sensor, &found->frame, error) ||
        !calibrate_zeros(&found->light, sensor->box_count, error) ||
        !calibrate_find_ceiling(run, pixels, sensor, &exposure.ceiling, error) ||
        !calibrate_get_number(run, "sensor", sensor->name, "threshold", &exposure.threshold, error))
        return false;
    for (int box = 0; box < sensor->box_count; box++)
        expose_box(found, pixels, box, &exposure);
    if (exposure.saturated)
        return error_runtime(error,
                             "%d of %d boxes are saturated, at %g counts; dim the source or "
                             "shorten the exposure",
                             exposure.saturated, sensor->box_count,
                             fmin(exposure.ceiling.stated, exposure.ceiling.observed));
    if (sensor_methods[sensor->method].needs_spots &&
        exposure.lowest > exposure.threshold + 3 * sqrt(exposure.variance.mean))
        log_warning("even the darkest pixel in the boxes is above the threshold, which weakens the "
                    "slopes; run `aortc calibrate dark`, or raise sensor.threshold");
    if (!has_light(found, &exposure))
        return error_runtime(error, no_light);
    for (size_t i = 0; i < array_count(&found->frame); i++) /* now it is the engine's p */
        found->frame.values[i] -= (float)exposure.threshold;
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

/* Slopes of exactly 0 mean no light, unless the camera has no noise and the spot is on its mark. */
static bool is_lit(const struct reference_measurement *found, const struct running_stats *slope,
                   size_t box, double min_flux, bool noiseless)
{
    return 2 * slope->count >= found->run->frames ||
           (noiseless && found->light.values[box] > min_flux);
}

/* The slopes have had the reference in use and the offsets taken off, so those are added. */
static bool add_means(struct reference_measurement *found, const struct average *slopes,
                      bool noiseless, struct error *error)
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
    for (int i = 0; i < sensor->slopes; i++) {
        const struct running_stats *slope = &slopes->stats[sensor->first_slope + i];
        if (is_lit(found, slope, i % sensor->box_count, min_flux, noiseless)) {
            double change = slope->mean + found->offsets.values[i];
            found->reference.values[i] += (float)change;
            running_stats_add(&found->variance, running_stats_variance(slope));
            running_stats_add(&found->change, change * change);
        } else if (i < sensor->box_count) {
            json_array_append_new(found->unlit, json_integer((json_int_t)i));
        }
    }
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

static bool is_noiseless(const struct reference_measurement *found, const struct average *pixels)
{
    for (size_t i = 0; i < array_count(&found->frame); i++)
        if (calibrate_pixel(found->run, pixels, found->sensor, i)->squares > 0)
            return false;
    return true;
}

static bool blame(const struct reference_measurement *found, struct error *error)
{
    return *found->sensor->name && error_prefix(error, "%s: ", found->sensor->name);
}

/* Every sensor is checked before anything of any is replaced. */
static bool measure(struct calibration *run, struct reference_measurement *surveys, size_t count,
                    struct error *error)
{
    int frames = LIGHT_FRAMES;
    for (size_t i = 0; i < count; i++)
        if (sensor_methods[surveys[i].sensor->method].needs_image)
            frames = GREATER(frames, run->frames);
    struct average pixels = {0}, slopes = {0};
    bool done = calibrate_average_pixels(run, frames, false, &pixels, error) &&
                calibrate_check_on_flat(run, pixels.command, error);
    for (size_t i = 0; done && i < count; i++)
        done = check_exposure(&surveys[i], &pixels, error) || blame(&surveys[i], error);
    for (size_t i = 0; done && i < count; i++)
        done = save_correlation_image(&surveys[i], error);
    telemetry_reader_catch_up(run->reader);
    done = done && calibrate_average_still_slopes(run, &slopes, error);
    for (size_t i = 0; done && i < count; i++)
        done = add_means(&surveys[i], &slopes, is_noiseless(&surveys[i], &pixels), error) ||
               blame(&surveys[i], error);
    for (size_t i = 0; done && i < count; i++)
        done = calibrate_offer_lit_noise(run, &pixels, surveys[i].sensor, error);
    calibrate_free_average(&pixels);
    calibrate_free_average(&slopes);
    return done;
}

static bool run_reference(struct calibration *run, struct error *error)
{
    struct reference_measurement surveys[MAX_SENSORS];
    size_t count = 0;
    for (int i = 0; i < run->layout.sensor_count; i++)
        if (calibrate_is_chosen(run, &run->layout.sensors[i]))
            surveys[count++] =
                (struct reference_measurement){run, &run->layout.sensors[i], .unlit = json_array()};
    bool done = measure(run, surveys, count, error);
    for (struct reference_measurement *found = surveys; found < surveys + count; found++) {
        done = done && save_reference(found, error);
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
    .states = ~(STATE_BIT(STATE_CLOSED) | STATE_BIT(STATE_HOLD)),
    .needs_boxes = true,
    .each_sensor = true,
    .run = run_reference,
};
