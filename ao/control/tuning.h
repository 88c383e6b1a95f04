/* Every mode's gain, leak and predictor, from closed-loop telemetry. docs/how-to/tuning.md has the
 * arithmetic. */
#pragma once

#include "ao/control/trials.h"

#define TUNING_LEAST_FRAMES 200 /* that are counted */
#define TUNING_MARGIN_DB 6
#define TUNING_PREDICTOR_MARGIN_DB 3 /* it works by raising the gain at high frequencies */
#define TUNING_TAPS 8

struct tuning_request {
    struct law_spec law; /* as it runs; its matrices are not needed */
    double gain, leak;   /* control.gain and control.leak */
    double margin_db;
    bool gains;       /* choose them */
    bool leaks;       /* too, unless the law has leaks of its own, or none that a mode could have */
    bool keeps_zeros; /* a mode without gain stays switched off */
    bool has_offsets; /* of the slopes */
    int taps;         /* of a predictor, which replaces the law's filter and needs `pol`; or 0 */
};

/* Mean squares are those that the sensor would measure, as a command's. */
struct tuning {
    struct array mode_gains, mode_leaks, filter; /* the keys' new values, of those asked for */
    double largest;                              /* whole gain that the margin allows any mode */
    int at_margin, predicted;                    /* modes */
    int unsafe_now, unsafe_tuned;                /* modes that lack the margin */
    double power_now, power_tuned;
};

/* A mode's setting as it runs; and its loop under `law`, whose margin is left to the caller. */
struct mode_setting tuning_setting_of(const struct tuning_request *request, int mode);
struct mode_loop tuning_loop_of(const struct tuning_request *request, const struct law_spec *law,
                                const struct series *series, int mode);

/* The part of the sensor's gain that its optics have taken, on average over the modes. */
double tuning_lost_gain(const struct law_spec *law, int modes);

bool tuning_check_gain(double gain, struct error *error); /* control.gain */

/* Refuses telemetry that tells nothing. */
bool tuning_check_series(const struct series *series, struct error *error);

/* A mode for which no gain has the margin stays as it is. The caller frees the zeroed tuning,
 * whether this failed or not. */
bool tuning_make(struct tuning *tuning, const struct tuning_request *request,
                 const struct series *series, struct error *error);
void tuning_free(struct tuning *tuning);
