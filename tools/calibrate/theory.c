#include "tools/calibrate/theory.h"

#include <math.h>

#define FREQUENCIES 20000

double complex theory_delay(double delay, double frequency)
{
    double whole = floor(delay), part = delay - whole;
    double complex back = cexp(-2 * M_PI * I * frequency);
    return cpow(back, whole) * (1 - part + part * back);
}

/* Where the open loop first lags by half a turn; at the latest, at half the frame rate. */
double theory_largest_gain(double delay, double leak)
{
    double complex loop = 0;
    for (int i = 1; i <= FREQUENCIES && !(cimag(loop) >= 0 && creal(loop) < 0); i++) {
        double frequency = 0.5 * i / FREQUENCIES;
        loop =
            theory_delay(fmax(delay, 1), frequency) / (1 - (1 - leak) * theory_delay(1, frequency));
    }
    return 1 / cabs(loop);
}
