/* `calibrate all --sky`: the interaction matrix and the reference from a star, in rounds of a
 * random probe. docs/how-to/sky-calibration.md describes it. */
#pragma once

#include "ao/estimate/probe_round.h"
#include "ao/estimate/sky_matrix.h"
#include "tools/calibrate/excitation.h"

struct sky {
    struct calibration *run;
    struct excitation mirrors[MAX_MIRRORS]; /* zeroed for a mount */
    double amplitudes[MAX_MIRRORS];
    double noise[MAX_SENSORS]; /* of a slope */

    struct probe_round round; /* the latest */
    struct sky_matrix found;
    struct matrix means; /* of all rounds, for struct sky_reference */
    int frames;          /* likewise */
};

/* sky.c */
bool sky_calibrate(struct calibration *run, struct error *error);

/* sky_probe.c */

/* Finds the sensors' noise, and a first amplitude for each mirror. */
bool sky_find_amplitudes(struct sky *sky, struct error *error);

/* As far as the mirror and --amplitude allow. Returns whether they did. */
bool sky_set_amplitude(struct sky *sky, int mirror, double wanted);

/* Plays the probe for a round. */
bool sky_probe(struct sky *sky, int frames, double progress_from, double progress_to,
               struct error *error);

/* sky_reference.c */

/* Adds the latest round's blocks to the means. */
bool sky_add_means(struct sky *sky, struct error *error);

/* With the matrices that the set has so far. */
bool sky_save_reference(struct sky *sky, bool report, struct error *error);
