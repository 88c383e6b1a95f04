/* aortc cameras */
#include "base/core/common.h"
#include "rtc/rtc.h"
#include "tools/commands.h"
#include "tools/options.h"

#include <string.h>

/* The text is whatever a device says. */
static void print_cell(const char *text, int width)
{
    for (const char *letter = text; *letter; letter++, width--)
        putchar((unsigned char)*letter < ' ' || *letter == '\177' ? '?' : *letter);
    printf("%*s", GREATER(width, 0), "");
}

struct column {
    const char *title, *member;
};

#define COLUMNS 4

static const struct kind {
    const char *name, *heading;
    struct column columns[COLUMNS];
} kinds[] = {
    {"gige",
     "GigE Vision: aortc init --camera aravis --device ADDRESS",
     {{"address", "address"}, {"MAC", "mac"}, {"name", "name"}}},
    {"usb3",
     "USB3 Vision: aortc init --camera aravis --device NAME",
     {{"serial", "serial"}, {"model", "model"}, {"name", "name"}}},
    {"gentl",
     "GenTL: aortc init --camera gentl --device DEVICE --producer PRODUCER",
     {{"device", "name"}, {"serial", "serial"}, {"model", "model"}, {"producer", "producer"}}},
};

static bool is_of(const json_t *camera, const struct kind *kind)
{
    return strcmp(json_member_text(camera, "kind"), kind->name) == 0;
}

/* 0 for the last, which is not padded. */
static int column_width(const json_t *cameras, const struct kind *kind, int column)
{
    if (column + 1 == COLUMNS || !kind->columns[column + 1].title)
        return 0;
    size_t width = strlen(kind->columns[column].title);
    for (size_t i = 0; i < json_array_size(cameras); i++)
        if (is_of(json_array_get(cameras, i), kind))
            width = GREATER(width, strlen(json_member_text(json_array_get(cameras, i),
                                                           kind->columns[column].member)));
    return (int)width + 2;
}

/* Without a camera, the titles. */
static void print_row(const json_t *cameras, const struct kind *kind, const json_t *camera)
{
    for (int i = 0; i < COLUMNS && kind->columns[i].title; i++)
        print_cell(camera ? json_member_text(camera, kind->columns[i].member)
                          : kind->columns[i].title,
                   column_width(cameras, kind, i));
    putchar('\n');
}

/* The list is in the order of the kinds. */
static void print_cameras(const json_t *cameras)
{
    if (json_array_size(cameras) == 0)
        puts("No camera answered. Check its power and its cable, and:\n"
             "  GigE Vision  that this host has an address on that interface, and no firewall in "
             "the way\n"
             "  USB3 Vision  that a udev rule lets this user open it\n"
             "  GenTL        that GENICAM_GENTL64_PATH or --producer names the vendor's .cti file");
    for (size_t i = 0; i < json_array_size(cameras); i++) {
        const json_t *camera = json_array_get(cameras, i);
        const struct kind *kind = kinds;
        while (!is_of(camera, kind))
            kind++;
        if (i == 0 || !is_of(json_array_get(cameras, i - 1), kind)) {
            printf("%s%s\n", i ? "\n" : "", kind->heading);
            print_row(cameras, kind, NULL);
        }
        print_row(cameras, kind, camera);
    }
}

bool command_cameras(int argc, char **argv, struct error *error)
{
    bool json = false;
    const char *producer = "";
    const struct command_option options[] = {
        {"producer", "FILE", "A .cti file or its folder, in place of GENICAM_GENTL64_PATH",
         .text = &producer},
        option_json(&json)};
    const struct usage usage = {
        .synopsis = "aortc cameras [options]",
        .about = "Lists the GigE Vision cameras that answer a broadcast on any interface, the USB3 "
                 "Vision\n"
                 "cameras, and the devices of GenTL producers. It disturbs none that is in use.",
        .example = "aortc cameras --json",
        .options = options,
        .option_count = COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    json_t *found = rtc_cameras(producer, error);
    if (!found)
        return false;
    if (json)
        json_print(found);
    else
        print_cameras(json_object_get(found, "cameras"));
    json_decref(found);
    return true;
}
