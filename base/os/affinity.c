#include "base/os/affinity.h"

#include "base/os/topology.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#define NICENESS 10

void affinity_list_threads(struct thread_list *threads)
{
    threads->count = 0;
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return;
    for (const struct dirent *entry; threads->count < CPU_SETSIZE && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            threads->ids[threads->count++] = (pid_t)strtol(entry->d_name, NULL, 10);
    closedir(folder);
}

static cpu_set_t granted; /* at first: a later service may leave other cores free */

static void note_granted(void)
{
    sched_getaffinity(0, sizeof granted, &granted);
}

cpu_set_t affinity_spare_cores(const json_t *status)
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
    return CPU_COUNT(&distant) ? distant : CPU_COUNT(&unused) ? unused : granted;
}

void affinity_move_thread(pid_t thread, const cpu_set_t *cores)
{
    sched_setaffinity(thread, sizeof *cores, cores);
}

void affinity_lower_thread(pid_t thread, int policy)
{
    if (getpriority(PRIO_PROCESS, thread) < NICENESS)
        setpriority(PRIO_PROCESS, thread, NICENESS);
    sched_setscheduler(thread, policy, &(struct sched_param){0});
}

cpu_set_t affinity_leave_cores(const json_t *status)
{
    cpu_set_t cores = affinity_spare_cores(status);
    struct thread_list threads;
    affinity_list_threads(&threads);
    for (int i = 0; i < threads.count; i++)
        affinity_move_thread(threads.ids[i], &cores);
    return cores;
}

void affinity_lower_priority(int policy)
{
    struct thread_list threads;
    affinity_list_threads(&threads);
    for (int i = 0; i < threads.count; i++)
        affinity_lower_thread(threads.ids[i], policy);
}
