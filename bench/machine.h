/* What Linux says about the machine and about this process. */
#pragma once

#include "kernels/engine.h"

struct machine {
    char cpu[128], kernel[160];
    int cores; /* that this process may use */
    double memory_bytes;
    bool is_virtual;
    char gpu[96]; /* the one measured, or "" */
};

void machine_describe(struct machine *machine, const struct gpu_info *gpu);

/* The resident set; NaN where it cannot be read. */
double machine_resident_bytes(void);

/* Gives freed memory back, and starts the peak afresh. False if the peak cannot be reset. */
bool machine_reset_peak(void);
double machine_peak_bytes(void);
