#include "ao/modes/offsets.h"

#include "ao/linalg/floats.h"

bool offsets_add_mode(double *command, const struct array *modes, long mode, double amount,
                      struct error *error)
{
    if (mode < 0 || (size_t)mode >= modes->shape[1])
        return error_input(error, "there is no mode %ld: there are %zu, counted from 0", mode,
                           modes->shape[1]);
    for (size_t i = 0; i < modes->shape[0]; i++)
        command[i] += amount * floats_row(modes, i)[mode];
    return true;
}

void offsets_add_slopes(float *slopes, const struct layout_sensor *sensor,
                        const struct array *interaction, const double *command)
{
    for (int i = 0; i < sensor->slopes; i++) {
        const float *responses = floats_row(interaction, sensor->first_slope + i);
        double sum = slopes[i];
        for (size_t k = 0; k < interaction->shape[1]; k++)
            sum += responses[k] * command[k];
        slopes[i] = (float)sum;
    }
}
