/* The patterns that an interaction matrix is measured with, and those for alignment. */
#include "ao/modes/patterns.h"
#include "ao/modes/basis.h"
#include "ao/modes/optics.h"
#include "tools/calibrate/excitation.h"
#include "tools/optics_files.h"

#include <stdlib.h>
#include <string.h>

#define SPARE_PATTERNS 10 /* beyond the actuators, to show the noise */

bool patterns_are_modes(const char *kind)
{
    return strcmp(kind, "hadamard") != 0 && strcmp(kind, "zonal") != 0;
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
        return patterns_zonal(patterns, excitation->count, error);
    if (!make_modal(excitation, kind, count, patterns, error))
        return false;
    patterns_normalise(patterns);
    return true;
}

bool patterns_draw(const struct excitation *excitation, const char *name, struct matrix *pattern,
                   struct error *error)
{
    struct place *places = find_places(excitation, error);
    bool done = places && matrix_zeros(pattern, 1, excitation->count, error) &&
                (strcasecmp(name, "waffle") == 0 ? basis_waffle : patterns_letter)(
                    pattern->values, places, excitation->count, error);
    free(places);
    return done && (matrix_row_norm(pattern, 0) > 0 ||
                    error_input(error, "the actuators do not lie on a square grid"));
}
