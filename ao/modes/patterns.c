#include "ao/modes/patterns.h"

#include "ao/linalg/vector.h"
#include "base/core/random.h"

#include <stdlib.h>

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

bool patterns_zonal(struct matrix *patterns, int count, struct error *error)
{
    bool done = matrix_zeros(patterns, count, count, error);
    if (done)
        matrix_add_to_diagonal(patterns, 1);
    return done;
}

static struct place nearest(const struct place *places, int count, struct place to)
{
    int index = actuator_positions_nearest(places, count, to);
    return index < 0 ? PLACE_UNKNOWN : places[index];
}

/* Upright in a map or a frame whose first row is at the top. Its strokes run along actuators. */
bool patterns_letter(double *shape, const struct place *places, int count, struct error *error)
{
    double pitch;
    if (!actuator_positions_pitch(places, count, &pitch, error))
        return false;
    struct place corner = nearest(places, count, (struct place){-0.4, -0.6});
    double middle = nearest(places, count, (struct place){corner.x, 0}).y;
    double half = fmax(pitch / 2, 0.07), top = corner.y - half, left = corner.x - half;
    const struct {
        double left, right, top, bottom;
    } strokes[] = {{left, corner.x + half, top, half - corner.y},
                   {left, half - corner.x, top, corner.y + half},
                   {left, 0.25, middle - half, middle + half}};
    for (int i = 0; i < count; i++)
        for (size_t k = 0; k < COUNT_OF(strokes); k++)
            if (places[i].x > strokes[k].left && places[i].x < strokes[k].right &&
                places[i].y > strokes[k].top && places[i].y < strokes[k].bottom)
                shape[i] = 1;
    return true;
}

void patterns_normalise(const struct matrix *patterns)
{
    for (int row = 0; row < patterns->rows; row++) {
        const double *values = matrix_row(patterns, row);
        double peak = fabs(values[vector_largest(values, patterns->columns)]);
        matrix_scale_row(patterns, row, peak ? 1 / peak : 0);
    }
}
