/* aortc pixel-map: writes the camera.pixel_map of a known kind of camera. */
#include "tools/commands.h"

#include "base/core/common.h"
#include "base/core/json.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "base/layout/readout_order.h"
#include "tools/options.h"

#include <stdio.h>
#include <strings.h>

static bool find_order(const char *name, enum readout_order *order, struct error *error)
{
    for (*order = 0; *order < READOUT_ORDERS; (*order)++)
        if (strcasecmp(name, readout_order_names[*order]) == 0)
            return true;
    return error_input(error, "there is no order \"%.64s\"; use ocam2, middle-out or top-down",
                       name);
}

static void report(const struct readout_map *map, const char *path, bool json)
{
    int height = (int)map->indices.shape[0], width = (int)map->indices.shape[1];
    if (!json) {
        printf("wrote the map of a %d x %d image. In [camera]:\n"
               "  pixel_map = %s\n  width = %d\n  height = %d\n",
               width, height, path, map->raw_width, map->raw_height);
        return;
    }
    json_t *summary =
        json_pack("{so si si si si}", "file", json_from_text(path), "width", width, "height",
                  height, "raw_width", map->raw_width, "raw_height", map->raw_height);
    json_print(summary);
    json_decref(summary);
}

bool command_pixel_map(int argc, char **argv, struct error *error)
{
    const char *path = NULL;
    int width = 0, height = 0;
    bool json = false;
    const struct command_option options[] = {
        {"out", "FILE", "Where the map goes, as .fits, .npy or text", .text = &path},
        {"width", "PX", "Of the true image (default for ocam2: 240)", .integer = &width, .min = 1,
         .max = MAX_FRAME_SIDE},
        {"height", "PX", "Of the true image (default: the width)", .integer = &height, .min = 1,
         .max = MAX_FRAME_SIDE},
        option_force(),
        option_json(&json),
    };
    const struct usage usage = {"aortc pixel-map ORDER --out FILE [options]",
                                "Writes a camera.pixel_map. ORDER is ocam2, for its eight "
                                "interleaved outputs; middle-out,\n"
                                "for an sCMOS that sends a row of each half in turn; or top-down.",
                                "aortc pixel-map middle-out --width 512 --out map.fits",
                                1,
                                1,
                                options,
                                COUNT_OF(options)};
    struct words operands;
    enum readout_order order;
    if (!options_parse(&usage, argc, argv, &operands, error) ||
        !find_order(operands.items[0], &order, error))
        return false;
    if (!width && order == ORDER_OCAM2)
        width = OCAM2_SIDE;
    if (!path || !width)
        return error_input(error, "%s",
                           path ? "give the image's size with --width and --height"
                                : "name the map's file with --out");
    struct readout_map map = {0};
    bool done = atomic_file_check(path, error) &&
                readout_order_make(&map, order, width, height ? height : width, error) &&
                array_save(&map.indices, path, NULL, error);
    if (done)
        report(&map, path, json);
    array_free(&map.indices);
    return done;
}
