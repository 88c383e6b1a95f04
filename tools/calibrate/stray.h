/* Finds light in a dark. A camera's own pattern (amplifiers, bands, gradients, glow) reaches an
 * edge of the frame, and a hot pixel stands alone. Spots, pupils and scenes are islands instead,
 * with lower pixels on all four sides, and they have shot noise. */
#pragma once

#include "base/core/error.h"

struct stray_frames {
    int width, height, frames;
    const float *mean, *variance; /* NaN at a pixel that was never finite */
    const float *earlier;         /* the dark that is in use, or NULL */
};

/* `lit` receives the number of pixels that have light, or 0 for a true dark. */
bool stray_find(struct stray_frames frames, int *lit, struct error *error);
