/* The rms of each mode over the latest frames, and the temporal spectrum of one. */
#pragma once

#include "tools/monitor/projection.h"

/* As `Spectra` in tools/web/page/types.d.ts. */
json_t *spectra_describe(const struct projection *projection, const struct monitor *monitor,
                         long wanted);
