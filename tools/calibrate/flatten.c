/* A new flat: the mean shape with which the closed loop holds the wavefront flat. */
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>
#include <string.h>

/* They stay in use, and would otherwise count twice. */
static bool take_off_offsets(struct calibration *run, struct tally *shape, struct error *error)
{
    struct array offsets = {0};
    bool done = calibrate_read_offsets(run, &offsets, error);
    for (size_t i = 0; done && i < run->size.actuators; i++)
        shape[i].mean -= offsets.values[i];
    array_free(&offsets);
    return done;
}

static bool average_commands(struct calibration *run, struct tally *shape, struct error *error)
{
    for (int frame = 0; frame < run->frames; frame++) {
        const struct telemetry_record *record = calibrate_next_frame(run, NULL, error);
        if (!record)
            return false;
        for (size_t i = 0; i < run->size.actuators; i++)
            tally_add(&shape[i], record->values[run->size.slopes + i]);
        calibrate_progress(run, (double)frame / run->frames);
    }
    return true;
}

static bool copy_own_flat(struct calibration *run, const struct calibrate_mirror *mirror,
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
    for (size_t i = 0; done && i < run->mirror_count; i++)
        done = copy_own_flat(run, &run->mirrors[i], error);
    done = done && calibrate_commit(run, error);
    run->options.name = name;
    return done;
}

static bool save_flat(struct calibration *run, const struct calibrate_mirror *mirror,
                      const struct tally *shape, struct error *error)
{
    struct array flat = {0};
    struct tally change = {0}, variance = {0};
    double room = INFINITY;
    bool done =
        calibrate_read_in_use(run, CALIBRATION_FLAT, mirror->name, mirror->actuators, &flat, error);
    for (size_t i = 0; done && i < mirror->actuators; i++) {
        tally_add(&change, pow(shape[i].mean - flat.values[i], 2));
        tally_add(&variance, tally_variance(&shape[i]));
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
    struct tally *shape = calloc(run->size.actuators, sizeof *shape);
    bool done = (shape || error_no_memory(error)) && average_commands(run, shape, error) &&
                take_off_offsets(run, shape, error) && keep_own_flats(run, error) &&
                calibrate_request(run, "open", error);
    for (size_t i = 0; done && i < run->mirror_count; i++)
        done = save_flat(run, &run->mirrors[i], shape + run->mirrors[i].first_actuator, error) ||
               error_prefix(error, "the loop is left open: ");
    free(shape);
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
