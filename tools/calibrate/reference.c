/* The reference: where the spots lie when the wavefront is as it should be. */
#include "base/common.h"
#include "tools/calibrate/calibrate.h"

#define LIGHT_FRAMES 16
#define LIGHT_CONTRAST 2 /* of the brightest pixel over the mean, in units of a frame's noise */

static const char no_light[] =
    "there is no light in the boxes; check the source, sensor.threshold and sensor.min_flux";

static bool stands_out(const struct tally *pixels, const float *dark, size_t count)
{
    struct tally level = {0}, variance = {0};
    double peak = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (pixels[i].count == 0)
            continue;
        tally_add(&level, pixels[i].mean - dark[i]);
        tally_add(&variance, tally_variance(&pixels[i]));
        peak = fmax(peak, pixels[i].mean - dark[i]);
    }
    return peak - level.mean > LIGHT_CONTRAST * sqrt(variance.mean);
}

/* Under a low threshold, bias and noise give slopes too. Only the pixels tell them from spots. */
static bool check_light(struct calibration *run, struct error *error)
{
    size_t count = (size_t)run->size.width * run->size.height;
    struct array dark = {0};
    struct average frame = {0};
    bool lit = calibrate_read_in_use(run, CALIBRATION_DARK, "", count, &dark, error) &&
               calibrate_average_pixels(run, LIGHT_FRAMES, false, &frame, error) &&
               (stands_out(frame.tallies, dark.values, count) || error_runtime(error, no_light));
    calibrate_free_average(&frame);
    array_free(&dark);
    return lit;
}

/* The slopes have had the reference in use taken off, so their mean is added to it. */
static bool save_reference(struct calibration *run, const struct tally *slopes, float *reference,
                           json_t *unlit, struct error *error)
{
    size_t boxes = run->size.slopes / 2;
    struct tally variance = {0}, change = {0};
    for (size_t box = 0; box < boxes; box++) {
        if (2 * slopes[box].count < run->frames) {
            json_array_append_new(unlit, json_integer(box));
            continue;
        }
        for (size_t i = box; i < 2 * boxes; i += boxes) {
            reference[i] += slopes[i].mean;
            tally_add(&variance, tally_variance(&slopes[i]));
            tally_add(&change, slopes[i].mean * slopes[i].mean);
        }
    }
    if (variance.count == 0)
        return error_runtime(error, no_light);
    double scatter_px = sqrt(variance.mean), change_px = sqrt(change.mean);
    const struct array array = {.rank = 1, .shape = {2 * boxes}, .values = reference};
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {"SCATTER", "[px] rms of a slope from frame to frame", .number = scatter_px},
    };
    if (!calibrate_save(
            run, (struct calibrate_file){CALIBRATION_REFERENCE, "", &array, cards, COUNT_OF(cards)},
            error))
        return false;
    calibrate_report(run, "",
                     json_pack("{sisisOsfsf}", "frames", run->frames, "boxes", (int)boxes, "unlit",
                               unlit, "scatter_px", scatter_px, "change_px", change_px),
                     "%zu of %zu boxes lit, scatter %.3g px rms, changed by %.3g px rms, from %d "
                     "frames",
                     boxes - json_array_size(unlit), boxes, scatter_px, change_px, run->frames);
    calibrate_warn_of(unlit, "boxes without light", "they keep the reference that they had");
    return true;
}

static bool run_reference(struct calibration *run, struct error *error)
{
    struct array reference = {0};
    struct average average = {0};
    json_t *unlit = json_array();
    bool done = calibrate_read_in_use(run, CALIBRATION_REFERENCE, "", run->size.slopes, &reference,
                                      error) &&
                check_light(run, error) &&
                calibrate_average_slopes(run, run->frames, true, &average, error) &&
                save_reference(run, average.tallies, reference.values, unlit, error);
    json_decref(unlit);
    calibrate_free_average(&average);
    array_free(&reference);
    return done;
}

const struct calibrate_step calibrate_reference = {
    .name = "reference",
    .summary = "Where the spots lie",
    .about = "Turn the source on first.",
    .example = "aortc calibrate reference",
    .frames = 100,
    .states = ~(STATE_BIT(STATE_CLOSED) | STATE_BIT(STATE_HOLD)),
    .needs_boxes = true,
    .run = run_reference,
};
