/* Says what is wrong with a camera's stream, from looks at it some tenths of a second apart. */
#pragma once

#include "camera/genicam/connection_thread.h"

struct diagnosis {
    char problem[sizeof((struct aortc_note *)0)->text]; /* "" for none */

    uint64_t reads, heard, whole, wrong_layout; /* at the last look */
    int64_t looked_ns;
    int64_t silent_ns, broken_ns; /* of reading since anything came, and since a whole frame */
    bool misshapen;               /* a frame of another layout has come since a whole one */
};

void diagnosis_update(struct diagnosis *diagnosis, struct intake *intake,
                      const struct connection_thread_view *view, int64_t now_ns);

/* What the camera's rate needs of the link; NaN with a trigger. */
double diagnosis_needed_mbps(const struct accepted *accepted);
