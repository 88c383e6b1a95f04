/* aortc poke: holds a test pattern on the mirror, for alignment. */
#include "ao/linalg/floats.h"
#include "base/core/log.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "base/os/clock.h"
#include "base/os/interrupt.h"
#include "tools/calibrate/excitation.h"
#include "tools/calibrate/measure.h"
#include "tools/commands.h"

#include <stdlib.h>
#include <string.h>

#define USUAL_AMPLITUDE 0.025 /* of the mirror's range */
#define POLL_NS (50 * NS_PER_MS)

struct settings {
    int actuator, mode, zernike; /* -1 unless given */
    const char *pattern, *mirror, *out;
    double amplitude;
    int frames, blink;
};

static bool find_mirror(const struct calibration *run, const char *name,
                        const struct layout_mirror **mirror, struct error *error)
{
    for (*mirror = run->layout.mirrors; *mirror < run->layout.mirrors + run->layout.mirror_count;
         ++*mirror)
        if (name ? strcasecmp(name, (*mirror)->name) == 0 : run->layout.mirror_count == 1)
            return true;
    return error_input(error,
                       "--mirror must name one of the mirrors that `aortc ctl status` lists");
}

static bool one_actuator(const struct excitation *excitation, int number, struct matrix *shape,
                         struct error *error)
{
    if (number >= excitation->mirror->actuators)
        return error_input(error, "the mirror's actuators are 0 to %d",
                           excitation->mirror->actuators - 1);
    if (!matrix_zeros(shape, 1, excitation->count, error))
        return false;
    for (int i = 0; i < excitation->count; i++)
        if (excitation->actuators[i] == excitation->mirror->first_actuator + number) {
            shape->values[i] = 1;
            return true;
        }
    return error_input(error, "actuator %d is disabled or a slave", number);
}

/* The shape is the last row. */
static bool make_shape(const struct excitation *excitation, const struct settings *settings,
                       struct matrix *shapes, struct error *error)
{
    if (settings->actuator >= 0)
        return one_actuator(excitation, settings->actuator, shapes, error);
    if (settings->mode >= 0)
        return patterns_make(excitation, "modal", settings->mode + 1, shapes, error);
    if (settings->zernike >= 0)
        return patterns_make(excitation, "zernike", settings->zernike - 1, shapes, error);
    return patterns_draw(excitation, settings->pattern, shapes, error);
}

/* Needs no frames, since the mirror may be watched by other means. */
static bool wait_for_signal(struct calibration *run, struct error *error)
{
    if (!run->options.json)
        log_info("the pattern is on the mirror; Ctrl-C ends it");
    while (!interrupt_came()) {
        json_t *status = client_command(run->client, "status", error);
        bool open = client_state(status) == STATE_OPEN;
        if (status && !open)
            error_runtime(error, "the state changed to %s", json_member_text(status, "state"));
        json_decref(status);
        if (!open)
            return false;
        clock_sleep_until(clock_now_ns() + POLL_NS);
    }
    return true;
}

static bool hold(struct calibration *run, int frames, struct error *error)
{
    for (int frame = 0; frame < frames; frame++)
        if (!calibrate_next_frame(run, NULL, error))
            return false;
    return frames || wait_for_signal(run, error);
}

static bool send_poke(struct calibration *run, const struct array *shape, struct error *error)
{
    json_t *values = json_array();
    for (size_t i = 0; i < array_count(shape); i++)
        json_array_append_new(values, json_real(shape->values[i]));
    json_t *reply = client_request(run->client,
                                   json_pack("{ssso}", "command", "poke", "values", values), error);
    if (reply)
        telemetry_reader_seek(run->reader, json_integer_value(json_object_get(reply, "record")));
    json_decref(reply);
    return reply;
}

static bool send_blinking(struct calibration *run, const struct array *shape, size_t frames,
                          struct error *error)
{
    size_t count = array_count(shape);
    struct array steps;
    if (!floats_zeros(&steps, 2 * frames, count, error))
        return false;
    for (size_t i = 0; i < array_count(&steps); i++)
        steps.values[i] = i < frames * count ? shape->values[i % count] : -shape->values[i % count];
    bool begun = excitation_play(run, &steps, &(struct playing){0}, error);
    array_free(&steps);
    return begun;
}

static bool show(struct calibration *run, const struct array *shape, struct error *error)
{
    const struct settings *settings = run->settings;
    if (settings->out)
        return array_save(shape, settings->out, NULL, error);
    run->states = STATE_BIT(STATE_OPEN);
    return calibrate_check_state(run, STATE_BIT(STATE_IDLE) | STATE_BIT(STATE_OPEN), error) &&
           calibrate_request(run, "open", error) &&
           (settings->blink ? send_blinking(run, shape, settings->blink, error)
                            : send_poke(run, shape, error)) &&
           hold(run, settings->frames, error);
}

static bool run_poke(struct calibration *run, struct error *error)
{
    const struct settings *settings = run->settings;
    const struct layout_mirror *mirror;
    struct excitation excitation = {0};
    struct matrix shapes = {0};
    struct array shape = {0};
    bool done = find_mirror(run, settings->mirror, &mirror, error) &&
                excitation_open(&excitation, run, mirror, error) &&
                make_shape(&excitation, settings, &shapes, error) &&
                calibrate_zeros(&shape, run->size.actuators, error);
    double amplitude = settings->amplitude;
    if (done && isnan(amplitude))
        amplitude = USUAL_AMPLITUDE * excitation_range(&excitation);
    if (done && fabs(amplitude) > excitation_range(&excitation))
        done = error_input(error, "--amplitude %g is more than the mirror's range, %g to %g",
                           amplitude, mirror->min, mirror->max);
    if (done)
        excitation_spread(&excitation, matrix_row(&shapes, shapes.rows - 1), amplitude,
                          shape.values);
    done = done && show(run, &shape, error);
    if (done)
        calibrate_report(run, "", json_pack("{sf}", "amplitude", amplitude), "a pattern of %g %s",
                         amplitude, settings->out ? "is saved" : "has ended");
    excitation_close(&excitation);
    matrix_free(&shapes);
    array_free(&shape);
    return done;
}

static size_t list_options(void *memory, struct command_option *rows)
{
    struct settings *settings = memory;
    *settings = (struct settings){-1, -1, -1, .amplitude = NAN};
    const struct command_option own[] = {
        {"actuator", "N", "One actuator, counted from 0", .integer = &settings->actuator,
         .max = MAX_ACTUATORS},
        {"mode", "K", "One of the mirror's control.modes, counted from 0",
         .integer = &settings->mode, .max = MAX_ACTUATORS},
        {"zernike", "J", "Noll's polynomial: 2 and 3 are tilts, 4 is focus",
         .integer = &settings->zernike, .min = 2, .max = MAX_ACTUATORS},
        {"pattern", "NAME", "waffle, or F: the letter, which shows flips and turns",
         .text = &settings->pattern},
        {"amplitude", "A", "Its largest command; may be negative (default: 2.5% of the range)",
         .number = &settings->amplitude, .min = -1e12, .max = 1e12},
        {"mirror", "NAME", "Which of several mirrors", .text = &settings->mirror},
        {"frames", "N", "End after so many frames, rather than at Ctrl-C",
         .integer = &settings->frames, .min = 1, .max = 1e9},
        {"blink", "N", "Change its sign every N frames", .integer = &settings->blink, .min = 1,
         .max = 2000},
        {"out", "FILE", "Only save it, for use as an offset", .text = &settings->out},
        {"force", NULL, "Replace the file of --out, if it exists", .flag = &atomic_file_force},
    };
    memcpy(rows, own, sizeof own);
    return COUNT_OF(own);
}

static bool check_options(void *memory, bool *offline, struct error *error)
{
    const struct settings *settings = memory;
    const char *name = settings->pattern;
    *offline = false;
    if ((settings->actuator >= 0) + (settings->mode >= 0) + (settings->zernike >= 0) + !!name != 1)
        return error_input(error, "give one of --actuator, --mode, --zernike and --pattern");
    if (name && strcasecmp(name, "waffle") != 0 && strcasecmp(name, "F") != 0)
        return error_input(error, "--pattern takes waffle or F, not \"%s\"", name);
    return atomic_file_check(settings->out, error);
}

const struct calibrate_step calibrate_poke = {
    .name = "poke",
    .summary = "Hold a test pattern on the mirror until cancelled",
    .about = "Opens the loop and adds a test pattern to the flat, through the guard. The pattern\n"
             "ends with this command, however that ends. All but --actuator and --mode need\n"
             "mirror.map, or an interaction matrix that shows where the actuators lie.",
    .example = "aortc poke --pattern F --amplitude 0.05",
    .states = ANY_STATE, /* for --out */
    .needs_mirror = true,
    .saves_nothing = true,
    .settings_bytes = sizeof(struct settings),
    .options = list_options,
    .check = check_options,
    .run = run_poke,
};

bool command_poke(int argc, char **argv, struct error *error)
{
    return calibrate_command(&calibrate_poke, argc, argv, error);
}
