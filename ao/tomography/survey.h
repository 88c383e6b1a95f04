/* What the slopes tell of the turbulence. Each sensor's open-loop slopes are reduced to some plane
 * waves. A layer shifts those from star to star by its height, and from frame to frame by its wind,
 * so both show in the phases of their cross-spectra. */
#pragma once

#include "ao/control/frames.h"
#include "ao/model/model.h"
#include "ao/tomography/turbulence.h"

#include <complex.h>

#define SURVEY_FRAMES 4000 /* that it remembers */
#define SURVEY_LAGS 17
#define SURVEY_MOST_PAIRS (MAX_SENSORS * (MAX_SENSORS + 1) / 2)

extern const int survey_lags[SURVEY_LAGS]; /* in frames, from 0 */

struct survey_star {
    int sensor, first_slope, slopes;
    struct place direction;
    double height_m;
    struct matrix basis; /* (2 x waves, its slopes): the real parts, then the imaginary ones */
};

struct survey {
    struct survey_star
        stars[MAX_SENSORS]; /* of the sensors that are fine enough; the finest first */
    int star_count, pair_count, wave_count, slope_count;
    struct {
        int a, b;
    } pairs[SURVEY_MOST_PAIRS]; /* each star with itself comes first */
    struct place *waves;        /* in cycles a metre */
    double diameter_m, lenslet_m;

    /* The latest frames, as a ring. */
    float *amplitudes; /* (SURVEY_FRAMES, stars, 2 x waves) */
    int *runs;         /* of each: how many frames led up to it without a gap */
    int count, next;

    struct matrix recent; /* (3, slopes): the last frame, its difference, and that one's */
    struct matrix sums;   /* (2, slopes), fading: third differences' squares; slopes of exactly 0 */
    double differences, frames; /* how many went into each of those rows */

    /* What survey_finish() makes. */
    struct matrix noise;     /* one row: each slope's variance; infinite for a box without light */
    struct matrix floors;    /* (stars, waves): that noise's power */
    double complex *spectra; /* (pairs, lags, waves): a's wave times the conjugate of b's before */
    double lag_frames[SURVEY_LAGS]; /* how many frames had another so long before them */
};

/* The caller frees it, whether this failed or not. */
bool survey_begin(struct survey *survey, const struct system_model *model, struct error *error);
void survey_free(struct survey *survey); /* leaves it zeroed */

/* Takes in the fresh frames. `interaction` is (slopes, actuators). */
bool survey_add(struct survey *survey, const struct frames *frames, const struct array *interaction,
                struct error *error);

void survey_finish(struct survey *survey);

static inline double complex *survey_spectrum(const struct survey *survey, int pair, int lag)
{
    return survey->spectra + ((size_t)pair * SURVEY_LAGS + lag) * survey->wave_count;
}

/* The mean square of a wave's frequencies about its own, along each axis, as the pupil is finite.
 */
double survey_bandwidth(const struct survey *survey);
