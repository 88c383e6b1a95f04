#include "ao/model/influence.h"

#include "ao/linalg/vector.h"
#include "ao/model/response.h"
#include "ao/modes/basis.h"
#include "base/core/parallel.h"

#include <stdlib.h>

#define POINTS_PER_PITCH 3
#define LEAST_ACROSS 32
#define BUMP_COST 2000 /* what an actuator counts for in parallel_run() */

struct drawing {
    struct influence *influence;
    const struct system_model *model;
    struct place direction;
    int across, *points; /* of each cell, or -1 outside the pupil */
};

static bool lay_points(struct drawing *drawing, struct error *error)
{
    struct influence *influence = drawing->influence;
    int across = drawing->across;
    influence->step_m = drawing->model->diameter_m / across;
    influence->places = calloc((size_t)across * across, sizeof *influence->places);
    drawing->points = calloc((size_t)across * across, sizeof *drawing->points);
    if (!influence->places || !drawing->points)
        return error_no_memory(error);
    for (int row = 0; row < across; row++)
        for (int column = 0; column < across; column++) {
            struct place at = {column - (across - 1) / 2.0, row - (across - 1) / 2.0};
            double radius = 2 * place_length(at) / across;
            bool inside = radius <= 1 && radius >= drawing->model->obscuration;
            drawing->points[row * across + column] = inside ? influence->points : -1;
            if (inside)
                influence->places[influence->points++] = place_step(ORIGIN, influence->step_m, at);
        }
    return true;
}

static void put_value(const struct influence *influence, size_t at, int point, double value)
{
    influence->indices[at] = point;
    influence->values[at] = (float)value;
}

static int cell_within(const struct drawing *drawing, double metres)
{
    return (int)fmin(
        fmax(ceil(metres / drawing->influence->step_m + (drawing->across - 1) / 2.0), 0),
        drawing->across);
}

/* Both draw from `at` on, and return the number of values. While there is no room they only count.
 */
static size_t draw_bump(const struct drawing *drawing, const struct model_mirror *mirror,
                        int actuator, size_t at)
{
    const struct influence *influence = drawing->influence;
    size_t count = 0;
    struct affine ray =
        affine_similar(0, 1, ORIGIN, place_step(ORIGIN, mirror->height_m, drawing->direction));
    struct wave wave = wave_of_bump(affine_chain(ray, affine_inverse(model_grid_to_plane(mirror))),
                                    mirror->grid[actuator], mirror->coupling);
    int left = cell_within(drawing, wave.top.x - wave.reach),
        right = cell_within(drawing, wave.top.x + wave.reach);
    int top = cell_within(drawing, wave.top.y - wave.reach),
        bottom = cell_within(drawing, wave.top.y + wave.reach);
    for (int row = top; row < bottom; row++)
        for (int column = left; column < right; column++) {
            int point = drawing->points[row * drawing->across + column];
            if (point < 0 || !(place_distance_squared(influence->places[point], wave.top) <
                               wave.reach * wave.reach))
                continue;
            if (influence->values)
                put_value(influence, at + count, point,
                          mirror->stroke_m * mirror->strengths[actuator] *
                              wave_at(&wave, influence->places[point]));
            count++;
        }
    return count;
}

static size_t draw_shapes(const struct drawing *drawing, const struct model_mirror *mirror,
                          int actuator, size_t at)
{
    const struct influence *influence = drawing->influence;
    for (int point = 0; influence->values && point < influence->points; point++) {
        struct place place =
            place_step(ORIGIN, 2 / drawing->model->diameter_m, influence->places[point]);
        double sum = 0;
        for (int i = 0; i < MODEL_SHAPES; i++)
            sum += model_shape(mirror, actuator, i) * basis_zernike_at(MODEL_FIRST_NOLL + i, place);
        put_value(influence, at + point, point, sum);
    }
    return influence->points;
}

/* While it only counts, each count goes in the place of the next start. */
static bool draw_actuators(void *context, int first, int end)
{
    const struct drawing *drawing = context;
    const struct model_mirror *mirror = drawing->model->mirrors;
    bool draws = drawing->influence->values;
    size_t *starts = drawing->influence->starts;
    for (int actuator = first; actuator < end; actuator++) {
        while (actuator >= mirror->first_actuator + mirror->actuators)
            mirror++;
        int i = actuator - mirror->first_actuator;
        size_t at = draws ? starts[actuator] : 0;
        size_t count = !mirror->has_bumps          ? draw_shapes(drawing, mirror, i, at)
                       : mirror->strengths[i] != 0 ? draw_bump(drawing, mirror, i, at)
                                                   : 0;
        if (!draws)
            starts[actuator + 1] = count;
    }
    return true;
}

static bool draw_all(struct drawing *drawing, struct error *error)
{
    struct influence *influence = drawing->influence;
    size_t *starts = influence->starts;
    parallel_run(influence->actuators, BUMP_COST, draw_actuators, drawing);
    for (int i = 0; i < influence->actuators; i++)
        starts[i + 1] += starts[i];
    influence->indices = calloc(starts[influence->actuators] + 1, sizeof *influence->indices);
    influence->values = calloc(starts[influence->actuators] + 1, sizeof *influence->values);
    if (!influence->indices || !influence->values)
        return error_no_memory(error);
    return parallel_run(influence->actuators, BUMP_COST, draw_actuators, drawing);
}

bool influence_make(struct influence *influence, const struct system_model *model,
                    struct place direction, int across, struct error *error)
{
    *influence = (struct influence){.actuators = model->actuators,
                                    .starts = calloc(model->actuators + 1, sizeof(size_t))};
    struct drawing drawing = {influence, model, direction,
                              .across = across ? across : LEAST_ACROSS};
    for (int i = 0; !across && i < model->mirror_count; i++)
        if (model->mirrors[i].has_bumps)
            drawing.across =
                GREATER(drawing.across, (int)lround(POINTS_PER_PITCH * model->diameter_m /
                                                    model->mirrors[i].pitch_m));
    bool done = (influence->starts || error_no_memory(error)) && lay_points(&drawing, error) &&
                draw_all(&drawing, error);
    free(drawing.points);
    return done;
}

void influence_free(struct influence *influence)
{
    free(influence->places);
    free(influence->starts);
    free(influence->indices);
    free(influence->values);
    *influence = (struct influence){0};
}

static void add_influence(double *path, const struct influence *influence, int actuator,
                          double command)
{
    for (size_t k = influence->starts[actuator]; k < influence->starts[actuator + 1]; k++)
        path[influence->indices[k]] += command * influence->values[k];
}

static double dot_influence(const double *path, const struct influence *influence, int actuator)
{
    double sum = 0;
    for (size_t k = influence->starts[actuator]; k < influence->starts[actuator + 1]; k++)
        sum += path[influence->indices[k]] * influence->values[k];
    return sum / influence->points;
}

static double piston_of(const struct influence *influence, int actuator)
{
    double sum = 0;
    for (size_t k = influence->starts[actuator]; k < influence->starts[actuator + 1]; k++)
        sum += influence->values[k];
    return sum / influence->points;
}

static void remove_piston(double *path, int points)
{
    double sum = 0;
    for (int i = 0; i < points; i++)
        sum += path[i];
    for (int i = 0; i < points; i++)
        path[i] -= sum / points;
}

bool influence_dense(struct matrix *dense, const struct influence *influence, struct error *error)
{
    if (!matrix_zeros(dense, influence->actuators, influence->points, error))
        return false;
    for (int i = 0; i < dense->rows; i++) {
        add_influence(matrix_row(dense, i), influence, i, 1);
        remove_piston(matrix_row(dense, i), dense->columns);
    }
    return true;
}

/* The corners of what an actuator reaches; the wrong way round if nothing. */
struct extent {
    struct place low, high;
    double piston;
};

static struct extent extent_of(const struct influence *influence, int actuator)
{
    struct extent extent = {
        {INFINITY, INFINITY}, {-INFINITY, -INFINITY}, piston_of(influence, actuator)};
    for (size_t k = influence->starts[actuator]; k < influence->starts[actuator + 1]; k++) {
        struct place at = influence->places[influence->indices[k]];
        extent.low = (struct place){LESSER(extent.low.x, at.x), LESSER(extent.low.y, at.y)};
        extent.high = (struct place){GREATER(extent.high.x, at.x), GREATER(extent.high.y, at.y)};
    }
    return extent;
}

struct overlap {
    float *sums;
    size_t stride;
    double scale;
    const struct influence *rows, *columns;
    const struct extent *extents; /* of the columns */
};

static bool overlap_rows(void *context, int first, int end)
{
    const struct overlap *job = context;
    double *path = calloc(job->rows->points, sizeof *path);
    if (!path)
        return false;
    for (int i = first; i < end; i++) {
        struct extent own = extent_of(job->rows, i);
        add_influence(path, job->rows, i, 1);
        for (int j = 0; j < job->columns->actuators; j++) {
            struct extent other = job->extents[j];
            bool meet = own.low.x <= other.high.x && other.low.x <= own.high.x &&
                        own.low.y <= other.high.y && other.low.y <= own.high.y;
            double mean = meet ? dot_influence(path, job->columns, j) : 0;
            job->sums[i * job->stride + j] +=
                (float)(job->scale * (mean - own.piston * other.piston));
        }
        add_influence(path, job->rows, i, -1);
    }
    free(path);
    return true;
}

bool influence_add_overlap(float *sums, size_t stride, double scale, const struct influence *rows,
                           const struct influence *columns, struct error *error)
{
    struct extent *extents = calloc(columns->actuators, sizeof *extents);
    for (int j = 0; extents && j < columns->actuators; j++)
        extents[j] = extent_of(columns, j);
    bool done =
        extents && parallel_run(rows->actuators, columns->actuators, overlap_rows,
                                &(struct overlap){sums, stride, scale, rows, columns, extents});
    free(extents);
    return done || error_no_memory(error);
}

bool influence_zernikes(struct matrix *zernikes, const struct influence *influence, int count,
                        struct error *error)
{
    double radius = 0;
    for (int i = 0; i < influence->points; i++)
        radius = fmax(radius, place_length(influence->places[i]));
    struct matrix shapes;
    bool done = matrix_zeros(&shapes, count, influence->points, error);
    for (int row = 0; done && row < count; row++) {
        for (int i = 0; i < influence->points; i++)
            matrix_row(&shapes, row)[i] = basis_zernike_at(
                MODEL_FIRST_NOLL + row, place_step(ORIGIN, 1 / radius, influence->places[i]));
        remove_piston(matrix_row(&shapes, row), shapes.columns);
    }
    done = done && matrix_orthonormalise(&shapes, 0, NULL, error);
    if (done)
        vector_scale(shapes.values, (int)matrix_count(&shapes), sqrt(influence->points));
    done = done && matrix_zeros(zernikes, shapes.rows, influence->actuators, error);
    for (int row = 0; done && row < shapes.rows; row++)
        for (int i = 0; i < influence->actuators; i++)
            matrix_row(zernikes, row)[i] = dot_influence(matrix_row(&shapes, row), influence, i);
    matrix_free(&shapes);
    return done;
}

double influence_of_random_signs(const struct influence *influence,
                                 const struct model_mirror *mirror)
{
    double variance = 0;
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++) {
        for (size_t k = influence->starts[i]; k < influence->starts[i + 1]; k++)
            variance += (double)influence->values[k] * influence->values[k] / influence->points;
        variance -= pow(piston_of(influence, i), 2);
    }
    return sqrt(variance);
}
