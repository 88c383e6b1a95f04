/* A stretch of closed-loop telemetry, turned into each mode's open-loop motion. */
#pragma once

#include "tools/tune/model.h"

struct tune_series {
    int frames, counted, gaps;
    enum frame_use *uses;
    struct matrix open, applied; /* (modes, frames); see struct mode_series */
};

enum series_source {
    SERIES_NEXT,    /* the frames to come; fails if the loop stops correcting */
    SERIES_PATIENT, /* likewise, but waits for it */
    SERIES_PAST,    /* the latest that the ring still holds */
};

/* Takes up to `frames`, missed ones included. The caller frees it, whether this failed or not. */
bool tune_series_take(struct tune_series *series, struct calibration *run,
                      const struct tune_model *model, int frames, enum series_source source,
                      struct error *error);
void tune_series_free(struct tune_series *series);

struct mode_series tune_series_of(const struct tune_series *series, int mode);
