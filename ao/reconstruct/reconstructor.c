/* Mirrors are inverted one after another, the smallest first, and each corrects only what those
 * before it cannot. So a tip-tilt mirror takes all the tilt, whatever its units. */
#include "ao/linalg/resident.h"
#include "ao/reconstruct/inversion.h"

#include <stdlib.h>

static void list_parts(struct reconstructor *reconstructor, const struct optics *optics, bool joint)
{
    if (joint) {
        reconstructor->parts[reconstructor->part_count++] =
            (struct reconstructor_part){.name = "", .actuators = optics->layout->actuators};
        return;
    }
    for (const struct layout_mirror *mirror = optics->layout->mirrors;
         mirror < optics->layout->mirrors + optics->layout->mirror_count; mirror++) {
        int place = reconstructor->part_count++;
        for (; place > 0 && reconstructor->parts[place - 1].actuators > mirror->actuators; place--)
            reconstructor->parts[place] = reconstructor->parts[place - 1];
        reconstructor->parts[place] = (struct reconstructor_part){
            .name = mirror->name, .first = mirror->first_actuator, .actuators = mirror->actuators};
    }
}

static bool solve_parts(struct inversion *work, struct error *error)
{
    const struct optics *optics = work->request->optics;
    struct reconstructor *reconstructor = work->result;
    bool done =
        (reconstructor->part_count == 1 || resident_zeros(&work->control, optics->layout->actuators,
                                                          optics->layout->slopes, error)) &&
        matrix_zeros(&work->modes, 0, optics->layout->actuators, error) &&
        matrix_zeros(&work->covered, 0, optics->layout->slopes, error);
    int kept = 0;
    for (int i = 0; done && i < reconstructor->part_count; i++) {
        done = reconstructor_solve(work, &reconstructor->parts[i], error);
        kept += reconstructor->parts[i].kept;
    }
    return done &&
           (kept ||
            error_input(error, "the matrix is all zeros, but for what is masked or removed"));
}

/* The responses, with the eigenvectors and their workspace, or later with the inverse. */
bool reconstructor_check_memory(const struct system_layout *layout, double bytes,
                                struct error *error)
{
    double wide = (double)layout->slopes * layout->actuators;
    double square = (double)layout->actuators * layout->actuators;
    double needed = sizeof(double) * (wide + 2 * square + fmax(square, wide));
    return needed <= bytes ||
           error_input(error, "%d slopes and %d actuators need %.3g GB, but only %.3g GB are free",
                       layout->slopes, layout->actuators, needed / 1e9, bytes / 1e9);
}

bool reconstructor_make(struct reconstructor *reconstructor,
                        const struct reconstructor_request *request, struct error *error)
{
    *reconstructor = (struct reconstructor){0};
    struct inversion work = {.request = request, .result = reconstructor};
    bool joint = request->joint || request->basis == BASIS_OWN;
    list_parts(reconstructor, request->optics, joint);
    bool done = reconstructor_balance(&work, joint, error) &&
                reconstructor_slave_actuators(&work, error) && solve_parts(&work, error) &&
                matrix_to_array(&reconstructor->control, &work.control, AS_IS, error) &&
                matrix_to_array(&reconstructor->modes, &work.modes, TRANSPOSED, error) &&
                (array_check_finite(&reconstructor->control, error) ||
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

void reconstructor_free(struct reconstructor *reconstructor)
{
    array_free(&reconstructor->control);
    array_free(&reconstructor->modes);
    free(reconstructor->roles);
    for (int i = 0; i < reconstructor->part_count; i++)
        matrix_free(&reconstructor->parts[i].singular);
}
