/* The sky for a minimum-variance matrix: as the keys give it, and for the rest as it is measured.
 */
#pragma once

#include "ao/tomography/profiler.h"
#include "tools/calibrate/calibrate.h"

struct control_sky {
    struct profiler profiler; /* has the noise */
    struct profile profile;
    struct turbulence turbulence; /* to be used */
    const char *layers_from;      /* "given", "measured" or "assumed" */
    double rate_hz;
};

/* Watches some frames, in any state. The caller frees the profiler, whether this failed or not. */
bool control_sky_find(struct control_sky *sky, struct calibration *run,
                      const struct system_model *model, const struct array *interaction,
                      double delay, struct error *error);

/* The array that a key names, which stays zeroed if it names none. */
bool control_sky_read(struct array *array, const struct calibration *run, const char *section,
                      const char *key, struct error *error);
