#include "kernels/cuda/tiles.h"

#include <limits.h>
#include <stdlib.h>

/* Eight neighbouring threads fetch one 128-byte line of 16-bit pixels, leaving out the units that
 * no box needs. So a tile asks the host for each line once. */
#define LINE_UNITS 8
#define LINE_PIXELS (LINE_UNITS * UNIT_PIXELS)

#define MOST_LINES (PERSISTENT_THREADS / LINE_UNITS)
#define FEWEST_LINES (MOST_LINES / 4)

/* Only the work on a frame's last strip adds to the latency. It is taken to be this part. */
#define STRIPS 16

/* Two readers that fetch the same line wait for each other, for as long as it takes to correlate
 * about this many pixels. */
#define PIXELS_WORTH_A_READER 1200

/* A late pyramid's pairs in a tile: a few lines of each pupil. */
#define PYRAMID_TILE_PAIRS 256

struct area {
    int left, top, right, bottom;
};

struct extent {
    struct area area;
    int widest, tallest; /* box */
};

/* A tile in the making: streamed boxes from `first` up to `end`. */
struct draft {
    int first, end;
    bool correlates;
    struct extent extent;
    int line_count;
    int lines[MOST_LINES];
};

struct tiler {
    struct tiling *tiling;
    const struct stream_box *stream;
    int width;
    size_t shared_limit;
    int most_lines;      /* of a tile with more than one box */
    int last_strip;      /* its first box */
    int boxes_to_reader; /* in that */
};

/* A staged row is the area's, and room for the units that overhang it. It differs from the frame's
 * by whole units, so that units stay aligned. */
static int pitch_of(const struct tiler *tiler, struct area area)
{
    int spare = tiler->width - (area.right - area.left) - 2 * UNIT_PIXELS;
    return tiler->width - GREATER(spare, 0) / UNIT_PIXELS * UNIT_PIXELS;
}

static size_t plane_floats_of(const struct tiler *tiler, struct area area)
{
    return ROUND_UP((size_t)(area.bottom - area.top) * pitch_of(tiler, area), UNIT_PIXELS) +
           3UL * UNIT_PIXELS;
}

static size_t shared_bytes_of(const struct tiler *tiler, struct extent extent, int correlated)
{
    return 2 * plane_floats_of(tiler, extent.area) * sizeof(float) +
           correlation_bytes(correlated, extent.widest, extent.tallest);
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
    int most_lines = draft->first == draft->end       ? MOST_LINES
                     : draft->end > tiler->last_strip ? LESSER(tiler->most_lines, MOST_LINES / 2)
                                                      : tiler->most_lines;
    for (int row = box->y; row < box_end_row(box); row++) {
        int start = row * tiler->width + box->x;
        for (int line = start / LINE_PIXELS; line * LINE_PIXELS < start + box->width; line++) {
            if (find_line(draft, line) < draft->line_count)
                continue;
            if (draft->line_count >= most_lines)
                return false;
            draft->lines[draft->line_count++] = line;
        }
    }
    return true;
}

static struct extent extend(struct extent extent, const struct box *box)
{
    struct area area = extent.area;
    return (struct extent){{LESSER(area.left, box->x), LESSER(area.top, box->y),
                            GREATER(area.right, box->x + box->width),
                            GREATER(area.bottom, box_end_row(box))},
                           GREATER(extent.widest, box->width),
                           GREATER(extent.tallest, box->height)};
}

static bool has_whole_rows(const struct tiler *tiler, const struct draft *draft)
{
    const struct stream_box *first = &tiler->stream[draft->first];
    return draft->first == 0 || box_end_row(&first[-1].box) != box_end_row(&first->box) ||
           first[-1].end_row != first->end_row;
}

/* The last strip is spread over every reader. */
static bool has_its_share(const struct tiler *tiler, const struct draft *draft)
{
    int count = draft->end - draft->first;
    if (draft->end <= tiler->last_strip || count < tiler->boxes_to_reader)
        return false;
    return has_whole_rows(tiler, draft) ||
           (draft->correlates &&
            count * draft->extent.widest * draft->extent.tallest >= PIXELS_WORTH_A_READER);
}

/* Adds the box before the draft's first, if it fits. */
static bool grow(const struct tiler *tiler, struct draft *draft)
{
    int count = draft->end - draft->first + 1, line_count = draft->line_count;
    if (draft->first == 0 || count > PERSISTENT_THREADS || has_its_share(tiler, draft) ||
        tiler->stream[draft->first - 1].sensor != tiler->stream[draft->end - 1].sensor)
        return false;
    const struct box *box = &tiler->stream[draft->first - 1].box;
    struct extent extent = extend(draft->extent, box);
    if (shared_bytes_of(tiler, extent, draft->correlates ? count : 0) > tiler->shared_limit ||
        !add_lines(tiler, draft, box)) {
        draft->line_count = line_count;
        return false;
    }
    draft->extent = extent;
    draft->first--;
    return true;
}

/* The largest tile that ends at `end`, but cut back to whole rows of boxes if that keeps half of
 * it. */
static struct draft draft_tile(const struct tiler *tiler, int end, bool correlates)
{
    struct draft draft = {.first = end,
                          .end = end,
                          .correlates = correlates,
                          .extent.area = {INT_MAX, INT_MAX, 0, 0}};
    struct draft whole_rows = draft;
    while (grow(tiler, &draft))
        if (has_whole_rows(tiler, &draft))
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
                (struct unit){pixel, stage_of(tiler, draft->extent.area, pixel, row)};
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
                        .pitch = pitch_of(tiler, draft->extent.area),
                        .plane_floats = (int)plane_floats_of(tiler, draft->extent.area),
                        .widest = draft->extent.widest,
                        .tallest = draft->extent.tallest,
                        .first_end_row = tiler->stream[draft->first].end_row,
                        .end_row = tiler->stream[draft->end - 1].end_row};
    struct unit *units = tiling->units + tile.first_unit;
    for (int i = 0; i < tile.unit_count; i++)
        units[i] = (struct unit){.pixel = -1};
    qsort(draft->lines, draft->line_count, sizeof *draft->lines, compare_lines);
    for (int i = draft->first; i < draft->end; i++) {
        const struct box *box = &tiler->stream[i].box;
        int stage = stage_of(tiler, draft->extent.area, box->y * tiler->width + box->x, box->y);
        tiling->boxes[i] =
            (struct tile_box){stage, box->width, box->height, tiler->stream[i].end_row};
        place_units(tiler, draft, box, units);
    }
    tile.lanes_shift = lanes_shift_of(tile.box_count, tile.widest);
    tiling->unit_count += tile.unit_count;
    tiling->shared_bytes =
        GREATER(tiling->shared_bytes,
                shared_bytes_of(tiler, draft->extent, draft->correlates ? tile.box_count : 0));
    return tile;
}

/* Streamed boxes whose pixels are read where they lie. */
static struct tile unstaged_tile(const struct tiler *tiler, int first, int end)
{
    for (int i = first; i < end; i++) {
        const struct box *box = &tiler->stream[i].box;
        tiler->tiling->boxes[i] = (struct tile_box){box->y * tiler->width + box->x, box->width,
                                                    box->height, tiler->stream[i].end_row};
        tiler->tiling->largest_unstaged =
            GREATER(tiler->tiling->largest_unstaged, box->width * box->height);
    }
    return (struct tile){.first_box = first,
                         .box_count = end - first,
                         .widest = tiler->stream[first].box.width,
                         .tallest = tiler->stream[first].box.height,
                         .first_end_row = tiler->stream[first].end_row,
                         .end_row = tiler->stream[end - 1].end_row};
}

static struct tile tile_of_spots(const struct tiler *tiler, int end, bool correlates)
{
    struct draft draft = draft_tile(tiler, end, correlates);
    return draft.first < end ? fill_tile(tiler, &draft) : unstaged_tile(tiler, end - 1, end);
}

static struct tile tile_ending_at(const struct tiler *tiler, const struct engine *engine, int end)
{
    int sensor = tiler->stream[end - 1].sensor;
    struct sensor_layout layout = engine->spec.sensors[sensor];
    int pairs = engine->pyramid.in_use ? PYRAMID_TILE_PAIRS : sensor_slope_count(layout) / 2;
    struct device_method method = device_method_of(layout.method);
    struct tile tile = method.pyramid ? unstaged_tile(tiler, GREATER(end - pairs, 0), end)
                                      : tile_of_spots(tiler, end, method.correlates);
    tile.sensor = sensor;
    tile.method = method;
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

/* From the last box backwards, so that a frame's last rows lie in tiles of their own. */
static bool make_tiles(const struct tiler *tiler, const struct engine *engine, struct error *error)
{
    struct tiling *tiling = tiler->tiling;
    tiling->tile_count = tiling->unit_count = 0;
    tiling->shared_bytes = correlation_bytes(1, INT_MAX, INT_MAX); /* for a large box */
    size_t room = 0;
    for (int end = engine->stream_count; end > 0;
         end = tiling->tiles[tiling->tile_count++].first_box) {
        if (!make_room_for_tile(tiling, &room, error))
            return false;
        tiling->tiles[tiling->tile_count] = tile_ending_at(tiler, engine, end);
    }
    return true;
}

static int first_of_last_strip(const struct engine *engine)
{
    int first = engine->stream_count, rows = engine_rows_needed(engine);
    while (first > 0 && engine->stream[first - 1].end_row > rows - DIVIDE_UP(rows, STRIPS))
        first--;
    return first;
}

/* Each of a reader's tiles costs it a trip over the bus. So they are as small as gives every reader
 * one at most, or else large: but the multipliers wait longer for a large first tile. */
bool tiling_make(struct tiling *tiling, const struct engine *engine, struct readers readers,
                 struct error *error)
{
    int count = engine->stream_count, last_strip = first_of_last_strip(engine);
    *tiling = (struct tiling){.tiles = calloc(count + 1, sizeof *tiling->tiles),
                              .boxes = calloc(count + 1, sizeof *tiling->boxes)};
    if (!tiling->tiles || !tiling->boxes)
        return error_no_memory(error);
    int filled = readers.count - readers.count / 4; /* the others take the ends of rows */
    struct tiler tiler = {tiling,
                          engine->stream,
                          engine->spec.width,
                          readers.shared_bytes,
                          .last_strip = last_strip,
                          .boxes_to_reader = DIVIDE_UP(count - last_strip, filled)};
    do {
        tiler.most_lines += FEWEST_LINES;
        if (!make_tiles(&tiler, engine, error))
            return false;
    } while (tiling->tile_count > readers.count &&
             tiler.most_lines < (readers.set_the_pace ? MOST_LINES : MOST_LINES / 2));
    return true;
}

void tiling_free(struct tiling *tiling)
{
    free(tiling->tiles);
    free(tiling->units);
    free(tiling->boxes);
}
