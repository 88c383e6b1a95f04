#include "ao/control/mode.h"

#include <math.h>

#define DELAY_ERROR 0.2 /* frames; `aortc calibrate latency` is better than this */
#define MAX_TERMS (TUNE_MAX_DELAY + TUNE_MAX_TAPS + 2)
#define BISECTIONS 16

/* Adds scale D(z) F(z) to a polynomial in 1 / z. */
static void add_delayed(double *terms, double scale, double delay, const double *taps, int count)
{
    int whole = (int)delay;
    for (int i = 0; i < count; i++) {
        terms[whole + i] += scale * taps[i] * (1 - (delay - whole));
        terms[whole + i + 1] += scale * taps[i] * (delay - whole);
    }
}

/* Schur and Cohn's test, which uses the polynomial up. */
static bool roots_are_inside(double *terms, int degree)
{
    for (; degree > 0; degree--) {
        double reflection = terms[degree] / terms[0];
        if (!(fabs(reflection) < 1))
            return false;
        for (int low = 0, high = degree; low <= high; low++, high--) {
            double first = terms[low], last = terms[high];
            terms[low] = first - reflection * last;
            terms[high] = last - reflection * first;
        }
    }
    return true;
}

/* Under pol, only what the real loop does beyond its model comes round again. A damped mode counts
 * as a whole one, since it shares its loop with modes that are. */
static bool is_stable(const struct mode_loop *loop, double gain, const double *taps, int tap_count,
                      double real_gain, double real_delay)
{
    double terms[MAX_TERMS] = {1, loop->leak - 1 + (loop->pseudo_open ? gain : 0)};
    double scale = gain * fmax(loop->reach, 1);
    add_delayed(terms, scale * real_gain, real_delay, taps, tap_count);
    if (loop->pseudo_open)
        add_delayed(terms, -scale, loop->delay, taps, tap_count);
    return roots_are_inside(terms, (int)fmax(real_delay, loop->delay) + tap_count);
}

bool mode_is_robust(const struct mode_loop *loop, double gain, const double *taps, int tap_count,
                    double margin)
{
    for (int louder = 1; louder >= -1; louder--)
        for (int later = 1; later >= -1; later--)
            if (!is_stable(loop, gain, taps, tap_count, pow(margin, louder),
                           fmax(1, loop->delay + later * DELAY_ERROR)))
                return false;
    return true;
}

double mode_largest_gain(const struct mode_loop *loop, double margin)
{
    double low = 0, high = 1;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(mode_is_robust(loop, middle, &(double){1}, 1, margin) ? &low : &high) = middle;
    }
    return low;
}
