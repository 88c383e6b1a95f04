#include "tests/support/layout.h"

#include "base/core/common.h"
#include "tests/support/test.h"

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(GREATER(count, 1), size);
    require(memory, "no memory for %zu x %zu bytes", count, size);
    return memory;
}

static struct layout layout_blank(int width, int height, int box_count, int actuators)
{
    return (struct layout){width, height, must_allocate(box_count, sizeof(struct box)), box_count,
                           .actuators = actuators};
}

struct layout layout_grid(int width, int height, int side, int actuators)
{
    int across = width / side;
    struct layout layout = layout_blank(width, height, across * (height / side), actuators);
    for (int i = 0; i < layout.box_count; i++)
        layout.boxes[i] = (struct box){i % across * side, i / across * side, side, side};
    return layout;
}

static int distance_from_pupil(const struct box *box, int frame_side)
{
    int x = 2 * box->x + box->width - frame_side, y = 2 * box->y + box->height - frame_side;
    return abs(x * x + y * y - frame_side * frame_side * 5 / 9);
}

static int compare_in_pupil(const void *a, const void *b, void *frame_side)
{
    return distance_from_pupil(a, *(int *)frame_side) - distance_from_pupil(b, *(int *)frame_side);
}

struct layout layout_named(const char *size)
{
    static const struct {
        const char *name;
        int frame_side, box_side, slopes, actuators;
    } sizes[] = {
        {"lab", 128, 8, 416, 241},
        {"xao", 240, 6, 2480, 1377},
        {"elt", 480, 6, 9232, 5316},
        {"mcao", 720, 6, 19080, 4092},
    };
    size_t i = 0;
    while (strcmp(sizes[i].name, size) != 0)
        require(++i < COUNT_OF(sizes), "no size is named %s", size);
    int side = sizes[i].frame_side;
    struct layout layout = layout_grid(side, side, sizes[i].box_side, sizes[i].actuators);
    qsort_r(layout.boxes, layout.box_count, sizeof *layout.boxes, compare_in_pupil, &side);
    layout.box_count = sizes[i].slopes / 2;
    return layout;
}

struct layout layout_scattered(int width, int height, int box_count, int largest_side,
                               int actuators, uint64_t seed)
{
    struct random random = {seed};
    struct layout layout = layout_blank(width, height, box_count, actuators);
    for (struct box *box = layout.boxes; box < layout.boxes + box_count; box++) {
        box->width = 1 + random_below(&random, LESSER(largest_side, width));
        box->height = 1 + random_below(&random, LESSER(largest_side, height));
        box->x = random_below(&random, width - box->width + 1);
        box->y = random_below(&random, height - box->height + 1);
    }
    return layout;
}

struct layout layout_listed(int width, int height, const struct box *boxes, int box_count,
                            int actuators)
{
    struct layout layout = layout_blank(width, height, box_count, actuators);
    memcpy(layout.boxes, boxes, box_count * sizeof *boxes);
    return layout;
}

void layout_shuffle(struct layout *layout, uint64_t seed)
{
    struct random random = {seed};
    for (int i = layout->box_count - 1; i > 0; i--) {
        int other = random_below(&random, i + 1);
        struct box box = layout->boxes[i];
        layout->boxes[i] = layout->boxes[other];
        layout->boxes[other] = box;
    }
}
