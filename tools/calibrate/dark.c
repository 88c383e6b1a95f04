/* The dark: the mean of raw frames without light. */
#include "base/common.h"
#include "base/log.h"
#include "tools/calibrate/calibrate.h"

#include <stdlib.h>

static bool save_dark(struct calibration *run, const struct tally *pixels, struct array *dark,
                      struct error *error)
{
    struct tally level = {0}, variance = {0};
    double highest = -INFINITY;
    size_t count = array_count(dark);
    for (size_t i = 0; i < count; i++) {
        dark->values[i] = pixels[i].mean;
        if (pixels[i].count == 0)
            continue;
        tally_add(&level, pixels[i].mean);
        tally_add(&variance, tally_variance(&pixels[i]));
        highest = fmax(highest, pixels[i].mean);
    }
    if (level.count == 0)
        return error_runtime(error, "no pixel had a finite value; check the camera");
    double noise = sqrt(variance.mean);
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {"NOISE", "[counts] rms of a pixel from frame to frame", .number = noise},
    };
    if (!calibrate_save(run,
                        (struct calibrate_file){CALIBRATION_DARK, "", dark, cards, COUNT_OF(cards)},
                        error))
        return false;
    calibrate_report(run, "",
                     json_pack("{sisfsfsf}", "frames", run->frames, "mean", level.mean, "max",
                               highest, "noise", noise),
                     "mean %.5g counts, highest %.5g, noise %.3g rms, from %d frames", level.mean,
                     highest, noise, run->frames);
    if (level.count < count)
        log_warning("pixels that were never finite have a dark of 0: %.0f", count - level.count);
    return true;
}

static bool run_dark(struct calibration *run, struct error *error)
{
    struct array dark = {.rank = 2, .shape = {run->size.height, run->size.width}};
    dark.values = calloc(array_count(&dark), sizeof(float));
    struct average average = {0};
    bool done = (dark.values || error_no_memory(error)) &&
                calibrate_average_pixels(run, run->frames, true, &average, error) &&
                save_dark(run, average.tallies, &dark, error);
    calibrate_free_average(&average);
    array_free(&dark);
    return done;
}

const struct calibrate_step calibrate_dark = {
    .name = "dark",
    .summary = "The mean raw frame",
    .about = "Shut the light out first.",
    .example = "aortc calibrate dark",
    .frames = 100,
    .states = ~STATE_BIT(STATE_CLOSED),
    .run = run_dark,
};
