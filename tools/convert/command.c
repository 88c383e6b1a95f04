/* aortc convert */
#include "ao/convert/convert.h"
#include "base/core/common.h"
#include "base/core/json.h"
#include "base/core/log.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "tools/commands.h"
#include "tools/optics_files.h"
#include "tools/options.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct request;
typedef bool converter(struct request *request, struct array *result, struct error *error);
static converter change_format, change_convention, make_boxes;

static const struct kind {
    const char *name;
    converter *convert;
    enum quantity rows, columns;
    const char *about, *example;
} kinds[] = {
    {"array", change_format, NOTHING, NOTHING, "Any array, into another format",
     "aortc convert array dark.npy dark.fits"},
    {"slopes", change_convention, SLOPES, NOTHING, "A reference or offsets: every x, then every y",
     "aortc convert slopes theirs.csv reference.fits --slopes interleaved"},
    {"interaction", change_convention, SLOPES, ACTUATORS,
     "An interaction matrix or a response cube: (slopes, actuators)",
     "aortc convert interaction respM.fits interaction.fits --slopes side-by-side"},
    {"control", change_convention, ACTUATORS, SLOPES, "A control matrix: (actuators, slopes)",
     "aortc convert control cmat.npy control.fits --slopes blocks --first slopes"},
    {"shape", change_convention, ACTUATORS, NOTHING,
     "A flat or another shape: one value for each actuator",
     "aortc convert shape flat_2d.fits flat.fits --actuators map.fits"},
    {"modes", change_convention, ACTUATORS, MODES, "A modal basis: (actuators, modes)",
     "aortc convert modes m2c.npy modes.fits --first actuators"},
    {"boxes", make_boxes, NOTHING, NOTHING, "A mask or an index map of subapertures, into boxes",
     "aortc convert boxes valid.npy boxes.txt --pitch 6 --x 0 --y 0"},
};

struct request {
    const struct kind *kind;
    const char *input, *output, *layout, *first, *subapertures, *actuators, *boxes;
    double scale;
    struct box_grid grid;
    struct map_options map_options;
    bool transpose, json;
    struct conversion conversion;
};

static bool has(const struct request *request, enum quantity quantity)
{
    return request->kind->rows == quantity || request->kind->columns == quantity;
}

static bool transpose(struct array *array, struct error *error)
{
    if (array->rank != 2)
        return error_input(error, "its shape is %s, and --transpose is for (rows, columns)",
                           array_shape_text(array->rank, array->shape).text);
    struct conversion swap = {
        .rows = ACTUATORS, .columns = MODES, .first = MODES, .any_value = true};
    struct array original = *array;
    bool done = convert_array(&swap, &original, array, error);
    array_free(&original);
    return done;
}

static bool change_format(struct request *request, struct array *result, struct error *error)
{
    return array_read(result, request->input, SIZE_MAX, error) &&
           (!request->transpose || transpose(result, error) ||
            error_prefix(error, "%s: ", request->input));
}

static bool read_map_file(struct map *map, const char *path, struct map_options options,
                          struct error *error)
{
    struct array array;
    if (!array_read(&array, path, (size_t)MAX_FRAME_SIDE * MAX_FRAME_SIDE, error))
        return false;
    if (array.rank > 2)
        array_squeeze(&array);
    bool done = map_interpret(map, &array, options, error) || error_prefix(error, "%s: ", path);
    array_free(&array);
    return done;
}

static bool read_map(const struct request *request, const char *path, bool of_slopes,
                     struct map *map, struct error *error)
{
    struct map_options options = request->map_options;
    options.of_slopes = of_slopes;
    return !path || read_map_file(map, path, options, error);
}

static bool parse_layout(const char *name, enum slope_layout *layout, struct error *error)
{
    for (*layout = 0; name && *layout < SLOPE_LAYOUTS; ++*layout)
        if (strcmp(name, slope_layout_names[*layout]) == 0)
            return true;
    return error_input(error, "say how the slopes lie, with --slopes blocks (every x, then every "
                              "y), interleaved (x, y, x, y...), side-by-side (a picture of x left "
                              "of one of y), stacked (x above y) or frames (a pyramid's pixels)");
}

static bool parse_first(const char *name, struct conversion *conversion, struct error *error)
{
    const char *rows = quantity_names[conversion->rows];
    const char *columns = quantity_names[conversion->columns];
    conversion->first = strcmp(name, rows) == 0      ? conversion->rows
                        : strcmp(name, columns) == 0 ? conversion->columns
                                                     : NOTHING;
    return conversion->first != NOTHING ||
           error_input(error, "--first takes %s or %s, not \"%s\"", rows, columns, name);
}

static bool read_boxes(struct request *request, struct error *error)
{
    struct array *boxes = &request->conversion.boxes;
    bool frames = request->conversion.layout == FRAMES;
    if (frames != (request->boxes != NULL) ||
        (frames && (request->subapertures || request->conversion.swap_xy)))
        return error_input(error, "--slopes frames goes with --boxes, from `aortc spots --sensor "
                                  "pyramid`, and not with --subapertures or --swap-xy");
    if (!frames)
        return true;
    if (!optics_read_matrix(boxes, request->boxes, 0, 4, "(boxes, 4)", error))
        return false;
    for (size_t i = 0; i < array_count(boxes); i++) {
        float value = boxes->values[i];
        if (i % 4 < 2 ? value < 0 || value >= MAX_FRAME_SIDE || value != floorf(value) : value != 1)
            return error_input(error,
                               "%s: row %zu (counting from 0) is not a single pixel, as a "
                               "pyramid's boxes are",
                               request->boxes, i / 4);
    }
    return true;
}

static bool change_convention(struct request *request, struct array *result, struct error *error)
{
    struct conversion *conversion = &request->conversion;
    conversion->rows = request->kind->rows;
    conversion->columns = request->kind->columns;
    struct array input;
    if ((has(request, SLOPES) && !parse_layout(request->layout, &conversion->layout, error)) ||
        (request->first && !parse_first(request->first, conversion, error)) ||
        !read_boxes(request, error) ||
        !read_map(request, request->subapertures, true, &conversion->subapertures, error) ||
        !read_map(request, request->actuators, false, &conversion->actuators, error) ||
        !array_read(&input, request->input, SIZE_MAX, error))
        return false;
    if (input.rank > 2 || conversion->columns == NOTHING)
        array_squeeze(&input);
    if (input.rank == 1 && conversion->columns != NOTHING) /* as one column of text is read */
        input.shape[input.rank++] = 1;
    bool done = convert_array(conversion, &input, result, error);
    array_free(&input);
    return done || error_prefix(error, "%s: ", request->input);
}

static bool make_boxes(struct request *request, struct array *result, struct error *error)
{
    struct box_grid grid = request->grid;
    if (isnan(grid.pitch + grid.x + grid.y))
        return error_input(error, "a map does not say where it lies on the chip; give --pitch, --x "
                                  "and --y, or find the boxes in a frame with `aortc spots`");
    return read_map(request, request->input, true, &request->conversion.subapertures, error) &&
           convert_to_boxes(&request->conversion, grid, result, error);
}

static bool check_output(const struct request *request, struct error *error)
{
    if (array_file_kind(request->output) == ARRAY_FILE_OTHER)
        return error_input(error, "%s: end the name in .fits, .npy, .txt or .csv", request->output);
    return atomic_file_check(request->output, error);
}

static bool scale(struct array *array, double factor, struct error *error)
{
    for (size_t i = 0, count = array_count(array); factor != 1 && i < count; i++) {
        bool was_finite = isfinite(array->values[i]);
        array->values[i] *= factor;
        if (was_finite && !array_check_value(array, i, error))
            return error_prefix(error, "after --scale, ");
    }
    return true;
}

static json_t *map_json(const struct map *map)
{
    return map->count ? json_pack("{s:[i i] s:i s:s}", "shape", (int)map->rows, (int)map->columns,
                                  "used", (int)map->count, "reading", map->reading)
                      : NULL;
}

static bool print_json(const struct request *request, const struct array *result,
                       struct error *error)
{
    const struct conversion *conversion = &request->conversion;
    json_watch_begin();
    json_t *shape = json_array();
    for (int axis = 0; axis < result->rank; axis++)
        json_array_append_new(shape, json_integer(result->shape[axis]));
    json_t *json =
        json_pack("{s:o s:o s:s* s:o* s:o* s:I}", "file", json_from_text(request->output), "shape",
                  shape, "first", conversion->columns ? quantity_names[conversion->first] : NULL,
                  "subapertures", map_json(&conversion->subapertures), "actuators",
                  map_json(&conversion->actuators), "dropped", (json_int_t)conversion->dropped);
    bool done = json_watch_end();
    if (done)
        json_print(json);
    json_decref(json);
    return done || error_no_memory(error);
}

static void print_map(const char *name, const struct map *map)
{
    if (map->count)
        printf("%s: %zu of %zu x %zu cells; %s\n", name, map->count, map->rows, map->columns,
               map->reading);
}

static bool report(const struct request *request, const struct array *result, struct error *error)
{
    const struct conversion *conversion = &request->conversion;
    if (conversion->dropped && conversion->layout != FRAMES) /* there is light between pupils */
        log_warning("%zu values other than 0 lie in cells that the map does not use, and are left "
                    "out; check that it is the right map, the right way up",
                    conversion->dropped);
    if (request->json)
        return print_json(request, result, error);
    print_map("subapertures", &conversion->subapertures);
    print_map("actuators", &conversion->actuators);
    if (conversion->columns != NOTHING)
        printf("%s: its first axis is the %s\n", request->input, quantity_names[conversion->first]);
    printf("%s: written, with shape %s\n", request->output,
           array_shape_text(result->rank, result->shape).text);
    return true;
}

/* Each kind takes only the options that mean something to it. */
static size_t list_options(struct request *request, struct command_option rows[OPTIONS_MAX])
{
    bool slopes = has(request, SLOPES), boxes = request->kind->convert == make_boxes;
    bool plain = request->kind->convert == change_format;
    const struct {
        bool wanted;
        struct command_option row;
    } all[] = {
        {slopes,
         {"slopes", "LAYOUT", "blocks, interleaved, side-by-side, stacked or frames",
          .text = &request->layout}},
        {slopes, {"boxes", "BOXES", "For --slopes frames: a pyramid's", .text = &request->boxes}},
        {slopes, {"swap-xy", NULL, "y comes before x", .flag = &request->conversion.swap_xy}},
        {request->kind->columns != NOTHING,
         {"first", "WHAT", "What IN's first axis runs over", .text = &request->first}},
        {slopes,
         {"subapertures", "MAP", "Their mask or index map", .text = &request->subapertures}},
        {has(request, ACTUATORS),
         {"actuators", "MAP", "Their mask or index map", .text = &request->actuators}},
        {slopes || boxes,
         {"keep-numbering", NULL, "Leave the subapertures in the map's order, not row by row",
          .flag = &request->conversion.keep_numbering}},
        {!plain,
         {"by-columns", NULL, "A mask is numbered down its columns",
          .flag = &request->map_options.by_columns}},
        {!plain,
         {"numbered-from", "N", "An index map's first number, 0 or 1",
          .integer = &request->map_options.numbered_from, .max = 1}},
        {boxes,
         {"pitch", "PX", "From one box to the next", .number = &request->grid.pitch, .min = 1,
          .max = MAX_FRAME_SIDE}},
        {boxes,
         {"x", "PX", "First column of the map's top-left cell", .number = &request->grid.x,
          .max = MAX_FRAME_SIDE}},
        {boxes, {"y", "PX", "Its first row", .number = &request->grid.y, .max = MAX_FRAME_SIDE}},
        {plain, {"transpose", NULL, "Exchange rows and columns", .flag = &request->transpose}},
        {!boxes,
         {"scale", "FACTOR", "Multiply every value, for other units or signs",
          .number = &request->scale, .min = -1e30, .max = 1e30}},
        {true, option_force()},
        {true, option_json(&request->json)},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].wanted)
            rows[count++] = all[i].row;
    return count;
}

static bool convert_kind(const struct kind *kind, int argc, char **argv, struct error *error)
{
    struct request request = {
        .kind = kind, .scale = 1, .grid = {NAN, NAN, NAN}, .map_options.numbered_from = -1};
    struct command_option rows[OPTIONS_MAX];
    char synopsis[64];
    snprintf(synopsis, sizeof synopsis, "aortc convert %s IN OUT [options]", kind->name);
    const struct usage usage = {
        synopsis, kind->about, kind->example, 3, 3, rows, list_options(&request, rows)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    request.input = operands.items[1];
    request.output = operands.items[2];
    struct array result = {0};
    bool done = check_output(&request, error) && kind->convert(&request, &result, error) &&
                scale(&result, request.scale, error) &&
                array_save(&result, request.output, NULL, error) &&
                report(&request, &result, error);
    array_free(&result);
    array_free(&request.conversion.boxes);
    map_free(&request.conversion.subapertures);
    map_free(&request.conversion.actuators);
    return done;
}

bool command_convert(int argc, char **argv, struct error *error)
{
    const char *name = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            return convert_kind(&kinds[i], argc, argv, error);
    if (strcmp(name, "--help") != 0 && strcmp(name, "-h") != 0)
        return error_input(error,
                           "say first what the file holds: `aortc convert KIND IN OUT`, with "
                           "array, slopes, interaction, control, shape, modes or boxes");
    puts("Usage: aortc convert KIND IN OUT [options]\n\n"
         "Brings a file in another program's conventions into aortc's. OUT's ending chooses the\n"
         "format: .fits, .npy, .txt or .csv. `aortc convert KIND --help` lists the options.\n\n"
         "Kinds:");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        printf("  %-12s %s\n", kinds[i].name, kinds[i].about);
    printf("\nExample:\n  %s\n", kinds[2].example);
    return true;
}
