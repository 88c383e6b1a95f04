#include "kernels/cuda/launcher.h"

#include "base/os/clock.h"

/* Work that another process has queued starts as soon as the GPU is free, and may then take longer.
 * The gap only has to let that happen. */
#define GAP_NS (50 * NS_PER_US)

static cudaError_t launch(struct launcher *launcher)
{
    struct gpu *gpu = &launcher->shared->gpu;
    launcher->arguments.last_job = launcher->arguments.doorbells->job;
    launcher->launched_ns = clock_now_ns();
    cudaError_t status = cudaSetDevice(gpu->device);
    return status ? status
                  : persistent_launch(&launcher->arguments, launcher->shared_bytes, gpu->work);
}

static cudaError_t serve(struct launcher *launcher, enum kernel_phase phase)
{
    struct gpu_engine *shared = launcher->shared;
    if (phase != KERNEL_WANTED) {
        cudaError_t status = gpu_await(&shared->gpu, shared->engine.spec.timeout_ns, NULL);
        if (status == cudaSuccess)
            pins_release(&launcher->pins);
        if (status || phase == KERNEL_LEAVING)
            return status;
        clock_sleep_until(clock_now_ns() + GAP_NS);
    }
    return launch(launcher);
}

static void run(void *argument)
{
    struct launcher *launcher = argument;
    cudaSetDevice(launcher->shared->gpu.device); /* a failure shows in the calls that follow */
    for (uint32_t seen; seen = event_read(&launcher->asked), !launcher->quit;) {
        pins_register(&launcher->pins);
        enum kernel_phase phase = launcher->phase;
        if (phase == KERNEL_OFF || phase == KERNEL_RUNNING || phase == KERNEL_FAILED) {
            event_wait(&launcher->asked, seen, INT64_MAX);
            continue;
        }
        launcher->failure = serve(launcher, phase);
        launcher->phase = launcher->failure         ? KERNEL_FAILED
                          : phase == KERNEL_LEAVING ? KERNEL_OFF
                                                    : KERNEL_RUNNING;
    }
}

bool launcher_start(struct launcher *launcher, struct error *error)
{
    if (!gpu_check(launch(launcher), "the launch of the persistent kernel", error))
        return false;
    launcher->phase = KERNEL_RUNNING;
    return thread_start(&launcher->thread, "launcher",
                        (struct thread_wish){.core = THREAD_ANY_CORE}, run, launcher, error);
}

void launcher_ask(struct launcher *launcher, enum kernel_phase phase)
{
    launcher->phase = phase;
    event_signal(&launcher->asked);
}

void launcher_stop(struct launcher *launcher)
{
    launcher->quit = true;
    event_signal(&launcher->asked);
    thread_join(&launcher->thread);
}
