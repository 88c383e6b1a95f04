/* The patterns that an interaction matrix is measured with. */
#include "base/random.h"
#include "tools/calibrate/stage.h"

#include <stdlib.h>
#include <string.h>

#define SPARE_PATTERNS 10 /* beyond the actuators, to show the noise */
#define SEED 6

static bool is_prime(int number)
{
    for (int factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return false;
    return true;
}

/* Paley's construction: it comes in nearly any size, and its rows look like noise, so that the
 * sensor's bend is not heaped on a few actuators. Random signs break up its one row of ones. */
bool patterns_hadamard(struct matrix *patterns, int least_rows, int columns, struct error *error)
{
    int prime = GREATER(least_rows - 1, columns) / 4 * 4 + 3;
    while (!is_prime(prime))
        prime += 4;
    bool *is_square = calloc(prime, sizeof *is_square);
    bool done =
        (is_square || error_no_memory(error)) && matrix_zeros(patterns, prime + 1, columns, error);
    for (int root = 1; done && root < prime; root++)
        is_square[root * root % prime] = true;
    struct random random = {SEED};
    for (int column = 0; done && column < columns; column++) {
        int sign = random_below(&random, 2) ? 1 : -1;
        for (int row = 0; row <= prime; row++)
            matrix_row(patterns, row)[column] =
                row == prime || is_square[(row + column) % prime] ? sign : -sign;
    }
    free(is_square);
    return done;
}

bool patterns_are_modes(const char *kind)
{
    return strcmp(kind, "hadamard") != 0 && strcmp(kind, "zonal") != 0;
}

static bool make_zonal(struct matrix *patterns, int count, struct error *error)
{
    if (!matrix_zeros(patterns, count, count, error))
        return false;
    for (int i = 0; i < count; i++)
        matrix_row(patterns, i)[i] = 1;
    return true;
}

bool patterns_make(const struct stage *stage, const char *kind, int count, struct matrix *patterns,
                   struct error *error)
{
    if (strcmp(kind, "hadamard") == 0)
        return patterns_hadamard(patterns, stage->count + SPARE_PATTERNS, stage->count, error);
    (void)count;
    return make_zonal(patterns, stage->count, error);
}
