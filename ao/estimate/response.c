#include "ao/estimate/response.h"

bool response_begin(struct response *response, int patterns, int actuators, int slopes,
                    struct error *error)
{
    return matrix_zeros(&response->commands, patterns, actuators, error) &&
           matrix_zeros(&response->slopes, patterns, slopes, error) &&
           matrix_zeros(&response->variance, 1, slopes, error);
}

void response_free(struct response *response)
{
    matrix_free(&response->commands);
    matrix_free(&response->slopes);
    matrix_free(&response->variance);
}

/* A box that was mostly without light tells nothing. */
void response_take_pair(struct response *response, int pattern, struct held_shape push,
                        struct held_shape pull)
{
    for (int i = 0; i < response->commands.columns; i++)
        matrix_row(&response->commands, pattern)[i] = (push.command[i] - pull.command[i]) / 2;
    for (int i = 0; i < response->slopes.columns; i++) {
        const struct running_stats *plus = &push.slopes[i], *minus = &pull.slopes[i];
        if (2 * plus->count < push.frames || 2 * minus->count < pull.frames)
            continue;
        matrix_row(&response->slopes, pattern)[i] = (plus->mean - minus->mean) / 2;
        response->variance.values[i] += (running_stats_variance(plus) / plus->count +
                                         running_stats_variance(minus) / minus->count) /
                                        4 / response->slopes.rows;
    }
}
