#include "ao/tomography/target.h"

#include "ao/linalg/vector.h"
#include "ao/model/influence.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_TO_A_PITCH 1.5 /* points; a small pupil gets more, since more of it is edge */
#define MOST_TO_A_PITCH 3.0
#define AMPLE_ACROSS 48

int target_points_across(const struct system_model *model)
{
    double pitches = 0;
    for (int i = 0; i < model->mirror_count; i++)
        if (model->mirrors[i].has_bumps)
            pitches = fmax(pitches, model->diameter_m / model->mirrors[i].pitch_m);
    return (int)lround(
        fmax(LEAST_TO_A_PITCH * pitches, fmin(MOST_TO_A_PITCH * pitches, AMPLE_ACROSS)));
}

static int count_directions(const struct minimum_variance_request *request)
{
    return request->directions->values ? (int)(array_count(request->directions) / 2) : 1;
}

static struct place direction_at(const struct minimum_variance_request *request, size_t index)
{
    const float *values = request->directions->values;
    return values ? (struct place){values[2 * index] * ARCSEC, values[2 * index + 1] * ARCSEC}
                  : ORIGIN;
}

double target_field(const struct minimum_variance_request *request)
{
    double field = 0;
    for (int i = 0; i < count_directions(request); i++)
        field = fmax(field, place_length(direction_at(request, i)));
    return field;
}

/* Counts the values, and copies them too once there is room. */
static size_t add_column(const struct sparse_columns *sparse, size_t end,
                         const struct influence *influence, int actuator, float weight)
{
    for (size_t k = influence->starts[actuator]; k < influence->starts[actuator + 1]; k++, end++)
        if (sparse->values) {
            sparse->indices[end] = influence->indices[k];
            sparse->values[end] = weight * influence->values[k];
        }
    return end;
}

static void tie_columns(const struct sparse_columns *sparse, const struct influence *influence,
                        const struct minimum_variance_request *request)
{
    size_t count = request->slaves ? array_count(request->slaves) : 0, end = 0;
    const float *ties = count ? request->slaves->values : NULL;
    for (int i = 0; i < sparse->columns; sparse->starts[++i] = end) {
        bool moves = !request->masked || !request->masked[i];
        for (size_t k = 0; k < count; k += 3)
            moves &= (int)ties[k] != i;
        if (moves)
            end = add_column(sparse, end, influence, i, 1);
        for (size_t k = 0; moves && k < count; k += 3)
            if ((int)ties[k + 1] == i && !(request->masked && request->masked[(int)ties[k]]))
                end = add_column(sparse, end, influence, (int)ties[k], ties[k + 2]);
    }
}

static bool make_sparse(struct sparse_columns *sparse, const struct influence *influence,
                        const struct minimum_variance_request *request, struct error *error)
{
    *sparse = (struct sparse_columns){influence->points, influence->actuators,
                                      .starts = calloc(influence->actuators + 1, sizeof(size_t))};
    if (!sparse->starts)
        return error_no_memory(error);
    tie_columns(sparse, influence, request);
    sparse->indices = calloc(sparse->starts[sparse->columns] + 1, sizeof(int));
    sparse->values = calloc(sparse->starts[sparse->columns] + 1, sizeof(float));
    if (!sparse->indices || !sparse->values)
        return error_no_memory(error);
    tie_columns(sparse, influence, request);
    return true;
}

static bool make_view(struct target_view *view, const struct minimum_variance_request *request,
                      struct place direction, struct error *error)
{
    struct influence influence = {0};
    bool done =
        influence_make(&influence, request->model, direction, target_points_across(request->model),
                       error) &&
        rays_of_points(&view->points, influence.places, influence.points, direction, error) &&
        make_sparse(&view->influence, &influence, request, error);
    influence_free(&influence);
    return done;
}

/* A metre of travel costs every mirror the same, so one with few actuators takes all that it can.
 */
static bool set_penalties(struct target *target, const struct system_model *model,
                          struct error *error)
{
    if (!matrix_zeros(&target->penalties, 1, target->actuators, error))
        return false;
    const struct sparse_columns *influence = &target->views->influence;
    double share = model->mirrors[model->main_mirror].pitch_m / model->diameter_m;
    for (const struct model_mirror *mirror = model->mirrors;
         mirror < model->mirrors + model->mirror_count; mirror++) {
        int first = mirror->first_actuator, end = first + mirror->actuators;
        double peak = mirror->has_bumps ? fabs(mirror->stroke_m) : 0;
        for (size_t k = influence->starts[first]; !mirror->has_bumps && k < influence->starts[end];
             k++)
            peak = fmax(peak, fabsf(influence->values[k]));
        for (int i = first; i < end; i++)
            target->penalties.values[i] = peak > 0 ? TARGET_PENALTY * pow(peak * share, 2) : 1;
    }
    return true;
}

static bool make_identity(struct matrix *identity, int size, struct error *error)
{
    bool done = resident_zeros(identity, size, size, error);
    if (done)
        matrix_add_to_diagonal(identity, 1);
    return done;
}

/* From each row. */
static bool remove_piston(const struct matrix *matrix, struct error *error)
{
    struct matrix ones = {0}, sums = {0};
    bool done = matrix_zeros(&ones, 1, matrix->columns, error) &&
                resident_zeros(&sums, matrix->rows, 1, error);
    if (done) {
        vector_fill(ones.values, ones.columns, 1);
        matrix_add_product(&sums, 1, matrix, AS_IS, &ones, TRANSPOSED);
        matrix_add_product(matrix, -1.0 / matrix->columns, &sums, AS_IS, &ones, AS_IS);
    }
    matrix_free(&ones);
    matrix_free(&sums);
    return done;
}

/* It takes the piston out of whatever it multiplies. */
static bool make_centring(struct matrix *centring, int points, struct error *error)
{
    return make_identity(centring, points, error) && remove_piston(centring, error);
}

static bool apply_influence(struct matrix *product, const struct matrix *left,
                            const struct target_view *view, struct error *error)
{
    return resident_zeros(product, left->rows, view->influence.columns, error) &&
           resident_add_sparse_product(product, left, &view->influence, error);
}

/* Over the first `count` views. */
static bool make_metric(struct matrix *metric, struct matrix *inverse, const struct target *target,
                        int count, struct error *error)
{
    int size = target->actuators;
    struct matrix centring = {0}, shapes = {0}, factor = {0};
    bool done = make_centring(&centring, target->points, error) &&
                resident_zeros(metric, size, size, error);
    for (int i = 0; done && i < count; i++) {
        if ((done = apply_influence(&shapes, &centring, &target->views[i], error)))
            matrix_add_product(metric, 1.0 / count / target->points, &shapes, TRANSPOSED, &shapes,
                               AS_IS);
        matrix_free(&shapes);
    }
    if (done)
        resident_add_diagonal(metric, target->penalties.values);
    done = done && matrix_copy(&factor, metric, error) && make_identity(inverse, size, error) &&
           (matrix_solve(&factor, inverse) ||
            error_runtime(error, "the mirrors' influence functions cannot be inverted"));
    matrix_free(&centring);
    matrix_free(&factor);
    return done;
}

bool target_begin(struct target *target, const struct minimum_variance_request *request,
                  struct error *error)
{
    int count = count_directions(request);
    *target = (struct target){calloc(count, sizeof(struct target_view)),
                              .actuators = request->model->actuators};
    bool done = target->views || error_no_memory(error);
    for (int i = 0; done && i < count; i++)
        done = make_view(&target->views[target->view_count++], request, direction_at(request, i),
                         error);
    if (!done)
        return false;
    target->points = target->views->points.count;
    return set_penalties(target, request->model, error) &&
           make_metric(&target->metric, &target->inverse, target, count, error);
}

void target_free(struct target *target)
{
    for (int i = 0; i < target->view_count; i++) {
        rays_free(&target->views[i].points);
        free(target->views[i].influence.starts);
        free(target->views[i].influence.indices);
        free(target->views[i].influence.values);
    }
    free(target->views);
    matrix_free(&target->penalties);
    matrix_free(&target->metric);
    matrix_free(&target->inverse);
}

bool target_covariance(struct matrix *result, const struct target *target,
                       struct covariance *covariance, const struct turbulence *turbulence,
                       double lag, struct error *error)
{
    struct ray_bundle slopes = covariance->rays.slopes;
    struct turbulence shared = *turbulence; /* the mean over points and directions costs no pass */
    for (int i = 0; i < shared.count; i++)
        shared.layers[i].fraction /= (double)target->points * target->view_count;
    bool done = resident_zeros(result, slopes.count, target->actuators, error);
    for (int i = 0; done && i < target->view_count; i++) {
        const struct target_view *view = &target->views[i];
        struct matrix points = {0};
        done =
            resident_zeros(&points, slopes.count, target->points, error) &&
            covariance_add(&points, covariance, &shared, slopes, view->points, lag, false, error) &&
            remove_piston(&points, error) &&
            resident_add_sparse_product(result, &points, &view->influence, error);
        matrix_free(&points);
    }
    return done;
}

/* The variance that the best command takes out of the first view, given its covariance. */
static bool find_fitted(double *fitted, const struct target *target, const struct matrix *paths,
                        const struct matrix *centring, struct error *error)
{
    struct matrix metric = {0}, inverse = {0}, shapes = {0}, stirred = {0}, weighed = {0};
    bool alone = target->view_count == 1;
    bool done = (alone || make_metric(&metric, &inverse, target, 1, error)) &&
                apply_influence(&shapes, centring, target->views, error) &&
                apply_influence(&stirred, paths, target->views, error) &&
                resident_zeros(&weighed, target->points, target->actuators, error);
    if (done)
        matrix_add_product(&weighed, pow(target->points, -2), &shapes, AS_IS,
                           alone ? &target->inverse : &inverse, AS_IS);
    done = done && resident_dot(fitted, &weighed, &stirred, error);
    matrix_free(&metric);
    matrix_free(&inverse);
    matrix_free(&shapes);
    matrix_free(&stirred);
    matrix_free(&weighed);
    return done;
}

bool target_variances(double *whole, double *fitting, const struct target *target,
                      struct covariance *covariance, const struct turbulence *turbulence,
                      struct error *error)
{
    const struct turbulence thin = {
        turbulence->r0_m, turbulence->outer_scale_m, 1, {{.fraction = 1}}};
    struct ray_bundle points = target->views->points;
    struct matrix paths = {0}, centring = {0};
    double sum = 0, fitted = 0;
    bool done = resident_zeros(&paths, points.count, points.count, error) &&
                covariance_add(&paths, covariance, &thin, points, points, 0, false, error) &&
                remove_piston(&paths, error) && make_centring(&centring, points.count, error) &&
                resident_dot(&sum, &paths, &centring, error) &&
                find_fitted(&fitted, target, &paths, &centring, error);
    *whole = sum / points.count + covariance_beyond(covariance, turbulence);
    *fitting = *whole - fitted;
    matrix_free(&paths);
    matrix_free(&centring);
    return done;
}
