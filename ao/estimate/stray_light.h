/* Finds light in a dark. A camera's own pattern (amplifiers, bands, gradients, glow) reaches an
 * edge of the frame, and a hot pixel stands alone. Spots, pupils and scenes are islands instead,
 * with lower pixels on all four sides, and they have shot noise. */
#pragma once

#include "ao/estimate/pixel_statistics.h"

/* `earlier` is the dark that is in use, or NULL. `lit` receives the number of pixels that have
 * light, or 0 for a true dark. */
bool stray_light_find(const struct pixel_statistics *pixels, const float *earlier, int *lit,
                      struct error *error);
