/* The dark: the mean of raw frames without light, and the threshold and bad pixels that follow. */
#include "ao/estimate/dark.h"
#include "ao/estimate/stray_light.h"
#include "base/core/log.h"
#include "base/files/dark_settings.h"
#include "tools/calibrate/measure.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>

static bool save_bad_pixels(struct calibration *run, const struct layout_sensor *sensor,
                            const struct dark *found, struct error *error)
{
    const char *name = sensor->name;
    if (!found->hot && !found->noisy && !found->blind)
        return calibrate_drop(run, CALIBRATION_BAD_PIXELS, name, error);
    const struct array_card cards[] = {
        {"HOT", "pixels far above their neighbours", .number = found->hot},
        {"NOISY", "pixels far noisier than most", .number = found->noisy},
        {"BLIND", "pixels that were never finite", .number = found->blind},
    };
    struct calibrate_file file = {CALIBRATION_BAD_PIXELS, name, &found->bad, cards,
                                  COUNT_OF(cards)};
    return calibrate_offer(run, file, error);
}

static bool save_dark(struct calibration *run, const struct layout_sensor *sensor,
                      const struct dark *found, struct error *error)
{
    json_t *reply = client_command(run->client, "configuration", error);
    if (!reply)
        return false;
    char *settings = dark_settings_of(json_member_text(reply, "configuration"), sensor->camera);
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {CARD_NOISE, "[counts] rms of a pixel from frame to frame", .number = found->noise},
        {CARD_CAMERA, "the camera's settings", .text = settings},
    };
    struct calibrate_file file = {CALIBRATION_DARK, sensor->name, &found->mean, cards,
                                  COUNT_OF(cards)};
    bool done = (settings || error_no_memory(error)) && calibrate_save(run, file, error);
    free(settings);
    json_decref(reply);
    return done;
}

/* Without a dark, the bias above the threshold weakened the slopes. What a set measured then would
 * now give the loop a gain several times too high. A correlation does not see a bias. */
static bool drop_biased(struct calibration *run, const struct layout_sensor *sensor,
                        const struct dark *found, struct error *error)
{
    static const enum calibration_kind joined[] = {CALIBRATION_FILTER, CALIBRATION_MODE_GAINS,
                                                   CALIBRATION_CONTROL, CALIBRATION_MODES,
                                                   CALIBRATION_INTERACTION};
    const char *name = sensor->name;
    char dark[PATH_MAX], reference[PATH_MAX];
    double threshold = 0;
    if (!calibrate_get_file(run, "sensor", name, "dark", dark, error) ||
        !calibrate_get_file(run, "sensor", name, "reference", reference, error) ||
        !calibrate_get_number(run, "sensor", name, "threshold", &threshold, error))
        return false;
    if (*dark || !*reference || !sets_contain(run->sets, reference) ||
        sensor_methods[sensor->method].ignores_bias ||
        found->level.mean - threshold <= DARK_THRESHOLD_OF_NOISE * found->noise)
        return true;
    log_warning("the reference and the matrices were measured with the bias in the frames, and "
                "stay behind in the old set; run `aortc calibrate all`");
    for (size_t i = 0; i < COUNT_OF(joined); i++)
        if (!calibrate_drop(run, joined[i], "", error))
            return false;
    return calibrate_drop(run, CALIBRATION_REFERENCE, name, error);
}

/* Only a centroid needs a threshold; it would bend the other methods' response. */
static bool save_and_report(struct calibration *run, const struct layout_sensor *sensor,
                            const struct dark *found, struct error *error)
{
    const char *name = sensor->name;
    double noise = found->noise;
    double threshold =
        sensor_methods[sensor->method].needs_spots ? DARK_THRESHOLD_OF_NOISE * noise : 0;
    if (!drop_biased(run, sensor, found, error) || !save_bad_pixels(run, sensor, found, error) ||
        !calibrate_offer_number(run, CALIBRATION_THRESHOLD, name, &threshold, error) ||
        !calibrate_offer_number(run, CALIBRATION_NOISE, name, &(double){noise}, error) ||
        !save_dark(run, sensor, found, error))
        return false;
    calibrate_report(run, name,
                     json_pack("{sisfsfsfsisisisf}", "frames", run->frames, "mean",
                               found->level.mean, "max", found->highest, "noise", noise, "hot",
                               found->hot, "noisy", found->noisy, "blind", found->blind,
                               "threshold", threshold),
                     "mean %.5g counts, noise %.3g rms, %d hot and %d noisy pixels, from %d "
                     "frames; the threshold is %g",
                     found->level.mean, noise, found->hot, found->noisy, run->frames, threshold);
    if (found->blind)
        log_warning("pixels that were never finite have a dark of 0: %d", found->blind);
    return true;
}

static bool measure_sensor(struct calibration *run, const struct layout_sensor *sensor,
                           const struct pixel_statistics *pixels, struct error *error)
{
    struct dark found;
    bool done = dark_estimate(&found, pixels, error) && save_and_report(run, sensor, &found, error);
    dark_free(&found);
    return done;
}

static bool check_unlit(struct calibration *run, const struct layout_sensor *sensor,
                        const struct pixel_statistics *pixels, struct error *error)
{
    size_t count = pixel_count(pixels);
    struct array earlier = {0};
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "sensor", sensor->name, "dark", path, error))
        return false;
    /* A dark that has gone is a reason to take another. */
    bool compares = *path && calibrate_read_in_use(run, CALIBRATION_DARK, sensor->name, count,
                                                   &earlier, &(struct error){0});
    int lit = 0;
    bool done = stray_light_find(pixels, compares ? earlier.values : NULL, &lit, error);
    array_free(&earlier);
    return done &&
           (!lit ||
            calibrate_doubt(run, error, "there is light on %d of the %zu pixels; close the shutter",
                            lit, count));
}

static bool run_dark(struct calibration *run, struct error *error)
{
    return calibrate_each_sensor(run, check_unlit, measure_sensor, error);
}

const struct calibrate_step calibrate_dark = {
    .name = "dark",
    .summary = "The mean raw frame, its noise and its bad pixels",
    .about = "Averages 64 raw frames; shut the light out first. It also finds the bad pixels and\n"
             "chooses the threshold, unless you have given these yourself.",
    .example = "aortc calibrate dark --frames 500",
    .frames = 64,
    .states = ~STATE_BIT(STATE_CLOSED),
    .each_sensor = true,
    .run = run_dark,
};
