#include "ao/control/poles.h"

#include "ao/linalg/roots.h"
#include <math.h>

/* Coefficients in single precision move an integrator's pole by less than this. */
#define NEAR_ONE 1e-5

/* A pole nearer to the unit circle cannot be told from one on it. */
#define MARGIN 1e-7

/* A double real pole comes out as a pair so far from the axis. */
#define NEARLY_REAL 1e-6

static bool refuse(double real, double imaginary, const char *remedy, struct error *error)
{
    if (imaginary == 0)
        return error_input(error, "the filter is unstable: it has a pole at %.7g; %s", real,
                           remedy);
    return error_input(error,
                       "the filter is unstable: it has poles at %.7g +/- %.7gi (radius %.7g, at "
                       "%.4g of the frame rate); %s",
                       real + 0.0 /* not -0 */, fabs(imaginary), hypot(real, imaginary),
                       fabs(atan2(imaginary, real)) / (2 * M_PI), remedy);
}

static bool check_pole(double real, double imaginary, int section, bool integrates,
                       struct slow_pole *slowest, struct error *error)
{
    imaginary = fabs(imaginary) < NEARLY_REAL ? 0 : imaginary;
    if (!(hypot(real, imaginary) < 1 - MARGIN)) {
        if (imaginary != 0 || !(fabs(real - 1) < NEAR_ONE))
            return refuse(real, imaginary, "every pole must lie inside the unit circle", error);
        if (!integrates)
            return refuse(1, 0, "in pseudo-open loop a filter may not integrate", error);
        if (slowest->value == 1)
            return refuse(1, 0, "only one integrator may be there, so give the other a leak",
                          error);
        real = 1;
    }
    if (imaginary == 0 && real > slowest->value)
        *slowest = (struct slow_pole){real, section};
    return true;
}

bool poles_check(const double *a, int taps, int section, bool integrates, struct slow_pole *slowest,
                 struct error *error)
{
    int order = taps - 1;
    while (order > 0 && a[order] == 0)
        order--;
    double real[LAW_MAX_TAPS], imaginary[LAW_MAX_TAPS];
    if (order > 0 && !roots_find(a, order, real, imaginary))
        return error_input(error, "its poles cannot be found; give it as second-order sections");
    for (int i = 0; i < order; i++)
        if (!check_pole(real[i], imaginary[i], section, integrates, slowest, error))
            return false;
    return true;
}

void poles_take_out(double *a, int taps, double pole)
{
    while (a[taps - 1] == 0)
        taps--;
    for (int i = 1; i < taps - 1; i++)
        a[i] += pole * a[i - 1];
    a[taps - 1] = 0;
}
