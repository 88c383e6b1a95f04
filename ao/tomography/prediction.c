/* The best command, from the estimates u = control y of several frames:
 *
 *     newest x (u[n] + the sum over k of prediction[k] u[n - age k])
 *
 * Keeping the past as estimates rather than slopes makes every matrix (actuators, actuators), and
 * lets a new model go on from the old one's past. The newest frame gets a number rather than a
 * matrix, so that the loop's one product is u itself. That loses about 1% of the variance. */
#include "ao/control/prediction.h"

#include "ao/tomography/estimator.h"

#include <stdlib.h>

#define LEAST_NEWEST 0.05 /* since the others are divided by it */
#define ROUNDING 1e-5     /* of an estimate's rms: what the loop's single precision leaves */

/* Covariances, all resident. The past's rows are frame by frame. */
struct regression {
    struct estimator *work;
    int frames, size;
    struct matrix newest, past;           /* each with itself; the past's upper triangle */
    struct matrix past_newest;            /* (frames x size, size) */
    struct matrix newest_goal, past_goal; /* with the best command */
    struct matrix noise, doubt;           /* of one estimate */
};

/* Of the estimates in one frame with those `lag` later: from the air, or else from each slope's
 * `variances`. */
static bool relate_estimates(struct matrix *block, struct estimator *work,
                             const struct matrix *variances, int lag, struct error *error)
{
    struct ray_bundle slopes = work->covariance.rays.slopes;
    struct matrix square = {0}, half = {0};
    bool done = resident_zeros(&square, slopes.count, slopes.count, error) &&
                (variances || covariance_add(&square, &work->covariance, work->request->turbulence,
                                             slopes, slopes, lag, false, error));
    if (done && variances)
        resident_add_diagonal(&square, variances->values);
    done = done && matrix_product(&half, &square, AS_IS, &work->control, AS_IS, error) &&
           matrix_product(block, &work->control, TRANSPOSED, &half, AS_IS, error);
    matrix_free(&square);
    matrix_free(&half);
    return done;
}

/* Without it, what no estimate ever holds, such as piston, would make the covariance singular. */
static bool add_rounding(const struct matrix *block, const struct estimator *work,
                         struct error *error)
{
    const struct matrix *penalties = &work->target.penalties;
    struct matrix floors = {0};
    bool done = matrix_copy(&floors, penalties, error);
    for (int i = 0; done && i < floors.columns; i++)
        floors.values[i] =
            ROUNDING * ROUNDING * work->whole / penalties->values[i] * TARGET_PENALTY;
    if (done)
        resident_add_diagonal(block, floors.values);
    matrix_free(&floors);
    return done;
}

static bool add_lag(struct regression *fit, int lag, struct error *error)
{
    struct estimator *work = fit->work;
    struct matrix block = {0};
    bool done = true;
    for (int newer = 0; newer <= fit->frames; newer++)
        for (int older = newer; done && older <= fit->frames; older++) {
            if (prediction_age(older) - prediction_age(newer) != lag)
                continue;
            if (!block.values) {
                if (!(done = relate_estimates(&block, work, NULL, lag, error) &&
                             (lag || add_rounding(&block, work, error))))
                    break;
                resident_add_block(&block, 0, 0, lag == 0, &fit->noise, AS_IS);
                resident_add_block(&block, 0, 0, lag == 0, &fit->doubt, AS_IS);
            }
            if (newer)
                resident_add_block(&fit->past, (newer - 1) * fit->size, (older - 1) * fit->size, 1,
                                   &block, TRANSPOSED);
            else
                resident_add_block(older ? &fit->past_newest : &fit->newest,
                                   older ? (older - 1) * fit->size : 0, 0, 1, &block, AS_IS);
        }
    matrix_free(&block);
    return done;
}

static bool add_goal(struct regression *fit, int number, struct error *error)
{
    struct estimator *work = fit->work;
    struct matrix crossed = {0}, weighed = {0};
    struct matrix rows = number ? matrix_rows(&fit->past_goal, (number - 1) * fit->size, fit->size)
                                : fit->newest_goal;
    bool done =
        target_covariance(&crossed, &work->target, &work->covariance, work->request->turbulence,
                          work->request->delay + prediction_age(number), error) &&
        matrix_product(&weighed, &work->control, TRANSPOSED, &crossed, AS_IS, error);
    if (done)
        matrix_add_product(&rows, 1, &weighed, AS_IS, &work->target.inverse, AS_IS);
    matrix_free(&crossed);
    matrix_free(&weighed);
    return done;
}

static bool fill(struct regression *fit, struct error *error)
{
    int size = fit->size, all = fit->frames * size, oldest = prediction_age(fit->frames);
    bool done = relate_estimates(&fit->noise, fit->work, &fit->work->noise, 0, error) &&
                relate_estimates(&fit->doubt, fit->work, &fit->work->doubt, 0, error) &&
                resident_zeros(&fit->newest, size, size, error) &&
                resident_zeros(&fit->newest_goal, size, size, error) &&
                resident_zeros(&fit->past, all, all, error) &&
                resident_zeros(&fit->past_newest, all, size, error) &&
                resident_zeros(&fit->past_goal, all, size, error);
    for (int lag = 0; done && lag <= oldest; lag++)
        done = add_lag(fit, lag, error) &&
               estimator_progress(fit->work, 0.6 + 0.2 * lag / oldest, error);
    for (int number = 0; done && number <= fit->frames; number++)
        done = add_goal(fit, number, error) && estimator_progress(fit->work, 0.8, error);
    return done;
}

/* The variance of the wavefront that `a` and `b`, whose columns are commands, have in common. */
static bool weigh(double *variance, const struct regression *fit, const struct matrix *a,
                  const struct matrix *b, struct error *error)
{
    struct matrix product = {0};
    bool done = matrix_product(&product, a, TRANSPOSED, b, AS_IS, error) &&
                resident_dot(variance, &product, &fit->work->target.metric, error);
    matrix_free(&product);
    return done;
}

/* What reaches the wavefront of an error that is new in each estimate. */
static bool find_noise(double *noise, const struct regression *fit, const struct matrix *white,
                       const struct matrix *weights, double newest, struct error *error)
{
    bool done = resident_dot(noise, white, &fit->work->target.metric, error);
    *noise *= newest * newest;
    for (int i = 0; done && i < fit->frames; i++) {
        struct matrix rows = matrix_rows(weights, i * fit->size, fit->size), stirred = {0};
        double part = 0;
        done = matrix_product(&stirred, white, AS_IS, &rows, AS_IS, error) &&
               weigh(&part, fit, &rows, &stirred, error);
        *noise += part;
        matrix_free(&stirred);
    }
    return done;
}

/* The past may show what one frame cannot, so the tomography's part can only fall. */
static void correct_budget(const struct estimator *work, double explained, double noise)
{
    struct error_budget *budget = &work->result->budget;
    double rest = fmax(work->whole - explained - budget->fitting - noise, 0);
    budget->noise = noise;
    budget->tomography = fmin(budget->tomography, rest);
    budget->delay = rest - budget->tomography;
}

static bool fetch(const struct regression *fit, const struct matrix *weights, double newest,
                  struct error *error)
{
    struct minimum_variance *result = fit->work->result;
    size_t size = fit->size, square = size * size;
    result->prediction = (struct array){
        3, {fit->frames, size, size}, malloc(fit->frames * square * sizeof(float)), PIXEL_F32};
    result->filter = (struct array){2, {1, 2}, malloc(2 * sizeof(float)), PIXEL_F32};
    bool done = (result->prediction.values && result->filter.values) || error_no_memory(error);
    for (int i = 0; done && i < fit->frames; i++) {
        struct matrix rows = matrix_rows(weights, i * fit->size, fit->size), divided = {0};
        if ((done = resident_zeros(&divided, fit->size, fit->size, error))) {
            resident_add_block(&divided, 0, 0, 1 / newest, &rows, AS_IS);
            matrix_to_floats(result->prediction.values + i * square, &divided, TRANSPOSED);
            result->filter.values[0] = (float)newest;
            result->filter.values[1] = 1;
        }
        matrix_free(&divided);
    }
    return done;
}

/* First what the past tells of the goal and of the newest frame; then what that frame adds. */
static bool solve(struct regression *fit, struct error *error)
{
    const struct matrix *metric = &fit->work->target.metric;
    struct matrix weights = {0}, foreseen = {0};
    double explained = 0, news = 1, useful = 0, noise = 0, doubt = 0;
    bool done = matrix_copy(&weights, &fit->past_goal, error) &&
                matrix_copy(&foreseen, &fit->past_newest, error) &&
                (matrix_solve(&fit->past, &weights) ||
                 error_runtime(error, "the past frames' covariance cannot be inverted"));
    if (done) {
        matrix_substitute(&fit->past, &foreseen);
        matrix_add_product(&fit->newest, -1, &fit->past_newest, TRANSPOSED, &foreseen, AS_IS);
        matrix_add_product(&fit->newest_goal, -1, &fit->past_newest, TRANSPOSED, &weights, AS_IS);
    }
    matrix_free(&fit->past);
    done = done && weigh(&explained, fit, &fit->past_goal, &weights, error) &&
           resident_dot(&news, &fit->newest, metric, error) &&
           resident_dot(&useful, &fit->newest_goal, metric, error);
    double newest = fmax(useful / news, LEAST_NEWEST);
    if (done)
        resident_add_block(&weights, 0, 0, -newest, &foreseen, AS_IS);
    done = done && find_noise(&noise, fit, &fit->noise, &weights, newest, error) &&
           find_noise(&doubt, fit, &fit->doubt, &weights, newest, error) &&
           fetch(fit, &weights, newest, error);
    correct_budget(fit->work, explained + newest * (2 * useful - newest * news) + doubt, noise);
    matrix_free(&weights);
    matrix_free(&foreseen);
    return done;
}

bool estimator_predict(struct estimator *work, struct error *error)
{
    struct regression fit = {work, work->request->past_frames, .size = work->target.actuators};
    bool done = fill(&fit, error) && solve(&fit, error);
    matrix_free(&fit.newest);
    matrix_free(&fit.past);
    matrix_free(&fit.past_newest);
    matrix_free(&fit.newest_goal);
    matrix_free(&fit.past_goal);
    matrix_free(&fit.noise);
    matrix_free(&fit.doubt);
    return done;
}
