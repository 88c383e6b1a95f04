/* Which engine runs on which device, and why. */
#pragma once

#include "kernels/engine.h"

struct gpu_list {
    int count;
    struct gpu_info gpus[32];
    struct error why_none;
};

struct choice {
    enum { CHOICE_CPU, CHOICE_CUDA, CHOICE_CUDA_LAUNCH } kind;
    int device;
    struct engine_info info; /* with `choice`, and for a GPU `device`, filled in */
};

/* The CPU engine never starts CUDA. */
bool choice_needs_gpu_list(const char *engine_name);

bool choice_make(struct choice *choice, const struct engine_spec *spec,
                 const struct gpu_list *found, struct error *error);
