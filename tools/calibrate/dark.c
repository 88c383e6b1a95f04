/* The dark: the mean of raw frames without light, and the threshold and bad pixels that follow. */
#include "base/log.h"
#include "base/quantile.h"
#include "tools/calibrate/calibrate.h"

#include <stdlib.h>

#define THRESHOLD_OF_NOISE 3
#define HOT_EXCESS 8    /* over its neighbours, in units of the noise or the fixed pattern */
#define NOISY_EXCESS 5  /* a pixel's rms over the usual one */
#define NOISY_FRAMES 10 /* fewer do not tell a pixel's own noise */
#define LEAST_NOISE 0.3 /* counts: that of rounding */
#define SUSPICIOUS 0.01 /* of the pixels */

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

/* Only a centroid needs a threshold; it would bend the other methods' response. */
static bool save_and_report(const struct survey *survey, struct error *error)
{
    struct calibration *run = survey->run;
    const char *name = survey->sensor->name;
    double noise = sqrt(survey->variance.mean);
    double threshold = survey->sensor->method == SENSOR_CENTROID ? THRESHOLD_OF_NOISE * noise : 0;
    if (!save_bad_pixels(survey, error) ||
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
    if (survey->hot + survey->noisy > SUSPICIOUS * survey->count)
        log_warning("so many hot and noisy pixels look like light; if the shutter was open, close "
                    "it and take the dark again");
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

static bool run_dark(struct calibration *run, struct error *error)
{
    return calibrate_each_sensor(run, survey_sensor, error);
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
