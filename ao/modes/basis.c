#include "ao/modes/basis.h"

#include "ao/linalg/resident.h"
#include <stdlib.h>
#include <string.h>

#define MIN_AGREEMENT 0.7 /* of the votes for a colour; a hexagonal grid gives a third */

/* Jacobi's P(0, m) of degree k, whose recurrence stays exact where the usual sum cancels. */
static double jacobi(int k, double m, double x)
{
    double before = 1, value = k ? 1 + (m + 2) * (x - 1) / 2 : 1;
    for (int n = 2; n <= k; n++) {
        double c = 2 * n + m;
        double next =
            ((c - 1) * (c * (c - 2) * x - m * m) * value - 2 * (n - 1) * (n + m - 1) * c * before) /
            (2 * n * (n + m) * (c - 2));
        before = value;
        value = next;
    }
    return value;
}

double basis_zernike_at(int index, struct place place)
{
    int n = (int)((sqrt(8.0 * index - 7) - 1) / 2), in_order = index - n * (n + 1) / 2;
    int m = n % 2 ? (in_order - 1) / 2 * 2 + 1 : in_order / 2 * 2;
    double r = hypot(place.x, place.y), angle = m * atan2(place.y, place.x);
    double around = !m ? 1 : M_SQRT2 * (index % 2 ? sin(angle) : cos(angle));
    return sqrt(n + 1) * pow(r, m) * jacobi((n - m) / 2, m, 2 * r * r - 1) * around;
}

bool basis_zernike(struct matrix *modes, int count, const struct place *places, int actuators,
                   struct error *error)
{
    if (!matrix_zeros(modes, count, actuators, error))
        return false;
    for (int mode = 0; mode < count; mode++)
        for (int i = 0; i < actuators; i++)
            if (place_known(places[i]))
                matrix_row(modes, mode)[i] = basis_zernike_at(mode + 2, places[i]);
    return true;
}

bool basis_turbulence(const struct matrix *covariance, const struct place *places,
                      struct error *error)
{
    _Static_assert(sizeof *places == sizeof(double[2]), "a place is an x and a y");
    int actuators = covariance->rows;
    struct matrix piston;
    if (!matrix_zeros(&piston, 1, actuators, error))
        return false;
    double share = 1 / sqrt(actuator_positions_count_known(places, actuators));
    for (int i = 0; i < actuators; i++)
        piston.values[i] = place_known(places[i]) ? share : 0;
    struct block all = matrix_block(covariance, AS_IS);
    solver_in_use->distances(covariance, (const double *)places, 5.0 / 3);
    resident_combine((struct combination){actuators, actuators, all, all, .scale = -1});
    bool done = matrix_remove(covariance, AS_IS, &piston, error) &&
                matrix_remove(covariance, TRANSPOSED, &piston, error);
    matrix_free(&piston);
    return done;
}

bool basis_normalise(const struct matrix *modes, struct error *error)
{
    struct matrix ramp = {0}, leans = {0}, factors = {0};
    bool done = matrix_zeros(&ramp, modes->columns, 1, error) &&
                matrix_zeros(&leans, modes->rows, 1, error) &&
                matrix_zeros(&factors, 1, modes->rows, error);
    if (done) {
        for (int i = 0; i < modes->columns; i++)
            ramp.values[i] = sqrt(i + 1);
        matrix_add_product(&leans, 1, modes, AS_IS, &ramp, AS_IS);
        resident_row_dots(factors.values, modes, modes);
        for (int i = 0; i < modes->rows; i++)
            if (factors.values[i] > 0)
                factors.values[i] =
                    copysign(sqrt(modes->columns / factors.values[i]), leans.values[i]);
        resident_scale(modes, factors.values, NULL);
    }
    matrix_free(&ramp);
    matrix_free(&leans);
    matrix_free(&factors);
    return done;
}

bool basis_karhunen_loeve(struct matrix *modes, int count, const struct place *places,
                          int actuators, struct error *error)
{
    struct matrix variances = {0};
    bool done = matrix_zeros(modes, actuators, actuators, error) &&
                basis_turbulence(modes, places, error) && matrix_eigen(modes, &variances, error);
    matrix_free(&variances);
    modes->rows = count;
    return done && basis_normalise(modes, error);
}

/* The actuator that its neighbours agree on most, or -1. One with a colour has no votes. */
static int surest(const int *votes, int actuators)
{
    int most = 0, best = 0;
    for (int i = 0; i < actuators; i++)
        most = GREATER(most, abs(votes[i]));
    while (abs(votes[best]) < most)
        best++;
    return most ? best : -1;
}

/* Colours spread from neighbour to neighbour, so a distorted grid does no harm. */
bool basis_waffle(double *shape, const struct place *places, int actuators, struct error *error)
{
    double pitch;
    if (!actuator_positions_pitch(places, actuators, &pitch, error))
        return false;
    int *votes = calloc(actuators, sizeof *votes), cast = 0, won = 0;
    if (!votes)
        return error_no_memory(error);
    double reach = NEIGHBOUR_PITCHES * pitch;
    memset(shape, 0, actuators * sizeof *shape);
    for (int i = actuator_positions_nearest(places, actuators, ORIGIN); i >= 0;
         i = surest(votes, actuators)) {
        shape[i] = votes[i] < 0 ? -1 : 1;
        won += abs(votes[i]);
        votes[i] = 0;
        for (int other = 0; other < actuators; other++)
            if (place_distance_squared(places[i], places[other]) < reach * reach &&
                shape[other] == 0) {
                votes[other] -= (int)shape[i];
                cast++;
            }
    }
    if (won <= MIN_AGREEMENT * cast || cast < actuator_positions_count_known(places, actuators))
        memset(shape, 0, actuators * sizeof *shape);
    free(votes);
    return true;
}
