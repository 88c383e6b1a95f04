/* The audit of who else uses the GPU. */
#include "rtc/check/audit/parts.h"

#include <dlfcn.h>
#include <unistd.h>

#define MAX_PROCESSES 256
#define MAX_NAMED 8

/* The little that we use of NVML, which comes with the driver. Its calls return 0 on success. */
struct nvml_process {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
};

struct processes {
    int count;
    unsigned pids[MAX_NAMED];
};

static void add_process(struct processes *others, unsigned pid)
{
    for (int i = 0; i < others->count; i++)
        if (others->pids[i] == pid)
            return;
    if (pid != (unsigned)getpid() && others->count < MAX_NAMED)
        others->pids[others->count++] = pid;
}

static void add_processes(struct processes *others, void *nvml, const char *function, void *device)
{
    int (*list)(void *, unsigned *, struct nvml_process *) = dlsym(nvml, function);
    struct nvml_process found[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (list && list(device, &count, found) == 0)
        for (unsigned i = 0; i < count; i++)
            add_process(others, found[i].pid);
}

static struct processes find_processes(void *nvml, const char *pci_address)
{
    int (*start)(void) = dlsym(nvml, "nvmlInit_v2"), (*stop)(void) = dlsym(nvml, "nvmlShutdown");
    int (*find)(const char *, void **) = dlsym(nvml, "nvmlDeviceGetHandleByPciBusId_v2");
    struct processes others = {0};
    if (!start || !stop || !find || start() != 0)
        return others;
    void *device;
    if (find(pci_address, &device) == 0) {
        add_processes(&others, nvml, "nvmlDeviceGetComputeRunningProcesses_v3", device);
        add_processes(&others, nvml, "nvmlDeviceGetGraphicsRunningProcesses_v3", device);
    }
    stop();
    return others;
}

static void check_processes(struct audit *audit)
{
    void *nvml = dlopen(audit->subject->nvml, RTLD_NOW | RTLD_NODELETE);
    if (!nvml)
        return;
    struct processes others = find_processes(nvml, audit->gpu->pci_address);
    dlclose(nvml);
    struct audit_text names = {""};
    for (int i = 0; i < others.count; i++) {
        struct audit_text name = audit_read(audit, "/proc/%u/comm", others.pids[i]);
        names = audit_format("%s%s%s (pid %u)", names.text, i ? ", " : "",
                             *name.text ? name.text : "a process", others.pids[i]);
    }
    if (others.count)
        audit_report(
            audit, "processes",
            audit_format("GPU %d (%s) would take turns between the loop and %s", audit->gpu_number,
                         audit->gpu->name, names.text)
                .text,
            audit_format(
                "stop what else uses it (`nvidia-smi -i %s` lists all)%s", audit->gpu->pci_address,
                audit->subject->gpu_count > 1 ? ", or name another GPU with compute.device" : "")
                .text);
}

static void report_display(struct audit *audit)
{
    const struct audit_subject *subject = audit->subject;
    struct audit_text fix = {"plug the screen into another adapter, or stop the desktop with `sudo "
                             "systemctl isolate multi-user.target`"};
    for (int i = subject->gpu_count - 1; i >= 0; i--)
        if (!subject->gpus[i].has_display)
            fix = audit_format("in [compute], set device = %d, which has no display", i);
    audit_report(
        audit, "display",
        audit_format("GPU %d (%s) drives a display, so frames wait behind the desktop, and "
                     "the cuda engine needs compute.max_kernel_ms",
                     audit->gpu_number, audit->gpu->name)
            .text,
        fix.text);
}

void audit_gpu(struct audit *audit)
{
    if (!audit->gpu)
        return;
    if (audit->gpu->has_display)
        report_display(audit);
    check_processes(audit);
}
