#include "ao/reconstruct/lasers.h"

#define LEAST_NEW 1e-6 /* of a pattern: a single point has no focus */

bool lasers_add_patterns(struct matrix *patterns, int first_slope, const struct place *places,
                         int points, bool focus, struct error *error)
{
    struct matrix own;
    bool done = matrix_zeros(&own, 2 + focus, patterns->columns, error);
    for (int i = 0; done && i < points; i++) {
        int x = first_slope + i, y = x + points;
        matrix_row(&own, 0)[x] = matrix_row(&own, 1)[y] = 1;
        if (focus) {
            matrix_row(&own, 2)[x] = places[i].x;
            matrix_row(&own, 2)[y] = places[i].y;
        }
    }
    done = done && matrix_orthonormalise(&own, LEAST_NEW, NULL, error) &&
           matrix_append(patterns, &own, error);
    matrix_free(&own);
    return done;
}
