#include "ao/estimate/interaction.h"

#include <float.h>
#include <stdlib.h>

#define GOOD_SNR 40 /* of a column, if the usual frames give it */
#define FAIR_SNR 15 /* under this, noise lifts modes that no sensor sees above the usual cutoff */
#define MOST_FRAMES 64
#define SEEN_SNR 6       /* of an actuator's best slope */
#define CHANCE_ONE_IN 50 /* actuators, at most, seem to answer through noise alone */
#define RIDGE 1e-6       /* makes what no pattern moved come out as 0 */

static int frames_for(const struct interaction *fit, double snr)
{
    double each =
        fit->amplitude.snr * sqrt(fmax(1, (double)fit->patterns.rows / fit->patterns.columns));
    return (int)fmin(ceil(PUSHPULL_LEAST_FRAMES * pow(snr / each, 2)), MOST_FRAMES);
}

int interaction_choose_frames(const struct interaction *fit, int frames)
{
    if (!frames && !fit->amplitude.snr) /* there may be nothing to wait for */
        frames = MOST_FRAMES / 8;
    if (!frames)
        frames = GREATER(LESSER(frames_for(fit, GOOD_SNR), INTERACTION_USUAL_FRAMES),
                         frames_for(fit, FAIR_SNR));
    return GREATER(frames, PUSHPULL_LEAST_FRAMES);
}

static bool solve(struct interaction *fit, struct error *error)
{
    const struct response *response = &fit->response;
    struct matrix gram = {0};
    bool done = matrix_gram(&gram, &response->commands, TRANSPOSED, error) &&
                matrix_zeros(&fit->strokes, 1, gram.rows, error) &&
                matrix_product(&fit->columns, &response->commands, TRANSPOSED, &response->slopes,
                               AS_IS, error);
    for (int i = 0; done && i < gram.rows; i++) {
        fit->strokes.values[i] = matrix_row(&gram, i)[i];
        matrix_row(&gram, i)[i] += RIDGE * pow(fit->amplitude.value, 2);
    }
    done = done && (matrix_solve(&gram, &fit->columns) ||
                    error_runtime(error, "the commands that were sent cannot be told apart"));
    matrix_free(&gram);
    return done;
}

/* Spare patterns show what the fit leaves: also turbulence, drift and the sensor's bend. This
 * turns the response's slopes into that residual. */
static void add_misfit(struct interaction *fit)
{
    struct response *response = &fit->response;
    int spare = response->slopes.rows - fit->patterns.columns;
    if (spare > 0)
        matrix_add_product(&response->slopes, -1, &response->commands, AS_IS, &fit->columns, AS_IS);
    for (int i = 0; i < response->slopes.columns; i++) {
        double misfit = 0, *variance = &response->variance.values[i];
        for (int row = 0; spare > 0 && row < response->slopes.rows; row++)
            misfit += pow(matrix_row(&response->slopes, row)[i], 2) / spare;
        *variance = fmax(fmax(*variance, misfit), pow(RESPONSE_SLOPE_ACCURACY, 2));
    }
}

static bool is_clipped(const struct interaction *fit, int actuator)
{
    const struct layout_mirror *mirror = fit->mirror;
    double rounding = 4 * FLT_EPSILON * fmax(fabs(mirror->min), fabs(mirror->max));
    for (int row = 0; row < fit->patterns.rows; row++)
        if (fabs(matrix_row(&fit->response.commands, row)[actuator] -
                 fit->amplitude.value * matrix_row(&fit->patterns, row)[actuator]) > rounding)
            return true;
    return false;
}

static bool is_seen(const struct interaction *fit, int actuator)
{
    const double *column = matrix_row(&fit->columns, actuator);
    for (int i = 0; i < fit->columns.columns; i++)
        if (column[i] * column[i] * fit->strokes.values[actuator] >
            SEEN_SNR * SEEN_SNR * fit->response.variance.values[i])
            return true;
    return false;
}

/* A dead actuator's column is only noise, and becomes 0. */
static void inspect(struct interaction *fit)
{
    double variance = 0, signal = 0, noise = 0;
    int slopes = fit->columns.columns;
    for (int i = 0; i < slopes; i++)
        variance += fit->response.variance.values[i];
    variance = fmax(variance, slopes * fit->repeatability);
    for (int i = 0; i < fit->patterns.columns; i++) {
        fit->clipped[i] = is_clipped(fit, i);
        if (fit->by_modes || is_seen(fit, i)) {
            signal += pow(matrix_row_norm(&fit->columns, i), 2);
            noise += fit->strokes.values[i] ? variance / fit->strokes.values[i] : 0;
            fit->seen++;
            continue;
        }
        fit->dead[i] = true;
        matrix_scale_row(&fit->columns, i, 0);
    }
    fit->noise = fit->seen ? sqrt(noise / fit->seen / slopes) : 0;
    fit->snr = noise ? sqrt(fmax(signal / noise - 1, 0)) : 0;
    if (fit->by_modes)
        fit->snr = fit->amplitude.snr * sqrt((double)fit->frames / PUSHPULL_LEAST_FRAMES);
}

static bool check_seen(const struct interaction *fit, struct error *error)
{
    return (fit->by_modes ? fit->snr > 0 : fit->seen > fit->patterns.columns / CHANCE_ONE_IN) ||
           error_runtime(error,
                         "the sensor saw no response to patterns of %g; check the light, the "
                         "mirror's power and that the air is still, and run `aortc calibrate "
                         "latency`",
                         fit->amplitude.value);
}

void interaction_compare(struct interaction *fit, const struct response *again)
{
    size_t count = matrix_count(&again->slopes);
    for (size_t i = 0; i < count; i++)
        fit->repeatability +=
            pow(again->slopes.values[i] - fit->response.slopes.values[i], 2) / 2 / count;
}

bool interaction_fit(struct interaction *fit, struct error *error)
{
    fit->clipped = calloc(fit->patterns.columns, sizeof *fit->clipped);
    fit->dead = calloc(fit->patterns.columns, sizeof *fit->dead);
    if (!fit->clipped || !fit->dead)
        return error_no_memory(error);
    if (!solve(fit, error))
        return false;
    add_misfit(fit);
    inspect(fit);
    return check_seen(fit, error);
}

void interaction_free(struct interaction *fit)
{
    matrix_free(&fit->patterns);
    response_free(&fit->response);
    matrix_free(&fit->columns);
    matrix_free(&fit->strokes);
    free(fit->clipped);
    free(fit->dead);
}
