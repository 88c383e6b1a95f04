/* A control law as its user states it. docs/reference/laws.md has the meaning of each field, which
 * is named after its key. */
#pragma once

#include "ao/control/prediction.h"
#include "base/core/array.h"
#include "base/core/common.h"

enum law_kind { LAW_INTEGRATOR, LAW_MODAL, LAW_IIR, LAW_POL, LAW_KINDS };

extern const char *const law_names[LAW_KINDS];

#define LAW_MAX_SECTIONS 8
#define LAW_MAX_TAPS 32 /* of a section's numerator, and of its denominator */
#define LAW_MAX_NOTCHES 8
#define LAW_MAX_VIBRATIONS 6
#define LAW_LEAST_OPTICAL_GAIN 0.01F

struct law_filter {
    const float *values; /* (count, sections, 2 * taps) */
    int count;           /* 1, or one for each mode */
    int sections, taps;
};

struct law_polynomial {
    int taps; /* 0 if left out */
    double values[LAW_MAX_TAPS];
};

struct law_notch {
    double frequency_hz, width_hz, depth_db;
};

/* A row is a frequency, then each mode's width or 0, all in cycles for each frame. A row that
 * begins with 0 is vacant, so that the others keep their places, and with them their state. */
struct law_vibrations {
    const float *values; /* (rows, 1 + modes) */
    int rows, modes;
};

struct law_prediction {
    const float *values; /* (frames, actuators, actuators) */
    int frames, actuators;
};

/* Zeros and NULLs stand for keys that are left out, so a zeroed one is the plain integrator. */
struct law_spec {
    enum law_kind kind;
    const float *actuator_gains, *actuator_leaks, *actuator_limits;
    int mode_count;     /* the length of the arrays below, even while there are no modes */
    const float *modes; /* (actuators, modes); may be NULL while law_uses_modes() is false */
    const float *mode_gains, *mode_leaks, *mode_limits;
    const float *optical_gains; /* they are undone, so the law's other gains are the true ones */
    struct law_filter filter;
    struct law_polynomial numerator, denominator;
    double proportional;
    double lead_zero_hz, lead_pole_hz;
    int notch_count;
    struct law_notch notches[LAW_MAX_NOTCHES + LAW_MAX_VIBRATIONS]; /* see law_of_mode() */
    struct law_vibrations vibrations;
    struct law_prediction prediction;
    double frame_rate_hz;
    bool has_delay;
    double delay;
    const float *interaction; /* (slopes, actuators) */
    struct {
        int first, count;
    } mounts[MAX_MIRRORS]; /* actuators whose moves are to the law as the air's are */
    bool keeps_matrix;     /* the caller's must survive an engine that consumes matrices */
};

static inline bool law_filters_each_mode(const struct law_spec *spec)
{
    return spec->filter.count > 1;
}

/* Under `iir`, coefficients take the place of the built-in integrator, and so of every leak. */
static inline bool law_has_own_pole(const struct law_spec *spec)
{
    return spec->kind == LAW_IIR &&
           (spec->filter.sections || spec->numerator.taps || spec->denominator.taps);
}

static inline bool law_leaks_each_mode(const struct law_spec *spec)
{
    return spec->mode_leaks && !law_has_own_pole(spec);
}

/* Then they are designed for control.gain, rather than for each mode's. */
static inline bool law_shares_notches(const struct law_spec *spec)
{
    return spec->kind == LAW_IIR && !law_filters_each_mode(spec) && !law_leaks_each_mode(spec) &&
           !spec->vibrations.values;
}

static inline bool law_uses_modes(const struct law_spec *spec)
{
    return spec->kind == LAW_MODAL || spec->mode_gains || law_leaks_each_mode(spec) ||
           law_filters_each_mode(spec) || spec->vibrations.values || spec->optical_gains;
}

/* Whether something is made from the control matrix, so that every change needs it at hand. */
static inline bool law_uses_matrix(const struct law_spec *spec)
{
    return law_uses_modes(spec) || spec->actuator_gains || spec->kind == LAW_POL;
}

/* Of control.filter, which may have no values; and whether its shape is one. */
struct law_filter law_filter_of(const struct array *array);
bool law_check_filter(const struct array *array, struct error *error);

/* Likewise of control.vibrations. */
struct law_vibrations law_vibrations_of(const struct array *array);
bool law_check_vibrations(const struct array *array, struct error *error);

/* And of control.prediction. */
struct law_prediction law_prediction_of(const struct array *array);
bool law_check_prediction(const struct array *array, struct error *error);

/* control.frame_rate; or 1, since vibrations need none. */
static inline double law_rate(const struct law_spec *spec)
{
    return spec->frame_rate_hz ? spec->frame_rate_hz : 1;
}

/* At law_rate(). It has no width where the mode has none, or where it would overlap one of
 * control.notches. */
struct law_notch law_vibration_notch(const struct law_spec *spec, int row, int mode);

/* With that mode's filter as the one for all, its vibrations among the notches, and no gains or
 * leaks by mode. */
struct law_spec law_of_mode(const struct law_spec *spec, int mode);

/* What calibration has yet to give before the loop can close, as a static text; or NULL. */
const char *law_lack(const struct law_spec *spec);

/* Checks all but the poles, which filter_create() finds. `key` names the culprit. */
bool law_check(const struct law_spec *spec, int actuators, const char **key, struct error *error);
