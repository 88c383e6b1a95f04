/* An ordinary thread that sees the persistent kernel off the GPU and launches it again, so that the
 * output thread never makes a CUDA call. It also registers the memory that cameras lend. */
#pragma once

#include "base/os/event.h"
#include "kernels/cuda/gpu_engine.h"
#include "kernels/cuda/persistent.h"
#include "kernels/cuda/pins.h"

/* The output thread moves on from OFF and RUNNING, the launcher from the others. */
enum kernel_phase {
    KERNEL_OFF,
    KERNEL_WANTED,
    KERNEL_RUNNING,
    KERNEL_LEAVING, /* it has been told to stop */
    KERNEL_PAUSING, /* likewise, and is wanted again after a gap */
    KERNEL_FAILED,
};

struct launcher {
    struct gpu_engine *shared;
    struct persistent_arguments arguments;
    size_t shared_bytes;

    _Atomic enum kernel_phase phase;
    int64_t launched_ns; /* while it is running */
    _Atomic cudaError_t failure;

    struct pins pins;

    struct event asked;
    atomic_bool quit;
    struct thread thread;
};

/* Makes the first launch, and starts the thread. */
bool launcher_start(struct launcher *launcher, struct error *error);

/* Never waits. */
void launcher_ask(struct launcher *launcher, enum kernel_phase phase);

/* Ends the thread. A kernel that runs is the caller's to stop. */
void launcher_stop(struct launcher *launcher);
