#include "tools/background.h"

#include "base/core/common.h"
#include "base/os/affinity.h"
#include "base/os/clock.h"
#include "rtc/rtc.h"
#include "tools/client.h"
#include "tools/service_solver.h"

#include <cblas.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS_FROM_SIDE 2048 /* below this, one core takes a few seconds at most */
#define IDLE_SAMPLE_NS (200 * NS_PER_MS)

static const char *better_kernels(void)
{
#ifdef __x86_64__
    static const char *const old[] = {"Katmai", "Prescott", "Core2", "Nehalem", "Barcelona"};
    for (size_t i = 0; i < COUNT_OF(old); i++)
        if (strcasecmp(openblas_get_corename(), old[i]) == 0 && __builtin_cpu_supports("avx2") &&
            __builtin_cpu_supports("fma"))
            return __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell";
#endif
    return NULL;
}

void background_choose_kernels(char **argv)
{
    const char *kernels = getenv("OPENBLAS_CORETYPE") ? NULL : better_kernels();
    char program[PATH_MAX];
    if (kernels && realpath("/proc/self/exe", program) &&
        setenv("OPENBLAS_CORETYPE", kernels, 1) == 0)
        execv(program, argv);
}

/* NaN if the system does not tell. */
static double idle_seconds(const cpu_set_t *cores)
{
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return NAN;
    double ticks = 0;
    for (char line[256]; fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0;) {
        char *field = line + 3;
        if (*field == ' ')
            continue; /* the sum of all */
        long core = strtol(field, &field, 10);
        double idle = 0;
        for (int i = 0; i < 4; i++)
            idle = strtod(field, &field);
        ticks += CPU_ISSET(core, cores) ? idle : 0;
    }
    fclose(file);
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

/* OpenBLAS's threads wait for each other, so one that finds no core stalls them all. */
static int count_idle(const cpu_set_t *cores)
{
    int64_t start_ns = clock_now_ns();
    double before_s = idle_seconds(cores);
    clock_sleep_until(start_ns + IDLE_SAMPLE_NS);
    double idle = (idle_seconds(cores) - before_s) * NS_PER_S / (double)(clock_now_ns() - start_ns);
    return isnan(idle) ? CPU_COUNT(cores) : (int)lround(idle);
}

/* Under SCHED_IDLE any thread that wakes takes the core at once, but a busy machine leaves this one
 * next to nothing. So that is kept for a loop that is correcting. */
void background_enter(const json_t *status, const char *socket_path, int side)
{
    cpu_set_t cores = affinity_leave_cores(status);
    int threads = side < THREADS_FROM_SIDE ? 1 : count_idle(&cores);
    openblas_set_num_threads(GREATER(1, LESSER(threads, openblas_get_num_threads())));
    if (strcmp(json_member_text(status, "solver"), "cuda") == 0)
        service_solver_use(socket_path);
    else if (side >= THREADS_FROM_SIDE)
        rtc_solve_on_free_gpu();
    affinity_lower_priority(client_state(status) == STATE_CLOSED ? SCHED_IDLE : SCHED_BATCH);
}
