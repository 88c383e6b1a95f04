/* The flat field: what evens out the pixels' gains, from frames of uniform light. */
#include "ao/estimate/flat_field.h"
#include "tools/calibrate/measure.h"

#define MOST_SPREAD 0.25 /* rms of the gains; more is an image, not a detector */
#define WORST_ACCURACY 0.05

static bool check_dark(struct calibration *run, const struct layout_sensor *sensor,
                       struct error *error)
{
    char path[PATH_MAX];
    return calibrate_get_file(run, "sensor", sensor->name, "dark", path, error) &&
           (*path || error_runtime(error, "there is no dark; run `aortc calibrate dark` first"));
}

static bool save(struct calibration *run, const struct layout_sensor *sensor,
                 const struct flat_field *flat, struct error *error)
{
    struct array gains = {2, {sensor->area.height, sensor->area.width}, flat->gains, PIXEL_F32};
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {"LEVEL", "[counts] of the median pixel, above the dark", .number = flat->level},
    };
    struct calibrate_file file = {CALIBRATION_FLAT_FIELD, sensor->name, &gains, cards,
                                  COUNT_OF(cards)};
    if (!calibrate_save(run, file, error))
        return false;
    calibrate_report(
        run, sensor->name,
        json_pack("{sisfsfsfsi}", "frames", run->frames, "level", flat->level, "spread",
                  flat->spread, "accuracy", flat->accuracy, "dead", flat->dead),
        "gains differ by %.2g%% rms, known to %.2g%%; %d dead pixels; %.5g counts, "
        "from %d frames",
        100 * flat->spread, 100 * flat->accuracy, flat->dead, flat->level, run->frames);
    return true;
}

static bool judge(struct calibration *run, const struct flat_field *flat, struct error *error)
{
    if (flat->accuracy > WORST_ACCURACY)
        return calibrate_doubt(
            run, error, "the gains are known only to %.0f%%; give more light or more --frames",
            100 * flat->accuracy);
    return flat->spread <= MOST_SPREAD ||
           calibrate_doubt(run, error, "the light is not even: the pixels differ by %.0f%% rms",
                           100 * flat->spread);
}

static bool estimate(struct calibration *run, const struct layout_sensor *sensor,
                     const struct pixel_statistics *pixels, bool saves, struct error *error)
{
    struct array gains = {0};
    double saturation;
    bool done = check_dark(run, sensor, error) &&
                calibrate_read_in_use(run, CALIBRATION_DARK, sensor->name, pixel_count(pixels),
                                      &gains, error) &&
                calibrate_saturation(run, pixels, sensor, &saturation, error);
    struct flat_field flat = {.gains = gains.values};
    done = done && flat_field_estimate(&flat, pixels, saturation, error) &&
           (saves ? save(run, sensor, &flat, error) : judge(run, &flat, error));
    array_free(&gains);
    return done;
}

static bool check_sensor(struct calibration *run, const struct layout_sensor *sensor,
                         const struct pixel_statistics *pixels, struct error *error)
{
    return estimate(run, sensor, pixels, false, error);
}

static bool save_sensor(struct calibration *run, const struct layout_sensor *sensor,
                        const struct pixel_statistics *pixels, struct error *error)
{
    return estimate(run, sensor, pixels, true, error);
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
