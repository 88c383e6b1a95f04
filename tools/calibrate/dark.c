/* The dark: the mean of raw frames without light, and the threshold and bad pixels that follow. */
#include "base/core/log.h"
#include "base/core/quantile.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"
#include "tools/calibrate/stray.h"

#include <stdlib.h>

#define THRESHOLD_OF_NOISE 3
#define HOT_EXCESS 8    /* over its neighbours, in units of the noise or the fixed pattern */
#define NOISY_EXCESS 5  /* a pixel's rms over the usual one */
#define NOISY_FRAMES 10 /* fewer do not tell a pixel's own noise */
#define LEAST_NOISE 0.3 /* counts: that of rounding */

struct dark_statistics {
    struct calibration *run;
    const struct layout_sensor *sensor;
    const struct average *average;
    size_t count;
    struct array dark, bad;
    double usual_noise, roughness; /* medians: of the rms, and of the step to the next pixel */
    struct running_stats level, variance; /* the latter of good pixels */
    double highest;
    int hot, noisy, blind;
};

static const struct running_stats *pixel_at(const struct dark_statistics *found, size_t index)
{
    return calibrate_pixel(found->run, found->average, found->sensor, index);
}

static bool find_medians(struct dark_statistics *found, struct error *error)
{
    double *values = calloc(found->count, sizeof *values);
    if (!values)
        return error_no_memory(error);
    for (size_t i = 0; i < found->count; i++)
        values[i] = sqrt(running_stats_variance(pixel_at(found, i)));
    found->usual_noise = quantile(values, found->count, 0.5);
    for (size_t i = 0; i < found->count; i++)
        values[i] = fabs(pixel_at(found, i)->mean - pixel_at(found, i ? i - 1 : 0)->mean);
    found->roughness = quantile(values, found->count, 0.5);
    free(values);
    return true;
}

/* Above all its neighbours but one, so that neither a slope nor a bright column counts. */
static bool is_hot(const struct dark_statistics *found, size_t index)
{
    int width = found->sensor->area.width, height = found->sensor->area.height;
    int x = (int)(index % width), y = (int)(index / width), alike = 0, neighbours = 0;
    double scale = fmax(found->usual_noise, found->roughness);
    double least = pixel_at(found, index)->mean - HOT_EXCESS * (scale ? scale : LEAST_NOISE);
    for (int row = GREATER(y - 1, 0); row <= LESSER(y + 1, height - 1); row++)
        for (int column = GREATER(x - 1, 0); column <= LESSER(x + 1, width - 1); column++) {
            const struct running_stats *other = pixel_at(found, (size_t)row * width + column);
            neighbours += row != y || column != x;
            alike += (row != y || column != x) && (!other->count || other->mean >= least);
        }
    return neighbours && alike <= (neighbours == 8);
}

static bool is_noisy(const struct dark_statistics *found, const struct running_stats *pixel)
{
    double usual = found->usual_noise ? found->usual_noise : LEAST_NOISE;
    return pixel->count >= NOISY_FRAMES &&
           sqrt(running_stats_variance(pixel)) > NOISY_EXCESS * usual;
}

static void inspect_pixel(struct dark_statistics *found, size_t index)
{
    const struct running_stats *pixel = pixel_at(found, index);
    int *fault = !pixel->count            ? &found->blind
                 : is_hot(found, index)   ? &found->hot
                 : is_noisy(found, pixel) ? &found->noisy
                                          : NULL;
    found->dark.values[index] = (float)pixel->mean;
    found->bad.values[index] = fault ? 1 : 0;
    if (fault)
        ++*fault;
    else
        running_stats_add(&found->variance, running_stats_variance(pixel));
    if (pixel->count) {
        running_stats_add(&found->level, pixel->mean);
        found->highest = fmax(found->highest, pixel->mean);
    }
}

static bool save_bad_pixels(const struct dark_statistics *found, struct error *error)
{
    const char *name = found->sensor->name;
    if (!found->hot && !found->noisy && !found->blind)
        return calibrate_drop(found->run, CALIBRATION_BAD_PIXELS, name, error);
    const struct array_card cards[] = {
        {"HOT", "pixels far above their neighbours", .number = found->hot},
        {"NOISY", "pixels far noisier than most", .number = found->noisy},
        {"BLIND", "pixels that were never finite", .number = found->blind},
    };
    struct calibrate_file file = {CALIBRATION_BAD_PIXELS, name, &found->bad, cards,
                                  COUNT_OF(cards)};
    return calibrate_offer(found->run, file, error);
}

static bool save_dark(const struct dark_statistics *found, double noise, struct error *error)
{
    struct calibration *run = found->run;
    json_t *reply = client_command(run->client, "configuration", error);
    if (!reply)
        return false;
    char *settings = calibration_camera_settings(json_member_text(reply, "configuration"),
                                                 found->sensor->camera);
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {CARD_NOISE, "[counts] rms of a pixel from frame to frame", .number = noise},
        {CARD_CAMERA, "the camera's settings", .text = settings},
    };
    struct calibrate_file file = {CALIBRATION_DARK, found->sensor->name, &found->dark, cards,
                                  COUNT_OF(cards)};
    bool done = (settings || error_no_memory(error)) && calibrate_save(run, file, error);
    free(settings);
    json_decref(reply);
    return done;
}

/* Without a dark, the bias above the threshold weakened the slopes. What a set measured then would
 * now give the loop a gain several times too high. A correlation does not see a bias. */
static bool drop_biased(const struct dark_statistics *found, double noise, struct error *error)
{
    static const enum calibration_kind joined[] = {CALIBRATION_FILTER, CALIBRATION_MODE_GAINS,
                                                   CALIBRATION_CONTROL, CALIBRATION_MODES,
                                                   CALIBRATION_INTERACTION};
    struct calibration *run = found->run;
    const char *name = found->sensor->name;
    char dark[PATH_MAX], reference[PATH_MAX];
    double threshold = 0;
    if (!calibrate_get_file(run, "sensor", name, "dark", dark, error) ||
        !calibrate_get_file(run, "sensor", name, "reference", reference, error) ||
        !calibrate_get_number(run, "sensor", name, "threshold", &threshold, error))
        return false;
    if (*dark || !*reference || !sets_contain(run->sets, reference) ||
        sensor_methods[found->sensor->method].ignores_bias ||
        found->level.mean - threshold <= THRESHOLD_OF_NOISE * noise)
        return true;
    log_warning("the reference and the matrices were measured with the bias in the frames, and "
                "stay behind in the old set; run `aortc calibrate all`");
    for (size_t i = 0; i < COUNT_OF(joined); i++)
        if (!calibrate_drop(run, joined[i], "", error))
            return false;
    return calibrate_drop(run, CALIBRATION_REFERENCE, name, error);
}

/* Only a centroid needs a threshold; it would bend the other methods' response. */
static bool save_and_report(const struct dark_statistics *found, struct error *error)
{
    struct calibration *run = found->run;
    const char *name = found->sensor->name;
    double noise = sqrt(found->variance.mean);
    double threshold =
        sensor_methods[found->sensor->method].needs_spots ? THRESHOLD_OF_NOISE * noise : 0;
    if (!drop_biased(found, noise, error) || !save_bad_pixels(found, error) ||
        !calibrate_offer_number(run, CALIBRATION_THRESHOLD, name, &threshold, error) ||
        !calibrate_offer_number(run, CALIBRATION_NOISE, name, &(double){noise}, error) ||
        !save_dark(found, noise, error))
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
                           const struct average *average, struct error *error)
{
    struct dark_statistics found = {run, sensor, average, calibrate_pixel_count(sensor),
                                    .highest = -INFINITY};
    bool done = calibrate_blank_frame(sensor, &found.dark, error) &&
                calibrate_blank_frame(sensor, &found.bad, error) && find_medians(&found, error);
    for (size_t i = 0; done && i < found.count; i++)
        inspect_pixel(&found, i);
    done = done &&
           (found.level.count ||
            error_runtime(error, "no pixel had a finite value; check the camera")) &&
           save_and_report(&found, error);
    array_free(&found.dark);
    array_free(&found.bad);
    return done;
}

static bool check_unlit(struct calibration *run, const struct layout_sensor *sensor,
                        const struct average *average, struct error *error)
{
    size_t count = calibrate_pixel_count(sensor);
    struct array mean = {0}, variance = {0}, earlier = {0};
    char path[PATH_MAX];
    bool done = calibrate_zeros(&mean, count, error) && calibrate_zeros(&variance, count, error) &&
                calibrate_get_file(run, "sensor", sensor->name, "dark", path, error);
    /* A dark that has gone is a reason to take another. */
    bool compares = done && *path &&
                    calibrate_read_in_use(run, CALIBRATION_DARK, sensor->name, count, &earlier,
                                          &(struct error){0});
    for (size_t i = 0; done && i < count; i++) {
        const struct running_stats *pixel = calibrate_pixel(run, average, sensor, i);
        mean.values[i] = pixel->count ? (float)pixel->mean : NAN;
        variance.values[i] = pixel->count ? (float)running_stats_variance(pixel) : NAN;
    }
    struct stray_frames frames = {sensor->area.width, sensor->area.height,
                                  run->frames,        mean.values,
                                  variance.values,    compares ? earlier.values : NULL};
    int lit = 0;
    done = done && stray_find(frames, &lit, error);
    array_free(&mean);
    array_free(&variance);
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
