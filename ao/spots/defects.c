#include "ao/spots/defects.h"

#include "base/core/common.h"
#include "base/core/random.h"

#include <stdlib.h>
#include <string.h>

#define AROUND 8
#define SPIKE_RATIO 5 /* of its height to the spread of its neighbours; a spot has under 4.5 */
#define LARGEST 1e30F /* leaves room for sums */
#define LINE_SAMPLES 63
#define FLOOR 0.04 /* the quantile of a line that lies between even the fullest images */
#define FLOOR_SAMPLES 255
#define BEND_SAMPLES 2047
#define SMOOTHER 0.85 /* of the usual bend across three lines, at most, is left */
#define FEWEST_LINES 16
#define BANDING_PASSES 3

/* Mirrored at the edges, so that a pixel is never its own neighbour. */
static void gather_around(const struct image *image, int x, int y, float around[AROUND])
{
    int left = clamp_index(abs(x - 1), image->width), up = clamp_index(abs(y - 1), image->height);
    int right = x + 1 < image->width ? x + 1 : left, down = y + 1 < image->height ? y + 1 : up;
    const int xs[AROUND] = {left, x, right, left, right, left, x, right};
    const int ys[AROUND] = {up, up, up, y, y, down, down, down};
    for (int k = 0; k < AROUND; k++)
        around[k] = image_at(image, xs[k], ys[k]);
}

/* By a network, which has no branches to mispredict. */
static void sort_around(float around[AROUND])
{
    static const char pairs[] = "02134657041526370123456724351436123456";
#pragma GCC unroll 19
    for (size_t k = 0; k < sizeof pairs - 1; k += 2) {
        float *a = &around[pairs[k] - '0'], *b = &around[pairs[k + 1] - '0'];
        float low = LESSER(*a, *b), high = GREATER(*a, *b);
        *a = low;
        *b = high;
    }
}

static void fill_in(struct image *image, size_t index)
{
    if (fabsf(image->values[index]) < LARGEST)
        return;
    float around[AROUND];
    gather_around(image, index % image->width, index / image->width, around);
    double sum = 0, count = 0;
    for (int k = 0; k < AROUND; k++)
        if (fabsf(around[k]) < LARGEST) {
            sum += around[k];
            count++;
        }
    if (count)
        image->values[index] = sum / count;
}

/* Forwards and backwards, which carries values into a hole of any size. */
bool defects_fill_holes(struct image *filled, const struct image *image)
{
    if (!image_create(filled, image->width, image->height))
        return false;
    size_t size = image_size(image);
    memcpy(filled->values, image->values, size * sizeof(float));
    for (size_t i = 0; i < size; i++)
        fill_in(filled, i);
    for (size_t i = size; i-- > 0;) {
        fill_in(filled, i);
        if (!(fabsf(filled->values[i]) < LARGEST))
            filled->values[i] = 0;
    }
    return true;
}

static float unless_spike(float value, const float sorted[AROUND])
{
    float low = sorted[1], high = sorted[AROUND - 2];
    bool hot = value - high > SPIKE_RATIO * (high - sorted[0]);
    bool cold = low - value > SPIKE_RATIO * (sorted[AROUND - 1] - low);
    return hot || cold ? (sorted[3] + sorted[4]) / 2 : value;
}

static float median_of_nine(float value, const float sorted[AROUND])
{
    return LESSER(GREATER(value, sorted[3]), sorted[4]);
}

static bool filter_by_rank(struct image *filtered, const struct image *image,
                           float (*choose)(float value, const float sorted[AROUND]))
{
    if (!image_create(filtered, image->width, image->height))
        return false;
    float *to = filtered->values, around[AROUND];
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++) {
            gather_around(image, x, y, around);
            sort_around(around);
            *to++ = choose(image_at(image, x, y), around);
        }
    return true;
}

bool defects_despike(struct image *despiked, const struct image *image)
{
    return filter_by_rank(despiked, image, unless_spike);
}

bool defects_median(struct image *median, const struct image *image)
{
    return filter_by_rank(median, image, median_of_nine);
}

/* The columns of an image, or its rows. */
struct lines {
    float *values;
    int count, length;
    size_t across, along; /* strides */
};

static struct lines columns_of(struct image *image)
{
    return (struct lines){image->values, image->width, image->height, 1, image->width};
}

static struct lines rows_of(struct image *image)
{
    return (struct lines){image->values, image->height, image->width, image->width, 1};
}

/* The usual rise from the line before, and how far the rise usually strays from that. */
static float usual_rise(struct lines lines, int line, float *spread)
{
    float rises[LINE_SAMPLES];
    struct random random = {1};
    for (int k = 0; k < LINE_SAMPLES; k++) {
        const float *at =
            lines.values + line * lines.across + random_below(&random, lines.length) * lines.along;
        rises[k] = *at - *(at - lines.across);
    }
    float usual = values_quantile(rises, LINE_SAMPLES, 0.5);
    *spread = rises[LINE_SAMPLES * 4 / 5] - rises[LINE_SAMPLES / 5];
    return usual;
}

/* Only a rise that is sudden, and the same along the whole line, is the detector's. */
static void level_lines(struct lines lines)
{
    float rises[MAX_FRAME_SIDE] = {0}, spreads[MAX_FRAME_SIDE] = {0}, offset = 0;
    for (int line = 1; line < lines.count; line++)
        rises[line] = usual_rise(lines, line, &spreads[line]);
    for (int line = 1; line < lines.count; line++) {
        float near[5];
        for (int k = 0; k < 5; k++)
            near[k] = rises[clamp_index(line + k - 2, lines.count)];
        float step = rises[line] - values_quantile(near, COUNT_OF(near), 0.5);
        if (LESSER(fabsf(step), fabsf(rises[line])) > 1.5F * spreads[line])
            offset += step;
        for (int k = 0; offset != 0 && k < lines.length; k++)
            lines.values[line * lines.across + k * lines.along] -= offset;
    }
}

/* Amplifiers commonly read half a column, or half a row. */
static struct lines half_of(struct lines lines, bool second)
{
    int first_length = lines.length - lines.length / 2;
    lines.values += second ? first_length * lines.along : 0;
    lines.length = second ? lines.length / 2 : first_length;
    return lines;
}

static void level_halves(struct lines lines)
{
    level_lines(half_of(lines, false));
    if (lines.length > 1)
        level_lines(half_of(lines, true));
}

void defects_level_lines(struct image *image)
{
    level_halves(columns_of(image));
    level_halves(rows_of(image));
}

static float floor_of(struct lines lines, int line)
{
    float sample[FLOOR_SAMPLES];
    struct random random = {1};
    int count = LESSER(lines.length, FLOOR_SAMPLES);
    for (int k = 0; k < count; k++) {
        int at = count == lines.length ? k : (int)random_below(&random, lines.length);
        sample[k] = lines.values[line * lines.across + at * lines.along];
    }
    return values_quantile(sample, count, FLOOR);
}

/* Whether the lines are smoother without their floors. Those of a glow or of fringes make no
 * difference, or a worse one. */
static bool is_banded(struct lines lines, const float *floors)
{
    float before[BEND_SAMPLES], after[BEND_SAMPLES];
    struct random random = {1};
    for (int k = 0; k < BEND_SAMPLES; k++) {
        int line = 1 + random_below(&random, lines.count - 2);
        const float *at =
            lines.values + line * lines.across + random_below(&random, lines.length) * lines.along;
        float bend = 2 * *at - *(at - lines.across) - *(at + lines.across);
        before[k] = fabsf(bend);
        after[k] = fabsf(bend - (2 * floors[line] - floors[line - 1] - floors[line + 1]));
    }
    return values_quantile(after, BEND_SAMPLES, 0.5) <
           SMOOTHER * values_quantile(before, BEND_SAMPLES, 0.5);
}

/* The mean level stays, or half of a line would part from the other. */
static bool remove_bands(struct lines lines)
{
    float floors[MAX_FRAME_SIDE] = {0}, mean = 0;
    for (int line = 0; line < lines.count; line++) {
        floors[line] = floor_of(lines, line);
        mean += floors[line] / lines.count;
    }
    if (!is_banded(lines, floors))
        return false;
    for (int line = 0; line < lines.count; line++)
        for (int k = 0; k < lines.length; k++)
            lines.values[line * lines.across + k * lines.along] -= floors[line] - mean;
    return true;
}

/* In turns, since the rows' bands spoil the columns' floors. Halves have worse floors than whole
 * lines, so they get only what is left. */
void defects_remove_banding(struct image *image)
{
    if (LESSER(image->width, image->height) < FEWEST_LINES)
        return;
    const struct lines both[] = {columns_of(image), rows_of(image)};
    bool changed = true;
    for (int pass = 0; changed && pass < BANDING_PASSES; pass++) {
        changed = false;
        for (int k = 0; k < 2; k++)
            changed |= remove_bands(both[k]);
        for (int k = 0; pass > 0 && k < 4; k++)
            changed |= remove_bands(half_of(both[k / 2], k % 2));
    }
}
