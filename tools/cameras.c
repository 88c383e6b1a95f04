/* aortc cameras */
#include "base/core/common.h"
#include "rtc/rtc.h"
#include "tools/commands.h"
#include "tools/options.h"

/* The text is whatever a device on the network says. */
static void print_cell(const json_t *camera, const char *member, int width)
{
    for (const char *letter = json_member_text(camera, member); *letter; letter++, width--)
        putchar((unsigned char)*letter < ' ' || *letter == '\177' ? '?' : *letter);
    printf("%*s", GREATER(width, 0), "");
}

static void print_cameras(const json_t *cameras)
{
    if (json_array_size(cameras) == 0) {
        puts("No camera answered. Check its power and its cable, that this host has an address on "
             "that\ninterface, and that no firewall drops its answer. docs/reference/cameras.md "
             "has more.");
        return;
    }
    printf("%-17s%-19s%s\n", "address", "MAC", "name");
    for (size_t i = 0; i < json_array_size(cameras); i++) {
        print_cell(json_array_get(cameras, i), "address", 17);
        print_cell(json_array_get(cameras, i), "mac", 19);
        print_cell(json_array_get(cameras, i), "name", 0);
        putchar('\n');
    }
}

bool command_cameras(int argc, char **argv, struct error *error)
{
    bool json = false;
    const struct command_option options[] = {option_json(&json)};
    const struct usage usage = {
        .synopsis = "aortc cameras [options]",
        .about = "Lists the GigE Vision cameras that answer a broadcast on any interface, and "
                 "disturbs\nnone that is in use. Each column will do as camera.address.",
        .example = "aortc cameras --json",
        .options = options,
        .option_count = COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    json_t *found = rtc_cameras(error);
    if (!found)
        return false;
    if (json)
        json_print(found);
    else
        print_cameras(json_object_get(found, "cameras"));
    json_decref(found);
    return true;
}
