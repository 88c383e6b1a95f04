#include "bench/pupil.h"

#include "base/core/common.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In boxes. A box counts while its centre is this far outside the circle, as a partly lit one does
 * on a telescope. */
#define RIM 0.3

const struct size sizes[SIZE_COUNT] = {
    {"lab", 128, 8, 416, 241, 1000, true},        {"xao", 240, 6, 2480, 1377, 1000, true},
    {"elt", 480, 6, 9232, 5316, 1000, true},      {"mcao", 720, 6, 19080, 4092, 1000, true},
    {"morfeo", 1056, 6, 43000, 7000, 500, false},
};

static bool read_shape(const char *word, int length, long numbers[3])
{
    char *end = NULL;
    for (int i = 0; i < 3; i++) {
        numbers[i] = strtol(i ? end + 1 : word, &end, 10);
        if (i < 2 && *end != 'x')
            return false;
    }
    return end == word + length;
}

bool size_read(struct size *size, const char *word, int length, struct error *error)
{
    for (int i = 0; i < SIZE_COUNT; i++) {
        *size = sizes[i];
        if (strncasecmp(size->name, word, length) == 0 && size->name[length] == '\0')
            return true;
    }
    long numbers[3];
    if (!read_shape(word, length, numbers))
        return error_input(error,
                           "--size has no \"%.*s\"; there are lab, xao, elt, mcao, morfeo, and "
                           "shapes such as 43x20x1600 (boxes across, their pixels, actuators)",
                           LESSER(length, 64), word);
    long across = numbers[0], box_side = numbers[1], actuators = numbers[2];
    long most_across = (long)sqrt(MAX_SLOPES / 2.0);
    if (across < 2 || across > most_across || box_side < 2 || box_side > MAX_FRAME_SIDE / across ||
        actuators < 1 || actuators > MAX_ACTUATORS)
        return error_input(error,
                           "--size %.*s: a shape has 2 to %ld boxes across, of 2 pixels or more "
                           "and %d at most in all, and 1 to %d actuators",
                           LESSER(length, 64), word, most_across, MAX_FRAME_SIDE, MAX_ACTUATORS);
    *size = (struct size){.side = (int)(across * box_side),
                          .box_side = (int)box_side,
                          .actuators = (int)actuators,
                          .rate_hz = 1000};
    snprintf(size->name, sizeof size->name, "%dx%dx%d", (uint16_t)across, (uint16_t)box_side,
             (uint16_t)actuators);
    return true;
}

static int compare_raster(const void *left, const void *right)
{
    const struct box *a = left, *b = right;
    return a->y != b->y ? a->y - b->y : a->x - b->x;
}

/* From the centre of a square of `span` pixels to that of the box. */
static double radius(const struct box *box, int span)
{
    double x = box->x + (box->width - span) / 2.0, y = box->y + (box->height - span) / 2.0;
    return sqrt(x * x + y * y);
}

static int compare_outer_first(const void *left, const void *right, void *span)
{
    double a = radius(left, *(int *)span), b = radius(right, *(int *)span);
    return a != b ? (a < b) - (a > b) : compare_raster(left, right);
}

int pupil_lay_out(struct box *boxes, int width, int height, int box_side, int count)
{
    int span = LESSER(width, height) / box_side * box_side, lit = 0;
    for (int y = 0; y < span; y += box_side)
        for (int x = 0; x < span; x += box_side) {
            boxes[lit] = (struct box){x, y, box_side, box_side};
            lit += radius(&boxes[lit], span) <= span / 2.0 + RIM * box_side;
        }
    count = count ? LESSER(count, lit) : lit - lit / 10;
    qsort_r(boxes, lit, sizeof *boxes, compare_outer_first, &span);
    qsort(boxes, count, sizeof *boxes, compare_raster);
    for (int i = 0; i < count; i++) {
        boxes[i].x += (width - span) / 2;
        boxes[i].y += (height - span) / 2;
    }
    return count;
}
