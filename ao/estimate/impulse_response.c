#include "ao/estimate/impulse_response.h"

#include "base/core/common.h"
#include "base/core/running_stats.h"

#define LEAST_SHARE 0.015

static void remove_means(const struct matrix *matrix)
{
    for (int column = 0; column < matrix->columns; column++) {
        struct running_stats stats = {0};
        for (int row = 0; row < matrix->rows; row++)
            running_stats_add(&stats, matrix_row(matrix, row)[column]);
        for (int row = 0; row < matrix->rows; row++)
            matrix_row(matrix, row)[column] -= stats.mean;
    }
}

/* One half of the frames shows what the pattern looks like, and the other is measured along that:
 * noise is then never taken for a response. */
static bool project_half(const struct impulse_response *response, int half,
                         const struct matrix *signal, struct error *error)
{
    int count = response->frames / 2, own = half * count, other = (1 - half) * count, best = 0;
    struct matrix commands = matrix_rows(&response->commands, other, count), looks = {0};
    struct matrix slopes = matrix_rows(&response->slopes, other, count);
    bool done = matrix_product(&looks, &commands, TRANSPOSED, &slopes, AS_IS, error);
    for (int lag = 0; done && lag < response->lags; lag++)
        best = matrix_row_norm(&looks, lag) > matrix_row_norm(&looks, best) ? lag : best;
    if (done && matrix_row_norm(&looks, best) > 0) {
        struct matrix look = matrix_rows(&looks, best, 1), part = matrix_rows(signal, own, count);
        slopes = matrix_rows(&response->slopes, own, count);
        matrix_add_product(&part, 1 / matrix_row_norm(&looks, best), &slopes, AS_IS, &look,
                           TRANSPOSED);
    }
    matrix_free(&looks);
    return done;
}

/* Scales the shares by their highest and sets their errors; `signal` becomes the misfit. */
static void weigh(struct impulse_response *response, const struct matrix *signal)
{
    matrix_add_product(signal, -1, &response->commands, AS_IS, &response->shares, AS_IS);
    double misfit = 0, highest = 0, variance = 0;
    for (int row = 0; row < response->frames; row++)
        misfit += pow(signal->values[row], 2) / (response->frames - response->lags - 1);
    for (int lag = 0; lag < response->lags; lag++)
        highest = fmax(highest, response->shares.values[lag]);
    for (int lag = 0; highest > 0 && lag < response->lags; lag++) {
        response->shares.values[lag] /= highest;
        matrix_scale_row(&response->covariance, lag, misfit / (highest * highest));
        variance = fmax(variance, matrix_row(&response->covariance, lag)[lag]);
    }
    response->error = highest > 0 ? sqrt(variance) : INFINITY;
}

/* The whole inverse is needed for the errors: the guard's ramps make each command resemble the
 * last, and neighbouring lags are then hard to tell apart. It begins as zeros. */
static bool invert(const struct matrix *gram, const struct matrix *inverse)
{
    matrix_add_to_diagonal(inverse, 1);
    return matrix_solve(gram, inverse);
}

bool impulse_response_fit(struct impulse_response *response, struct error *error)
{
    struct matrix signal = {0}, gram = {0}, sides = {0};
    remove_means(&response->commands);
    remove_means(&response->slopes);
    matrix_free(&response->shares);
    matrix_free(&response->covariance);
    bool done = matrix_zeros(&response->covariance, response->lags, response->lags, error) &&
                matrix_zeros(&response->shares, response->lags, 1, error) &&
                matrix_zeros(&signal, response->frames, 1, error) &&
                project_half(response, 0, &signal, error) &&
                project_half(response, 1, &signal, error) &&
                matrix_gram(&gram, &response->commands, TRANSPOSED, error) &&
                matrix_product(&sides, &response->commands, TRANSPOSED, &signal, AS_IS, error);
    response->error = INFINITY;
    if (done && invert(&gram, &response->covariance)) {
        matrix_add_product(&response->shares, 1, &response->covariance, AS_IS, &sides, AS_IS);
        weigh(response, &signal);
    }
    matrix_free(&sides);
    matrix_free(&signal);
    matrix_free(&gram);
    return done;
}

bool impulse_response_reserve(struct impulse_response *response, int frames, int slopes,
                              struct error *error)
{
    response->frames = 2 * (frames / 2);
    matrix_free(&response->commands);
    matrix_free(&response->slopes);
    return matrix_zeros(&response->commands, response->frames, response->lags, error) &&
           matrix_zeros(&response->slopes, response->frames, slopes, error);
}

/* Of the shares' moment about `mean`. It counts a lag more on each side, which may hide a share. */
static double moment_error(const struct impulse_response *response, int first, int last,
                           double mean)
{
    int from = GREATER(first - 1, 0), to = LESSER(last + 1, response->lags - 1);
    double variance = 0;
    for (int a = from; a <= to; a++)
        for (int b = from; b <= to; b++)
            variance += (a - mean) * (b - mean) * matrix_row(&response->covariance, a)[b];
    return sqrt(variance);
}

/* The mean lag, over the run of lags about the highest that stand out. */
struct delay impulse_response_delay(const struct impulse_response *response)
{
    const double *shares = response->shares.values;
    double least = fmax(IMPULSE_SIGNIFICANT * response->error, LEAST_SHARE), sum = 0, moment = 0;
    int first = 0;
    while (first < response->lags - 1 && shares[first] < 1)
        first++;
    int last = first;
    while (first > 0 && shares[first - 1] > least)
        first--;
    while (last < response->lags - 1 && shares[last + 1] > least)
        last++;
    for (int lag = first; lag <= last; lag++) {
        sum += shares[lag];
        moment += lag * shares[lag];
    }
    int doubt =
        response->error > IMPULSE_GOOD_ERROR; /* a small share may be hidden on either side */
    return (struct delay){moment / sum,
                          moment_error(response, first, last, moment / sum) / sum,
                          response->period_s,
                          {GREATER(first - doubt, 1), GREATER(last + doubt, 1)}};
}

void impulse_response_free(struct impulse_response *response)
{
    matrix_free(&response->commands);
    matrix_free(&response->slopes);
    matrix_free(&response->shares);
    matrix_free(&response->covariance);
}
