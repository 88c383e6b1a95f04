#include "base/files/child_report.h"

#include "base/core/common.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define PATIENCE_CPU_S 10 /* a decoder that needs longer for any progress is going in circles */
#define SLOWEST_VALUES_PER_S 2000000

static float waiting[CHILD_CHUNK];
static size_t waiting_count;

void child_allow_time(size_t values)
{
    struct rusage usage;
    struct rlimit limit;
    if (getrusage(RUSAGE_SELF, &usage) || getrlimit(RLIMIT_CPU, &limit))
        return;
    limit.rlim_cur = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + PATIENCE_CPU_S +
                     values / SLOWEST_VALUES_PER_S;
    setrlimit(RLIMIT_CPU, &limit);
}

void child_start(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    child_allow_time(0);
    /* If a damaged header makes it use up the memory, the service must not be the one to go. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(score, "1000");
    close(score);
}

static void tell(const struct child_report *report)
{
    if (fwrite(report, sizeof *report, 1, stdout) != 1 ||
        fwrite(waiting, sizeof *waiting, report->values, stdout) != report->values ||
        fflush(stdout) != 0)
        _exit(1);
    waiting_count = 0;
    child_allow_time(0);
}

void child_tell_shape(const struct child_report *report)
{
    tell(report);
}

void child_tell_values(const void *numbers, struct number_type type, size_t count)
{
    for (size_t done = 0, part; done < count; done += part) {
        part = LESSER(CHILD_CHUNK - waiting_count, count - done);
        numbers_to_float(waiting + waiting_count, (const char *)numbers + done * type.bytes, type,
                         part);
        waiting_count += part;
        if (waiting_count == CHILD_CHUNK)
            tell(&(struct child_report){.values = waiting_count});
    }
}

void child_finish(enum pixel_format format, const struct error *error)
{
    if (waiting_count)
        tell(&(struct child_report){.values = waiting_count});
    tell(&(struct child_report){.error = *error, .array.format = format});
    _exit(0);
}
