#include "bench/cores.h"

#include "base/core/common.h"
#include "base/os/topology.h"

#include <limits.h>
#include <sched.h>

static bool shares_hardware(const struct cores *cores, int core)
{
    cpu_set_t siblings = topology_siblings(core);
    for (int i = 0; i < cores->count; i++)
        if (cores->list[i] != THREAD_ANY_CORE && CPU_ISSET(cores->list[i], &siblings))
            return true;
    return false;
}

/* Takes it out of `spare`. */
static int take_best(const struct cores *cores, cpu_set_t *spare, int node)
{
    int best = THREAD_ANY_CORE, least = INT_MAX;
    cpu_set_t system = topology_siblings(0);
    for (int core = 0; core < CPU_SETSIZE && least > 0; core++) {
        if (!CPU_ISSET(core, spare))
            continue;
        int drawback = 4 * shares_hardware(cores, core) +
                       2 * (node >= 0 && topology_core_node(core) != node) +
                       (CPU_ISSET(core, &system) != 0);
        if (drawback < least) {
            least = drawback;
            best = core;
        }
    }
    CPU_CLR(best, spare);
    return best;
}

static cpu_set_t spare_cores(const struct cores *cores, int threads)
{
    cpu_set_t spare;
    CPU_ZERO(&spare);
    sched_getaffinity(0, sizeof spare, &spare);
    for (int i = 0; i < LESSER(threads, cores->count); i++)
        if (cores->list[i] != THREAD_ANY_CORE)
            CPU_CLR(cores->list[i], &spare);
    return spare;
}

bool cores_check(const struct cores *cores, struct error *error)
{
    cpu_set_t allowed = spare_cores(cores, 0);
    for (int i = 0; i < cores->count; i++)
        if (cores->list[i] != THREAD_ANY_CORE && !CPU_ISSET(cores->list[i], &allowed))
            return error_input(error,
                               "this process may not use core %d; name others with --cores, or "
                               "start it under `taskset` with that core",
                               cores->list[i]);
    return true;
}

void cores_complete(struct cores *cores, const struct gpu_info *gpu)
{
    cpu_set_t spare = spare_cores(cores, CORES_MAX);
    int node = gpu ? topology_pci_node("", gpu->pci_address) : -1;
    while (cores->count < CORES_MAX)
        cores->list[cores->count++] = THREAD_ANY_CORE;
    for (int turn = 0; turn < CORES_MAX; turn++) {
        int i = turn < CORE_FIRST_WORKER ? CORE_OUTPUT - turn : turn; /* the output thread first */
        if (cores->list[i] == THREAD_ANY_CORE && CPU_COUNT(&spare) > 0)
            cores->list[i] = take_best(cores, &spare, node);
    }
    /* Any gaps that remain are at the end, unless places were named beyond the machine's means. */
    while (cores->count > 1 && cores->list[cores->count - 1] == THREAD_ANY_CORE)
        cores->count--;
    for (int i = 0; i < cores->count; i++)
        if (cores->list[i] == THREAD_ANY_CORE)
            cores->list[i] = cores->list[cores->count - 1];
}

struct thread_wish cores_wish(const struct cores *cores, int thread, int threads)
{
    struct thread_wish wish = {.core = cores->list[thread % cores->count],
                               .priority = cores->priority};
    for (int other = 0; other < threads; other++)
        wish.shared |= other != thread && cores->list[other % cores->count] == wish.core;
    return wish;
}

struct thread_wish cores_sender_wish(const struct cores *cores, int place)
{
    bool shared = place >= cores->count;
    return (struct thread_wish){cores->list[shared ? CORE_INGEST : place], cores->priority,
                                .shared = shared};
}

void cores_step_aside(const struct cores *cores, int threads)
{
    cpu_set_t spare = spare_cores(cores, threads);
    int node = topology_core_node(cores->list[CORE_OUTPUT % cores->count]);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &spare) && topology_core_node(core) != node)
            CPU_CLR(core, &spare);
    if (CPU_COUNT(&spare) > 0)
        sched_setaffinity(0, sizeof spare, &spare);
}

bool cores_run_one(struct thread_wish wish, void (*work)(void *argument), void *argument,
                   struct error *error)
{
    struct thread thread;
    bool started = thread_start(&thread, "bench", wish, work, argument, error);
    thread_join(&thread);
    return started;
}

struct part {
    struct thread thread;
    cores_work *work;
    void *argument;
    int index, count;
};

static void run_part(void *argument)
{
    struct part *part = argument;
    part->work(part->argument, part->index, part->count);
}

bool cores_run(const struct thread_wish *wishes, int parts, cores_work *work, void *argument,
               struct error *error)
{
    struct part all[CORES_MAX];
    int started = 0;
    for (; started < parts; started++) {
        struct part *part = &all[started];
        *part = (struct part){.work = work, .argument = argument, .index = started, .count = parts};
        if (!thread_start(&part->thread, "bench", wishes[started], run_part, part, error))
            break;
    }
    for (int i = 0; i < started; i++)
        thread_join(&all[i].thread);
    return started == parts;
}

bool cores_run_everywhere(const struct cores *cores, cores_work *work, void *argument,
                          struct error *error)
{
    struct thread_wish wishes[CORES_MAX];
    for (int i = 0; i < cores->count; i++)
        wishes[i] = (struct thread_wish){.core = cores->list[i]};
    return cores_run(wishes, cores->count, work, argument, error);
}
