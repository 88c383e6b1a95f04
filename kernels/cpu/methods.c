#include "kernels/cpu/methods.h"

#include "base/core/dot.h"

static bool is_small(const struct box *box)
{
    return GREATER(box->width, box->height) <= LARGEST_SIDE;
}

size_t methods_scratch_floats(const struct engine *engine)
{
    size_t largest = 0, of_vectors = 0;
    for (int i = 0; i < engine->stream_count; i++) {
        const struct stream_box *box = &engine->stream[i];
        bool correlates = engine_method(engine, box->sensor)->correlates;
        size_t margin = correlates ? correlation_margin(CORRELATION_MAX_SEARCH) : 0;
        largest = GREATER(largest, (box->box.width + margin) * (box->box.height + margin + 1));
        if (is_small(&box->box))
            of_vectors = GREATER(of_vectors, alike_scratch_pixels(box->box.width, box->box.height));
    }
    return GREATER(2 * (largest + DOT_LANES), of_vectors * MOST_LANES);
}

static struct spot copy_spot(const struct exposure *exposure, struct box box, int margin,
                             float *scratch)
{
    struct spot spot = {box, scratch, box.width + margin, .least = INFINITY};
    for (int y = 0; y < box.height; y++, scratch += spot.pitch)
        for (int x = 0; x < box.width; x++) {
            float light =
                (float)exposure_light(exposure, (size_t)(box.y + y) * exposure->width + box.x + x);
            scratch[x] = light;
            spot.flux += light;
            spot.least = LESSER(spot.least, light);
            spot.most = GREATER(spot.most, light);
        }
    return spot;
}

static struct finding locate_one(const struct exposure *exposure, struct alike one, float *scratch)
{
    int margin = one.correlates ? correlation_margin(exposure->levels.search) : 0;
    struct spot spot = copy_spot(exposure, one.boxes->box, margin, scratch);
    struct finding finding = {.flux = spot.flux};
    finding.found =
        spot.flux > exposure->levels.min_flux && !isinf(spot.flux) &&
        (one.correlates ? correlation_shift : floored_centroid)(exposure, &spot, finding.place);
    return finding;
}

/* How many boxes from the first on can go side by side, or 1. */
static int count_alike(const struct routines *routines, const struct exposure *exposure,
                       struct span boxes)
{
    const struct stream_box *first = &exposure->stream[boxes.first];
    int most = is_small(&first->box) && exposure->width >= ROW_PIXELS ? routines->lanes : 1,
        count = 1;
    while (count < LESSER(most, boxes.end - boxes.first) &&
           first[count].box.width == first->box.width &&
           first[count].box.height == first->box.height)
        count++;
    return count;
}

/* Infinite light spoils the slopes, rather than pass for none. */
static void write_slopes(const struct exposure *exposure, const struct finding *finding,
                         ptrdiff_t box, float *slopes)
{
    bool lit = finding->found && finding->flux > exposure->levels.min_flux;
    for (int axis = 0; axis < 2; axis++)
        slopes[2 * box + axis] =
            isinf(finding->flux) ? NAN
            : lit ? finding->place[axis] - exposure->sensor->reference[2 * box + axis]
                  : 0;
}

static double measure_spots(const struct measurer *measurer, const struct exposure *exposure,
                            struct span boxes, bool correlates)
{
    double flux = 0;
    while (boxes.first < boxes.end) {
        struct alike alike = {&exposure->stream[boxes.first],
                              count_alike(measurer->routines, exposure, boxes), correlates};
        struct finding findings[MOST_LANES];
        if (alike.count > 1)
            measurer->routines->locate(exposure, alike, measurer->scratch, findings);
        else
            *findings = locate_one(exposure, alike, measurer->scratch);
        for (int i = 0; i < alike.count; i++) {
            write_slopes(exposure, &findings[i], boxes.first++, measurer->slopes);
            flux += findings[i].flux;
        }
    }
    return flux;
}

/* A pyramid's pair of values before their division. Returns their light. */
static double compare_pupils(const struct exposure *exposure, const struct pupil_pixels *pixels,
                             float values[2])
{
    double a = exposure_light(exposure, pixels->at[0]), b = exposure_light(exposure, pixels->at[1]);
    bool alone = pixels->at[2] < 0;
    double c = alone ? 0 : exposure_light(exposure, pixels->at[2]);
    double d = alone ? 0 : exposure_light(exposure, pixels->at[3]);
    values[0] = (float)(alone ? a : b + d - a - c);
    values[1] = (float)(alone ? b : c + d - a - b);
    return a + b + c + d;
}

static double compare_all(const struct engine *engine, const struct exposure *exposure,
                          struct span boxes, float *slopes)
{
    double flux = 0;
    float unwanted[2];
    for (ptrdiff_t i = boxes.first; i < boxes.end; i++)
        flux +=
            compare_pupils(exposure, &engine->pupil_pixels[i], slopes ? &slopes[2 * i] : unwanted);
    return flux;
}

/* The run of the same sensor's boxes that this one lies in. */
static struct span run_about(const struct stream_box *stream, int box, struct span within)
{
    struct span run = {box, box + 1};
    while (run.first > within.first && stream[run.first - 1].sensor == stream[box].sensor)
        run.first--;
    while (run.end < within.end && stream[run.end].sensor == stream[box].sensor)
        run.end++;
    return run;
}

/* A thread that has only a part of the pyramid adds up the rest too, rather than wait for others.
 */
static double measure_pyramid(const struct measurer *measurer, const struct exposure *exposure,
                              struct span boxes)
{
    const struct engine *engine = measurer->engine;
    double flux = compare_all(engine, exposure, boxes, measurer->slopes);
    if (engine->pyramid.in_use)
        return flux;
    struct span all =
        run_about(engine->stream, boxes.first, (struct span){0, engine->stream_count});
    double whole = flux +
                   compare_all(engine, exposure, (struct span){all.first, boxes.first}, NULL) +
                   compare_all(engine, exposure, (struct span){boxes.end, all.end}, NULL);
    double mean =
        PYRAMID_PUPILS * whole / engine->spec.sensors[engine->stream[boxes.first].sensor].box_count;
    for (int i = 2 * boxes.first; i < 2 * boxes.end; i++)
        measurer->slopes[i] =
            mean > exposure->levels.min_flux
                ? (float)(measurer->slopes[i] / mean - exposure->sensor->reference[i])
                : 0;
    return flux;
}

static double measure_run(const struct measurer *measurer, const struct exposure *exposure,
                          struct span boxes, enum sensor_method method)
{
    switch (method) {
    case SENSOR_CENTROID:
        return sensor_is_plain(&exposure->levels, exposure->sensor->weights)
                   ? measurer->routines->measure(exposure, boxes, measurer->slopes)
                   : measure_spots(measurer, exposure, boxes, false);
    case SENSOR_CORRELATION:
        return measure_spots(measurer, exposure, boxes, true);
    case SENSOR_PYRAMID_SLOPES:
    case SENSOR_PYRAMID_PIXELS:
        return measure_pyramid(measurer, exposure, boxes);
    }
    return NAN;
}

void methods_measure(const struct measurer *measurer, struct exposure exposure, struct span boxes,
                     float fluxes[MAX_SENSORS])
{
    const struct engine_spec *spec = &measurer->engine->spec;
    double sums[MAX_SENSORS] = {0};
    for (ptrdiff_t i = 2L * boxes.first; !exposure.pixels && i < 2L * boxes.end; i++)
        measurer->slopes[i] = exposure.sensor->reference[i];
    while (exposure.pixels && boxes.first < boxes.end) {
        struct span run =
            spec->sensor_count > 1 ? run_about(exposure.stream, boxes.first, boxes) : boxes;
        int sensor = exposure.stream[run.first].sensor;
        exposure.levels = exposure.sensor->levels[sensor];
        sums[sensor] += measure_run(measurer, &exposure, run, spec->sensors[sensor].method);
        boxes.first = run.end;
    }
    for (int sensor = 0; sensor < MAX_SENSORS; sensor++)
        fluxes[sensor] = (float)sums[sensor];
}
