#include "rtc/gpu_users.h"

#include "kernels/engine.h"
#include "rtc/rtc.h"

#include <dlfcn.h>
#include <unistd.h>

#define MAX_PROCESSES 256

/* The little that we use of NVML, which comes with the driver. Its calls return 0 on success. */
struct nvml_process {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
};

static void add_process(struct gpu_users *others, unsigned pid)
{
    for (int i = 0; i < others->count; i++)
        if (others->pids[i] == pid)
            return;
    if (pid != (unsigned)getpid() && others->count < GPU_USERS_NAMED)
        others->pids[others->count++] = pid;
}

static bool add_processes(struct gpu_users *others, void *nvml, const char *function, void *device)
{
    int (*list)(void *, unsigned *, struct nvml_process *) = dlsym(nvml, function);
    struct nvml_process found[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    bool listed = list && list(device, &count, found) == 0;
    for (unsigned i = 0; listed && i < count; i++)
        add_process(others, found[i].pid);
    return listed;
}

static struct gpu_users find_processes(void *nvml, const char *pci_address)
{
    int (*start)(void) = dlsym(nvml, "nvmlInit_v2"), (*stop)(void) = dlsym(nvml, "nvmlShutdown");
    int (*find)(const char *, void **) = dlsym(nvml, "nvmlDeviceGetHandleByPciBusId_v2");
    struct gpu_users others = {0};
    if (!start || !stop || !find || start() != 0)
        return others;
    void *device;
    if (find(pci_address, &device) == 0) {
        others.known =
            add_processes(&others, nvml, "nvmlDeviceGetComputeRunningProcesses_v3", device);
        add_processes(&others, nvml, "nvmlDeviceGetGraphicsRunningProcesses_v3", device);
    }
    stop();
    return others;
}

struct gpu_users gpu_users_find(const char *nvml_name, const char *pci_address)
{
    void *nvml = dlopen(nvml_name, RTLD_NOW | RTLD_NODELETE);
    if (!nvml)
        return (struct gpu_users){0};
    struct gpu_users others = find_processes(nvml, pci_address);
    dlclose(nvml);
    return others;
}

/* A second process on a loop's GPU costs its frames hundreds of microseconds. */
void rtc_solve_on_free_gpu(void)
{
    struct gpu_info gpus[GPU_USERS_NAMED];
    struct error unused;
    int count = engine_list_gpus(gpus, COUNT_OF(gpus), &unused);
    for (int device = 0; device < count; device++) {
        struct gpu_users others = gpu_users_find(NVML_NAME, gpus[device].pci_address);
        if (others.known && !others.count && engine_start_solver(device, &unused))
            return;
    }
}
