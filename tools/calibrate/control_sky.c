#include "tools/calibrate/control_sky.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "tools/calibrate/control_options.h"
#include "tools/calibrate/measure.h"

#include <stdlib.h>

#define FRAMES_FOR_NOISE 200
#define FRAMES_FOR_ALL 2000
#define MOST_VALUES 1024 /* of the layers, or of the directions */
#define PATIENCE 4       /* times as many frames as are wanted */

bool control_sky_read(struct array *array, const struct calibration *run, const char *section,
                      const char *key, struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_get_file(run, section, "", key, path, error))
        return false;
    if (*path && !(array_read(array, path, MOST_VALUES, error) && array_check_finite(array, error)))
        return error_prefix(error, "%s.%s: ", section, key);
    array_squeeze(array);
    return true;
}

/* `room` is for a record's values, and then a probe of zeros. */
static bool collect(struct frames *frames, double *rate_hz, struct calibration *run,
                    const float *bias, float *room, struct error *error)
{
    size_t slopes = run->size.slopes, all = slopes + run->size.actuators;
    struct telemetry_record first = {0};
    telemetry_reader_catch_up(run->reader);
    for (int i = 0; frames->count < frames->capacity && i < PATIENCE * frames->capacity; i++) {
        const struct telemetry_record *record = calibrate_next_frame(run, NULL, error);
        if (!record)
            return false;
        for (size_t k = 0; k < all; k++)
            room[k] = record->values[k] - (k < slopes ? 0 : bias[k - slopes]);
        frames->fresh += frames_add(frames, run->record_index, record->frame, room, room + all);
        first = i && record->frame > first.frame ? first : *record;
        if (record->pixel_ns > first.pixel_ns)
            *rate_hz = (double)(record->frame - first.frame) * NS_PER_S /
                       (double)(record->pixel_ns - first.pixel_ns);
        calibrate_progress(run, 0.3 * frames->count / frames->capacity);
    }
    return frames->count > frames->capacity / 2 ||
           error_runtime(error, "too few frames came in a row to judge the noise");
}

static bool watch(struct frames *frames, double *rate_hz, struct calibration *run, int count,
                  double delay, struct error *error)
{
    struct array bias = {0}, room = {0};
    bool done = frames_create(frames, (int)run->size.slopes, (int)run->size.actuators, delay, count,
                              error) &&
                calibrate_read_bias(run, &bias, error) &&
                calibrate_zeros(&room, run->size.slopes + 2 * (size_t)run->size.actuators, error) &&
                collect(frames, rate_hz, run, bias.values, room.values, error) &&
                calibrate_get_number(run, "control", "", "frame_rate", rate_hz, error);
    array_free(&bias);
    array_free(&room);
    return done;
}

static void choose(struct control_sky *sky, const struct turbulence *prior, bool given, bool winds)
{
    const struct profile *profile = &sky->profile;
    sky->turbulence = winds ? profile->by_wind : profile->by_height;
    sky->turbulence.r0_m = prior->r0_m ? prior->r0_m : sky->turbulence.r0_m;
    sky->layers_from = given ? "given" : profile->resolved ? "measured" : "assumed";
    if (profile->still)
        log_warning(
            "the sensors see no turbulence, so the noise is that of the present light, and "
            "r0 is taken as %.3g m; on the sky, run this again or switch on the task profile",
            sky->turbulence.r0_m);
    if (profile->asterism.found)
        log_warning("%s", asterism_describe(&profile->asterism).text);
}

bool control_sky_find(struct control_sky *sky, struct calibration *run,
                      const struct system_model *model, const struct array *interaction,
                      double delay, struct error *error)
{
    const struct control_options *options = run->settings;
    struct turbulence prior = {0};
    struct array layers = {0};
    struct frames frames = {0};
    bool done =
        control_sky_read(&layers, run, "atmosphere", "layers", error) &&
        (!layers.values || turbulence_is_table(&layers) ||
         error_input(error, "atmosphere.layers has changed since the service read it")) &&
        calibrate_get_number(run, "atmosphere", "", "r0_m", &prior.r0_m, error) &&
        calibrate_get_number(run, "atmosphere", "", "outer_scale_m", &prior.outer_scale_m, error);
    bool given = layers.values;
    bool winds = options->predict && !(given && layers.shape[layers.rank - 1] == 4);
    int count = given && prior.r0_m && !winds ? FRAMES_FOR_NOISE : FRAMES_FOR_ALL;
    done = done && watch(&frames, &sky->rate_hz, run, options->watch ? options->watch : count,
                         delay, error);
    if (done)
        turbulence_read_layers(&prior, &layers, sky->rate_hz);
    done = done && profiler_begin(&sky->profiler, model, &prior, !given, error) &&
           survey_add(&sky->profiler.survey, &frames, interaction, error) &&
           profiler_fit(&sky->profile, &sky->profiler, winds, error);
    if (done)
        choose(sky, &prior, given, winds);
    frames_free(&frames);
    array_free(&layers);
    return done;
}
