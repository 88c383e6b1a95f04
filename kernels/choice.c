#include "kernels/choice.h"

#include <stdio.h>
#include <string.h>

/* One core's time for a whole frame that fits its cache, as docs/design/performance.md has it. */
#define CPU_MATRIX_BYTES_PER_US 60e3

/* The least that a GPU takes for a whole frame, however small. */
#define CUDA_US 8
#define CUDA_LAUNCH_US 25

/* The CPU hides this much work in any camera's readout, and then answers before a GPU could. */
#define HIDDEN_US 25

bool choice_needs_gpu_list(const char *engine_name)
{
    return strcmp(engine_name, "cpu") != 0;
}

int engine_pick_gpu(int named, const struct gpu_info *gpus, int count)
{
    if (named != ENGINE_ANY_DEVICE)
        return named;
    for (int device = 0; device < count; device++)
        if (!gpus[device].has_display)
            return device;
    return 0;
}

static const char *why_picked(int named, const struct gpu_info *gpu)
{
    if (named != ENGINE_ANY_DEVICE)
        return "the one named by compute.device";
    return gpu->has_display ? "the first, as every GPU drives a display"
                            : "the first without a display";
}

static double cpu_frame_us(const struct engine_spec *spec)
{
    double us = sizeof(float) * (double)engine_slope_count(spec) * spec->actuators /
                CPU_MATRIX_BYTES_PER_US;
    const struct box *box = spec->boxes;
    for (int sensor = 0; sensor < engine_sensor_count(spec); sensor++) {
        struct sensor_layout layout = engine_sensor_layout(spec, sensor);
        for (int i = 0; i < layout.box_count; i++, box++)
            us += (double)box->width * box->height / sensor_methods[layout.method].pixels_per_us;
    }
    return us;
}

/* A system that is not calibrated yet may turn out to be of any size. */
static bool cpu_is_faster(const struct engine_spec *spec, const struct choice *gpu)
{
    double gpu_us = gpu->kind == CHOICE_CUDA ? CUDA_US : CUDA_LAUNCH_US;
    return spec->box_count > 0 && spec->actuators > 0 &&
           cpu_frame_us(spec) < (spec->camera_streams ? HIDDEN_US : gpu_us);
}

static bool choose_gpu(struct choice *choice, const struct engine_spec *spec,
                       const struct gpu_list *found, struct error *error)
{
    if (spec->device >= found->count)
        return error_input(error, "compute.device is %d, but the GPUs here are numbered 0 to %d",
                           spec->device, found->count - 1);
    choice->device = engine_pick_gpu(spec->device, found->gpus, found->count);
    const struct gpu_info *gpu = &found->gpus[choice->device];
    const char *why_engine = "as configured";
    bool may_stay = !gpu->has_display || spec->max_kernel_ns > 0;
    bool persistent = strcmp(spec->name, "cuda") == 0;
    if (strcmp(spec->name, "auto") == 0) {
        persistent = may_stay;
        why_engine =
            persistent ? "the fastest" : "since an endless kernel would freeze the display";
    }
    if (persistent && !may_stay)
        return error_input(error,
                           "GPU %d (%s) drives a display, whose watchdog would end the cuda "
                           "engine's kernel; set compute.max_kernel_ms (10 suits a desktop), set "
                           "compute.engine = cuda-launch, or name another GPU with compute.device",
                           choice->device, gpu->name);
    choice->kind = persistent ? CHOICE_CUDA : CHOICE_CUDA_LAUNCH;
    snprintf(choice->info.device, sizeof choice->info.device, "GPU %d, %.*s", choice->device,
             (int)sizeof gpu->name, gpu->name);
    snprintf(choice->info.choice, sizeof choice->info.choice, "%s, %s; GPU %d is %s",
             persistent ? "cuda" : "cuda-launch", why_engine, choice->device,
             why_picked(spec->device, gpu));
    return true;
}

bool choice_make(struct choice *choice, const struct engine_spec *spec,
                 const struct gpu_list *found, struct error *error)
{
    *choice = (struct choice){.kind = CHOICE_CPU, .device = spec->device};
    char *why = choice->info.choice;
    if (!choice_needs_gpu_list(spec->name)) {
        snprintf(why, sizeof choice->info.choice, "cpu, as configured");
        return true;
    }
    bool automatic = strcmp(spec->name, "auto") == 0;
    if (!automatic && strcmp(spec->name, "cuda") != 0 && strcmp(spec->name, "cuda-launch") != 0)
        return error_input(error, "no engine is named '%s'; there are auto, cuda, cuda-launch, cpu",
                           spec->name);
    if (found->count > 0) {
        if (!choose_gpu(choice, spec, found, error))
            return false;
        if (automatic && spec->device == ENGINE_ANY_DEVICE && cpu_is_faster(spec, choice))
            *choice =
                (struct choice){.kind = CHOICE_CPU,
                                .device = spec->device,
                                .info.choice = "cpu, since a GPU is slower for so small a system"};
        return true;
    }
    if (!automatic || spec->device != ENGINE_ANY_DEVICE)
        return error_runtime(error, "%s needs a GPU, but %s; set compute.engine = cpu",
                             automatic ? "compute.device" : spec->name, found->why_none.text);
    snprintf(why, sizeof choice->info.choice, "cpu, since %.300s", found->why_none.text);
    return true;
}
