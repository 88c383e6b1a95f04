/* aortc check-driver */
#include "base/core/common.h"
#include "rtc/rtc.h"
#include "tools/commands.h"
#include "tools/options.h"

#include <string.h>

static void print_rules(const json_t *rules)
{
    const char *last = "";
    size_t index;
    json_t *rule;
    json_array_foreach (rules, index, rule) {
        const char *section = json_member_text(rule, "section");
        const char *detail = json_member_text(rule, "detail");
        if (strcmp(section, last) != 0)
            printf("[%s] %s\n", section, json_member_text(rule, "driver"));
        printf("  %-11s %s%s%s\n", json_member_text(rule, "rule"),
               json_member_text(rule, "outcome"), *detail ? ": " : "", detail);
        last = section;
    }
}

static bool take_only(struct rtc_check_drivers *wishes, const char *only, struct error *error)
{
    wishes->cameras = !only || strcmp(only, "camera") == 0;
    wishes->mirrors = !only || strcmp(only, "mirror") == 0;
    return wishes->cameras || wishes->mirrors ||
           error_input(error, "--only must be camera or mirror");
}

bool command_check_driver(int argc, char **argv, struct error *error)
{
    struct words overrides = {0}, operands;
    struct rtc_check_drivers wishes = {.frames = 100};
    const char *only = NULL;
    bool json = false;
    const struct command_option options[] = {
        {"only", "KIND", "Try only the camera, or only the mirror", .text = &only},
        {"frames", "N", "Frames to read, and the fewest commands to send (default: 100)",
         .integer = &wishes.frames, .min = 2, .max = 1e9},
        {"move", NULL,
         "Also send commands: from the park shape to the flat and back, within the limits",
         .flag = &wishes.move},
        option_set(&overrides),
        option_json(&json)};
    const struct usage usage = {"aortc check-driver CONFIG [options]",
                                "Tries a configuration's camera and mirror drivers against the "
                                "rules for plugins.\nIt opens "
                                "the devices, but sends no command without --move.",
                                "aortc check-driver bench.ini --only camera",
                                1,
                                1,
                                options,
                                COUNT_OF(options)};
    if (!options_parse(&usage, argc, argv, &operands, error) || !take_only(&wishes, only, error))
        return false;
    json_t *summary = rtc_check_drivers(
        &(struct rtc_options){operands.items[0], overrides.items, overrides.count}, &wishes, error);
    if (!summary)
        return false;
    if (json)
        json_print(summary);
    else
        print_rules(json_object_get(summary, "rules"));
    bool ok = json_is_true(json_object_get(summary, "ok"));
    json_decref(summary);
    fflush(stdout);
    return ok ||
           error_runtime(error, "a driver has failed a rule; docs/how-to/drivers.md explains each");
}
