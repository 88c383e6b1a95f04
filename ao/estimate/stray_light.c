#include "ao/estimate/stray_light.h"

#include "base/core/common.h"
#include "base/core/quantile.h"
#include "base/core/running_stats.h"

#include <stdlib.h>
#include <string.h>

#define QUARTILE_STEP 0.451 /* the lower quartile of the step between Gaussians of unit rms */
#define ABOVE_PATTERN 4     /* an island's least height, in units of the fixed pattern */
#define ABOVE_NOISE 0.5     /* and of a frame's noise */
#define LEAST_SHARE 0.002   /* of the pixels; fewer are a cluster of defects */
#define ENOUGH_PIXELS 500   /* whatever the frame's size */
#define LEAST_EXCESS 0.05   /* of the islands' variance over that of their surroundings */
#define LARGEST_RATIO 4     /* so that a few noisy pixels do not decide */
#define SIGNIFICANT 6       /* standard errors */
#define SIDES 4

struct search {
    const struct pixel_statistics *pixels;
    const float *earlier;
    float *mean, *variance; /* NaN at a pixel that was never finite */
    size_t count;
    double noise;
    float *level, *bound; /* for each pixel */
    double *values;
    bool *island;
};

/* Rows from the left and the right, then columns from the top and the bottom. */
struct walk {
    int lines, length;
    ptrdiff_t first, next_line, step;
};

static struct walk walk_from(const struct search *search, int side)
{
    int width = search->pixels->width, height = search->pixels->height;
    const struct walk walks[SIDES] = {{height, width, 0, width, 1},
                                      {height, width, width - 1, width, -1},
                                      {width, height, 0, 1, width},
                                      {width, height, (ptrdiff_t)search->count - width, 1, -width}};
    return walks[side];
}

/* The square of four pixels that begins at `index`, cut off by the frame's edges. */
static size_t corner(const struct search *search, size_t index, int which)
{
    size_t width = search->pixels->width;
    index += which % 2 && (index + 1) % width;
    return index + (which / 2 && index + width < search->count ? width : 0);
}

/* The least of each square, in which hot pixels vanish. Gives an island's least height. */
static double erode(const struct search *search, const float *image, const float *less)
{
    size_t steps = 0;
    for (size_t i = 0; i < search->count; i++)
        search->bound[i] = image[i] - (less ? less[i] : 0);
    for (size_t i = 0; i < search->count; i++) {
        search->level[i] = NAN;
        for (int which = 0; which < 4; which++)
            search->level[i] = fminf(search->level[i], search->bound[corner(search, i, which)]);
        if (i && isfinite(search->bound[i] - search->bound[i - 1]))
            search->values[steps++] = fabsf(search->bound[i] - search->bound[i - 1]);
    }
    double pattern = quantile(search->values, steps, 0.25) / QUARTILE_STEP;
    return fmax(ABOVE_PATTERN * pattern, ABOVE_NOISE * search->noise);
}

/* Marks the islands of `image` less `less`. Gives their pixels, or 0 if there are too few. */
static int find_islands(const struct search *search, const float *image, const float *less)
{
    double least = erode(search, image, less);
    for (size_t i = 0; i < search->count; i++)
        search->bound[i] = -INFINITY;
    for (int side = 0; side < SIDES; side++) {
        struct walk walk = walk_from(search, side);
        for (int line = 0; line < walk.lines; line++) {
            float lowest = INFINITY;
            for (ptrdiff_t k = 0, i = walk.first + line * walk.next_line; k < walk.length;
                 k++, i += walk.step) {
                lowest = fminf(lowest, search->level[i]);
                search->bound[i] = fmaxf(search->bound[i], lowest);
            }
        }
    }
    int squares = 0, pixels = 0;
    memset(search->island, 0, search->count);
    for (size_t i = 0; i < search->count; i++) {
        bool raised = search->level[i] - search->bound[i] > least;
        for (int which = 0; raised && which < 4; which++)
            search->island[corner(search, i, which)] = true;
        squares += raised;
        pixels += search->island[i];
    }
    return squares > fmin(LEAST_SHARE * search->count, ENOUGH_PIXELS) ? pixels : 0;
}

/* Amplifiers differ in their noise, so an island is compared with its noisiest side. */
static void find_surroundings(const struct search *search)
{
    double most = LARGEST_RATIO * LARGEST_RATIO * search->noise * search->noise;
    memset(search->bound, 0, search->count * sizeof *search->bound);
    for (int side = 0; side < SIDES; side++) {
        struct walk walk = walk_from(search, side);
        for (int line = 0; line < walk.lines; line++) {
            struct running_stats variance = {0};
            for (ptrdiff_t k = 0, i = walk.first + line * walk.next_line; k < walk.length;
                 k++, i += walk.step)
                if (search->island[i])
                    search->bound[i] = fmaxf(search->bound[i], (float)variance.mean);
                else
                    running_stats_add(&variance, fmin(search->variance[i], most));
        }
    }
}

/* An island that has no noise in a camera that has some is saturated. */
static bool has_shot_noise(const struct search *search)
{
    struct running_stats ratio = {0};
    find_surroundings(search);
    for (size_t i = 0; i < search->count; i++) {
        double own = search->variance[i], usual = search->bound[i];
        if (search->island[i] && (own > 0 || usual > 0))
            running_stats_add(&ratio, own > 0 ? fmin(own / usual, LARGEST_RATIO) : LARGEST_RATIO);
    }
    double chance = SIGNIFICANT * sqrt(2 / (ratio.count * (search->pixels->frames - 1)));
    return ratio.mean - 1 > fmax(LEAST_EXCESS, chance);
}

/* The earlier dark takes the fixed pattern out, and shows what is new whatever its noise. */
static int count_lit(const struct search *search)
{
    const float *mean = search->mean, *earlier = search->earlier;
    int islands = find_islands(search, mean, NULL);
    if (islands && has_shot_noise(search))
        return islands;
    bool appeared = islands && earlier && !find_islands(search, earlier, NULL);
    int risen = earlier ? find_islands(search, mean, earlier) : 0;
    return risen && (appeared || has_shot_noise(search)) ? risen : 0;
}

bool stray_light_find(const struct pixel_statistics *pixels, const float *earlier, int *lit,
                      struct error *error)
{
    size_t count = pixel_count(pixels), finite = 0;
    struct search search = {pixels,
                            earlier,
                            calloc(count, sizeof(float)),
                            calloc(count, sizeof(float)),
                            count,
                            .level = calloc(count, sizeof(float)),
                            .bound = calloc(count, sizeof(float)),
                            .values = calloc(count, sizeof(double)),
                            .island = calloc(count, sizeof(bool))};
    bool done = search.mean && search.variance && search.level && search.bound && search.values &&
                search.island;
    for (size_t i = 0; done && i < count; i++) {
        const struct running_stats *pixel = pixel_at(pixels, i);
        search.mean[i] = pixel->count ? (float)pixel->mean : NAN;
        search.variance[i] = pixel->count ? (float)running_stats_variance(pixel) : NAN;
        if (isfinite(search.variance[i]))
            search.values[finite++] = search.variance[i];
    }
    search.noise = finite ? sqrt(quantile(search.values, finite, 0.5)) : 0;
    *lit = finite ? count_lit(&search) : 0;
    free(search.mean);
    free(search.variance);
    free(search.level);
    free(search.bound);
    free(search.values);
    free(search.island);
    return done || error_no_memory(error);
}
