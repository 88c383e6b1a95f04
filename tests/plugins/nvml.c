/* A stand-in for NVIDIA's management library. The GPU at 0000:02:00.0 has the caller, process 41
 * (computing and drawing) and process 42 (drawing) on it; any other has only the caller. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

struct process {
    uint32_t pid, rest[5]; /* 24 bytes in all */
};

int nvmlInit_v2(void), nvmlShutdown(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device);
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *list);
int nvmlDeviceGetGraphicsRunningProcesses_v3(void *device, unsigned *count, struct process *list);

static int started, busy, idle;

int nvmlInit_v2(void)
{
    started = 1;
    return 0;
}

int nvmlShutdown(void)
{
    started = 0;
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device)
{
    *device = strcmp(address, "0000:02:00.0") == 0 ? &busy : &idle;
    return !started;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *list)
{
    list[0].pid = getpid();
    list[1].pid = 41;
    *count = device == &busy ? 2 : 1;
    return !started;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(void *device, unsigned *count, struct process *list)
{
    list[0].pid = 41;
    list[1].pid = 42;
    *count = device == &busy ? 2 : 0;
    return !started;
}
