/* The patterns that an interaction matrix is measured with, and those for alignment. */
#include "ao/modes/basis.h"
#include "base/core/random.h"
#include "tools/calibrate/excitation.h"
#include "tools/calibrate/optics.h"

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

/* Of the free actuators: from the mirror's map, or else from an earlier interaction matrix. The
 * caller frees them. */
static struct place *find_places(const struct excitation *excitation, struct error *error)
{
    struct optics optics = {0};
    struct array interaction = {0};
    struct place *places = calloc(excitation->count, sizeof *places);
    bool done = (places || error_no_memory(error)) &&
                optics_begin(&optics, &excitation->run->layout, error);
    if (done && !actuator_positions_count_known(optics.places + excitation->mirror->first_actuator,
                                                excitation->mirror->actuators))
        done = calibrate_read_interaction(excitation->run, false, &interaction, error) &&
               (!interaction.values || optics_locate(&optics, &interaction, error));
    for (int i = 0; done && i < excitation->count; i++)
        places[i] = optics.places[excitation->actuators[i]];
    done = done && (actuator_positions_count_known(places, excitation->count) >= 2 ||
                    optics_lack_places(excitation->mirror->name, error));
    optics_free(&optics);
    array_free(&interaction);
    if (!done)
        free(places);
    return done ? places : NULL;
}

static bool check_count(int count, int most, struct error *error)
{
    return count <= most || error_input(error, "there are only %d such modes, not %d", most, count);
}

static bool make_basis(const struct excitation *excitation, bool zernike, int count,
                       struct matrix *patterns, struct error *error)
{
    struct place *places = find_places(excitation, error);
    if (!places)
        return false;
    int most = actuator_positions_count_known(places, excitation->count) - 1;
    bool done = check_count(count, most, error) &&
                (zernike ? basis_zernike : basis_karhunen_loeve)(patterns, count ? count : most,
                                                                 places, excitation->count, error);
    free(places);
    return done;
}

/* A file's modes span all mirrors. Those that leave this one alone are passed over. */
static bool read_modes(const struct excitation *excitation, const char *path, int count,
                       struct matrix *patterns, struct error *error)
{
    struct array modes = {0};
    bool done = optics_read_matrix(&modes, path, excitation->run->size.actuators, 0,
                                   "(actuators, modes)", error) &&
                matrix_zeros(patterns, (int)modes.shape[1], excitation->count, error);
    int found = 0;
    for (size_t mode = 0; done && mode < modes.shape[1] && (!count || found < count); mode++) {
        for (int i = 0; i < excitation->count; i++)
            matrix_row(patterns, found)[i] =
                modes.values[excitation->actuators[i] * modes.shape[1] + mode];
        found += matrix_row_norm(patterns, found) > 0;
    }
    patterns->rows = found;
    array_free(&modes);
    return done && check_count(GREATER(count, 1), found, error);
}

static bool make_modal(const struct excitation *excitation, const char *kind, int count,
                       struct matrix *patterns, struct error *error)
{
    char path[PATH_MAX];
    if (strcmp(kind, "zernike") == 0 || strcmp(kind, "kl") == 0)
        return make_basis(excitation, *kind == 'z', count, patterns, error);
    if (strcmp(kind, "modal") != 0)
        return read_modes(excitation, kind, count, patterns, error);
    if (!calibrate_get_file(excitation->run, "control", "", "modes", path, error))
        return false;
    return *path ? read_modes(excitation, path, count, patterns, error)
                 : error_input(error, "there are no modes; run `aortc calibrate control`, or set "
                                      "control.modes");
}

bool patterns_make(const struct excitation *excitation, const char *kind, int count,
                   struct matrix *patterns, struct error *error)
{
    if (strcmp(kind, "hadamard") == 0)
        return patterns_hadamard(patterns, excitation->count + SPARE_PATTERNS, excitation->count,
                                 error);
    if (strcmp(kind, "zonal") == 0)
        return make_zonal(patterns, excitation->count, error);
    if (!make_modal(excitation, kind, count, patterns, error))
        return false;
    for (int row = 0; row < patterns->rows; row++) {
        double peak = 0;
        for (int i = 0; i < patterns->columns; i++)
            peak = fmax(peak, fabs(matrix_row(patterns, row)[i]));
        matrix_scale_row(patterns, row, peak ? 1 / peak : 0);
    }
    return true;
}

static struct place nearest(const struct place *places, int count, struct place to)
{
    struct place best = {INFINITY, INFINITY};
    for (int i = 0; i < count; i++)
        if (place_distance(places[i], to) < place_distance(best, to))
            best = places[i];
    return best;
}

/* Upright in a map or a frame whose first row is at the top. Its strokes run along actuators. */
static bool draw_letter(double *shape, const struct place *places, int count, struct error *error)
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

bool patterns_draw(const struct excitation *excitation, const char *name, struct matrix *pattern,
                   struct error *error)
{
    struct place *places = find_places(excitation, error);
    bool done = places && matrix_zeros(pattern, 1, excitation->count, error) &&
                (strcasecmp(name, "waffle") == 0 ? basis_waffle : draw_letter)(
                    pattern->values, places, excitation->count, error);
    free(places);
    return done && (matrix_row_norm(pattern, 0) > 0 ||
                    error_input(error, "the actuators do not lie on a square grid"));
}
