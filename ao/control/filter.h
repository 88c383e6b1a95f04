/* The coefficients of the `iir` and `pol` laws: stable sections in series, then one real pole.
 * That last pole's state is the correction itself, so the guard's anti-windup reaches an
 * integrator, and no section can wind up. Ordinary threads make them; cascade.h runs them. */
#pragma once

#include "ao/control/law_spec.h"

#include <complex.h>
#include <math.h>
#include <stddef.h>

/* What a section is for, by which it finds its past again in the next filter. */
enum filter_slot {
    SLOT_FILE,
    SLOT_TYPED = SLOT_FILE + LAW_MAX_SECTIONS,
    SLOT_PROPORTIONAL,
    SLOT_LEAD,
    SLOT_NOTCH,
    SLOT_VIBRATION = SLOT_NOTCH + LAW_MAX_NOTCHES, /* a notch too */
    FILTER_SLOTS = SLOT_VIBRATION + LAW_MAX_VIBRATIONS,
};

struct filter_section {
    enum filter_slot slot;
    int zeros, poles; /* the last taps that are in use */
    int b, a, steady; /* rows of the table: b0, a0, and the gain for a constant input */
    int width;        /* a notch's row of those, in Hz; a column without one passes everything */
    int swing;        /* its two rows, real and imaginary; see filter_swing() */
};

struct filter {
    int columns; /* 1, or one for each mode */
    int rows;
    double *table; /* (rows, columns) */
    int section_count;
    struct filter_section sections[FILTER_SLOTS];
    double direct; /* the product of b0 in the sections that all modes share */

    /* For filter_tune(). */
    bool open_loop, has_own_pole, has_leaks;
    double proportional, frame_rate_hz, delay;
    struct law_notch notches[FILTER_SLOTS - SLOT_NOTCH];
};

/* The rows that every filter has. */
enum {
    FILTER_FORGET, /* 1 - the last pole; under `pol` it leaves out the gain */
    FILTER_GAINS,  /* the mode's gain */
    FILTER_LEAKS,  /* the mode's own, if the filter `has_leaks` */
    FILTER_FOLDED, /* the product of b0 in the mode's own sections */
    FILTER_FIRST_FREE_ROW,
};

static inline double *filter_row(const struct filter *filter, int row)
{
    return filter->table + (size_t)row * filter->columns;
}

static inline double filter_pole(const struct filter *filter, int column, double gain)
{
    return 1 - filter_row(filter, FILTER_FORGET)[column] - (filter->open_loop ? gain : 0);
}

/* Radians for each frame. */
static inline double filter_notch_angle(const struct filter *filter,
                                        const struct filter_section *notch)
{
    return 2 * M_PI * filter->notches[notch->slot - SLOT_NOTCH].frequency_hz /
           filter->frame_rate_hz;
}

/* In open loop, what a notch adds to its input for a line of 1 at the filter's. */
static inline double complex filter_swing(const struct filter *filter,
                                          const struct filter_section *notch, int column)
{
    return filter_row(filter, notch->swing)[column] +
           I * filter_row(filter, notch->swing + 1)[column];
}

/* calloc(), or one that suits a real-time thread. free() releases its memory. */
typedef void *filter_allocator(size_t count, size_t size);

/* The spec has passed law_check(). After a failure too, call filter_free(). */
bool filter_create(struct filter *filter, const struct law_spec *spec, const char **key,
                   struct error *error);
bool filter_copy(struct filter *copy, const struct filter *filter, filter_allocator *allocate,
                 struct error *error);
void filter_free(struct filter *filter);

/* Works out all that depends on these two. It comes before the filter is run. */
void filter_tune(struct filter *filter, double gain, double leak);

/* From a column's input to its correction, with the mode's whole gain, at `angle` radians for each
 * frame. `left_out` is a section, or NULL. */
double complex filter_response(const struct filter *filter, const struct filter_section *left_out,
                               int column, double gain, double angle);

/* From there back to the sensor. */
double complex filter_delay(const struct filter *filter, double angle);
