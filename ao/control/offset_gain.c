#include "ao/control/offset_gain.h"

#include "ao/linalg/matrix.h"
#include "base/core/common.h"

#include <stdlib.h>

#define LEAST_KEPT 0.85 /* the offsets are cut to no less than this part */

/* A saturated sensor has less than its mean gain in places, above all at the rim. An offset that it
 * cannot show there winds the mirror up for good, whereas one a little short costs next to nothing.
 */
static double scale_of(double gain, bool saturates)
{
    return saturates && gain < 1 ? gain * GREATER(gain, LEAST_KEPT) : gain;
}

/* A file may have lost or gained axes of length 1, so only the count is taken on trust. */
static void multiply(float *product, const struct array *matrix, int rows, const float *vector)
{
    int inner = (int)(array_count(matrix) / rows);
    matrix_float_product(product, (struct float_factor){matrix->values, inner, AS_IS},
                         (struct float_factor){vector, 1, AS_IS}, rows, inner, 1);
}

/* Turns a command into (its scale - 1) times each of its modes. */
static bool scale_modes(float *command, int actuators, const struct array *modes,
                        const struct array *gains, bool saturates, struct error *error)
{
    int count = (int)array_count(gains);
    const struct array shaped = {2, {actuators, count}, modes->values, PIXEL_F32};
    struct matrix shapes = {0}, gram = {0}, given = {0}, parts = {0}, scaled = {0};
    bool done =
        matrix_from_array(&shapes, &shaped, AS_IS, error) &&
        matrix_from_array(&given, &(struct array){1, {actuators}, command, PIXEL_F32}, AS_IS,
                          error) &&
        matrix_gram(&gram, &shapes, TRANSPOSED, error) &&
        matrix_product(&parts, &shapes, TRANSPOSED, &given, AS_IS, error) &&
        (matrix_solve(&gram, &parts) || error_input(error, "control.modes are not independent"));
    for (int mode = 0; done && mode < count; mode++)
        parts.values[mode] *= scale_of(gains->values[mode], saturates) - 1;
    if ((done = done && matrix_product(&scaled, &shapes, AS_IS, &parts, AS_IS, error)))
        matrix_to_floats(command, &scaled, AS_IS);
    matrix_free(&shapes);
    matrix_free(&gram);
    matrix_free(&given);
    matrix_free(&parts);
    matrix_free(&scaled);
    return done;
}

bool offset_gain_add_change(const struct array *reference, const float *offsets,
                            const struct array *gains, bool saturates, const struct array *modes,
                            const struct array *matrix, const struct array *interaction,
                            struct error *error)
{
    int slopes = (int)array_count(reference), actuators = (int)(array_count(matrix) / slopes);
    float *command = malloc(((size_t)actuators + slopes) * sizeof *command);
    if (!command)
        return error_no_memory(error);
    float *change = command + actuators;
    multiply(command, matrix, actuators, offsets);
    bool done = scale_modes(command, actuators, modes, gains, saturates, error);
    if (done)
        multiply(change, interaction, slopes, command);
    for (int i = 0; done && i < slopes; i++)
        reference->values[i] += change[i];
    free(command);
    return done;
}
