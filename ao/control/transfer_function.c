#include "ao/control/transfer_function.h"

#include <math.h>

#define HALVINGS 40

double complex transfer_of_delay(double delay, double frequency)
{
    double whole = floor(delay), part = delay - whole;
    double complex back = cexp(-2 * M_PI * I * frequency);
    return cpow(back, whole) * (1 - part + part * back);
}

/* Radians, and not wrapped. Each of its terms is within half a turn. */
static double lag_of_open_loop(double delay, double leak, double frequency)
{
    double whole = floor(delay), turn = 2 * M_PI * frequency;
    return (whole - 1) * turn + carg(cexp(I * turn) - (1 - leak)) -
           carg(transfer_of_delay(delay - whole, frequency));
}

/* Where the open loop first lags by half a turn; at the latest, at half the frame rate. */
double integrator_largest_gain(double delay, double leak)
{
    delay = fmax(delay, 1);
    double low = 0, high = 0.5;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        if (lag_of_open_loop(delay, leak, middle) < M_PI)
            low = middle;
        else
            high = middle;
    }
    return cabs((1 - (1 - leak) * transfer_of_delay(1, high)) / transfer_of_delay(delay, high));
}
