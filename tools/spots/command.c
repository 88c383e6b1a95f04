/* aortc spots */
#include "base/core/common.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "tools/commands.h"
#include "tools/spots/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct request {
    const char *frame, *dark, *sensor, *table, *picture;
    struct spot_map_options options;
    bool json;
};

static bool read_mean(struct image *image, const char *path, struct error *error)
{
    struct array frames;
    if (!array_read_frames(&frames, path, error))
        return false;
    *image = (struct image){(int)frames.shape[2], (int)frames.shape[1], frames.values};
    return image_average_planes(image, frames.shape[0]) ||
           error_input(error, "%s: none of its values is finite; give a frame", path);
}

static bool subtract_dark(struct image *frame, const char *path, struct error *error)
{
    struct image dark = {0};
    bool done = read_mean(&dark, path, error);
    if (done && (dark.width != frame->width || dark.height != frame->height))
        done = error_input(error, "%s: the dark is %d x %d pixels, but the frame %d x %d", path,
                           dark.width, dark.height, frame->width, frame->height);
    for (size_t i = 0; done && i < image_size(frame); i++)
        frame->values[i] -= dark.values[i];
    free(dark.values);
    return done;
}

static bool check_outputs(const struct request *request, struct error *error)
{
    const char *const paths[] = {request->table, request->picture, request->frame, request->dark};
    for (size_t output = 0; output < 2; output++)
        for (size_t other = output + 1; other < COUNT_OF(paths); other++)
            if (atomic_file_is_same_file(paths[output], paths[other]))
                return error_input(error,
                                   "%s: is named for two things; give --out and --png names "
                                   "of their own",
                                   paths[output]);
    return atomic_file_check(request->table, error) && atomic_file_check(request->picture, error);
}

static bool report(const struct spot_map *map, const struct request *request, struct error *error)
{
    if (!request->json) {
        spot_map_describe(map, "", stdout);
        if (request->table)
            printf("boxes: %s\n", request->table);
        if (request->picture)
            printf("picture: %s\n", request->picture);
        return true;
    }
    json_t *json = spot_map_json(map);
    if (!json)
        return error_no_memory(error);
    json_object_set_new(json, "table", json_from_text(request->table));
    json_object_set_new(json, "picture", json_from_text(request->picture));
    json_print(json);
    json_decref(json);
    return true;
}

static bool find_and_save(const struct request *request, struct error *error)
{
    struct image frame = {0};
    struct spot_map map = {0};
    const char *table = request->table, *picture = request->picture;
    bool done = check_outputs(request, error) && read_mean(&frame, request->frame, error) &&
                (!request->dark || subtract_dark(&frame, request->dark, error)) &&
                (spot_map_frame(&map, &frame, request->options, error) ||
                 error_prefix(error, "%s: ", request->frame)) &&
                (!table || spot_map_write_table(&map, table, error)) &&
                (!picture || spot_map_write_picture(&map, &frame, picture, error)) &&
                report(&map, request, error);
    spot_map_free(&map);
    free(frame.values);
    return done;
}

static const char *picture_beside(const char *table, char path[PATH_MAX])
{
    const char *ending = array_file_kind(table) == ARRAY_FILE_OTHER ? NULL : strrchr(table, '.');
    snprintf(path, PATH_MAX, "%.*s.png", ending ? (int)(ending - table) : PATH_MAX - 8, table);
    return path;
}

bool command_spots(int argc, char **argv, struct error *error)
{
    struct request request = {.sensor = "shack-hartmann",
                              .options.light_fraction = SPOT_MAP_LIGHT_FRACTION};
    const struct command_option options[] = {
        {"sensor", "TYPE", "shack-hartmann (the default) or pyramid", .text = &request.sensor},
        {"dark", "FILE", "Subtract this first", .text = &request.dark},
        {"out", "BOXES", "Write the boxes: as text, unless the name ends in .fits or .npy",
         .text = &request.table},
        {"png", "FILE", "Draw them on the frame (default: beside BOXES)", .text = &request.picture},
        {"single", NULL, "Take a tip-tilt sensor's single spot, too",
         .flag = &request.options.single},
        option_force(),
        spot_map_option_light_fraction(&request.options.light_fraction),
        option_json(&request.json),
    };
    const struct usage usage = {
        "aortc spots FRAME [options]",
        "Finds a Shack-Hartmann's spots, or a pyramid's pupils, in a frame or the mean of a cube,\n"
        "and makes boxes for sensor.boxes. A frame without any is exit 1.",
        "aortc spots reference.fits --out boxes.txt",
        1,
        1,
        options,
        COUNT_OF(options)};
    struct words operands;
    char beside[PATH_MAX];
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    request.frame = operands.items[0];
    request.options.pyramid = strcmp(request.sensor, "pyramid") == 0;
    if (!request.options.pyramid && strcmp(request.sensor, "shack-hartmann") != 0)
        return error_input(error, "--sensor takes shack-hartmann or pyramid, not \"%s\"",
                           request.sensor);
    if (request.table && !request.picture && !atomic_file_is_stream(request.table))
        request.picture = picture_beside(request.table, beside);
    return find_and_save(&request, error);
}
