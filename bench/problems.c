#include "bench/problems.h"

#include <stdlib.h>

#define LASERS 6
#define MIRRORS 3
#define LENSLET_M 0.5
#define MIRROR_STEP_M 4500.0
#define FIELD_ARCSEC 15

static int compare_radii(const void *a, const void *b)
{
    double first = place_distance(*(const struct place *)a, (struct place){0, 0});
    double second = place_distance(*(const struct place *)b, (struct place){0, 0});
    return (first > second) - (first < second);
}

static int compare_rows(const void *a, const void *b)
{
    const struct place *first = a, *second = b;
    return first->y != second->y ? (first->y > second->y) - (first->y < second->y)
                                 : (first->x > second->x) - (first->x < second->x);
}

/* So many points of a square grid, which are nearest to its centre, row by row. */
static struct place *make_disc(int count)
{
    int across = 2 * (int)sqrt(count / M_PI) + 4;
    struct place *places = calloc((size_t)across * across, sizeof *places);
    if (!places)
        return NULL;
    for (int row = 0; row < across; row++)
        for (int column = 0; column < across; column++)
            places[row * across + column] =
                (struct place){column - (across - 1) / 2.0, row - (across - 1) / 2.0};
    qsort(places, (size_t)across * across, sizeof *places, compare_radii);
    qsort(places, count, sizeof *places, compare_rows);
    return places;
}

bool problem_least_squares(struct reconstructor *result, struct reconstructor_request request,
                           int small_mirror_actuators, struct error *error)
{
    int slopes = (int)request.interaction->shape[0], actuators = (int)request.interaction->shape[1];
    int large = actuators - small_mirror_actuators;
    const struct system_layout layout = {
        {{.slopes = slopes}},
        {{"large", .actuators = large}, {"small", large, .actuators = small_mirror_actuators}},
        1,
        small_mirror_actuators ? 2 : 1,
        slopes,
        actuators};
    struct optics optics = {&layout, make_disc(actuators)};
    request.optics = &optics;
    *result = (struct reconstructor){0};
    bool done =
        (optics.places || error_no_memory(error)) && reconstructor_make(result, &request, error);
    optics_free(&optics);
    return done;
}

static struct affine scaling(double scale)
{
    return (struct affine){.xx = scale, .yy = scale};
}

static void add_lasers(struct system_model *model, struct place *lenslets, int points)
{
    for (int i = 0; i < LASERS; i++) {
        double angle = 2 * M_PI * i / LASERS, radius = 2 * FIELD_ARCSEC * ARCSEC;
        model->sensors[model->sensor_count++] =
            (struct model_sensor){.method = SENSOR_CENTROID,
                                  .first_slope = 2 * points * i,
                                  .points = points,
                                  .pixels = lenslets,
                                  .radius = model->diameter_m / 2 / LENSLET_M,
                                  .width = 1,
                                  .to_pupil = scaling(LENSLET_M),
                                  .gain = 1 / (LENSLET_M * ARCSEC),
                                  .star = {radius * cos(angle), radius * sin(angle)},
                                  .height_m = 90000};
    }
}

static void add_mirrors(struct system_model *model, struct place *grid, double *strengths,
                        int count)
{
    for (int i = 0; i < MIRRORS; i++) {
        double height_m = i * MIRROR_STEP_M;
        double pitch_m =
            (model->diameter_m / 2 + height_m * FIELD_ARCSEC * ARCSEC) / sqrt(count / M_PI);
        model->mirrors[model->mirror_count++] =
            (struct model_mirror){.first_actuator = i * count,
                                  .actuators = count,
                                  .has_bumps = true,
                                  .grid = grid,
                                  .strengths = strengths,
                                  .coupling = 0.2,
                                  .stroke_m = 4e-6,
                                  .pitch_m = pitch_m,
                                  .height_m = height_m,
                                  .to_plane = scaling(pitch_m),
                                  .registration = REGISTRATION_NONE};
    }
}

static bool solve_model(struct minimum_variance *result, const struct system_model *model,
                        const double *noise, int past_frames, struct error *error)
{
    static float field[][2] = {
        {0, 0}, {FIELD_ARCSEC, 0}, {-FIELD_ARCSEC, 0}, {0, FIELD_ARCSEC}, {0, -FIELD_ARCSEC}};
    struct turbulence turbulence = {.r0_m = 0.15, .outer_scale_m = 25};
    turbulence_read_layers(&turbulence, &(struct array){0}, 0);
    turbulence_set_speed(&turbulence, 0.015);
    const struct minimum_variance_request request = {
        model,
        &turbulence,
        &(struct array){2, {COUNT_OF(field), 2}, *field, PIXEL_F32},
        noise,
        .delay = 2,
        .past_frames = past_frames,
        .memory_bytes = INFINITY};
    return minimum_variance_make(result, &request, error);
}

bool problem_minimum_variance(struct minimum_variance *result, int slopes, int actuators,
                              int past_frames, struct error *error)
{
    int points = slopes / (2 * LASERS), count = actuators / MIRRORS;
    struct system_model model = {.slopes = 2 * LASERS * points,
                                 .actuators = MIRRORS * count,
                                 .diameter_m = 2 * LENSLET_M * sqrt(points / M_PI),
                                 .knows_diameter = true,
                                 .knows_stroke = true};
    struct place *lenslets = make_disc(points), *grid = make_disc(count);
    struct matrix numbers = {0}; /* the strengths, then the noise */
    *result = (struct minimum_variance){0};
    bool done = ((lenslets && grid) || error_no_memory(error)) &&
                matrix_zeros(&numbers, 1, count + slopes, error);
    for (int i = 0; done && i < numbers.columns; i++)
        numbers.values[i] = i < count ? 1 : 1e-3;
    add_lasers(&model, lenslets, points);
    add_mirrors(&model, grid, numbers.values, count);
    done = done && solve_model(result, &model, numbers.values + count, past_frames, error);
    matrix_free(&numbers);
    free(lenslets);
    free(grid);
    return done;
}
