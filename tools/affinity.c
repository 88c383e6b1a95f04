#include "tools/affinity.h"

#include "base/os/topology.h"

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
            cpu_set_t siblings = topology_siblings(core);
            distant = topology_without(&distant, &siblings);
        }
    }
    cpu_set_t cores = CPU_COUNT(&distant) ? distant : CPU_COUNT(&unused) ? unused : granted;
    for_each_thread(move_thread, &cores);
    return cores;
}
