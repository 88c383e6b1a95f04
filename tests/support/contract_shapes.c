/* Any geometry gives the right answer. */
#include "base/core/common.h"
#include "tests/support/contract.h"
#include "tests/support/rig.h"

static void lab_size(void **rig)
{
    rig_assert_layout(*rig, layout_named("lab"));
}

static void xao_size(void **rig)
{
    rig_assert_layout(*rig, layout_named("xao"));
}

static void elt_size(void **rig)
{
    rig_assert_layout(*rig, layout_named("elt"));
}

static void mcao_size(void **rig)
{
    rig_assert_layout(*rig, layout_named("mcao"));
}

static void one_box(void **rig)
{
    rig_assert_layout(*rig, layout_grid(1, 1, 1, 3));
    rig_assert_layout(*rig, layout_listed(21, 19, &(struct box){5, 4, 7, 6}, 1, 1));
}

static void no_boxes_or_no_actuators(void **rig)
{
    rig_assert_layout(*rig, layout_scattered(16, 16, 0, 1, 5, 0));
    rig_assert_layout(*rig, layout_scattered(16, 16, 0, 1, 0, 0));
    rig_assert_layout(*rig, layout_grid(32, 32, 8, 0));
}

static void prime_counts_and_odd_widths(void **rig)
{
    rig_assert_layout(*rig, layout_scattered(61, 47, 53, 7, 1, 1));
    rig_assert_layout(*rig, layout_scattered(33, 71, 101, 9, 97, 2));
    rig_assert_layout(*rig, layout_grid(77, 35, 7, 43));
}

static void most_actuators_with_few_boxes(void **rig)
{
    rig_assert_layout(*rig, layout_grid(18, 6, 6, MAX_ACTUATORS));
}

static void narrow_frames(void **rig)
{
    rig_assert_layout(*rig, layout_scattered(1, 40, 9, 5, 6, 3));
    rig_assert_layout(*rig, layout_scattered(7, 23, 20, 7, 17, 4));
    rig_assert_layout(*rig, layout_scattered(9, 3, 20, 9, 18, 5));
}

static void unsorted_boxes(void **rig)
{
    struct layout layout = layout_grid(96, 96, 6, 130);
    layout_shuffle(&layout, 6);
    rig_assert_layout(*rig, layout);
}

static void overlapping_and_duplicate_boxes_of_mixed_sizes(void **rig)
{
    struct layout layout = layout_scattered(50, 50, 90, 20, 31, 7);
    for (int i = 0; i < 30; i++)
        layout.boxes[60 + i] = layout.boxes[i / 2];
    rig_assert_layout(*rig, layout);
}

static void boxes_of_1_2_and_32_pixels(void **rig)
{
    rig_assert_layout(*rig, layout_grid(13, 11, 1, 20));
    rig_assert_layout(*rig, layout_grid(26, 22, 2, 21));
    rig_assert_layout(*rig, layout_grid(97, 64, 32, 22));
}

static void boxes_on_every_edge(void **rig)
{
    static const struct box boxes[] = {
        {0, 0, 6, 6},   {31, 0, 6, 6}, {0, 23, 6, 6}, {31, 23, 6, 6},  {36, 28, 1, 1},
        {0, 0, 1, 1},   {0, 0, 37, 1}, {0, 0, 1, 29}, {0, 28, 37, 1},  {36, 0, 1, 29},
        {28, 9, 9, 20}, {29, 5, 8, 8}, {30, 1, 5, 3}, {20, 12, 17, 2},
    };
    rig_assert_layout(*rig, layout_listed(37, 29, boxes, COUNT_OF(boxes), 12));
}

static void thousands_of_tiny_boxes(void **rig)
{
    rig_assert_layout(*rig, layout_scattered(90, 70, 5003, 2, 37, 8));
}

static void very_many_slopes(void **rig)
{
    rig_assert_layout(*rig, layout_grid(500, 172, 2, 50)); /* 43,000 */
    rig_assert_layout(*rig, layout_scattered(200, 100, MAX_SLOPES / 2, 3, 9, 9));
}

static void box_as_large_as_the_frame(void **rig)
{
    static const struct box boxes[] = {
        {0, 0, 300, 200}, {140, 90, 6, 6}, {3, 5, 64, 64}, {230, 7, 65, 65}};
    rig_assert_layout(*rig, layout_listed(300, 200, boxes, COUNT_OF(boxes), 11));
}

static void widest_and_tallest_frames(void **rig)
{
    rig_assert_layout(*rig, layout_grid(MAX_FRAME_SIDE, 17, 8, 19));
    rig_assert_layout(*rig, layout_grid(17, MAX_FRAME_SIDE, 8, 20));
}

static void random_geometries(void **rig)
{
    struct random random = {10};
    for (int i = 0; i < 12; i++) {
        int width = 1 + random_below(&random, 200), height = 1 + random_below(&random, 200);
        int boxes = 1 + random_below(&random, 700), side = 1 + random_below(&random, 24);
        int actuators = 1 + random_below(&random, 600);
        rig_assert_layout(*rig, layout_scattered(width, height, boxes, side, actuators, i));
    }
}

const struct contract_case contract_shapes[] = {
    CONTRACT_CASE(lab_size, QUICK),
    CONTRACT_CASE(xao_size, USUAL),
    CONTRACT_CASE(elt_size, LARGE),
    CONTRACT_CASE(mcao_size, LARGE),
    CONTRACT_CASE(one_box, QUICK),
    CONTRACT_CASE(no_boxes_or_no_actuators, QUICK),
    CONTRACT_CASE(prime_counts_and_odd_widths, QUICK),
    CONTRACT_CASE(most_actuators_with_few_boxes, USUAL),
    CONTRACT_CASE(narrow_frames, QUICK),
    CONTRACT_CASE(unsorted_boxes, QUICK),
    CONTRACT_CASE(overlapping_and_duplicate_boxes_of_mixed_sizes, QUICK),
    CONTRACT_CASE(boxes_of_1_2_and_32_pixels, QUICK),
    CONTRACT_CASE(boxes_on_every_edge, QUICK),
    CONTRACT_CASE(thousands_of_tiny_boxes, USUAL),
    CONTRACT_CASE(very_many_slopes, USUAL),
    CONTRACT_CASE(box_as_large_as_the_frame, USUAL),
    CONTRACT_CASE(widest_and_tallest_frames, USUAL),
    CONTRACT_CASE(random_geometries, USUAL),
    {0},
};
