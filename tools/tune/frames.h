/* The tuner's stretch of telemetry, from the service's ring. */
#pragma once

#include "tools/tune/model.h"

enum frames_source {
    FRAMES_NEXT,    /* those to come; fails if the loop stops correcting */
    FRAMES_PATIENT, /* likewise, but waits for it */
    FRAMES_PAST,    /* the latest that the ring still holds */
};

/* Takes up to `count`, missed ones included. The caller frees the zeroed series either way. */
bool tune_frames_take(struct series *series, struct calibration *run,
                      const struct tune_model *model, int count, enum frames_source source,
                      struct error *error);
