/* aortc run, park and replay: the loop on a live bench, or on recorded frames. */
#include "base/core/common.h"
#include "rtc/rtc.h"
#include "tools/commands.h"
#include "tools/options.h"

/* For a command that takes nothing but a configuration. */
static bool act_on_config(bool (*act)(const struct rtc_options *, struct error *),
                          const char *synopsis, const char *description, const char *example,
                          int argc, char **argv, struct error *error)
{
    struct words overrides = {0}, operands;
    const struct command_option options[] = {option_set(&overrides)};
    const struct usage usage = {synopsis, description, example, 1, 1, options, COUNT_OF(options)};
    return options_parse(&usage, argc, argv, &operands, error) &&
           act(&(struct rtc_options){operands.items[0], overrides.items, overrides.count}, error);
}

bool command_run(int argc, char **argv, struct error *error)
{
    return act_on_config(
        rtc_run, "aortc run CONFIG [options]",
        "Runs the service in the foreground. It starts idle, with the mirror not driven, and is\n"
        "steered with `aortc ctl`. Ctrl-C parks the mirror and ends it.",
        "aortc run bench.ini --set control.gain=0.3", argc, argv, error);
}

bool command_park(int argc, char **argv, struct error *error)
{
    return act_on_config(
        rtc_park, "aortc park CONFIG [options]",
        "Ramps the mirror from its last command to the park shape, if the service at this\n"
        "configuration's socket was killed with the mirror driven; otherwise it does nothing.\n"
        "A running service parks with `aortc ctl park`.",
        "aortc park bench.ini", argc, argv, error);
}

bool command_replay(int argc, char **argv, struct error *error)
{
    struct words overrides = {0}, operands;
    const char *out_path = NULL;
    bool json = false;
    const struct command_option options[] = {
        {"out", "FILE.fits", "The recording to write", .text = &out_path},
        option_force(),
        option_set(&overrides),
        option_json(&json)};
    const struct usage usage = {
        "aortc replay CONFIG FRAMES --out FILE.fits [options]",
        "Runs one image or a cube through the loop, closed from the first frame, and records the\n"
        "slopes and commands. No frame is skipped and no device is opened.",
        "aortc replay bench.ini night.fits --out result.fits --set compute.engine=cpu",
        2,
        2,
        options,
        COUNT_OF(options)};
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    if (!out_path)
        return error_input(error, "--out is missing; usage: %s", usage.synopsis);
    struct rtc_options config = {operands.items[0], overrides.items, overrides.count};
    size_t frames;
    if (!rtc_replay(&config, operands.items[1], out_path, &frames, error))
        return false;
    if (json) {
        json_t *summary =
            json_pack("{sIso}", "frames", (json_int_t)frames, "file", json_from_text(out_path));
        json_print(summary);
        json_decref(summary);
    } else {
        printf("replayed %zu frame%s into %s\n", frames, frames == 1 ? "" : "s", out_path);
    }
    return true;
}
