#include "tools/affinity.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#define NICENESS 10

static void for_each_thread(void (*change)(pid_t thread, const void *to), const void *to)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (*entry->d_name != '.')
            change((pid_t)strtol(entry->d_name, NULL, 10), to);
    closedir(threads);
}

static void lower_thread(pid_t thread, const void *policy)
{
    if (getpriority(PRIO_PROCESS, thread) < NICENESS)
        setpriority(PRIO_PROCESS, thread, NICENESS);
    sched_setscheduler(thread, *(const int *)policy, &(struct sched_param){0});
}

void affinity_lower_priority(int policy)
{
    for_each_thread(lower_thread, &policy);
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

static void move_thread(pid_t thread, const void *cores)
{
    sched_setaffinity(thread, sizeof(cpu_set_t), cores);
}

static cpu_set_t granted; /* at first: a later service may leave other cores free */

static void note_granted(void)
{
    sched_getaffinity(0, sizeof granted, &granted);
}

cpu_set_t affinity_leave_cores(const json_t *status)
{
    static pthread_once_t noted = PTHREAD_ONCE_INIT;
    pthread_once(&noted, note_granted);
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
    cpu_set_t cores = CPU_COUNT(&distant) ? distant : CPU_COUNT(&unused) ? unused : granted;
    for_each_thread(move_thread, &cores);
    return cores;
}
