#include "ao/convert/map.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/layout/actuator_map.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct census {
    size_t negative, zeros, ones, larger;
};

static bool take_census(struct census *census, const struct array *array, bool may_mark,
                        struct error *error)
{
    for (size_t i = 0, count = array_count(array); i < count; i++) {
        float value = array->values[i];
        if ((value < -1 && !may_mark) || value != floorf(value))
            return error_input(error, "it holds %g; " KINDS_OF_MAP, value);
        ++*(value < 0    ? &census->negative
            : value == 0 ? &census->zeros
            : value == 1 ? &census->ones
                         : &census->larger);
    }
    return census->ones + census->larger > 0 ||
           error_input(error, "it holds no number above 0; " KINDS_OF_MAP);
}

/* Whether a mask of 2:1 is one square mask twice. */
static bool is_doubled(const struct array *mask)
{
    size_t side = LESSER(mask->shape[0], mask->shape[1]), columns = mask->shape[1];
    size_t twin = columns == side ? side * side : side;
    bool doubled = array_count(mask) == 2 * side * side;
    for (size_t i = 0; doubled && i < side * side; i++) {
        const float *cell = mask->values + i / side * columns + i % side;
        doubled = cell[0] == cell[twin];
    }
    return doubled;
}

static void number_mask(struct map *map, const struct array *mask, struct map_options options,
                        bool has_gaps)
{
    bool doubled = options.of_slopes && has_gaps && is_doubled(mask);
    map->by_columns = options.by_columns;
    if (doubled)
        map->rows = map->columns = LESSER(map->rows, map->columns);
    for (size_t k = 0; k < map->rows * map->columns; k++) {
        size_t row = options.by_columns ? k % map->rows : k / map->columns;
        size_t column = options.by_columns ? k / map->rows : k % map->columns;
        float value = mask->values[row * mask->shape[1] + column];
        map->dead += value < 0;
        if (value != 0)
            map->cells[map->count++] = value < 0 ? MAP_DEAD : row * map->columns + column;
    }
    snprintf(map->reading, sizeof map->reading, "a mask%s, numbered %s",
             doubled ? " given twice, for x and y" : "",
             options.by_columns ? "down the columns" : "along the rows");
}

/* Where there is no 0 and no number is lacking, -1 stands for none. */
static size_t count_marks(const struct array *array, int first, const struct census *census)
{
    size_t marks = 0;
    float most = 0;
    for (size_t cell = 0, cells = array_count(array); cell < cells; cell++) {
        marks += actuator_map_marks_dead(array->values[cell], first);
        most = fmaxf(most, array->values[cell]);
    }
    return first == 1 && census->zeros == 0 && most == (float)(census->ones + census->larger)
               ? 0
               : marks;
}

static bool place_numbers(struct map *map, const struct array *array, int first,
                          struct error *error)
{
    size_t cells = array_count(array), lacking = 0, first_lacking = 0;
    map->count = map->dead;
    for (size_t cell = 0; cell < cells; cell++) {
        map->cells[cell] = MAP_DEAD;
        map->count += array->values[cell] >= (float)first;
    }
    for (size_t cell = 0; cell < cells; cell++) {
        double number = array->values[cell] - first;
        if (number < 0 || number >= map->count)
            continue;
        if (map->cells[(size_t)number] != MAP_DEAD)
            return error_input(error, "it holds %.0f twice; " KINDS_OF_MAP, number + first);
        map->cells[(size_t)number] = cell;
    }
    for (size_t number = 0; number < map->count; number++)
        if (map->cells[number] == MAP_DEAD && lacking++ == 0)
            first_lacking = number;
    if (lacking > map->dead)
        return error_input(error, "it lacks the number %zu; " KINDS_OF_MAP, first_lacking + first);
    snprintf(map->reading, sizeof map->reading, "numbers from %d", first);
    return true;
}

static bool name_dead(struct map *map, int first)
{
    for (size_t number = 0, named = 0; number < map->count; number++)
        if (map->cells[number] == MAP_DEAD)
            text_append(map->reading, sizeof map->reading, "%s%zu",
                        named++ ? ", " : "; marked dead, and given 0: number ", number + first);
    return true;
}

bool map_interpret(struct map *map, const struct array *array, struct map_options options,
                   struct error *error)
{
    struct census census = {0};
    if (array->rank != 2)
        return error_input(error, "its shape is %s, but a map is (rows, columns)",
                           array_shape_text(array->rank, array->shape).text);
    if (!array_check_finite(array, error) ||
        !take_census(&census, array, !options.of_slopes, error))
        return false;
    *map = (struct map){.rows = array->shape[0],
                        .columns = array->shape[1],
                        .cells = calloc(array_count(array), sizeof *map->cells)};
    if (!map->cells)
        return error_no_memory(error);
    if (!census.larger && (!census.negative || (!options.of_slopes && census.ones > 1))) {
        number_mask(map, array, options, census.zeros > 0);
        return name_dead(map, 1);
    }
    if (options.by_columns)
        return error_input(error, "it has its own numbers, and --by-columns is for a mask");
    if (options.numbered_from < 0 && census.zeros == 1 && !census.negative)
        return error_input(error, "its one 0 may be the first number or an empty cell; give "
                                  "--numbered-from 0 or 1");
    int first = options.numbered_from >= 0 ? options.numbered_from : census.zeros != 1;
    map->dead = options.of_slopes ? 0 : count_marks(array, first, &census);
    return place_numbers(map, array, first, error) && name_dead(map, first);
}

void map_free(struct map *map)
{
    free(map->cells);
    *map = (struct map){0};
}

size_t map_place(const struct map *map, size_t number, bool in_picture)
{
    size_t cell = map->cells[number];
    return in_picture || !map->by_columns || cell == MAP_DEAD
               ? cell
               : cell % map->columns * map->rows + cell / map->columns;
}

static int compare_cells(const void *a, const void *b, void *cells)
{
    size_t first = ((size_t *)cells)[*(const size_t *)a];
    size_t second = ((size_t *)cells)[*(const size_t *)b];
    return (first > second) - (first < second);
}

size_t *map_numbers_by_rows(const struct map *map)
{
    size_t *numbers = calloc(map->count, sizeof *numbers);
    if (!numbers)
        return NULL;
    for (size_t k = 0; k < map->count; k++)
        numbers[k] = k;
    qsort_r(numbers, map->count, sizeof *numbers, compare_cells, map->cells);
    return numbers;
}
