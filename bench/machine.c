#include "bench/machine.h"

#include <malloc.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

struct line {
    char text[4096];
};

/* What follows the key and its colon on the first line that begins with the key, or "". */
static struct line read_field(const char *path, const char *key)
{
    struct line line, value = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return value;
    while (!value.text[0] && fgets(line.text, sizeof line.text, file))
        if (strncmp(line.text, key, strlen(key)) == 0) {
            const char *rest = line.text + strlen(key);
            rest += strspn(rest, " \t:");
            memcpy(value.text, rest, strcspn(rest, "\n"));
        }
    fclose(file);
    return value;
}

static double read_number(const char *path, const char *key, double fallback)
{
    struct line value = read_field(path, key);
    return value.text[0] ? strtod(value.text, NULL) : fallback;
}

void machine_describe(struct machine *machine, const struct gpu_info *gpu)
{
    struct utsname system = {0};
    uname(&system);
    cpu_set_t cores;
    CPU_ZERO(&cores);
    sched_getaffinity(0, sizeof cores, &cores);
    struct line model = read_field("/proc/cpuinfo", "model name");
    struct line flags = read_field("/proc/cpuinfo", "flags");
    *machine =
        (struct machine){.cores = CPU_COUNT(&cores),
                         .memory_bytes = 1024 * read_number("/proc/meminfo", "MemTotal", NAN),
                         .is_virtual = strstr(flags.text, " hypervisor") != NULL};
    snprintf(machine->cpu, sizeof machine->cpu, "%.127s",
             model.text[0] ? model.text : system.machine);
    snprintf(machine->kernel, sizeof machine->kernel, "%s %s%s", system.sysname, system.release,
             strstr(system.version, "PREEMPT_RT") ? " PREEMPT_RT" : "");
    snprintf(machine->gpu, sizeof machine->gpu, "%s", gpu ? gpu->name : "");
}

double machine_resident_bytes(void)
{
    return 1024 * read_number("/proc/self/status", "VmRSS", NAN);
}

/* With a fixed threshold, large blocks never lie in the heap. Once freed there they would keep
 * their wish for huge pages, and the kernel would fill the holes that the trim makes, during a
 * later row.
 */
bool machine_reset_peak(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (!file)
        return false;
    fputs("5", file);
    return fclose(file) == 0;
}

double machine_peak_bytes(void)
{
    return 1024 * read_number("/proc/self/status", "VmHWM", NAN);
}
