/* Inverts one part. The singular values come from the Gram matrix, which takes a third of the time
 * of a direct decomposition. That squares the condition number, hence double precision. */
#include "ao/linalg/resident.h"
#include "ao/modes/basis.h"
#include "ao/reconstruct/inversion.h"

#include <stdlib.h>

/* Tilt's singular value falls with the actuators across the pupil, and must stay above the cutoff.
 */
#define CUTOFF_AT_MOST 0.05
#define CUTOFF_OF_WIDTH 0.5
#define LEAST_OWN 0.25 /* of a mode's response, or it is left to the smaller mirrors */

struct solution {
    struct inversion *work;
    struct reconstructor_part *part;
    struct matrix responses; /* weighted; to the free actuators, and later to `frame` */
    struct matrix unseen;
    struct matrix modes, frame; /* see reconstructor_choose_basis() */
    struct matrix shared;       /* of each response, along work->covered */
    struct matrix vectors;      /* right singular ones, in terms of the responses' rows */
    struct matrix strengths;    /* one row: the singular values of those that are kept */
    struct matrix control;
};

static bool read_responses(const struct solution *solution, struct matrix *responses,
                           struct error *error)
{
    const struct reconstructor_part *part = solution->part;
    const struct array *interaction = solution->work->request->interaction;
    if (!resident_zeros(responses, part->actuators, (int)interaction->shape[0], error))
        return false;
    const struct block columns = {interaction->values + part->first, 1, interaction->shape[1],
                                  true};
    resident_combine((struct combination){responses->rows, responses->columns,
                                          matrix_block(responses, AS_IS), columns, .scale = 1});
    return true;
}

/* For responses this leads into the balanced units, and for a control matrix out of them. */
static void weigh(const struct solution *solution, const struct matrix *matrix)
{
    const struct inversion *work = solution->work;
    resident_scale(matrix, work->scales.values + solution->part->first, work->weights.values);
}

/* matrix = factor matrix, or the same from the right. Without a basis the factor is empty. */
static bool transform(struct matrix *matrix, const struct matrix *factor, enum matrix_view view,
                      bool from_right, struct error *error)
{
    struct matrix product = {0};
    if (!factor->values)
        return true;
    bool done = from_right ? matrix_product(&product, matrix, AS_IS, factor, view, error)
                           : matrix_product(&product, factor, view, matrix, AS_IS, error);
    matrix_replace(matrix, &product);
    return done;
}

static bool prepare(struct solution *solution, struct error *error)
{
    const struct inversion *work = solution->work;
    struct reconstructor_part *part = solution->part;
    struct matrix *responses = &solution->responses;
    if (!read_responses(solution, responses, error))
        return false;
    weigh(solution, responses);
    reconstructor_gather(work, part, responses);
    if (!reconstructor_find_unseen(work, part, responses, &solution->unseen, &solution->vectors,
                                   error) ||
        !matrix_remove(responses, TRANSPOSED, &solution->unseen, error) ||
        !reconstructor_choose_basis(work, part, &solution->unseen, &solution->modes,
                                    &solution->frame, error) ||
        !transform(responses, &solution->frame, AS_IS, false, error) ||
        !matrix_product(&solution->shared, responses, AS_IS, &work->covered, TRANSPOSED, error))
        return false;
    matrix_add_product(responses, -1, &solution->shared, AS_IS, &work->covered, AS_IS);
    if (solution->frame.values || work->covered.rows)
        matrix_free(&solution->vectors); /* no longer the Gram matrix of these responses */
    return true;
}

static bool decompose(struct solution *solution, struct error *error)
{
    struct matrix *singular = &solution->part->singular;
    if (!(solution->vectors.values ||
          matrix_gram(&solution->vectors, &solution->responses, AS_IS, error)) ||
        !matrix_eigen(&solution->vectors, singular, error))
        return false;
    singular->columns = LESSER(singular->columns, solution->responses.columns);
    for (int i = 0; i < singular->columns; i++)
        singular->values[i] = sqrt(fmax(singular->values[i], 0));
    return true;
}

/* How many singular values were asked for, or 0. */
static int count_asked(const struct solution *solution)
{
    bool counts = !solution->frame.values && part_is_last(solution->work, solution->part);
    return counts ? solution->work->request->modes : 0;
}

static double choose_cutoff(const struct solution *solution)
{
    const struct reconstructor_request *request = solution->work->request;
    if (request->cutoff)
        return request->cutoff;
    if (count_asked(solution) || request->tikhonov)
        return RECONSTRUCTOR_MIN_CUTOFF;
    return fmin(CUTOFF_AT_MOST, CUTOFF_OF_WIDTH / sqrt(solution->part->actuators));
}

/* Leaves in `vectors` and `strengths` those that the part controls. */
static bool keep_strongest(struct solution *solution, struct error *error)
{
    struct reconstructor_part *part = solution->part;
    struct matrix *vectors = &solution->vectors, shared = {0}, powers = {0};
    const double *singular = part->singular.values;
    int asked = count_asked(solution), most = asked ? asked : part->singular.columns;
    part->cutoff = choose_cutoff(solution);
    int *kept = calloc(vectors->rows + 1, sizeof *kept);
    bool done = (kept || error_no_memory(error)) &&
                matrix_zeros(&solution->strengths, 1, most, error) &&
                matrix_zeros(&powers, 1, vectors->rows, error) &&
                matrix_product(&shared, vectors, AS_IS, &solution->shared, AS_IS, error);
    if (done)
        resident_row_dots(powers.values, &shared, &shared);
    for (int i = 0; done && i < part->singular.columns && part->kept < most; i++) {
        if (!(singular[i] > 0 && singular[i] >= part->cutoff * singular[0]))
            break;
        if (singular[i] < LEAST_OWN * hypot(singular[i], sqrt(powers.values[i]))) {
            part->left_to_others++;
            continue;
        }
        kept[part->kept] = i;
        solution->strengths.values[part->kept++] = singular[i];
        part->condition = singular[0] / singular[i];
    }
    done = done && resident_pick_rows(vectors, kept, part->kept, error);
    free(kept);
    matrix_free(&powers);
    matrix_free(&shared);
    return done &&
           (part->kept >= asked ||
            error_input(error, "the matrix has only %d independent modes, not %d; ask for fewer",
                        part->kept, asked));
}

/* The left singular vectors are what larger mirrors need not correct. */
static bool cover(struct solution *solution, struct error *error)
{
    if (part_is_last(solution->work, solution->part))
        return true;
    struct matrix left = {0}, factors = {0};
    bool done =
        matrix_zeros(&factors, 1, solution->vectors.rows, error) &&
        matrix_product(&left, &solution->vectors, AS_IS, &solution->responses, AS_IS, error);
    for (int i = 0; done && i < left.rows; i++)
        factors.values[i] = 1 / solution->strengths.values[i];
    if (done)
        resident_scale(&left, factors.values, NULL);
    matrix_free(&factors);
    done = done && matrix_append(&solution->work->covered, &left, error);
    matrix_free(&left);
    return done;
}

/* The pseudo-inverse over the singular values that were kept, with Tikhonov's damping. */
static bool invert(struct solution *solution, struct error *error)
{
    double damping = solution->work->request->tikhonov * solution->part->singular.values[0];
    const struct matrix *vectors = &solution->vectors;
    struct matrix factors = {0}, inverse_gram = {0};
    if (!matrix_zeros(&factors, 2, vectors->rows, error))
        return false;
    double *damped = matrix_row(&factors, 0), *inverses = matrix_row(&factors, 1);
    for (int i = 0; i < vectors->rows; i++) {
        damped[i] = hypot(solution->strengths.values[i], damping);
        inverses[i] = 1 / damped[i];
    }
    resident_scale(vectors, inverses, NULL); /* there and back costs less than a copy */
    bool done = matrix_gram(&inverse_gram, vectors, TRANSPOSED, error);
    resident_scale(vectors, damped, NULL);
    matrix_free(&factors);
    done = done && matrix_product(&solution->control, &inverse_gram, AS_IS, &solution->responses,
                                  AS_IS, error);
    matrix_free(&inverse_gram);
    return done;
}

static bool compose(struct solution *solution, struct error *error)
{
    bool done = invert(solution, error);
    matrix_free(&solution->responses);
    if (!done || !transform(&solution->control, &solution->frame, TRANSPOSED, false, error))
        return false;
    weigh(solution, &solution->control);
    reconstructor_spread(solution->work, solution->part, &solution->control, AS_IS);
    return true;
}

/* A smaller mirror takes back what this one's command adds to its own modes. */
static bool add_control(struct solution *solution, struct error *error)
{
    const struct reconstructor *result = solution->work->result;
    const struct matrix *all = &solution->work->control;
    struct matrix responses = {0};
    if (result->part_count == 1) {
        matrix_replace(&solution->work->control, &solution->control);
        return true;
    }
    bool done = solution->part == result->parts || read_responses(solution, &responses, error);
    for (const struct reconstructor_part *other = result->parts; done && other < solution->part;
         other++) {
        struct matrix rows = matrix_rows(all, other->first, other->actuators), crosstalk = {0};
        done = matrix_product(&crosstalk, &rows, AS_IS, &responses, TRANSPOSED, error);
        if (done)
            matrix_add_product(&rows, -1, &crosstalk, AS_IS, &solution->control, AS_IS);
        matrix_free(&crosstalk);
    }
    if (done)
        resident_copy(all, solution->part->first, 0, &solution->control);
    matrix_free(&responses);
    matrix_free(&solution->control);
    return done;
}

/* Without a basis the modes are the singular vectors, or where the places are known, the
 * Karhunen-Loeve modes of their span: these differ most in the gain that suits them. */
static bool name_modes(struct solution *solution, struct error *error)
{
    const struct inversion *work = solution->work;
    struct reconstructor_part *part = solution->part;
    if (solution->frame.values)
        return true;
    matrix_replace(&solution->modes, &solution->vectors);
    bool one_mirror = work->result->part_count == work->request->optics->layout->mirror_count;
    bool ordered = work->request->basis != BASIS_SVD && one_mirror &&
                   actuator_positions_count_known(work->places + part->first, part->actuators);
    part->basis = ordered ? "kl" : "svd";
    return !ordered || work->request->modes_unwanted ||
           reconstructor_order_by_turbulence(&solution->modes, work->places + part->first, error);
}

static bool add_modes(struct solution *solution, struct error *error)
{
    struct inversion *work = solution->work;
    struct reconstructor_part *part = solution->part;
    const struct matrix *modes = &solution->modes;
    reconstructor_spread(work, part, modes, TRANSPOSED);
    if (!solution->frame.values && !basis_normalise(modes, error))
        return false;
    resident_scale(modes, NULL, work->scales.values + part->first);
    part->modes = modes->rows;
    if (work->result->part_count == 1) {
        matrix_replace(&work->modes, &solution->modes);
        return true;
    }
    struct matrix wide = {0};
    bool done = resident_zeros(&wide, modes->rows, work->modes.columns, error);
    if (done)
        resident_copy(&wide, 0, part->first, modes);
    done = done && matrix_append(&work->modes, &wide, error);
    matrix_free(&wide);
    return done;
}

static const struct {
    bool (*run)(struct solution *solution, struct error *error);
    double fraction; /* of the time, at its end */
} stages[] = {
    {prepare, 0.15}, {decompose, 0.55},   {keep_strongest, 0.55}, {cover, 0.55},
    {compose, 0.75}, {add_control, 0.75}, {name_modes, 0.95},     {add_modes, 0.95},
};

bool reconstructor_solve(struct inversion *work, struct reconstructor_part *part,
                         struct error *error)
{
    struct solution solution = {.work = work, .part = part};
    const struct reconstructor_request *request = work->request;
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(stages); i++)
        done = stages[i].run(&solution, error) &&
               (!part_is_last(work, part) || !request->progress ||
                request->progress(request->context, stages[i].fraction, error));
    matrix_free(&solution.responses);
    matrix_free(&solution.unseen);
    matrix_free(&solution.modes);
    matrix_free(&solution.frame);
    matrix_free(&solution.shared);
    matrix_free(&solution.vectors);
    matrix_free(&solution.strengths);
    matrix_free(&solution.control);
    return done;
}
