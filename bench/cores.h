/* Which thread of the benchmark runs where. */
#pragma once

#include "kernels/engine.h"

/* The order of the list: the CPU engine's workers follow the two threads of the loop. */
enum { CORE_INGEST, CORE_OUTPUT, CORE_FIRST_WORKER };
#define CORES_MAX (CORE_FIRST_WORKER + ENGINE_MAX_WORKERS)

struct cores {
    int count;
    int list[CORES_MAX];
    int priority; /* SCHED_FIFO, or 0 */
};

/* Refuses a core that this process may not use. */
bool cores_check(const struct cores *cores, struct error *error);

/* Fills the places of the list that are THREAD_ANY_CORE or beyond its count with the other cores
 * that this process may use, best first: on a physical core of their own, near the GPU if there is
 * one, and not core 0, which takes most interrupts. */
void cores_complete(struct cores *cores, const struct gpu_info *gpu);

/* For one of `threads` threads. A list that is too short is used again, and its cores shared. */
struct thread_wish cores_wish(const struct cores *cores, int thread, int threads);

/* For a thread that feeds the loop, at this place of the list. Beyond its end, it shares the ingest
 * thread's core, so that the engine keeps its own. */
struct thread_wish cores_sender_wish(const struct cores *cores, int place);

/* Moves the caller off the cores of `threads` threads, if there are others on the same NUMA node,
 * which is then also where its memory comes from. */
void cores_step_aside(const struct cores *cores, int threads);

/* Runs some work on a thread of its own, and waits for it. */
bool cores_run_one(struct thread_wish wish, void (*work)(void *argument), void *argument,
                   struct error *error);

typedef void cores_work(void *argument, int part, int parts);

/* Runs part i of some work as wished for in wishes[i], and waits for all. */
bool cores_run(const struct thread_wish *wishes, int parts, cores_work *work, void *argument,
               struct error *error);

/* The same with a part on every core, for set-up and checking. */
bool cores_run_everywhere(const struct cores *cores, cores_work *work, void *argument,
                          struct error *error);
