#include "kernels/cuda/tiles.h"

#include <limits.h>
#include <stdlib.h>

/* Eight neighbouring threads fetch one 128-byte line of 16-bit pixels, leaving out the units that
 * no box needs. So a tile asks the host for each line once. */
#define LINE_UNITS 8
#define LINE_PIXELS (LINE_UNITS * UNIT_PIXELS)

/* Half of what a block could fetch: a strip spread over more readers comes in sooner. */
#define TILE_LINES (PERSISTENT_THREADS / LINE_UNITS / 2)

/* A late pyramid's pairs in a tile: a few lines of each pupil. */
#define PYRAMID_TILE_PAIRS 256

/* Correlation is bound by arithmetic, so a strip is spread over many readers, with a warp to a box.
 */
#define CORRELATION_TILE_BOXES 32

struct area {
    int left, top, right, bottom;
};

/* A tile in the making: streamed boxes from `first` up to `end`. */
struct draft {
    int first, end, most_boxes;
    struct area area;
    int line_count;
    int lines[TILE_LINES];
};

struct tiler {
    struct tiling *tiling;
    const struct stream_box *stream;
    int width;
    size_t shared_limit;
};

/* A staged row is the area's, and room for the units that overhang it. It differs from the frame's
 * by whole units, so that units stay aligned. */
static int pitch_of(const struct tiler *tiler, struct area area)
{
    int spare = tiler->width - (area.right - area.left) - 2 * UNIT_PIXELS;
    return tiler->width - GREATER(spare, 0) / UNIT_PIXELS * UNIT_PIXELS;
}

static size_t shared_bytes_of(const struct tiler *tiler, struct area area)
{
    return ((size_t)(area.bottom - area.top) * pitch_of(tiler, area) + 3UL * UNIT_PIXELS) *
           sizeof(float);
}

/* Where a pixel is staged, given as its place in the frame and the row that it is wanted for. */
static int stage_of(const struct tiler *tiler, struct area area, int pixel, int row)
{
    int origin = (area.top * tiler->width + area.left) / UNIT_PIXELS * UNIT_PIXELS;
    return pixel - origin - (row - area.top) * (tiler->width - pitch_of(tiler, area));
}

static int find_line(const struct draft *draft, int line)
{
    int place = 0;
    while (place < draft->line_count && draft->lines[place] != line)
        place++;
    return place;
}

static bool add_lines(const struct tiler *tiler, struct draft *draft, const struct box *box)
{
    for (int row = box->y; row < box_end_row(box); row++) {
        int start = row * tiler->width + box->x;
        for (int line = start / LINE_PIXELS; line * LINE_PIXELS < start + box->width; line++) {
            if (find_line(draft, line) < draft->line_count)
                continue;
            if (draft->line_count == TILE_LINES)
                return false;
            draft->lines[draft->line_count++] = line;
        }
    }
    return true;
}

/* Adds the box before the draft's first, if it fits. */
static bool grow(const struct tiler *tiler, struct draft *draft)
{
    if (draft->first == 0 || draft->end - draft->first == draft->most_boxes ||
        tiler->stream[draft->first - 1].sensor != tiler->stream[draft->end - 1].sensor)
        return false;
    const struct box *box = &tiler->stream[draft->first - 1].box;
    struct area area = {LESSER(draft->area.left, box->x), LESSER(draft->area.top, box->y),
                        GREATER(draft->area.right, box->x + box->width),
                        GREATER(draft->area.bottom, box_end_row(box))};
    int line_count = draft->line_count;
    if (shared_bytes_of(tiler, area) > tiler->shared_limit || !add_lines(tiler, draft, box)) {
        draft->line_count = line_count;
        return false;
    }
    draft->area = area;
    draft->first--;
    return true;
}

/* The largest tile that ends at `end`, but cut back to whole rows of boxes if that keeps half of
 * it: two readers that fetch the same line wait for each other. */
static struct draft draft_tile(const struct tiler *tiler, int end, int most_boxes)
{
    struct draft draft = {
        .first = end, .end = end, .most_boxes = most_boxes, .area = {INT_MAX, INT_MAX, 0, 0}};
    struct draft whole_rows = draft;
    while (grow(tiler, &draft))
        if (draft.first == 0 || box_end_row(&tiler->stream[draft.first - 1].box) !=
                                    box_end_row(&tiler->stream[draft.first].box))
            whole_rows = draft;
    return 2 * whole_rows.line_count >= draft.line_count ? whole_rows : draft;
}

static int compare_lines(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void place_units(const struct tiler *tiler, const struct draft *draft, const struct box *box,
                        struct unit *units)
{
    for (int row = box->y; row < box_end_row(box); row++) {
        int start = row * tiler->width + box->x;
        for (int unit = start / UNIT_PIXELS; unit * UNIT_PIXELS < start + box->width; unit++) {
            int pixel = unit * UNIT_PIXELS;
            units[find_line(draft, unit / LINE_UNITS) * LINE_UNITS + unit % LINE_UNITS] =
                (struct unit){pixel, stage_of(tiler, draft->area, pixel, row)};
        }
    }
}

/* As many threads to a box as there are to spare, up to a warp or the widest box. */
static int lanes_shift_of(int box_count, int widest)
{
    int shift = 0;
    while (shift < 5 && 1 << shift < widest && box_count << (shift + 1) <= PERSISTENT_THREADS)
        shift++;
    return shift;
}

static struct tile fill_tile(const struct tiler *tiler, struct draft *draft)
{
    struct tiling *tiling = tiler->tiling;
    struct tile tile = {.first_unit = tiling->unit_count,
                        .unit_count = draft->line_count * LINE_UNITS,
                        .first_box = draft->first,
                        .box_count = draft->end - draft->first,
                        .pitch = pitch_of(tiler, draft->area),
                        .first_end_row = box_end_row(&tiler->stream[draft->first].box),
                        .end_row = draft->area.bottom};
    struct unit *units = tiling->units + tile.first_unit;
    for (int i = 0; i < tile.unit_count; i++)
        units[i] = (struct unit){.pixel = -1};
    qsort(draft->lines, draft->line_count, sizeof *draft->lines, compare_lines);
    int widest = 0;
    for (int i = draft->first; i < draft->end; i++) {
        const struct box *box = &tiler->stream[i].box;
        int stage = stage_of(tiler, draft->area, box->y * tiler->width + box->x, box->y);
        tiling->boxes[i] = (struct tile_box){stage, box->width, box->height, box_end_row(box)};
        place_units(tiler, draft, box, units);
        widest = GREATER(widest, box->width);
    }
    tile.lanes_shift = lanes_shift_of(tile.box_count, widest);
    tiling->unit_count += tile.unit_count;
    tiling->shared_bytes = GREATER(tiling->shared_bytes, shared_bytes_of(tiler, draft->area));
    return tile;
}

/* Streamed boxes whose pixels are read where they lie. */
static struct tile unstaged_tile(const struct tiler *tiler, int first, int end)
{
    for (int i = first; i < end; i++) {
        const struct box *box = &tiler->stream[i].box;
        tiler->tiling->boxes[i] =
            (struct tile_box){tiler->tiling->corners[i], box->width, box->height, box_end_row(box)};
        tiler->tiling->largest_unstaged =
            GREATER(tiler->tiling->largest_unstaged, box->width * box->height);
    }
    return (struct tile){.first_box = first,
                         .box_count = end - first,
                         .first_end_row = box_end_row(&tiler->stream[first].box),
                         .end_row = box_end_row(&tiler->stream[end - 1].box)};
}

static struct tile tile_ending_at(const struct tiler *tiler, const struct engine *engine, int end)
{
    int sensor = tiler->stream[end - 1].sensor;
    struct sensor_layout layout = engine->spec.sensors[sensor];
    struct tile tile;
    if (sensor_is_pyramid(layout.method)) {
        int pairs = engine->pyramid.in_use ? PYRAMID_TILE_PAIRS : sensor_slope_count(layout) / 2;
        tile = unstaged_tile(tiler, GREATER(end - pairs, 0), end);
    } else {
        struct draft draft = draft_tile(tiler, end,
                                        layout.method == SENSOR_CORRELATION ? CORRELATION_TILE_BOXES
                                                                            : PERSISTENT_THREADS);
        tile = draft.first < end ? fill_tile(tiler, &draft) : unstaged_tile(tiler, end - 1, end);
    }
    if (layout.method == SENSOR_CORRELATION)
        tile.lanes_shift = lanes_shift_of(tile.box_count, INT_MAX);
    tile.sensor = sensor;
    tile.method = layout.method;
    return tile;
}

static bool make_room_for_tile(struct tiling *tiling, size_t *room, struct error *error)
{
    if ((size_t)tiling->unit_count + PERSISTENT_THREADS <= *room)
        return true;
    *room = 2 * *room + PERSISTENT_THREADS;
    struct unit *units = realloc(tiling->units, *room * sizeof *units);
    if (units)
        tiling->units = units;
    return units || error_no_memory(error);
}

/* From the last box backwards, so that a frame's last rows lie in as few tiles as can be. */
bool tiling_make(struct tiling *tiling, const struct engine *engine, size_t shared_limit,
                 struct error *error)
{
    int end = engine->stream_count;
    *tiling = (struct tiling){.tiles = calloc(end + 1, sizeof *tiling->tiles),
                              .boxes = calloc(end + 1, sizeof *tiling->boxes),
                              .corners = calloc(end + 1, sizeof *tiling->corners),
                              .shared_bytes = PERSISTENT_THREADS}; /* the sums of a large box */
    if (!tiling->tiles || !tiling->boxes || !tiling->corners)
        return error_no_memory(error);
    for (int i = 0; i < end; i++)
        tiling->corners[i] = engine->stream[i].box.y * engine->spec.width + engine->stream[i].box.x;
    struct tiler tiler = {tiling, engine->stream, engine->spec.width, shared_limit};
    for (size_t room = 0; end > 0; end = tiling->tiles[tiling->tile_count++].first_box) {
        if (!make_room_for_tile(tiling, &room, error))
            return false;
        tiling->tiles[tiling->tile_count] = tile_ending_at(&tiler, engine, end);
    }
    return true;
}

void tiling_free(struct tiling *tiling)
{
    free(tiling->tiles);
    free(tiling->units);
    free(tiling->boxes);
    free(tiling->corners);
}
