/* From supervisor.probe_nm to the probe that the loop plays. */
#pragma once

#include "rtc/supervisor/history.h"

/* What takes long to find, kept for the next time. It begins zeroed. */
struct probe_scale {
    uint64_t model_stamp, revision; /* of the model, or else the snapshot, that it suits */
    int mirror;
    double metres; /* the rms wavefront of a probe of size 1, or 0 if that is not known */
    double slopes; /* then the rms of its slopes */
};

/* Fails, with the reason, if there can be none. */
bool probe_size_choose(struct loop_probe *probe, struct probe_scale *scale,
                       struct snapshot *snapshot, const struct history_look *look,
                       struct error *error);
