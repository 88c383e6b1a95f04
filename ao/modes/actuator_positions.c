#include "ao/modes/actuator_positions.h"

#include "base/core/common.h"
#include "base/core/parallel.h"
#include "base/core/quantile.h"

#include <stdlib.h>

#define FLOOR_OF_QUARTILE 6  /* of the slopes' lengths, which is 4.5 times the noise */
#define FLOOR_OF_PEAK 0.03   /* under this, a response is too far out to point at its actuator */
#define PEAK_OF_FLOOR 1.25   /* for a response to stand out */
#define PULL_TO_MIDDLE 0.005 /* decides where the lines are parallel */
#define MOST_FOR_PITCH 512   /* actuators, whose nearest neighbours are sought */

int actuator_positions_count_known(const struct place *places, int actuators)
{
    int count = 0;
    for (int i = 0; i < actuators; i++)
        count += place_known(places[i]);
    return count;
}

struct place actuator_positions_middle(const struct place *places, int actuators)
{
    struct place low = PLACE_UNKNOWN, high = PLACE_UNKNOWN;
    for (int i = 0; i < actuators; i++) {
        low = (struct place){fmin(low.x, places[i].x), fmin(low.y, places[i].y)};
        high = (struct place){fmax(high.x, places[i].x), fmax(high.y, places[i].y)};
    }
    return (struct place){(low.x + high.x) / 2, (low.y + high.y) / 2};
}

int actuator_positions_nearest(const struct place *places, int actuators, struct place to)
{
    int nearest = -1;
    double least = INFINITY;
    for (int i = 0; i < actuators; i++)
        if (place_distance(places[i], to) < least) {
            least = place_distance(places[i], to);
            nearest = i;
        }
    return nearest;
}

void actuator_positions_normalise(struct place *places, int actuators)
{
    struct place middle = actuator_positions_middle(places, actuators);
    double radius = 1e-30;
    for (int i = 0; i < actuators; i++)
        radius = fmax(radius, place_distance(places[i], middle));
    for (int i = 0; i < actuators; i++)
        places[i] =
            (struct place){(places[i].x - middle.x) / radius, (places[i].y - middle.y) / radius};
}

void actuator_positions_from_cells(struct place *places, int actuators, const int *cells,
                                   int columns)
{
    for (int i = 0; i < actuators; i++) {
        int row = cells[i] / columns;
        places[i] = (struct place){cells[i] % columns, row};
    }
    actuator_positions_normalise(places, actuators);
}

/* One actuator's response at the points that have light. */
struct field {
    int count;
    int *points;
    struct place *slopes;
    double *lengths;
};

static void find_lit_points(struct field *field, const struct array *interaction,
                            const struct layout_sensor *sensor)
{
    for (int point = 0; point < layout_points(sensor); point++) {
        bool lit = false;
        for (size_t i = 0; i < interaction->shape[1] && !lit; i++) {
            struct place slope = actuator_response_at(interaction, (int)i, sensor, point);
            lit = slope.x != 0 || slope.y != 0;
        }
        if (lit)
            field->points[field->count++] = point;
    }
}

/* The slopes of a bump all point at its top, so the actuator is where their lines meet. Unlike the
 * middle of the response, that also holds at the pupil's edge and beyond it. */
static struct place meet_lines(const struct field *field, const struct box *boxes, double floor)
{
    double xx = 0, xy = 0, yy = 0, x = 0, y = 0;
    for (int i = 0; i < field->count; i++) {
        struct place slope = field->slopes[i], point = place_of_box(boxes[field->points[i]]);
        double length = place_length(slope), weight = length - floor;
        if (weight <= 0)
            continue;
        struct place normal = {-slope.y / length, slope.x / length};
        double a = weight * (normal.x * normal.x + PULL_TO_MIDDLE);
        double b = weight * normal.x * normal.y;
        double c = weight * (normal.y * normal.y + PULL_TO_MIDDLE);
        xx += a;
        xy += b;
        yy += c;
        x += a * point.x + b * point.y;
        y += b * point.x + c * point.y;
    }
    double determinant = xx * yy - xy * xy;
    return (struct place){(yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant};
}

static struct place locate(struct field *field, const struct array *interaction, int actuator,
                           const struct layout_sensor *sensor)
{
    double peak = 0;
    for (int i = 0; i < field->count; i++) {
        field->slopes[i] = actuator_response_at(interaction, actuator, sensor, field->points[i]);
        field->lengths[i] = place_length(field->slopes[i]);
        peak = fmax(peak, field->lengths[i]);
    }
    double floor = fmax(FLOOR_OF_QUARTILE * quantile(field->lengths, field->count, 0.25),
                        FLOOR_OF_PEAK * peak);
    return peak > PEAK_OF_FLOOR * floor ? meet_lines(field, sensor->boxes, floor) : PLACE_UNKNOWN;
}

struct locating {
    struct field field; /* with the points alone */
    struct place *places;
    const struct array *interaction;
    int first_actuator;
    const struct layout_sensor *sensor;
};

static bool locate_some(void *context, int first, int end)
{
    const struct locating *job = context;
    struct field field = job->field;
    field.slopes = calloc(field.count + 1, sizeof *field.slopes);
    field.lengths = calloc(field.count + 1, sizeof *field.lengths);
    bool done = field.slopes && field.lengths;
    for (int i = first; done && i < end; i++)
        job->places[i] = locate(&field, job->interaction, job->first_actuator + i, job->sensor);
    free(field.slopes);
    free(field.lengths);
    return done;
}

bool actuator_positions_in_pixels(struct place *places, int actuators,
                                  const struct array *interaction, int first_actuator,
                                  const struct layout_sensor *sensor, struct error *error)
{
    struct field field = {.points = calloc(layout_points(sensor), sizeof *field.points)};
    if (field.points)
        find_lit_points(&field, interaction, sensor);
    bool done = field.points && parallel_run(actuators, field.count, locate_some,
                                             &(struct locating){field, places, interaction,
                                                                first_actuator, sensor});
    free(field.points);
    return done || error_no_memory(error);
}

bool actuator_positions_from_response(struct place *places, int actuators,
                                      const struct array *interaction, int first_actuator,
                                      const struct layout_sensor *sensor, struct error *error)
{
    if (!actuator_positions_in_pixels(places, actuators, interaction, first_actuator, sensor,
                                      error))
        return false;
    if (actuator_positions_count_known(places, actuators) < GREATER(MIN_PLACED, actuators / 3))
        for (int i = 0; i < actuators; i++)
            places[i] = PLACE_UNKNOWN;
    actuator_positions_normalise(places, actuators);
    return true;
}

bool actuator_positions_pitch(const struct place *places, int actuators, double *pitch,
                              struct error *error)
{
    double *nearest = calloc(actuators, sizeof *nearest);
    if (!nearest)
        return error_no_memory(error);
    int step = 1 + actuator_positions_count_known(places, actuators) / MOST_FOR_PITCH;
    int count = 0, known = 0;
    for (int i = 0; i < actuators; i++) {
        if (!place_known(places[i]) || known++ % step)
            continue;
        double least = INFINITY;
        for (int other = 0; other < actuators; other++) {
            double square = place_distance_squared(places[i], places[other]);
            if (other != i && square < least)
                least = square;
        }
        if (isfinite(least))
            nearest[count++] = least;
    }
    *pitch = sqrt(quantile(nearest, count, 0.5));
    free(nearest);
    return true;
}
