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

struct survey {
    struct calibration *run;
    const struct calibrate_sensor *sensor;
    const struct average *average;
    size_t count;
    struct array dark, bad;
    double usual_noise, roughness; /* medians: of the rms, and of the step to the next pixel */
    struct tally level, variance;  /* the latter of good pixels */
    double highest;
    int hot, noisy, blind;
};

static const struct tally *pixel_at(const struct survey *survey, size_t index)
{
    return calibrate_pixel(survey->run, survey->average, survey->sensor, index);
}

static bool find_medians(struct survey *survey, struct error *error)
{
    double *values = calloc(survey->count, sizeof *values);
    if (!values)
        return error_no_memory(error);
    for (size_t i = 0; i < survey->count; i++)
        values[i] = sqrt(tally_variance(pixel_at(survey, i)));
    survey->usual_noise = quantile(values, survey->count, 0.5);
    for (size_t i = 0; i < survey->count; i++)
        values[i] = fabs(pixel_at(survey, i)->mean - pixel_at(survey, i ? i - 1 : 0)->mean);
    survey->roughness = quantile(values, survey->count, 0.5);
    free(values);
    return true;
}

/* Above all its neighbours but one, so that neither a slope nor a bright column counts. */
static bool is_hot(const struct survey *survey, size_t index)
{
    int width = survey->sensor->area.width, height = survey->sensor->area.height;
    int x = (int)(index % width), y = (int)(index / width), alike = 0, neighbours = 0;
    double scale = fmax(survey->usual_noise, survey->roughness);
    double least = pixel_at(survey, index)->mean - HOT_EXCESS * (scale ? scale : LEAST_NOISE);
    for (int row = GREATER(y - 1, 0); row <= LESSER(y + 1, height - 1); row++)
        for (int column = GREATER(x - 1, 0); column <= LESSER(x + 1, width - 1); column++) {
            const struct tally *other = pixel_at(survey, (size_t)row * width + column);
            neighbours += row != y || column != x;
            alike += (row != y || column != x) && (!other->count || other->mean >= least);
        }
    return neighbours && alike <= (neighbours == 8);
}

static bool is_noisy(const struct survey *survey, const struct tally *pixel)
{
    double usual = survey->usual_noise ? survey->usual_noise : LEAST_NOISE;
    return pixel->count >= NOISY_FRAMES && sqrt(tally_variance(pixel)) > NOISY_EXCESS * usual;
}

static void inspect_pixel(struct survey *survey, size_t index)
{
    const struct tally *pixel = pixel_at(survey, index);
    int *fault = !pixel->count             ? &survey->blind
                 : is_hot(survey, index)   ? &survey->hot
                 : is_noisy(survey, pixel) ? &survey->noisy
                                           : NULL;
    survey->dark.values[index] = (float)pixel->mean;
    survey->bad.values[index] = fault ? 1 : 0;
    if (fault)
        ++*fault;
    else
        tally_add(&survey->variance, tally_variance(pixel));
    if (pixel->count) {
        tally_add(&survey->level, pixel->mean);
        survey->highest = fmax(survey->highest, pixel->mean);
    }
}

static bool save_bad_pixels(const struct survey *survey, struct error *error)
{
    const char *name = survey->sensor->name;
    if (!survey->hot && !survey->noisy && !survey->blind)
        return calibrate_drop(survey->run, CALIBRATION_BAD_PIXELS, name, error);
    const struct array_card cards[] = {
        {"HOT", "pixels far above their neighbours", .number = survey->hot},
        {"NOISY", "pixels far noisier than most", .number = survey->noisy},
        {"BLIND", "pixels that were never finite", .number = survey->blind},
    };
    struct calibrate_file file = {CALIBRATION_BAD_PIXELS, name, &survey->bad, cards,
                                  COUNT_OF(cards)};
    return calibrate_offer(survey->run, file, error);
}

static bool save_dark(const struct survey *survey, double noise, struct error *error)
{
    struct calibration *run = survey->run;
    json_t *reply = client_command(run->client, "configuration", error);
    if (!reply)
        return false;
    char *settings = calibration_camera_settings(json_member_text(reply, "configuration"),
                                                 survey->sensor->camera);
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {CARD_NOISE, "[counts] rms of a pixel from frame to frame", .number = noise},
        {CARD_CAMERA, "the camera's settings", .text = settings},
    };
    struct calibrate_file file = {CALIBRATION_DARK, survey->sensor->name, &survey->dark, cards,
                                  COUNT_OF(cards)};
    bool done = (settings || error_no_memory(error)) && calibrate_save(run, file, error);
    free(settings);
    json_decref(reply);
    return done;
}

/* Without a dark, the bias above the threshold weakened the slopes. What a set measured then would
 * now give the loop a gain several times too high. A correlation does not see a bias. */
static bool drop_biased(const struct survey *survey, double noise, struct error *error)
{
    static const enum calibration_kind joined[] = {CALIBRATION_FILTER, CALIBRATION_MODE_GAINS,
                                                   CALIBRATION_CONTROL, CALIBRATION_MODES,
                                                   CALIBRATION_INTERACTION};
    struct calibration *run = survey->run;
    const char *name = survey->sensor->name;
    char dark[PATH_MAX], reference[PATH_MAX];
    double threshold = 0;
    if (!calibrate_get_file(run, "sensor", name, "dark", dark, error) ||
        !calibrate_get_file(run, "sensor", name, "reference", reference, error) ||
        !calibrate_get_number(run, "sensor", name, "threshold", &threshold, error))
        return false;
    if (*dark || !*reference || !sets_contain(run->sets, reference) ||
        survey->sensor->method == SENSOR_CORRELATION ||
        survey->level.mean - threshold <= THRESHOLD_OF_NOISE * noise)
        return true;
    log_warning("the reference and the matrices were measured with the bias in the frames, and "
                "stay behind in the old set; run `aortc calibrate all`");
    for (size_t i = 0; i < COUNT_OF(joined); i++)
        if (!calibrate_drop(run, joined[i], "", error))
            return false;
    return calibrate_drop(run, CALIBRATION_REFERENCE, name, error);
}

/* Only a centroid needs a threshold; it would bend the other methods' response. */
static bool save_and_report(const struct survey *survey, struct error *error)
{
    struct calibration *run = survey->run;
    const char *name = survey->sensor->name;
    double noise = sqrt(survey->variance.mean);
    double threshold = survey->sensor->method == SENSOR_CENTROID ? THRESHOLD_OF_NOISE * noise : 0;
    if (!drop_biased(survey, noise, error) || !save_bad_pixels(survey, error) ||
        !calibrate_offer_number(run, CALIBRATION_THRESHOLD, name, &threshold, error) ||
        !calibrate_offer_number(run, CALIBRATION_NOISE, name, &(double){noise}, error) ||
        !save_dark(survey, noise, error))
        return false;
    calibrate_report(run, name,
                     json_pack("{sisfsfsfsisisisf}", "frames", run->frames, "mean",
                               survey->level.mean, "max", survey->highest, "noise", noise, "hot",
                               survey->hot, "noisy", survey->noisy, "blind", survey->blind,
                               "threshold", threshold),
                     "mean %.5g counts, noise %.3g rms, %d hot and %d noisy pixels, from %d "
                     "frames; the threshold is %g",
                     survey->level.mean, noise, survey->hot, survey->noisy, run->frames, threshold);
    if (survey->blind)
        log_warning("pixels that were never finite have a dark of 0: %d", survey->blind);
    return true;
}

static bool survey_sensor(struct calibration *run, const struct calibrate_sensor *sensor,
                          const struct average *average, struct error *error)
{
    struct survey survey = {run, sensor, average, calibrate_pixel_count(sensor),
                            .highest = -INFINITY};
    bool done = calibrate_blank_frame(sensor, &survey.dark, error) &&
                calibrate_blank_frame(sensor, &survey.bad, error) && find_medians(&survey, error);
    for (size_t i = 0; done && i < survey.count; i++)
        inspect_pixel(&survey, i);
    done = done &&
           (survey.level.count ||
            error_runtime(error, "no pixel had a finite value; check the camera")) &&
           save_and_report(&survey, error);
    array_free(&survey.dark);
    array_free(&survey.bad);
    return done;
}

static bool check_unlit(struct calibration *run, const struct calibrate_sensor *sensor,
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
        const struct tally *pixel = calibrate_pixel(run, average, sensor, i);
        mean.values[i] = pixel->count ? (float)pixel->mean : NAN;
        variance.values[i] = pixel->count ? (float)tally_variance(pixel) : NAN;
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
    return calibrate_each_sensor(run, check_unlit, survey_sensor, error);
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
