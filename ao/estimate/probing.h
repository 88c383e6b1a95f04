/* An interaction matrix in turbulence. Every actuator gets a random sign in each step, and the
 * changes from step to step are what is fitted, since the air hardly moves between two. They are
 * correlated with the probe and not with the command, which in a closed loop also answers the air.
 */
#pragma once

#include "ao/linalg/matrix.h"
#include "base/layout/system_layout.h"

/* It begins as zeros. Each row is a change from one step to the next. */
struct probing {
    int rows, slope_count, actuators;
    float *slopes;   /* (rows, slopes) */
    float *commands; /* (rows, actuators): as the sensor saw them, probe included */
    float *probe;    /* (rows, actuators) */
};

/* Makes room for so many rows, and has none yet. */
bool probing_reserve(struct probing *probing, int rows, int slopes, int actuators,
                     struct error *error);
void probing_free(struct probing *probing);

/* `matrix` is (slopes, actuators): a guess, or zeros. It becomes the estimate, in which a better
 * guess leaves less noise. `noise` gets the variance of each column's error, summed over its
 * slopes. A column that had no probe is 0. */
bool probing_estimate(const struct probing *probing, float *matrix, double *noise,
                      struct error *error);

/* How one mirror's columns of an estimate compare with a model's. */
struct probing_verdict {
    double snr;    /* of the estimate */
    double misfit; /* the model's, beyond the noise, as a part of the response's rms */
};

struct probing_verdict probing_compare(const struct array *estimate, const double *noise,
                                       const struct array *modelled,
                                       const struct layout_mirror *mirror);

/* For each sensor, the rms of what changes at random in its slopes, which the air hardly adds to.
 */
void probing_scatter(const struct probing *probing, const struct system_layout *layout,
                     double *rms);

/* A probe should stand out of each sensor's `noise`, and yet leave them all linear. These give the
 * factor by which the one that was played should grow, and the amplitude that a matrix asks for. */
double probing_factor(const struct probing *probing, const struct system_layout *layout,
                      const double *noise);
double probing_amplitude(const struct array *matrix, const struct system_layout *layout,
                         const struct layout_mirror *mirror, const double *noise);
