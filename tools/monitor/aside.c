/* Keeps a viewer out of the loop's way. Whatever the system refuses is left as it was. */
#include "tools/monitor/monitor.h"

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#define NICENESS 10

static cpu_set_t granted; /* at the start: a later service may leave other cores free */

void aside_lower_priority(void)
{
    sched_getaffinity(0, sizeof granted, &granted);
    if (getpriority(PRIO_PROCESS, 0) < NICENESS)
        setpriority(PRIO_PROCESS, 0, NICENESS);
}

/* The list is "3,19" or "2-3". */
static void remove_siblings(cpu_set_t *cores, int core)
{
    char path[96], list[128];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
             core);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (char *next = fgets(list, sizeof list, file); next; next = *next == ',' ? next + 1 : NULL) {
        long first = strtol(next, &next, 10);
        for (long last = *next == '-' ? strtol(next + 1, &next, 10) : first; first <= last; first++)
            CPU_CLR(first, cores);
    }
    fclose(file);
}

static void move_threads(const cpu_set_t *cores)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (*entry->d_name != '.')
            sched_setaffinity((pid_t)strtol(entry->d_name, NULL, 10), sizeof *cores, cores);
    closedir(threads);
}

void aside_leave_cores(const json_t *status)
{
    cpu_set_t unused = granted, distant = granted;
    size_t i;
    const json_t *thread;
    json_array_foreach (json_object_get(json_object_get(status, "realtime"), "threads"), i,
                        thread) {
        const json_t *obtained = json_object_get(json_object_get(thread, "core"), "obtained");
        int core = (int)json_integer_value(obtained);
        if (json_is_integer(obtained)) {
            CPU_CLR(core, &unused);
            CPU_CLR(core, &distant);
            remove_siblings(&distant, core);
        }
    }
    move_threads(CPU_COUNT(&distant) ? &distant : CPU_COUNT(&unused) ? &unused : &granted);
}
