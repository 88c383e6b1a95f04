#include "tools/modes/background.h"

#include "base/clock.h"
#include "base/common.h"

#include <cblas.h>
#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS 10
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

/* All that this process may use, if the loop leaves none. */
static cpu_set_t spare_cores(const json_t *status)
{
    cpu_set_t allowed, spare;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    spare = allowed;
    size_t i;
    const json_t *thread;
    json_array_foreach (json_object_get(json_object_get(status, "realtime"), "threads"), i,
                        thread) {
        const json_t *core = json_object_get(json_object_get(thread, "core"), "obtained");
        if (json_is_integer(core))
            CPU_CLR(json_integer_value(core), &spare);
    }
    return CPU_COUNT(&spare) ? spare : allowed;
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
void background_enter(const json_t *status, int side)
{
    cpu_set_t cores = spare_cores(status);
    bool closed = strcmp(json_member_text(status, "state"), "closed") == 0;
    int threads = side < THREADS_FROM_SIDE ? 1 : count_idle(&cores);
    openblas_set_num_threads(GREATER(1, LESSER(threads, openblas_get_num_threads())));
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
        sched_setaffinity(thread, sizeof cores, &cores);
        setpriority(PRIO_PROCESS, thread, NICENESS);
        sched_setscheduler(thread, closed ? SCHED_IDLE : SCHED_BATCH, &(struct sched_param){0});
    }
    if (tasks)
        closedir(tasks);
}
