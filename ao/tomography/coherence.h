/* A survey's cross-spectra as parts of the whole turbulence, in which a layer is, nearly, a pure
 * turn of phase. That is quick enough to search through winds and directions. */
#pragma once

#include "ao/tomography/survey.h"

/* A pair of stars at a lag. */
struct coherence_term {
    struct place apart; /* the first one's direction, less the second's */
    double lag, weight;
};

struct coherence {
    struct coherence_term terms[SURVEY_MOST_PAIRS * SURVEY_LAGS];
    int term_count, wave_count;
    struct matrix waves; /* (3, waves): x and y of their mean frequencies, and their weights */
    struct matrix data;  /* one row: (terms, waves) complex values, weighted */
    double bandwidth, star_height_m;
};

/* Of each star with itself, all as one; or `between` stars. Only those at the first one's height
 * count. It takes the first `lags` lags, and the waves of up to `cycles` to a lenslet. The caller
 * frees it, whether this failed or not. */
bool coherence_make(struct coherence *coherence, const struct survey *survey, bool between,
                    int lags, double cycles, struct error *error);
void coherence_free(struct coherence *coherence);

/* What `data` would be if this were the only layer. */
void coherence_of_layer(double *values, const struct coherence *coherence,
                        const struct turbulence_layer *layer);
