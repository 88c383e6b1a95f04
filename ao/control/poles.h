/* The poles of a filter's sections. */
#pragma once

#include "ao/control/law_spec.h"

/* The slowest real, positive pole found so far in one filter. */
struct slow_pole {
    double value; /* 0 for none; exactly 1 for an integrator */
    int section;
};

/* Refuses a denominator, a[0] = 1, with a pole that is not inside the unit circle, but for the one
 * integrator that a filter may have if `integrates`. Updates `slowest`. */
bool poles_check(const double *a, int taps, int section, bool integrates, struct slow_pole *slowest,
                 struct error *error);

/* Divides a denominator by (1 - pole / z). Its last tap becomes 0. */
void poles_take_out(double *a, int taps, double pole);
