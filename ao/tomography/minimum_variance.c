#include "ao/control/prediction.h"
#include "ao/linalg/vector.h"
#include "ao/reconstruct/lasers.h"
#include "ao/tomography/estimator.h"
#include "ao/tomography/smoothing.h"

#include <stdlib.h>

#define DOUBT 1e-3    /* of a slope's variance: no model or calibration is better */
#define DISBELIEF 1e6 /* times a slope's variance, as the noise of what is to be ignored */
#define GIGABYTE 1e9

bool estimator_progress(const struct estimator *work, double fraction, struct error *error)
{
    const struct minimum_variance_request *request = work->request;
    return !request->progress || request->progress(request->context, fraction, error);
}

/* The most that the solver will hold at once. */
static double count_bytes(const struct minimum_variance_request *request)
{
    double slopes = request->model->slopes, actuators = request->model->actuators;
    double points = M_PI / 4 * pow(target_points_across(request->model), 2);
    double past = request->past_frames * actuators, square = actuators * actuators;
    double fitting = 2 * points * points + 3 * points * actuators + 3 * square;
    double solving = slopes * (fmax(slopes, points) + 3 * actuators);
    double predicting = past ? past * (past + 4 * actuators) + 5 * square + solving : 0;
    return sizeof(double) * (2 * square + fmax(fitting, fmax(solving, predicting)));
}

bool minimum_variance_check(const struct minimum_variance_request *request, struct error *error)
{
    double needed = count_bytes(request);
    return needed <= request->memory_bytes ||
           error_input(error,
                       "%d slopes and %d actuators need %.3g GB, but only %.3g GB are free%s",
                       request->model->slopes, request->model->actuators, needed / GIGABYTE,
                       request->memory_bytes / GIGABYTE,
                       request->past_frames ? "; predict from fewer frames" : "");
}

/* Under Kolmogorov's spectrum; 1 for a sensor that sees nothing. */
static double slope_variance(const struct model_sensor *sensor, const struct turbulence *turbulence)
{
    double scale = rays_slope_scale(sensor) * TURBULENCE_WAVELENGTH_M;
    return scale ? 0.162 * scale * scale * turbulence_strength(turbulence) /
                       cbrt(model_point_width(sensor))
                 : 1;
}

static bool list_noise(struct estimator *work, struct error *error)
{
    const struct minimum_variance_request *request = work->request;
    const struct system_model *model = request->model;
    if (!matrix_zeros(&work->noise, 1, model->slopes, error) ||
        !matrix_zeros(&work->doubt, 1, model->slopes, error))
        return false;
    for (const struct model_sensor *sensor = model->sensors;
         sensor < model->sensors + model->sensor_count; sensor++) {
        double variance = slope_variance(sensor, request->turbulence);
        for (int i = sensor->first_slope; i < sensor->first_slope + 2 * sensor->points; i++) {
            work->noise.values[i] =
                fmin(smoothing_noise(work->result->gain) * request->noise[i], DISBELIEF * variance);
            work->doubt.values[i] = DOUBT * variance;
        }
    }
    return true;
}

/* Rows of the slopes' patterns that are not believed, each as large as DISBELIEF says. */
static bool list_disbelieved(struct matrix *patterns, const struct estimator *work,
                             struct error *error)
{
    const struct system_model *model = work->request->model;
    bool done = matrix_zeros(patterns, 0, model->slopes, error);
    for (int i = 0; done && i < model->sensor_count; i++) {
        const struct model_sensor *sensor = &model->sensors[i];
        int first = patterns->rows;
        done = !sensor->height_m ||
               lasers_add_patterns(patterns, sensor->first_slope, sensor->pixels, sensor->points,
                                   work->request->ignores_focus[i], error);
        for (int row = first; row < patterns->rows; row++)
            matrix_scale_row(patterns, row,
                             sqrt(DISBELIEF * sensor->points *
                                  slope_variance(sensor, work->request->turbulence)));
    }
    return done;
}

/* Turns `sides` into the inverse of the slopes' covariance times them. */
static bool divide_by_slopes(struct estimator *work, const struct matrix *sides,
                             struct error *error)
{
    struct ray_bundle slopes = work->covariance.rays.slopes;
    struct matrix square = {0}, patterns = {0};
    bool done = list_disbelieved(&patterns, work, error) &&
                resident_zeros(&square, slopes.count, slopes.count, error) &&
                covariance_add(&square, &work->covariance, work->request->turbulence, slopes,
                               slopes, 0, true, error) &&
                estimator_progress(work, 0.4, error);
    if (done) {
        resident_add_diagonal(&square, work->noise.values);
        resident_add_diagonal(&square, work->doubt.values);
        matrix_add_product(&square, 1, &patterns, TRANSPOSED, &patterns, AS_IS);
        done = matrix_solve(&square, sides) ||
               error_runtime(error, "the slopes' covariance cannot be inverted; check "
                                    "atmosphere.outer_scale_m and the stars' directions");
    }
    matrix_free(&square);
    matrix_free(&patterns);
    return done;
}

/* `solved` times the control matrix gives each slope's weight in the wavefront. */
static bool fill_budget(const struct estimator *work, const struct matrix *crossed,
                        const struct matrix *solved, struct error *error)
{
    struct error_budget *budget = &work->result->budget;
    struct matrix weights = {0};
    double explained = 0;
    bool done = resident_dot(&explained, crossed, &work->control, error) &&
                matrix_zeros(&weights, 1, solved->rows, error);
    if (done) {
        resident_row_dots(weights.values, solved, &work->control);
        budget->noise = vector_dot(weights.values, work->noise.values, weights.columns);
        budget->tomography =
            fmax(work->whole - explained - budget->fitting - budget->noise -
                     vector_dot(weights.values, work->doubt.values, weights.columns),
                 0);
    }
    matrix_free(&weights);
    return done;
}

static bool solve(struct estimator *work, struct error *error)
{
    struct matrix crossed = {0}, solved = {0};
    bool done =
        target_covariance(&crossed, &work->target, &work->covariance, work->request->turbulence, 0,
                          error) &&
        estimator_progress(work, 0.3, error) && matrix_copy(&solved, &crossed, error) &&
        divide_by_slopes(work, &solved, error) && estimator_progress(work, 0.6, error) &&
        matrix_product(&work->control, &solved, AS_IS, &work->target.inverse, AS_IS, error) &&
        fill_budget(work, &crossed, &solved, error);
    matrix_free(&crossed);
    matrix_free(&solved);
    return done;
}

/* A slave's rows are its masters', as the guard will move it. */
static void spread_to_slaves(const struct minimum_variance_request *request, float *rows,
                             size_t columns)
{
    for (size_t k = 0; request->slaves && k < array_count(request->slaves); k += 3) {
        const float *tie = request->slaves->values + k;
        size_t slave = (size_t)tie[0], master = (size_t)tie[1];
        for (size_t i = 0; i < columns && !(request->masked && request->masked[slave]); i++)
            rows[slave * columns + i] += tie[2] * rows[master * columns + i];
    }
}

static bool fetch(const struct estimator *work, struct error *error)
{
    struct minimum_variance *result = work->result;
    size_t actuators = work->control.columns, slopes = work->control.rows;
    if (!matrix_to_array(&result->control, &work->control, TRANSPOSED, error))
        return false;
    spread_to_slaves(work->request, result->control.values, slopes);
    for (size_t i = 0; i < result->prediction.shape[0]; i++)
        spread_to_slaves(work->request, result->prediction.values + i * actuators * actuators,
                         actuators);
    return true;
}

bool minimum_variance_make(struct minimum_variance *result,
                           const struct minimum_variance_request *request, struct error *error)
{
    const struct turbulence *turbulence = request->turbulence;
    struct smoothing smoothing = smoothing_choose(request);
    int past = request->past_frames;
    *result = (struct minimum_variance){.gain = past ? 1 : smoothing.gain,
                                        .budget.delay = smoothing.lag_variance};
    struct estimator work = {request, .result = result};
    bool done =
        minimum_variance_check(request, error) &&
        covariance_begin(&work.covariance, request->model, turbulence, target_field(request),
                         past ? request->delay + prediction_age(past) : 0, error) &&
        target_begin(&work.target, request, error) &&
        target_variances(&work.whole, &result->budget.fitting, &work.target, &work.covariance,
                         turbulence, error) &&
        estimator_progress(&work, 0.1, error) && list_noise(&work, error) && solve(&work, error) &&
        (!past || estimator_predict(&work, error)) && fetch(&work, error);
    covariance_free(&work.covariance);
    target_free(&work.target);
    matrix_free(&work.control);
    matrix_free(&work.noise);
    matrix_free(&work.doubt);
    return done;
}

void minimum_variance_free(struct minimum_variance *result)
{
    array_free(&result->control);
    array_free(&result->prediction);
    array_free(&result->filter);
}
