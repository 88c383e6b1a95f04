/* Mirrors are inverted one after another, the smallest first, and each corrects only what those
 * before it cannot. So a tip-tilt mirror takes all the tilt, whatever its units. */
#include "ao/reconstruct/work.h"

#include <stdlib.h>

static void list_parts(struct inverse *inverse, const struct optics *optics, bool joint)
{
    if (joint) {
        inverse->parts[inverse->part_count++] =
            (struct inverse_part){.name = "", .actuators = optics->actuators};
        return;
    }
    for (const struct optics_mirror *mirror = optics->mirrors;
         mirror < optics->mirrors + optics->mirror_count; mirror++) {
        int place = inverse->part_count++;
        for (; place > 0 && inverse->parts[place - 1].actuators > mirror->actuators; place--)
            inverse->parts[place] = inverse->parts[place - 1];
        inverse->parts[place] = (struct inverse_part){
            .name = mirror->name, .first = mirror->first, .actuators = mirror->actuators};
    }
}

static bool solve_parts(struct inversion *work, struct error *error)
{
    const struct optics *optics = work->request->optics;
    struct inverse *inverse = work->result;
    bool done = matrix_zeros(&work->control, optics->actuators, optics->slopes, error) &&
                matrix_zeros(&work->modes, 0, optics->actuators, error) &&
                matrix_zeros(&work->covered, 0, optics->slopes, error);
    int kept = 0;
    for (int i = 0; done && i < inverse->part_count; i++) {
        done = inverse_solve(work, &inverse->parts[i], error);
        kept += inverse->parts[i].kept;
    }
    return done &&
           (kept ||
            error_input(error, "the matrix is all zeros, but for what is masked or removed"));
}

bool inverse_make(struct inverse *inverse, const struct inverse_request *request,
                  struct error *error)
{
    *inverse = (struct inverse){0};
    struct inversion work = {.request = request, .result = inverse};
    bool joint = request->joint || request->basis == BASIS_OWN;
    list_parts(inverse, request->optics, joint);
    bool done = inverse_balance(&work, joint, error) && inverse_tie(&work, error) &&
                solve_parts(&work, error) &&
                matrix_to_array(&inverse->control, &work.control, AS_IS, error) &&
                matrix_to_array(&inverse->modes, &work.modes, TRANSPOSED, error) &&
                (array_check_finite(&inverse->control, error) ||
                 error_prefix(error, "the inverse is too large for 32 bits; rescale the matrix: "));
    free(work.ties);
    free(work.places);
    matrix_free(&work.weights);
    matrix_free(&work.scales);
    matrix_free(&work.control);
    matrix_free(&work.modes);
    matrix_free(&work.covered);
    return done;
}

void inverse_free(struct inverse *inverse)
{
    array_free(&inverse->control);
    array_free(&inverse->modes);
    free(inverse->roles);
    for (int i = 0; i < inverse->part_count; i++)
        matrix_free(&inverse->parts[i].singular);
}
