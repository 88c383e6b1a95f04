/* The modes in which a part is controlled. */
#include "ao/linalg/resident.h"
#include "ao/modes/basis.h"
#include "ao/reconstruct/inversion.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_NEW 1e-3   /* of a mode's length, or it counts as made of those before it */
#define BLOCK_MODES 1536 /* that are turned together; between blocks the coupling is weak */

static bool make_own(const struct inversion *work, struct matrix *modes, struct error *error)
{
    const struct reconstructor_request *request = work->request;
    if (!matrix_from_array(modes, request->own_modes, TRANSPOSED, error))
        return false;
    if (request->modes > modes->rows)
        return error_input(error, "the basis has only %d modes, not %d; ask for fewer", modes->rows,
                           request->modes);
    modes->rows = request->modes ? request->modes : modes->rows;
    for (int mode = 0; mode < modes->rows; mode++)
        for (int i = 0; i < modes->columns; i++)
            matrix_row(modes, mode)[i] *=
                (work->result->roles[i] == ROLE_FREE) / work->scales.values[i];
    return true;
}

/* Smaller mirrors keep all their modes, so the basis and the count are for the last. */
static bool make_built_in(const struct inversion *work, struct reconstructor_part *part,
                          struct matrix *modes, struct error *error)
{
    const struct reconstructor_request *request = work->request;
    const struct place *places = work->places + part->first;
    bool zernike = request->basis == BASIS_ZERNIKE;
    int most = actuator_positions_count_known(places, part->actuators) - 1;
    int count = request->modes ? request->modes : zernike ? GREATER(most / 2, 1) : most;
    if (most < 1)
        return optics_lack_places(part->name, error);
    if (count > most)
        return error_input(error, "the free actuators make only %d modes, not %d; ask for fewer",
                           most, count);
    part->basis = zernike ? "zernike" : "kl";
    return (zernike ? basis_zernike : basis_karhunen_loeve)(modes, count, places, part->actuators,
                                                            error);
}

static bool keep_independent(struct reconstructor_part *part, struct matrix *modes,
                             struct matrix *frame, struct error *error)
{
    bool *kept = calloc(modes->rows, sizeof *kept);
    bool done = (kept || error_no_memory(error)) && matrix_copy(frame, modes, error) &&
                matrix_orthonormalise(frame, LEAST_NEW, kept, error);
    for (int mode = 0, count = 0; done && mode < modes->rows; mode++)
        if (kept[mode])
            memmove(matrix_row(modes, count++), matrix_row(modes, mode),
                    modes->columns * sizeof(double));
    part->dependent = modes->rows - frame->rows;
    modes->rows = frame->rows;
    free(kept);
    return done &&
           (modes->rows || error_input(error, "no mode of the basis moves a free actuator"));
}

/* A mode that was all unseen leaves only rounding behind, which must not pass for a mode. */
static bool remove_unseen(const struct matrix *modes, const struct matrix *unseen,
                          struct error *error)
{
    for (int mode = 0; mode < modes->rows; mode++) {
        struct matrix row = matrix_rows(modes, mode, 1);
        double length = matrix_row_norm(&row, 0);
        if (!matrix_remove(&row, AS_IS, unseen, error))
            return false;
        if (matrix_row_norm(&row, 0) < LEAST_NEW * length)
            matrix_scale_row(&row, 0, 0);
    }
    return true;
}

bool reconstructor_choose_basis(const struct inversion *work, struct reconstructor_part *part,
                                const struct matrix *unseen, struct matrix *modes,
                                struct matrix *frame, struct error *error)
{
    enum reconstructor_basis basis = work->request->basis;
    if (basis == BASIS_AUTO || basis == BASIS_SVD || !part_is_last(work, part))
        return true;
    part->basis = "own";
    bool done = (basis == BASIS_OWN ? make_own(work, modes, error)
                                    : make_built_in(work, part, modes, error)) &&
                remove_unseen(modes, unseen, error) && keep_independent(part, modes, frame, error);
    if (basis == BASIS_KARHUNEN_LOEVE && !work->request->modes)
        part->dependent = 0; /* a whole basis is bound to lose what is unseen */
    return done;
}

static int compare_variances(const void *a, const void *b, void *variances)
{
    double first = ((double *)variances)[*(const int *)a],
           second = ((double *)variances)[*(const int *)b];
    return (first < second) - (first > second);
}

/* Sorts the modes by their variance, and `stirred`, their product with the covariance, alike. */
static bool sort_by_variance(struct matrix *modes, struct matrix *stirred, struct error *error)
{
    struct matrix variances = {0};
    int count = modes->rows, *order = calloc(count + 1, sizeof *order);
    bool done = (order || error_no_memory(error)) && matrix_zeros(&variances, 1, count, error);
    if (done) {
        resident_row_dots(variances.values, modes, stirred);
        for (int i = 0; i < count; i++)
            order[i] = i;
        qsort_r(order, count, sizeof *order, compare_variances, variances.values);
    }
    done = done && resident_pick_rows(modes, order, count, error) &&
           resident_pick_rows(stirred, order, count, error);
    matrix_free(&variances);
    free(order);
    return done;
}

static bool turn_block(const struct matrix *modes, const struct matrix *stirred,
                       struct error *error)
{
    struct matrix turn = {0}, variances = {0}, turned = {0};
    bool done = matrix_product(&turn, modes, AS_IS, stirred, TRANSPOSED, error) &&
                matrix_eigen(&turn, &variances, error) &&
                matrix_product(&turned, &turn, AS_IS, modes, AS_IS, error);
    if (done)
        resident_copy(modes, 0, 0, &turned);
    matrix_free(&turn);
    matrix_free(&variances);
    matrix_free(&turned);
    return done;
}

bool reconstructor_order_by_turbulence(struct matrix *modes, const struct place *places,
                                       struct error *error)
{
    struct matrix covariance = {0}, stirred = {0};
    bool done = resident_zeros(&covariance, modes->columns, modes->columns, error) &&
                basis_turbulence(&covariance, places, error) &&
                matrix_product(&stirred, modes, AS_IS, &covariance, AS_IS, error);
    matrix_free(&covariance);
    done = done && sort_by_variance(modes, &stirred, error);
    for (int first = 0; done && first < modes->rows; first += BLOCK_MODES) {
        int count = LESSER(BLOCK_MODES, modes->rows - first);
        struct matrix block = matrix_rows(modes, first, count);
        struct matrix stirred_block = matrix_rows(&stirred, first, count);
        done = turn_block(&block, &stirred_block, error);
    }
    matrix_free(&stirred);
    return done;
}
