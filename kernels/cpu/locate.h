/* Every Shack-Hartmann method but the bare centre of gravity, with a box in each lane, for a file
 * that has defined TARGET, `vector`, LANES, larger(), smaller() and add_product(). floored.c and
 * correlation.c do the same for one box, in plain C. */
#pragma once

#include "kernels/bracket.h"
#include "kernels/cpu/routines.h"
#include "kernels/peak.h"

typedef int32_t integers __attribute__((vector_size(sizeof(vector))));

#define KEPT_AT_ONCE 7

struct spots {
    const struct exposure *exposure;
    struct alike alike;
    int width, height;
    vector *light, *rest; /* of the scratch */
    vector flux, least, most;
};

SPECIALISED TARGET void measure_light(struct spots *spots)
{
    const vector *light = spots->light;
    vector flux = {0}, least = *light, most = *light;
    for (int y = 0; y < spots->height; y++) {
        vector row = {0};
        for (int x = 0; x < spots->width; x++, light++) {
            row += *light;
            least = smaller(least, *light);
            most = larger(most, *light);
        }
        flux += row;
    }
    spots->flux = flux, spots->least = least, spots->most = most;
}

/* Returns whether any bounds are still apart. Loops over lanes become vectors unless unrolled. */
SPECIALISED TARGET bool narrow(const struct spots *spots, uint32_t rank, float *restrict lows,
                               float *restrict highs)
{
    const float *light = (const float *)spots->light;
    uint32_t middles[LANES], least[LANES], most[LANES] = {0}, fainter[LANES] = {0}, apart = 0;
#pragma GCC unroll 1
    for (int i = 0; i < LANES; i++) {
        middles[i] = bracket_middle((struct bracket){lows[i], highs[i], rank});
        least[i] = UINT32_MAX;
    }
    for (int pixel = 0; pixel < spots->width * spots->height; pixel++, light += LANES) {
#pragma GCC unroll 1
        for (int i = 0; i < LANES; i++) {
            struct tally tally = tally_join((struct tally){least[i], most[i], fainter[i]},
                                            tally_of(light[i], middles[i]));
            least[i] = tally.least, most[i] = tally.most, fainter[i] = tally.fainter;
        }
    }
#pragma GCC unroll 1
    for (int i = 0; i < LANES; i++) {
        struct bracket bracket = bracket_narrow((struct bracket){lows[i], highs[i], rank},
                                                (struct tally){least[i], most[i], fainter[i]});
        lows[i] = bracket.low, highs[i] = bracket.high;
        apart |= bracket.low < bracket.high;
    }
    return apart;
}

/* The next light after the `count` brightest. Each pass keeps the brightest in order, and leaves
 * the others for the next. */
SPECIALISED TARGET vector sift(const struct spots *spots, int count)
{
    const vector *light = spots->light;
    for (;; count -= KEPT_AT_ONCE, light = spots->rest) {
        vector kept[KEPT_AT_ONCE] = {0}, found = {0};
        for (int pixel = 0; pixel < spots->width * spots->height; pixel++) {
            vector falling = light[pixel];
#pragma GCC unroll 8
            for (int k = 0; k < KEPT_AT_ONCE; k++) {
                vector brighter = larger(kept[k], falling);
                falling = smaller(kept[k], falling);
                kept[k] = brighter;
            }
            spots->rest[pixel] = falling;
        }
#pragma GCC unroll 8
        for (int k = 0; k < KEPT_AT_ONCE; k++)
            found = k == count ? kept[k] : found;
        if (count < KEPT_AT_ONCE)
            return found;
    }
}

SPECIALISED TARGET vector floor_of(const struct spots *spots)
{
    const struct sensor_levels *levels = &spots->exposure->levels;
    vector floor = levels->relative * spots->most, low = spots->least;
    int rank = spots->width * spots->height - 1 - levels->brightest;
    if (levels->brightest == 0 || rank < 0)
        return floor;
    if (levels->brightest < 2 * KEPT_AT_ONCE) /* for more, narrowing is quicker */
        return larger(floor, sift(spots, levels->brightest));
    /* A box with infinite light has no slopes, and its bounds start together. */
    vector high = (vector)((integers)spots->most & (spots->flux < INFINITY));
    while (narrow(spots, rank, (float *)&low, (float *)&high)) {
    }
    return larger(floor, low);
}

SPECIALISED TARGET void find_centroids(const struct spots *spots, struct finding *findings)
{
    const float *weights = spots->exposure->sensor->weights;
    vector floor = floor_of(spots), sum = {0}, moment_x = {0}, moment_y = {0};
    if (weights)
        interleave_boxes(spots->exposure, weights, spots->alike, LANES, spots->width,
                         (float *)spots->rest);
    for (int y = 0, at = 0; y < spots->height; y++) {
        vector row = {0}, of_row = {0}, from_centre = row - (float)(spots->width - 1) / 2;
        for (int x = 0; x < spots->width; x++, at++, from_centre += 1) {
            vector light = larger(spots->light[at] - floor, (vector){0});
            light = weights ? light * spots->rest[at] : light;
            row += light;
            of_row = add_product(of_row, light, from_centre);
        }
        sum += row;
        moment_x += of_row;
        moment_y += row * ((float)y - (float)(spots->height - 1) / 2);
    }
    vector x = moment_x / sum, y = moment_y / sum;
    for (int i = 0; i < spots->alike.count; i++)
        findings[i] = (struct finding){spots->flux[i], sum[i] > 0, {x[i], y[i]}};
}

/* Each row has `margin` columns before and after it, from its other end. */
SPECIALISED TARGET void wrap_pattern(const struct spots *spots, int margin, int pitch)
{
    vector *row = spots->rest + margin;
    interleave_boxes(spots->exposure, spots->exposure->sensor->pattern, spots->alike, LANES, pitch,
                     (float *)row);
    for (int y = 0; y < spots->height; y++, row += pitch)
        for (int x = 0; x < margin; x++) {
            row[-1 - x] = row[spots->width - 1 - x];
            row[spots->width + x] = row[x];
        }
}

/* Against the pattern from `corner` on, wrapped round at its last row, and from each next column.
 */
SPECIALISED TARGET void correlate_run(const struct spots *spots, const vector *corner,
                                      int first_row, int pitch, vector sums[SHIFTS_AT_ONCE])
{
    const vector *light = spots->light;
    for (int y = 0, row = first_row; y < spots->height;
         y++, row = row + 1 < spots->height ? row + 1 : 0) {
        const vector *pattern = corner + (ptrdiff_t)row * pitch;
        for (int x = 0; x < spots->width; x++, light++)
#pragma GCC unroll 8
            for (int k = 0; k < SHIFTS_AT_ONCE; k++)
                sums[k] = add_product(sums[k], *light, pattern[x + k]);
    }
}

/* A row for each shift in y, and in it a value for each in x, from the least on. */
struct correlations {
    vector *values;
    int across, down;
};

SPECIALISED TARGET void correlate_rows(const struct spots *spots, struct correlations all,
                                       int first, int apart, int last)
{
    int pitch = spots->width + all.across - 1;
    for (int row = first; row <= last; row += apart)
        for (int column = 0; column < all.across; column += SHIFTS_AT_ONCE) {
            vector sums[SHIFTS_AT_ONCE] = {0};
            correlate_run(spots, spots->rest + column,
                          (spots->height + all.down / 2 - row) % spots->height, pitch, sums);
#pragma GCC unroll 8
            for (int k = 0; k < SHIFTS_AT_ONCE; k++)
                if (column + k < all.across)
                    all.values[(row + 1) * all.across - 1 - column - k] = sums[k];
        }
}

/* As places among the values. In a tie no shift wins, then the first. */
SPECIALISED TARGET integers find_peaks(const vector *values, int across, int down)
{
    integers peaks = (integers){0} + across * down / 2;
    vector best = values[across * down / 2];
    for (int row = 1; row < down - 1; row++)
        for (int at = row * across + 1; at < (row + 1) * across - 1; at++) {
            integers better = values[at] > best;
            peaks = (peaks & ~better) | (at & better);
            best = larger(values[at], best);
        }
    return peaks;
}

SPECIALISED TARGET bool any_at_the_search_limit(integers peaks, struct correlations all)
{
    integers at_limit = (peaks < 2 * all.across) | (peaks >= (all.down - 2) * all.across);
    int32_t any = 0;
    for (int i = 0; i < LANES; i++)
        any |= at_limit[i];
    return any;
}

/* The mean is left out, so that a bright background costs no precision. */
SPECIALISED TARGET void find_shifts(const struct spots *spots, struct finding *findings)
{
    int search = spots->exposure->levels.search, count = spots->width * spots->height;
    int across = peak_span(search, spots->width), down = peak_span(search, spots->height);
    vector mean = spots->flux / (float)count;
    for (int i = 0; i < count; i++)
        spots->light[i] -= mean;
    int pitch = spots->width + across - 1;
    vector *values = spots->rest + (ptrdiff_t)pitch * spots->height + ROW_PIXELS;
    struct correlations all = {values, across, down};
    wrap_pattern(spots, across / 2, pitch);
    correlate_rows(spots, all, 1, 1, down - 2);
    integers peaks = find_peaks(values, across, down);
    if (any_at_the_search_limit(peaks, all)) /* else no step needs the outermost rows */
        correlate_rows(spots, all, 0, down - 1, down - 1);
    for (int i = 0; i < spots->alike.count; i++) {
        const float *peak = (const float *)&values[peaks[i]] + i;
        int x = peaks[i] % across - across / 2, y = peaks[i] / across - down / 2;
        findings[i] = (struct finding){spots->flux[i],
                                       spots->least[i] < spots->most[i],
                                       {(float)x + peak_step(peak, LANES, across * LANES),
                                        (float)y + peak_step(peak, across * LANES, LANES)}};
    }
}

static TARGET void locate(const struct exposure *exposure, struct alike alike, void *scratch,
                          struct finding *findings)
{
    struct box size = alike.boxes->box;
    struct spots spots = {exposure, alike, size.width, size.height, .light = scratch};
    spots.rest = spots.light + (ptrdiff_t)size.width * size.height + ROW_PIXELS;
    interleave_boxes(exposure, NULL, alike, LANES, size.width, scratch);
    measure_light(&spots);
    if (alike.correlates)
        find_shifts(&spots, findings);
    else
        find_centroids(&spots, findings);
}
