/* The flat field: what evens out the pixels' gains, from frames of uniform light. */
#include "base/core/quantile.h"
#include "tools/calibrate/calibrate.h"

#include <stdlib.h>

#define LEAST_SNR 3    /* of the usual pixel in one frame */
#define DEAD_BELOW 0.3 /* of the usual response */
#define MOST_DEAD 0.2  /* of the pixels */
#define MOST_SATURATED 0.01
#define MOST_SPREAD 0.25 /* rms of the gains; more is an image, not a detector */
#define WORST_ACCURACY 0.05

struct survey {
    struct array gains;  /* first the dark, then the light, and at last the flat field */
    double level, noise; /* of the usual pixel */
    struct running_stats response;
    int dead;
};

static bool check_dark(struct calibration *run, const struct layout_sensor *sensor,
                       struct error *error)
{
    char path[PATH_MAX];
    return calibrate_get_file(run, "sensor", sensor->name, "dark", path, error) &&
           (*path || error_runtime(error, "there is no dark; run `aortc calibrate dark` first"));
}

static bool find_light(struct calibration *run, const struct layout_sensor *sensor,
                       const struct average *average, struct survey *survey, struct error *error)
{
    size_t count = calibrate_pixel_count(sensor), saturated = 0;
    struct ceiling ceiling;
    if (!calibrate_find_ceiling(run, average, sensor, &ceiling, error))
        return false;
    double *values = calloc(count, sizeof *values);
    if (!values)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const struct running_stats *pixel = calibrate_pixel(run, average, sensor, i);
        values[i] = survey->gains.values[i] =
            pixel->count ? pixel->mean - survey->gains.values[i] : 0;
        saturated += calibrate_is_saturated(ceiling, pixel);
    }
    survey->level = quantile(values, count, 0.5);
    for (size_t i = 0; i < count; i++)
        values[i] = sqrt(running_stats_variance(calibrate_pixel(run, average, sensor, i)));
    survey->noise = quantile(values, count, 0.5);
    free(values);
    if (saturated > MOST_SATURATED * count)
        return error_runtime(error, "%zu pixels are saturated; dim the light", saturated);
    return survey->level > LEAST_SNR * survey->noise ||
           error_runtime(error, "most pixels have no light; a flat field needs even light on the "
                                "whole detector, at about half of its range");
}

/* A dead pixel gets 0, since a large factor would only raise its noise. */
static bool invert(struct survey *survey, struct error *error)
{
    size_t count = array_count(&survey->gains);
    for (size_t i = 0; i < count; i++) {
        double response = survey->gains.values[i] / survey->level;
        survey->gains.values[i] = response < DEAD_BELOW ? 0 : (float)(1 / response);
        if (response < DEAD_BELOW)
            survey->dead++;
        else
            running_stats_add(&survey->response, response);
    }
    return survey->dead <= MOST_DEAD * count ||
           error_runtime(error, "the light is not even: %d of %zu pixels have hardly any",
                         survey->dead, count);
}

static double accuracy_of(const struct calibration *run, const struct survey *survey)
{
    return survey->noise / survey->level / sqrt(run->frames);
}

static bool save(struct calibration *run, const struct layout_sensor *sensor,
                 const struct survey *survey, struct error *error)
{
    double spread = sqrt(running_stats_variance(&survey->response));
    double accuracy = accuracy_of(run, survey);
    struct array gains = {
        2, {sensor->area.height, sensor->area.width}, survey->gains.values, PIXEL_F32};
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {"LEVEL", "[counts] of the median pixel, above the dark", .number = survey->level},
    };
    struct calibrate_file file = {CALIBRATION_FLAT_FIELD, sensor->name, &gains, cards,
                                  COUNT_OF(cards)};
    if (!calibrate_save(run, file, error))
        return false;
    calibrate_report(run, sensor->name,
                     json_pack("{sisfsfsfsi}", "frames", run->frames, "level", survey->level,
                               "spread", spread, "accuracy", accuracy, "dead", survey->dead),
                     "gains differ by %.2g%% rms, known to %.2g%%; %d dead pixels; %.5g counts, "
                     "from %d frames",
                     100 * spread, 100 * accuracy, survey->dead, survey->level, run->frames);
    return true;
}

static bool judge(struct calibration *run, const struct survey *survey, struct error *error)
{
    double spread = sqrt(running_stats_variance(&survey->response)),
           accuracy = accuracy_of(run, survey);
    if (accuracy > WORST_ACCURACY)
        return calibrate_doubt(
            run, error, "the gains are known only to %.0f%%; give more light or more --frames",
            100 * accuracy);
    return spread <= MOST_SPREAD ||
           calibrate_doubt(run, error, "the light is not even: the pixels differ by %.0f%% rms",
                           100 * spread);
}

static bool survey_sensor(struct calibration *run, const struct layout_sensor *sensor,
                          const struct average *average, bool saves, struct error *error)
{
    struct survey survey = {0};
    bool done = check_dark(run, sensor, error) &&
                calibrate_read_in_use(run, CALIBRATION_DARK, sensor->name,
                                      calibrate_pixel_count(sensor), &survey.gains, error) &&
                find_light(run, sensor, average, &survey, error) && invert(&survey, error) &&
                (saves ? save(run, sensor, &survey, error) : judge(run, &survey, error));
    array_free(&survey.gains);
    return done;
}

static bool check_sensor(struct calibration *run, const struct layout_sensor *sensor,
                         const struct average *average, struct error *error)
{
    return survey_sensor(run, sensor, average, false, error);
}

static bool save_sensor(struct calibration *run, const struct layout_sensor *sensor,
                        const struct average *average, struct error *error)
{
    return survey_sensor(run, sensor, average, true, error);
}

static bool run_flat_field(struct calibration *run, struct error *error)
{
    return calibrate_each_sensor(run, check_sensor, save_sensor, error);
}

const struct calibrate_step calibrate_flat_field = {
    .name = "flat-field",
    .summary = "The gain of each pixel",
    .about = "Averages 200 frames of even light on the whole detector, after the dark.",
    .example = "aortc calibrate flat-field",
    .frames = 200,
    .states = ~STATE_BIT(STATE_CLOSED),
    .each_sensor = true,
    .run = run_flat_field,
};
