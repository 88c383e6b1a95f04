#include "ao/convert/convert.h"

#include "base/core/common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const quantity_names[QUANTITIES] = {"", "slopes", "actuators", "modes"};
const char *const slope_layout_names[SLOPE_LAYOUTS] = {"blocks", "interleaved", "side-by-side",
                                                       "stacked", "frames"};

/* The axes of the input that run over one quantity, and which of their values the result takes. */
struct part {
    enum quantity quantity;
    struct array axes; /* without values */
    size_t stride;
    size_t count, *picks;
};

static bool misfit(const struct part *part, const char *wanted, struct error *error)
{
    return error_input(error, "%s of shape %s are not %s", quantity_names[part->quantity],
                       array_shape_text(part->axes.rank, part->axes.shape).text, wanted);
}

static bool misfit_map(const struct part *part, const struct map *map, struct error *error)
{
    char wanted[192];
    snprintf(wanted, sizeof wanted, "those of the map, which is (%zu, %zu) with %zu in use%s",
             map->rows, map->columns, map->count,
             part->quantity == SLOPES && array_count(&part->axes) == map->rows * map->columns
                 ? " (for a pyramid's whole frames, give --slopes frames)"
                 : "");
    return misfit(part, wanted, error);
}

static bool make_picks(struct part *part, size_t count, struct error *error)
{
    part->count = count;
    part->picks = calloc(count + 1, sizeof *part->picks);
    return part->picks || error_no_memory(error);
}

/* Of actuators or modes. The mirror's own numbering stays. */
static bool pick_plainly(struct part *part, const struct map *map, struct error *error)
{
    const struct array *axes = &part->axes;
    size_t count = array_count(axes);
    if (!map->count && axes->rank > 1)
        return misfit(part, "a list; for a picture of the mirror, give --actuators MAP", error);
    bool only_live = axes->rank == 1 && map->dead && count == map->count - map->dead;
    bool listed = only_live || (axes->rank == 1 && (!map->count || count == map->count));
    bool pictured = count == map->rows * map->columns &&
                    (axes->rank == 1 || (axes->rank == 2 && axes->shape[0] == map->rows));
    if (!listed && !pictured)
        return misfit_map(part, map, error);
    if (!make_picks(part, map->count ? map->count : count, error))
        return false;
    for (size_t k = 0, live = 0; k < part->count; k++)
        part->picks[k] = map->count && map->cells[k] == MAP_DEAD ? MAP_DEAD
                         : only_live                             ? live++
                         : listed                                ? k
                                  : map_place(map, k, axes->rank > 1);
    return true;
}

/* Gives the width of the picture of the subapertures, or 0 for a list of them. */
static bool check_layout(const struct part *part, enum slope_layout layout, size_t *width,
                         struct error *error)
{
    int rank = part->axes.rank;
    size_t first = part->axes.shape[0], last = part->axes.shape[rank - 1];
    bool list = rank == 1 && first % 2 == 0;
    switch (layout) {
    case BLOCKS:
        *width = 0;
        return list || (rank == 2 && first == 2) || misfit(part, "(2 N,) or (2, N)", error);
    case INTERLEAVED:
        *width = rank == 3 ? part->axes.shape[1] : 0;
        return list || (rank <= 3 && last == 2) ||
               misfit(part, "(2 N,), (N, 2) or (rows, columns, 2)", error);
    case SIDE_BY_SIDE:
        *width = last / 2;
        return (rank == 2 && last % 2 == 0) || misfit(part, "(rows, 2 columns)", error);
    default:
        *width = last;
        return (rank == 2 && first % 2 == 0) || (rank == 3 && first == 2) ||
               misfit(part, "(2 rows, columns) or (2, rows, columns)", error);
    }
}

static size_t place_slope(enum slope_layout layout, size_t count, size_t width, size_t k, int axis)
{
    return layout == INTERLEAVED    ? 2 * k + axis
           : layout == SIDE_BY_SIDE ? k + (k / GREATER(width, 1) + axis) * width
                                    : axis * count + k;
}

static bool pick_slopes(struct part *part, const struct conversion *conversion, struct error *error)
{
    const struct map *map = &conversion->subapertures;
    size_t width, count = array_count(&part->axes) / 2;
    if (!check_layout(part, conversion->layout, &width, error))
        return false;
    bool listed = !map->count || (!width && count == map->count);
    if (!listed && (count != map->rows * map->columns || (width && width != map->columns)))
        return misfit_map(part, map, error);
    size_t used = listed ? count : map->count;
    bool reorder = map->count && !conversion->keep_numbering;
    size_t *numbers = reorder ? map_numbers_by_rows(map) : NULL;
    bool done =
        (numbers || !reorder || error_no_memory(error)) && make_picks(part, 2 * used, error);
    for (size_t k = 0; done && k < used; k++) {
        size_t number = numbers ? numbers[k] : k,
               cell = listed ? number : map_place(map, number, width > 0);
        for (int axis = 0; axis < 2; axis++)
            part->picks[axis * used + k] =
                place_slope(conversion->layout, count, width, cell, axis != conversion->swap_xy);
    }
    free(numbers);
    return done;
}

/* A pyramid's pixels, in the order of its boxes. */
static bool pick_pixels(struct part *part, const struct array *boxes, struct error *error)
{
    if (part->axes.rank != 2)
        return misfit(part, "a frame's (height, width)", error);
    if (!make_picks(part, boxes->shape[0], error))
        return false;
    for (size_t k = 0; k < part->count; k++) {
        size_t x = boxes->values[4 * k], y = boxes->values[4 * k + 1];
        if (y >= part->axes.shape[0] || x >= part->axes.shape[1])
            return misfit(part, "a frame that holds all the boxes", error);
        part->picks[k] = y * part->axes.shape[1] + x;
    }
    return true;
}

static bool pick(struct part *part, const struct conversion *conversion, struct error *error)
{
    if (part->quantity == SLOPES)
        return conversion->layout == FRAMES ? pick_pixels(part, &conversion->boxes, error)
                                            : pick_slopes(part, conversion, error);
    return pick_plainly(
        part, part->quantity == ACTUATORS ? &conversion->actuators : &(struct map){0}, error);
}

static struct array some_axes(const struct array *array, int first, int end)
{
    struct array axes = {.rank = GREATER(end - first, 1), .shape = {1}};
    for (int axis = first; axis < end; axis++)
        axes.shape[axis - first] = array->shape[axis];
    return axes;
}

/* Slopes may be a picture, and so may the actuators of modes. The other quantity has one axis. */
static bool divide(struct part parts[2], const struct conversion *conversion,
                   const struct array *input, bool rows_first, struct error *error)
{
    parts[0] = (struct part){.quantity = conversion->rows};
    parts[1] = (struct part){.quantity = conversion->columns};
    struct part *outer = &parts[!rows_first], *inner = &parts[rows_first];
    int split = inner->quantity == NOTHING                              ? input->rank
                : outer->quantity == SLOPES || inner->quantity == MODES ? input->rank - 1
                                                                        : 1;
    outer->axes = some_axes(input, 0, split);
    inner->axes = some_axes(input, split, input->rank);
    outer->stride = array_count(&inner->axes);
    inner->stride = 1;
    return pick(outer, conversion, error) && pick(inner, conversion, error);
}

static void free_parts(struct part parts[2])
{
    free(parts[0].picks);
    free(parts[1].picks);
}

/* Goes by the shapes only where they leave no doubt. */
static bool settle_first(struct conversion *conversion, const struct array *input,
                         struct error *error)
{
    const char *rows = quantity_names[conversion->rows];
    const char *columns = quantity_names[conversion->columns];
    struct error why[2];
    bool fits[2];
    for (int k = 0; k < 2; k++) {
        struct part parts[2];
        fits[k] = divide(parts, conversion, input, k == 0, &why[k]);
        free_parts(parts);
        if (!fits[k] && why[k].kind != ERROR_INPUT)
            return error_no_memory(error);
    }
    if (fits[0] && fits[1])
        return error_input(error,
                           "the first axis of its shape %s may be the %s or the %s; give "
                           "--first %s or --first %s",
                           array_shape_text(input->rank, input->shape).text, rows, columns, rows,
                           columns);
    conversion->first = fits[0] ? conversion->rows : conversion->columns;
    return fits[0] || fits[1] ||
           error_input(error, "with the %s first, %s; with the %s first, %s", rows, why[0].text,
                       columns, why[1].text);
}

/* What the maps leave out may be anything, NaN too. */
static bool gather(struct conversion *conversion, const struct part parts[2],
                   const struct array *input, struct array *result, struct error *error)
{
    *result = (struct array){.rank = conversion->columns == NOTHING ? 1 : 2,
                             .shape = {parts[0].count, parts[1].count},
                             .values = calloc(parts[0].count * parts[1].count + 1, sizeof(float))};
    if (!result->values)
        return error_no_memory(error);
    for (size_t i = 0, count = array_count(input); i < count; i++)
        conversion->dropped += isfinite(input->values[i]) && input->values[i] != 0;
    float *to = result->values;
    for (size_t row = 0; row < parts[0].count; row++)
        for (size_t column = 0; column < parts[1].count; column++, to++) {
            if (parts[0].picks[row] == MAP_DEAD || parts[1].picks[column] == MAP_DEAD)
                continue;
            size_t from =
                parts[0].picks[row] * parts[0].stride + parts[1].picks[column] * parts[1].stride;
            if (!conversion->any_value && !array_check_value(input, from, error))
                return false;
            *to = input->values[from];
            conversion->dropped -= *to != 0;
        }
    return true;
}

bool convert_array(struct conversion *conversion, const struct array *input, struct array *result,
                   struct error *error)
{
    *result = (struct array){0};
    if (conversion->columns == NOTHING)
        conversion->first = conversion->rows;
    if (conversion->first == NOTHING && !settle_first(conversion, input, error))
        return false;
    struct part parts[2];
    bool done = divide(parts, conversion, input, conversion->first == conversion->rows, error) &&
                gather(conversion, parts, input, result, error);
    free_parts(parts);
    return done;
}

bool convert_to_boxes(const struct conversion *conversion, struct box_grid grid,
                      struct array *result, struct error *error)
{
    const struct map *map = &conversion->subapertures;
    *result = (struct array){2, {map->count, 4}, calloc(4 * map->count, sizeof(float)), PIXEL_F32};
    size_t *numbers = map_numbers_by_rows(map);
    bool done = (result->values && numbers) || error_no_memory(error);
    for (size_t k = 0; done && k < map->count; k++) {
        size_t cell = map->cells[conversion->keep_numbering ? k : numbers[k]];
        size_t row = cell / map->columns, column = cell % map->columns;
        const float box[] = {round(grid.x + column * grid.pitch), round(grid.y + row * grid.pitch),
                             floor(grid.pitch), floor(grid.pitch)};
        memcpy(result->values + k * COUNT_OF(box), box, sizeof box);
    }
    free(numbers);
    return done;
}
