/* Piston and waffle. Noise in the interaction matrix can lift them above any cutoff, and the loop
 * then builds them up unseen, so they are ruled out before the inversion. */
#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "ao/modes/basis.h"
#include "ao/reconstruct/inversion.h"
#include "base/core/quantile.h"

/* A shape is unseen under this part of one actuator's response. To lose waffle costs next to
 * nothing, while a mirror with a fixed rim makes focus from its piston. */
static const double unseen_below[UNSEEN_SHAPES] = {[UNSEEN_WAFFLE] = 0.3, [UNSEEN_PISTON] = 0.15};

/* A small mirror can use its piston to make up for a dead actuator, by moving all the others. */
#define UNSEEN_BESIDE_A_DEAD_ONE 0.035
#define RIDGE 1e-10 /* of the largest power, so that the Gram matrix has an inverse */

/* On a large mirror, a waffle whose height varies slowly is hardly seen either, and a small shift
 * turns its response round: with 80 actuators across, 0.04 pitch made the loop diverge. The number
 * of such shapes grows with the actuators, and the turbulence has next to nothing in them. */
#define ACTUATORS_TO_A_WAFFLE 100
#define LARGE_MIRROR 600 /* free actuators; on a smaller one, tilt would lose a percent */

struct search {
    const struct inversion *work;
    struct reconstructor_part *part;
    const struct matrix *responses;
    struct matrix *gram;  /* of the responses, without the unseen shapes so far; made on demand */
    struct matrix factor; /* Cholesky's, of that matrix as it was at first; freed if it has none */
    struct matrix *unseen;
    struct matrix powers; /* one row: the square of each response's length */
};

/* The shape times each of the first `count` Zernike polynomials, from piston on. */
static bool make_shapes(const struct search *search, const struct layout_mirror *mirror,
                        enum unseen_shape kind, int count, struct matrix *shapes,
                        struct error *error)
{
    const struct inversion *work = search->work;
    const struct place *places = work->request->optics->places + mirror->first_actuator;
    if (!matrix_zeros(shapes, count, search->part->actuators, error))
        return false;
    double *values = shapes->values + mirror->first_actuator - search->part->first;
    if (kind == UNSEEN_WAFFLE && !basis_waffle(values, places, mirror->actuators, error))
        return false;
    for (int i = 0; i < mirror->actuators; i++)
        values[i] = work->result->roles[mirror->first_actuator + i] != ROLE_FREE ? 0
                    : kind == UNSEEN_PISTON                                      ? 1
                                                                                 : values[i];
    for (int row = 1; row < count; row++)
        for (int i = 0; i < mirror->actuators; i++)
            if (values[i] != 0)
                values[row * shapes->columns + i] =
                    values[i] * basis_zernike_at(row + 1, places[i]);
    return matrix_remove(shapes, AS_IS, search->unseen, error) &&
           matrix_orthonormalise(shapes, 0, NULL, error);
}

/* The median length of the responses of a mirror's free actuators. `room` has one value for each.
 */
static double typical_response(const struct search *search, const struct layout_mirror *mirror,
                               double *room)
{
    int count = 0;
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        if (search->work->result->roles[i] == ROLE_FREE)
            room[count++] = sqrt(search->powers.values[i - search->part->first]);
    return quantile(room, count, 0.5);
}

static bool remove_from_gram(const struct matrix *gram, const struct matrix *shapes,
                             struct error *error)
{
    return !gram->values || (matrix_remove(gram, AS_IS, shapes, error) &&
                             matrix_remove(gram, TRANSPOSED, shapes, error));
}

static bool factorise(struct search *search, struct error *error)
{
    struct matrix *factor = &search->factor;
    if (!matrix_gram(search->gram, search->responses, AS_IS, error) ||
        !remove_from_gram(search->gram, search->unseen, error) ||
        !matrix_copy(factor, search->gram, error))
        return false;
    const double *powers = search->powers.values;
    matrix_add_to_diagonal(factor, RIDGE * powers[vector_largest(powers, factor->rows)]);
    if (!matrix_cholesky(factor))
        matrix_free(factor);
    return true;
}

/* The least response of any command that holds a unit of the shape, 1 / sqrt(shape G^-1 shape).
 * The shape's own would mislead: what is really unseen differs from it at the rim. To rule out the
 * unseen shapes so far is to eliminate them first, so the last pivot of S G^-1 S' has it. */
static bool measure_visibility(struct search *search, const struct layout_mirror *mirror,
                               const struct matrix *shape, double *visibility, struct error *error)
{
    struct matrix shapes = {0}, solved = {0}, square = {0};
    bool done = (search->gram->values || factorise(search, error)) &&
                matrix_copy(&shapes, search->unseen, error) &&
                matrix_append(&shapes, shape, error) &&
                matrix_zeros(&solved, shapes.columns, shapes.rows, error);
    if (done && search->factor.values) {
        resident_add_block(&solved, 0, 0, 1, &shapes, TRANSPOSED);
        matrix_substitute(&search->factor, &solved);
        done = matrix_product(&square, &shapes, AS_IS, &solved, AS_IS, error);
        if (done && matrix_cholesky(&square))
            *visibility = 1 / square.values[matrix_count(&square) - 1] /
                          typical_response(search, mirror, solved.values);
    }
    matrix_free(&shapes);
    matrix_free(&solved);
    matrix_free(&square);
    return done;
}

/* In whole radial orders, so that no direction is favoured. */
static int count_waffles(const struct inversion *work, const struct layout_mirror *mirror)
{
    int count = 1, actuators = 0;
    for (int i = 0; i < mirror->actuators; i++)
        actuators += work->result->roles[mirror->first_actuator + i] == ROLE_FREE;
    for (int order = 1;
         actuators >= LARGE_MIRROR && (count + order + 1) * ACTUATORS_TO_A_WAFFLE <= actuators;
         order++)
        count += order + 1;
    return count;
}

static bool rule_out(struct search *search, const struct layout_mirror *mirror,
                     enum unseen_shape kind, struct error *error)
{
    struct matrix shapes = {0};
    int count = kind == UNSEEN_WAFFLE ? count_waffles(search->work, mirror) : 1;
    search->part->removed[kind] = true;
    bool done = make_shapes(search, mirror, kind, count, &shapes, error) &&
                matrix_append(search->unseen, &shapes, error) &&
                remove_from_gram(search->gram, &shapes, error);
    matrix_free(&shapes);
    return done;
}

static bool consider(struct search *search, int index, enum unseen_shape kind, struct error *error)
{
    const struct reconstructor_request *request = search->work->request;
    const struct layout_mirror *mirror = &request->optics->layout->mirrors[index];
    enum removal removal = request->removal[kind];
    /* Without places the columns may be anything, such as modes or tilts. */
    bool placed = actuator_positions_count_known(request->optics->places + mirror->first_actuator,
                                                 mirror->actuators);
    if (removal == REMOVE_NEVER || (removal == REMOVE_IF_UNSEEN && !placed) ||
        !part_has(search->part, mirror->first_actuator))
        return true;
    struct matrix shape = {0};
    double visibility = 0;
    bool done = make_shapes(search, mirror, kind, 1, &shape, error) &&
                (!shape.rows || removal == REMOVE_ALWAYS ||
                 measure_visibility(search, mirror, &shape, &visibility, error));
    if (done && !shape.rows && removal == REMOVE_ALWAYS && kind == UNSEEN_WAFFLE &&
        part_is_last(search->work, search->part))
        done = placed ? error_input(error, "the actuators are not on a square grid, so there is no "
                                           "waffle; leave --waffle out")
                      : optics_lack_places(mirror->name, error);
    bool needed = kind == UNSEEN_PISTON && search->work->lost[index];
    if (done && shape.rows && visibility < (needed ? UNSEEN_BESIDE_A_DEAD_ONE : unseen_below[kind]))
        done = rule_out(search, mirror, kind, error);
    matrix_free(&shape);
    return done;
}

bool reconstructor_find_unseen(const struct inversion *work, struct reconstructor_part *part,
                               const struct matrix *responses, struct matrix *unseen,
                               struct matrix *gram, struct error *error)
{
    const struct optics *optics = work->request->optics;
    struct search search = {work, part, responses, gram, .unseen = unseen};
    bool done = matrix_zeros(unseen, 0, part->actuators, error) &&
                matrix_zeros(&search.powers, 1, part->actuators, error);
    if (done)
        resident_row_dots(search.powers.values, responses, responses);
    for (int i = 0; i < optics->layout->mirror_count; i++) {
        bool tilts_only = optics->layout->mirrors[i].actuators <= 2;
        for (enum unseen_shape kind = 0; done && !tilts_only && kind < UNSEEN_SHAPES; kind++)
            done = consider(&search, i, kind, error);
    }
    matrix_free(&search.factor);
    matrix_free(&search.powers);
    return done;
}
