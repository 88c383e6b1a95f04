/* A new flat: the mean shape with which the closed loop holds the wavefront flat. */
#include "tools/calibrate/measure.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>
#include <string.h>

#define STILL 0.005      /* the wander of the mean commands, as a part of the mirror's range */
#define MOST_CLIPPED 0.1 /* of the actuators, in the mean frame */

struct mean_shape {
    struct running_stats *shape;
    struct wander *wanders;
    struct running_stats clipped;
};

/* They stay in use, and would otherwise count twice. */
static bool take_off_offsets(struct calibration *run, struct running_stats *shape,
                             struct error *error)
{
    struct array offsets = {0};
    bool done = calibrate_read_offsets(run, &offsets, error);
    for (size_t i = 0; done && i < run->size.actuators; i++)
        shape[i].mean -= offsets.values[i];
    array_free(&offsets);
    return done;
}

/* A new generation may be a poke. */
static bool average_commands(struct calibration *run, struct mean_shape *mean, struct error *error)
{
    size_t actuators = run->size.actuators;
    memset(mean->shape, 0, actuators * sizeof *mean->shape);
    memset(mean->wanders, 0, actuators * sizeof *mean->wanders);
    uint64_t generation = 0;
    for (int frame = 0; frame < run->frames; frame++) {
        const struct telemetry_record *record = calibrate_next_frame(run, NULL, error);
        if (!record)
            return false;
        for (size_t i = 0; i < actuators; i++) {
            running_stats_add(&mean->shape[i], record->values[run->size.slopes + i]);
            wander_add(&mean->wanders[i], frame, run->frames, record->values[run->size.slopes + i]);
        }
        running_stats_add(&mean->clipped, (double)record->clipped / actuators);
        if (record->generation != generation && !calibrate_check_unpoked(run, error))
            return false;
        generation = record->generation;
        calibrate_progress(run, (double)frame / run->frames);
    }
    return calibrate_check_unpoked(run, error);
}

static double worst_wander(const struct calibration *run, const struct mean_shape *mean)
{
    double worst = 0;
    for (const struct layout_mirror *mirror = run->layout.mirrors;
         mirror < run->layout.mirrors + run->layout.mirror_count; mirror++)
        if (!mirror->mount)
            worst =
                fmax(worst, wander_rms(mean->wanders + mirror->first_actuator, mirror->actuators) /
                                (mirror->max - mirror->min));
    return worst;
}

/* A loop that has only just closed gets a second try. */
static bool measure(struct calibration *run, struct mean_shape *mean, struct error *error)
{
    if (!average_commands(run, mean, error) ||
        (worst_wander(run, mean) > STILL && !average_commands(run, mean, error)))
        return false;
    if (worst_wander(run, mean) > STILL)
        return calibrate_doubt(
            run, error,
            "the wavefront is moving: the mean commands wander by %.2g%% of the "
            "mirror's range; use the calibration source in still air, or give many more --frames",
            100 * worst_wander(run, mean));
    return mean->clipped.mean <= MOST_CLIPPED ||
           calibrate_doubt(
               run, error,
               "the guard holds %.0f%% of the actuators back, so the wavefront is not flat",
               100 * mean->clipped.mean);
}

static bool copy_own_flat(struct calibration *run, const struct layout_mirror *mirror,
                          struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "mirror", mirror->name, "flat", path, error))
        return false;
    if (!*path || sets_contain(run->sets, path))
        return true;
    struct array flat = {0};
    bool done =
        calibrate_read_in_use(run, CALIBRATION_FLAT, mirror->name, mirror->actuators, &flat,
                              error) &&
        calibrate_write(
            run, (struct calibrate_file){CALIBRATION_FLAT, mirror->name, &flat, NULL, 0}, error);
    array_free(&flat);
    return done;
}

/* The user's own flats get a set first. They leave the configuration to make way for the new ones,
 * and a rollback must still find them. */
static bool keep_own_flats(struct calibration *run, struct error *error)
{
    const char *name = run->options.name; /* which is for the result */
    run->options.name = NULL;
    bool done = true;
    for (int i = 0; done && i < run->layout.mirror_count; i++)
        done = run->layout.mirrors[i].mount || copy_own_flat(run, &run->layout.mirrors[i], error);
    done = done && calibrate_commit(run, error);
    run->options.name = name;
    return done;
}

static bool save_flat(struct calibration *run, const struct layout_mirror *mirror,
                      const struct running_stats *shape, struct error *error)
{
    struct array flat = {0};
    struct running_stats change = {0}, variance = {0};
    double room = INFINITY;
    bool done =
        calibrate_read_in_use(run, CALIBRATION_FLAT, mirror->name, mirror->actuators, &flat, error);
    for (int i = 0; done && i < mirror->actuators; i++) {
        running_stats_add(&change, pow(shape[i].mean - flat.values[i], 2));
        running_stats_add(&variance, running_stats_variance(&shape[i]));
        room = fmin(room, fmin(shape[i].mean - mirror->min, mirror->max - shape[i].mean));
        flat.values[i] = (float)shape[i].mean;
    }
    const struct array list = {1, {mirror->actuators}, flat.values, PIXEL_F32};
    const struct array_card card = {"FRAMES", "frames averaged", .number = run->frames};
    done = done &&
           calibrate_save(run,
                          (struct calibrate_file){CALIBRATION_FLAT, mirror->name, &list, &card, 1},
                          error);
    if (done)
        calibrate_report(
            run, mirror->name,
            json_pack("{sisfsfsf}", "frames", run->frames, "change", sqrt(change.mean), "scatter",
                      sqrt(variance.mean), "room", room),
            "the flat changed by %.3g rms, and is %.3g from the nearest limit; scatter "
            "%.3g rms, from %d frames",
            sqrt(change.mean), room, sqrt(variance.mean), run->frames);
    array_free(&flat);
    return done;
}

/* The correction is emptied meanwhile, or the mirror would have it twice. */
static bool run_flatten(struct calibration *run, struct error *error)
{
    struct running_stats *shape = calloc(run->size.actuators, sizeof *shape);
    struct mean_shape mean = {shape, .wanders = calloc(run->size.actuators, sizeof(struct wander))};
    bool done = ((shape && mean.wanders) || error_no_memory(error)) && measure(run, &mean, error) &&
                take_off_offsets(run, shape, error) && keep_own_flats(run, error) &&
                calibrate_request(run, "open", error);
    for (int i = 0; done && i < run->layout.mirror_count; i++)
        done = run->layout.mirrors[i].mount ||
               save_flat(run, &run->layout.mirrors[i],
                         shape + run->layout.mirrors[i].first_actuator, error) ||
               error_prefix(error, "the loop is left open: ");
    free(shape);
    free(mean.wanders);
    return done && calibrate_request(run, "close", error);
}

const struct calibrate_step calibrate_flatten = {
    .name = "flatten",
    .summary = "Make the closed loop's mean shape the flat",
    .about =
        "Averages the commands of 200 frames in closed loop, less the offsets. The loop opens\n"
        "for a moment while the flat changes, and closes again.",
    .example = "aortc calibrate flatten",
    .frames = 200,
    .states = STATE_BIT(STATE_CLOSED),
    .needs_mirror = true,
    .run = run_flatten,
};
