/* The rules that cameras and mirrors share. */
#include "rtc/check/conformance/conformance.h"

#include "base/os/clock.h"
#include "base/os/thread.h"

#include <dirent.h>
#include <malloc.h>

#define ALLOCATION_TRIALS 8
#define REOPENINGS 3
#define SETTLING_NS NS_PER_S /* a library's threads may end a little after its device is closed */

bool conformance_check_keys(const struct aortc_key *keys, size_t count, struct error *detail)
{
    for (size_t i = 0; i < count; i++)
        if (!keys[i].help || !*keys[i].help)
            return error_runtime(detail, "the key %s has no help", keys[i].name);
    return true;
}

struct probe {
    conformance_rule *call;
    void *subject;
    struct error *detail;
    bool called, grew;
};

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* A thread's first malloc() also makes its cache, which stays even if the block is freed again. */
static void run_probe(void *argument)
{
    struct probe *probe = argument;
    size_t before = heap_bytes();
    probe->called = probe->call(probe->subject, probe->detail);
    probe->grew = heap_bytes() > before;
}

/* The heap is the whole process's, so one quiet call is enough: the others may have coincided with
 * the work of a driver's own threads. */
bool conformance_check_allocations(conformance_rule *call, void *subject, struct error *detail)
{
    if (heap_bytes() == 0)
        return conformance_skip(detail, "this build does not use the C library's allocator");
    for (int i = 0; i < ALLOCATION_TRIALS; i++) {
        struct probe probe = {call, subject, .detail = detail};
        struct thread thread = {0};
        if (!thread_start(&thread, "contract", (struct thread_wish){.core = THREAD_ANY_CORE},
                          run_probe, &probe, detail))
            return false;
        thread_join(&thread);
        if (!probe.called || !probe.grew)
            return probe.called;
    }
    return error_runtime(detail, "each call allocates memory; do that in `open`");
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int count_holdings(void)
{
    return count_entries("/proc/self/fd") + count_entries("/proc/self/task");
}

/* A library may keep something from its first use, so only steady growth counts. */
bool conformance_check_leaks(conformance_rule *reopen, void *subject, struct error *detail)
{
    int before = count_holdings();
    for (int i = 0; i < REOPENINGS; i++) {
        isolation_beat();
        if (!reopen(subject, detail))
            return false;
    }
    int64_t end_ns = clock_now_ns() + SETTLING_NS;
    while (count_holdings() - before >= REOPENINGS) {
        if (clock_now_ns() > end_ns)
            return error_runtime(detail,
                                 "each `open` and `close` leaves a file open or a thread running");
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    }
    return true;
}
