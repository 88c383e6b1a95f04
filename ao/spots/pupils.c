/* Finds a pyramid's four pupils. Light diffracted between them spoils any threshold, so that gives
 * only a first guess, and each pupil's place comes from a circle fitted to its edge. */
#include "ao/spots/defects.h"
#include "ao/spots/spot_map.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define RAYS 96
#define RAY_STEP_PX 0.25
#define SMALLEST_RADIUS_PX 3
#define ROUNDNESS 0.1 /* of the radius: how far the edge may stray, as a segmented one does */

struct circle {
    point centre;
    double radius;
    double roundness; /* the part of its edge on the chip that lies on the circle */
    double stray;     /* how far most of it does, px */
};

struct cluster {
    double count, squares;
    point sum;
};

static int nearest_pupil(const struct circle *pupils, point at)
{
    int best = 0;
    for (int k = 1; k < PYRAMID_PUPILS; k++)
        if (point_dot(at - pupils[k].centre, at - pupils[k].centre) <
            point_dot(at - pupils[best].centre, at - pupils[best].centre))
            best = k;
    return best;
}

/* Moves each circle onto the pixels above the level that are nearest to it. */
static void gather(struct circle *pupils, const struct image *image, double level)
{
    struct cluster clusters[PYRAMID_PUPILS] = {0};
    int stride = 1 + LESSER(image->width, image->height) / 512;
    for (int y = 0; y < image->height; y += stride)
        for (int x = 0; x < image->width; x += stride)
            if (image_at(image, x, y) > level) {
                struct cluster *cluster = &clusters[nearest_pupil(pupils, x + I * y)];
                cluster->count++;
                cluster->sum += x + I * y;
                cluster->squares += x * x + y * y;
            }
    for (int k = 0; k < PYRAMID_PUPILS; k++) {
        double count = fmax(clusters[k].count, 1);
        point mean = clusters[k].sum / count;
        pupils[k].centre = mean;
        pupils[k].radius = sqrt(2 * fmax(0, clusters[k].squares / count - point_dot(mean, mean)));
    }
}

/* `turn` is the direction of one pupil from the middle of the four. */
static void guess(struct circle *pupils, const struct image *image, double level, point turn)
{
    for (int k = 0; k < PYRAMID_PUPILS; k++)
        pupils[k] = (struct circle){0};
    gather(pupils, image, level); /* all of it goes to the first */
    point middle = pupils[0].centre;
    for (int k = 0; k < PYRAMID_PUPILS; k++, turn *= I)
        pupils[k].centre = middle + turn;
    for (int pass = 0; pass < 4; pass++)
        gather(pupils, image, level);
}

/* Where the light falls most steeply along a ray; NAN if the chip ends first. */
static double find_edge(const struct image *image, const struct circle *circle, point ray,
                        double reach)
{
    if (image_margin(image, circle->centre + (circle->radius + 0.5) * ray) < 0)
        return NAN;
    double half = fmax(0.75, 0.03 * circle->radius), steepest = 0, edge = 0;
    for (int step = 0; step * RAY_STEP_PX <= 2 * reach; step++) {
        double radius = circle->radius - reach + step * RAY_STEP_PX;
        double fall = image_sample(image, circle->centre + (radius - half) * ray) -
                      image_sample(image, circle->centre + (radius + half) * ray);
        if (fall > steepest) {
            steepest = fall;
            edge = radius;
        }
    }
    double weights = 0, moment = 0; /* the middle of the fall, since its top may be flat */
    for (int step = -8; step <= 8; step++) {
        double radius = edge + step * half / 4;
        double fall = image_sample(image, circle->centre + (radius - half) * ray) -
                      image_sample(image, circle->centre + (radius + half) * ray);
        weights += fmax(0, fall - steepest / 2);
        moment += fmax(0, fall - steepest / 2) * radius;
    }
    return steepest > 0 ? moment / weights : 0;
}

/* Steps downhill on the edges' distances from the circle, in which far ones count for little. */
static void fit_edges(struct circle *circle, const point *edges, int count)
{
    double tolerance = fmax(0.75, ROUNDNESS * circle->radius);
    float strays[RAYS];
    for (int pass = 0; pass < 40; pass++) {
        double scale = pass < 10 ? tolerance : tolerance / 2, weights = 0, growth = 0;
        point shift = 0;
        for (int k = 0; k < count; k++) {
            point spoke = edges[k] - circle->centre;
            double off = cabs(spoke) - circle->radius, weight = 1 / (1 + pow(off / scale, 4));
            weights += weight;
            growth += weight * off;
            shift += weight * off * spoke / fmax(cabs(spoke), 1);
            strays[k] = fabs(off);
        }
        circle->centre += shift / weights;
        circle->radius += growth / weights;
    }
    circle->roundness = 0;
    for (int k = 0; k < count; k++)
        circle->roundness += (strays[k] <= tolerance) / (double)count;
    circle->stray = values_quantile(strays, count, 0.75);
}

static bool fit_circle(struct circle *circle, const struct image *image)
{
    for (int pass = 0; pass < 4; pass++) {
        if (circle->radius < SMALLEST_RADIUS_PX || circle->radius > image->width)
            return false;
        point edges[RAYS];
        int count = 0;
        for (int k = 0; k < RAYS; k++) {
            point ray = cexp(2 * M_PI * I * k / RAYS);
            double edge = find_edge(image, circle, ray, fmax(2, 0.35 * circle->radius));
            if (!isnan(edge))
                edges[count++] = circle->centre + edge * ray;
        }
        if (count < RAYS / 3)
            return false;
        fit_edges(circle, edges, count);
    }
    return circle->roundness > 0.7;
}

/* The median around a circle of this many radii. */
static double light_at(const struct image *image, const struct circle *circle, double radii)
{
    float values[RAYS];
    for (int k = 0; k < RAYS; k++)
        values[k] = image_sample(image, circle->centre +
                                            radii * circle->radius * cexp(2 * M_PI * I * k / RAYS));
    return values_quantile(values, RAYS, 0.5);
}

/* A spot or a glow is round too, but fades all the way from its middle. */
static bool has_an_edge(const struct image *image, const struct circle *circle, double noise)
{
    double blur = fmax(0.2, 1.5 / circle->radius), inside = light_at(image, circle, 1 - blur);
    double step = inside - light_at(image, circle, 1 + blur);
    return step > 2 * noise && step > light_at(image, circle, 0.3) - inside;
}

static bool fit_all(struct circle *pupils, const struct image *image, double noise)
{
    for (int k = 0; k < PYRAMID_PUPILS; k++) {
        if (!fit_circle(&pupils[k], image) || !has_an_edge(image, &pupils[k], noise))
            return false;
        for (int other = 0; other < k; other++) {
            double both = pupils[k].radius + pupils[other].radius;
            if (fabs(pupils[k].radius - pupils[other].radius) > 0.06 * both ||
                cabs(pupils[k].centre - pupils[other].centre) < 0.85 * both)
                return false;
        }
    }
    return true;
}

/* Several levels, since a tilt makes the pupils unequally bright. */
static bool locate(struct circle *pupils, const struct image *image, const struct image *smooth,
                   double noise)
{
    static const double levels[] = {0.5, 0.3, 0.65, 0.15, 0.07};
    double dark = image_quantile(smooth, 0.05), bright = image_quantile(smooth, 0.995);
    for (size_t k = 0; k < 2 * COUNT_OF(levels); k++) {
        guess(pupils, smooth, dark + levels[k / 2] * (bright - dark), k % 2 ? 1 : 1 + I);
        if (fit_all(pupils, image, noise))
            return true;
    }
    return false;
}

static int compare_rows(const void *a, const void *b)
{
    double difference = cimag(*(const point *)a) - cimag(*(const point *)b);
    return (difference > 0) - (difference < 0);
}

static void record(struct spot_map *map, const struct circle *pupils)
{
    point *centres = map->pupils;
    for (int k = 0; k < PYRAMID_PUPILS; k++) {
        centres[k] = pupils[k].centre;
        map->diameter_px += 2 * pupils[k].radius / PYRAMID_PUPILS;
    }
    qsort(centres, PYRAMID_PUPILS, sizeof *centres, compare_rows);
    for (int k = 0; k < PYRAMID_PUPILS; k += 2)
        if (creal(centres[k]) > creal(centres[k + 1])) {
            point right = centres[k];
            centres[k] = centres[k + 1];
            centres[k + 1] = right;
        }
}

/* The pixel of each pupil that stands for its centre, and where the centre lies from there. */
struct registration {
    point anchors[PYRAMID_PUPILS], centre;
    double error;
};

static struct registration register_on(const point *centres, point phase)
{
    struct registration result = {0};
    point rests[PYRAMID_PUPILS];
    for (int k = 0; k < PYRAMID_PUPILS; k++) {
        result.anchors[k] = point_round(centres[k] - phase);
        rests[k] = centres[k] - result.anchors[k];
        result.centre += rests[k] / PYRAMID_PUPILS;
        for (int other = 0; other < k; other++)
            result.error = fmax(result.error, cabs(rests[k] - rests[other]));
    }
    return result;
}

/* Rounding each centre by itself would put 11.49 and 35.51 a whole pixel out of step. */
static struct registration register_pupils(const point *centres)
{
    struct registration best = {.error = INFINITY};
    for (int y = 0; y < 10; y++)
        for (int x = 0; x < 10; x++) {
            struct registration tried = register_on(centres, (x + I * y) / 10);
            if (tried.error < best.error)
                best = tried;
        }
    return best;
}

/* The mean of the four pupils at this place, or NAN if one is off the chip or in another's. */
static double common_light(const struct image *image, const struct registration *registration,
                           point offset)
{
    double sum = 0;
    for (int k = 0; k < PYRAMID_PUPILS; k++) {
        point at = registration->anchors[k] + offset;
        if (image_margin(image, at) < 0)
            return NAN;
        for (int other = 0; other < PYRAMID_PUPILS; other++)
            if (other != k && cabs(at - registration->anchors[other] - registration->centre) <=
                                  cabs(offset - registration->centre))
                return NAN;
        sum += image_sample(image, at);
    }
    return sum / PYRAMID_PUPILS;
}

/* `common` has its middle at the anchors. */
static bool list_pixels(struct spot_map *map, const struct image *common,
                        const struct registration *registration, double least)
{
    int count = 0, reach = common->width / 2;
    for (size_t i = 0; i < image_size(common); i++)
        count += common->values[i] >= least;
    map->box_count = PYRAMID_PUPILS * count;
    struct box *box = map->boxes = calloc(map->box_count + 1, sizeof *map->boxes);
    for (int k = 0; box && k < PYRAMID_PUPILS; k++)
        for (int y = 0; y < common->height; y++)
            for (int x = 0; x < common->width; x++)
                if (image_at(common, x, y) >= least)
                    *box++ = (struct box){(int)creal(registration->anchors[k]) + x - reach,
                                          (int)cimag(registration->anchors[k]) + y - reach, 1, 1};
    return map->boxes;
}

static bool choose_pixels(struct spot_map *map, const struct image *image, double radius,
                          double light_fraction)
{
    struct registration registration = register_pupils(map->pupils);
    map->misregistration_px = registration.error;
    int reach = (int)radius + 2;
    struct image common;
    if (!image_create(&common, 2 * reach + 1, 2 * reach + 1))
        return false;
    float *to = common.values;
    for (int y = -reach; y <= reach; y++)
        for (int x = -reach; x <= reach; x++)
            *to++ = cabs(x + I * y - registration.centre) <= radius
                        ? common_light(image, &registration, x + I * y)
                        : NAN;
    double dark = image_quantile(image, 0.02), lit = image_quantile(&common, 0.75);
    bool done = list_pixels(map, &common, &registration,
                            light_fraction > 0 ? dark + light_fraction * (lit - dark) : -INFINITY);
    free(common.values);
    return done;
}

bool pupils_find(struct spot_map *map, const struct image *frame, double light_fraction,
                 struct error *error)
{
    struct image despiked = {0}, median = {0}, smooth = {0};
    struct circle pupils[PYRAMID_PUPILS];
    double noise = image_noise(frame), stray = 0;
    bool done = defects_despike(&despiked, frame) && defects_median(&median, frame) &&
                image_blur(&smooth, &median, 1);
    bool found = done && (locate(pupils, &despiked, &smooth, noise / 2) ||
                          locate(pupils, &smooth, &smooth, noise / 2));
    if (found) {
        record(map, pupils);
        for (int k = 0; k < PYRAMID_PUPILS; k++)
            stray += pupils[k].stray / PYRAMID_PUPILS;
        done = choose_pixels(map, &despiked, map->diameter_px / 2 + stray, light_fraction);
    }
    free(despiked.values);
    free(median.values);
    free(smooth.values);
    if (!done)
        return error_no_memory(error);
    return found || error_runtime(error, "no pupils: the frame does not show four round pupils of "
                                         "one size; check the light, centre it on the pyramid's "
                                         "tip, and modulate more widely while they are found");
}
