/* A pyramid's signal in the linear range, as that of four knife edges under circular modulation:
 *
 *     signal(r) = P(r) sum over r' of P(r') K(r - r') (path(r') - path(r))
 *     K(x, y)   = -(1 / pi x) < cos(mx x) (delta(y) + sin(|my| y) / pi y) > / 2
 *
 * P is the pupil, and < > the mean over the modulation's tilts m. The sum is over cells of half a
 * pixel, since a bump may be no wider than a pixel. */
#include "ao/model/response.h"

#include <stdlib.h>

#define LANES 8 /* of a vector */

struct pyramid {
    struct place corner; /* of the first cell, in pixels */
    int side;            /* cells */
    float *light, *path; /* (side, side): P, and room for a wave times P */
    float *kernels[2];   /* (2 side, 2 side), for x and y: from a pixel's second cell to another */
    struct place *pistons; /* of each point: the sum for a path of 1, or NaN until it is needed */
};

struct cells {
    int left, top, right, bottom; /* the last two are beyond */
};

static double u_log_u(double u)
{
    return u == 0 ? 0 : u * log(fabs(u));
}

/* 1 / pi x, integrated over a cell and averaged over a pixel whose middles are so far apart. */
static double hilbert(double apart)
{
    return (u_log_u(apart + 0.75) - u_log_u(apart + 0.25) - u_log_u(apart - 0.25) +
            u_log_u(apart - 0.75)) /
           M_PI;
}

static double offset_of(const struct pyramid *pyramid, int index)
{
    return (index - pyramid->side) / 2.0 + 0.25;
}

/* For each tilt the kernel is a row times a column. The four quarters of the circle are alike. */
static void make_kernels(const struct pyramid *pyramid, const struct model_sensor *sensor)
{
    int size = 2 * pyramid->side, tilts = 4 + (int)ceil(3 * sensor->modulation);
    double largest = M_PI * sensor->modulation / sensor->radius; /* radians for each pixel */
    float *row = pyramid->path;
    for (int tilt = 0; tilt < tilts; tilt++) {
        double angle = (tilt + 0.5) / tilts * M_PI_2;
        for (int i = 0; i < size; i++)
            row[i] =
                hilbert(offset_of(pyramid, i)) * cos(largest * cos(angle) * offset_of(pyramid, i));
        for (int j = 0; j < size; j++) {
            double y = offset_of(pyramid, j);
            float share =
                ((fabs(y) < 0.5) + sin(largest * sin(angle) * y) / (M_PI * y)) / (4 * tilts);
            for (int i = 0; i < size; i++)
                pyramid->kernels[0][j * size + i] += share * row[i];
        }
    }
    for (int j = 0; j < size; j++)
        for (int i = 0; i < size; i++)
            pyramid->kernels[1][j * size + i] = pyramid->kernels[0][i * size + j];
}

static struct place cell_at(const struct pyramid *pyramid, int column, int row)
{
    return place_step(pyramid->corner, 0.5, (struct place){column + 0.5, row + 0.5});
}

struct pyramid *pyramid_create(const struct model_sensor *sensor, struct error *error)
{
    double radius = sensor->radius;
    for (int i = 0; i < sensor->points; i++)
        radius = fmax(radius, place_distance(sensor->pixels[i], sensor->centre));
    int half = ROUND_UP((int)ceil(radius) + 2, LANES / 4), side = 4 * half;
    size_t cells = (size_t)side * side;
    struct pyramid *pyramid = malloc(sizeof *pyramid);
    float *tables = calloc(10 * cells, sizeof *tables);
    struct place *pistons = malloc(sensor->points * sizeof *pistons);
    if (!pyramid || !tables || !pistons) {
        free(pyramid);
        free(tables);
        free(pistons);
        error_no_memory(error);
        return NULL;
    }
    *pyramid = (struct pyramid){{floor(sensor->centre.x) - half, floor(sensor->centre.y) - half},
                                side,
                                tables,
                                tables + cells,
                                {tables + 2 * cells, tables + 6 * cells},
                                pistons};
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++)
            pyramid->light[row * side + column] =
                response_light(sensor, cell_at(pyramid, column, row), 0.5);
    for (int i = 0; i < sensor->points; i++)
        pistons[i] = PLACE_UNKNOWN;
    make_kernels(pyramid, sensor);
    return pyramid;
}

void pyramid_destroy(struct pyramid *pyramid)
{
    if (!pyramid)
        return;
    free(pyramid->light);
    free(pyramid->pistons);
    free(pyramid);
}

/* `column` and `row` are those of the pixel's second cell. */
VECTORISED static struct place convolve(const struct pyramid *pyramid, const float *image,
                                        struct cells cells, int column, int row)
{
    int side = pyramid->side;
    float x[LANES] = {0}, y[LANES] = {0};
    for (int j = cells.top; j < cells.bottom; j++) {
        size_t first = (size_t)(j - row + side) * 2 * side + side - column;
        const float *of_x = pyramid->kernels[0] + first, *of_y = pyramid->kernels[1] + first;
        const float *values = image + (size_t)j * side;
        for (int i = cells.left; i < cells.right; i += LANES)
            for (int lane = 0; lane < LANES; lane++) {
                x[lane] += of_x[i + lane] * values[i + lane];
                y[lane] += of_y[i + lane] * values[i + lane];
            }
    }
    struct place sum = ORIGIN;
    for (int lane = 0; lane < LANES; lane++)
        sum = (struct place){sum.x + x[lane], sum.y + y[lane]};
    return sum;
}

static int cell_within(const struct pyramid *pyramid, double pixels)
{
    return (int)fmin(fmax(2 * pixels, 0), pyramid->side);
}

/* Returns the cells that it has filled, whose rows are whole lanes. */
static struct cells lay_wave(const struct pyramid *pyramid, const struct wave *wave)
{
    struct place top = place_step(wave->top, -1, pyramid->corner);
    struct cells cells = {cell_within(pyramid, top.x - wave->reach),
                          cell_within(pyramid, top.y - wave->reach),
                          cell_within(pyramid, top.x + wave->reach + 0.5),
                          cell_within(pyramid, top.y + wave->reach + 0.5)};
    int width = ROUND_UP(cells.right - cells.left, LANES);
    cells.left = LESSER(cells.left, pyramid->side - width);
    cells.right = cells.left + width;
    for (int row = cells.top; row < cells.bottom; row++)
        for (int column = cells.left; column < cells.right; column++) {
            int cell = row * pyramid->side + column;
            float light = pyramid->light[cell];
            pyramid->path[cell] =
                light > 0 ? light * wave_at(wave, cell_at(pyramid, column, row)) : 0;
        }
    return cells;
}

static struct place respond(const struct pyramid *pyramid, struct cells cells, struct place pixel,
                            int point)
{
    int side = pyramid->side;
    int column = (int)lround(2 * (pixel.x - pyramid->corner.x)),
        row = (int)lround(2 * (pixel.y - pyramid->corner.y));
    double light = 0, path = 0;
    for (int j = row - 1; j <= row; j++)
        for (int i = column - 1; i <= column; i++) {
            light += pyramid->light[j * side + i] / 4;
            if (j >= cells.top && j < cells.bottom && i >= cells.left && i < cells.right)
                path += pyramid->path[j * side + i] / 4;
        }
    struct place signal =
        place_step(ORIGIN, light, convolve(pyramid, pyramid->path, cells, column, row));
    if (path == 0)
        return signal;
    if (!place_known(pyramid->pistons[point]))
        pyramid->pistons[point] =
            convolve(pyramid, pyramid->light, (struct cells){0, 0, side, side}, column, row);
    return place_step(signal, -path, pyramid->pistons[point]);
}

void pyramid_respond(const struct responder *responder, const struct wave *wave, const int *points,
                     int count, struct place *responses)
{
    struct cells cells = lay_wave(responder->pyramid, wave);
    for (int i = 0; i < count; i++)
        responses[i] =
            respond(responder->pyramid, cells, responder->sensor.pixels[points[i]], points[i]);
}
