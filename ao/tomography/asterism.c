#include "ao/tomography/asterism.h"

#include "ao/linalg/nonnegative.h"
#include "ao/tomography/coherence.h"

#include <stdio.h>

#define TURNS 72
#define UNALIASED 0.42 /* cycles to a lenslet */
#define BETTER 0.8     /* another asterism leaves under this part of what the stated one does */
#define NO_BETTER 0.97 /* a mirror image must beat a turn, since stars in one line have both */

/* Where a star really is. */
static struct place asterism_correct(const struct asterism_error *wrong, struct place direction)
{
    direction.y *= wrong->mirrored ? -1 : 1;
    return affine_turn(affine_similar(wrong->turn, 1, ORIGIN, ORIGIN), direction);
}

/* What the best profile leaves unexplained. */
static bool try(double *left, const struct asterism_error *trial, const struct coherence *stated,
                const struct turbulence *bins, const struct matrix *shapes, struct error *error)
{
    struct coherence turned = *stated;
    double fractions[TURBULENCE_MOST_LAYERS];
    for (int i = 0; i < turned.term_count; i++)
        turned.terms[i].apart = asterism_correct(trial, stated->terms[i].apart);
    for (int i = 0; i < bins->count; i++)
        coherence_of_layer(matrix_row(shapes, i), &turned, &bins->layers[i]);
    return nonnegative_fit(fractions, left, shapes, stated->data.values, error);
}

bool asterism_check(struct asterism_error *wrong, const struct survey *survey,
                    const struct turbulence *bins, struct error *error)
{
    struct coherence between;
    struct matrix shapes = {0};
    double stated = 0;
    *wrong = (struct asterism_error){0};
    bool done = coherence_make(&between, survey, true, 1, UNALIASED, error) &&
                matrix_zeros(&shapes, bins->count, between.data.columns, error) &&
                try(&stated, wrong, &between, bins, &shapes, error);
    double least = BETTER * stated, left = 0;
    for (int i = 1; done && i < 2 * TURNS; i++) {
        const struct asterism_error trial = {true, i >= TURNS,
                                             remainder(2 * M_PI * i / TURNS, 2 * M_PI)};
        least *= i == TURNS ? NO_BETTER : 1;
        if ((done = try(&left, &trial, &between, bins, &shapes, error)) && left < least) {
            least = left;
            *wrong = trial;
        }
    }
    coherence_free(&between);
    matrix_free(&shapes);
    return done;
}

struct asterism_text asterism_describe(const struct asterism_error *wrong)
{
    struct asterism_text words;
    snprintf(
        words.text, sizeof words.text,
        "the stars' directions do not fit the slopes: they seem %sturned by %.0f degrees from x "
        "towards y; check each sensor's x_arcsec and y_arcsec",
        wrong->mirrored ? "flipped in y, and then " : "", wrong->turn * 180 / M_PI);
    return words;
}
