/* aortc check */
#include "base/core/common.h"
#include "rtc/rtc.h"
#include "tools/commands.h"
#include "tools/options.h"
#include "tools/status.h"

static void print_summary(const char *path, const json_t *summary)
{
    printf("%s is valid\n", path);
    status_print_devices(summary, 2, 20);
    printf("  %-20s %s\n", "engine", json_member_text(summary, "engine"));
    const char *key;
    json_t *file;
    json_object_foreach (json_object_get(summary, "arrays"), key, file) {
        printf("  %-20s %s\n", key, json_string_value(file));
    }
    size_t index;
    json_t *finding;
    json_array_foreach (json_object_get(summary, "warnings"), index, finding) {
        printf("\nwarning: %s\n    fix: %s\n", json_member_text(finding, "seen"),
               json_member_text(finding, "fix"));
    }
}

bool command_check(int argc, char **argv, struct error *error)
{
    struct words overrides = {0}, operands;
    bool json = false;
    const struct command_option options[] = {option_set(&overrides), option_json(&json)};
    const struct usage usage = {
        "aortc check CONFIG [options]",
        "Validates a configuration and the files that it names, then audits this "
        "machine.\nIt opens no device and changes nothing.",
        "aortc check bench.ini",
        1,
        1,
        options,
        COUNT_OF(options)};
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    json_t *summary = rtc_check(
        &(struct rtc_options){operands.items[0], overrides.items, overrides.count}, error);
    if (!summary)
        return false;
    if (json)
        json_print(summary);
    else
        print_summary(operands.items[0], summary);
    json_decref(summary);
    return true;
}
