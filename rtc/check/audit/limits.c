/* The audit of what the system allows a process: real-time priority and locked memory. */
#include "rtc/check/audit/parts.h"

#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define UNLIMITED LLONG_MAX

static long long read_soft_limit(const struct audit *audit, const char *name)
{
    struct audit_text limits = audit_read(audit, "/proc/self/limits");
    const char *line = strstr(limits.text, name);
    return line ? audit_number(line + strlen(name), UNLIMITED) : UNLIMITED;
}

static struct audit_text raise_limit(const char *item, const char *unit_setting, const char *value)
{
    const struct passwd *user = getpwuid(getuid());
    return audit_format(
        "add the line \"%s - %s %s\" to /etc/security/limits.d/aortc.conf and log in "
        "again; in a systemd unit, set %s",
        user ? user->pw_name : "*", item, value, unit_setting);
}

static void check_priority(struct audit *audit, int priority)
{
    long long allowed = read_soft_limit(audit, "Max realtime priority");
    if (priority <= allowed || audit_capable(audit, CAP_SYS_NICE))
        return;
    audit_report(
        audit, "priority",
        audit_format("realtime.priority is %d, but this user's limit (`ulimit -r`) is %lld",
                     priority, allowed)
            .text,
        raise_limit("rtprio", audit_format("LimitRTPRIO=%d", priority).text,
                    audit_format("%d", priority).text)
            .text);
}

/* Only a thread that never sleeps uses its allowance up. */
static void check_throttling(struct audit *audit)
{
    bool spins = false;
    for (int i = 0; i < audit->thread_count; i++)
        spins |= audit->threads[i].core != THREAD_ANY_CORE && !audit->threads[i].shared;
    long long runtime_us =
        audit_number(audit_read(audit, "/proc/sys/kernel/sched_rt_runtime_us").text, -1);
    long long period_us =
        audit_number(audit_read(audit, "/proc/sys/kernel/sched_rt_period_us").text, 0);
    if (spins && runtime_us >= 0 && runtime_us < period_us)
        audit_report(
            audit, "throttling",
            audit_format(
                "the kernel may stop a spinning real-time thread for %lld ms in every %lld ms",
                (period_us - runtime_us) / 1000, period_us / 1000)
                .text,
            "isolate the cores, then `sudo sysctl -w kernel.sched_rt_runtime_us=-1`");
}

/* The limit is held against all the address space, touched or not. CUDA reserves tens of gigabytes;
 * without it, a gigabyte for libraries, stacks and rings, and three matrices, are ample. */
static void check_locked_memory(struct audit *audit)
{
    const struct engine_spec *engine = &audit->subject->spec->engine;
    long long matrix_bytes =
        (long long)engine_slope_count(engine) * engine->actuators * (long long)sizeof(float);
    long long ample = audit->gpu ? UNLIMITED : (1LL << 30) + 3 * matrix_bytes;
    long long allowed = read_soft_limit(audit, "Max locked memory");
    if (allowed >= ample || audit_capable(audit, CAP_IPC_LOCK))
        return;
    audit_report(audit, "memory",
                 audit_format("realtime.lock_memory is on, but this user may lock only %lld KiB "
                              "(`ulimit -l`), and the service's whole address space counts",
                              allowed >> 10)
                     .text,
                 raise_limit("memlock", "LimitMEMLOCK=infinity", "unlimited").text);
}

static void check_swap(struct audit *audit)
{
    /* Each line below the heading is a swap area. */
    if (strchr(audit_read(audit, "/proc/swaps").text, '\n'))
        audit_report(audit, "swap", "this machine has swap, so the loop's memory can be paged out",
                     "in [realtime], set lock_memory = on");
}

void audit_limits(struct audit *audit)
{
    int priority = audit->subject->spec->output.priority;
    if (priority) {
        check_priority(audit, priority);
        check_throttling(audit);
    }
    if (audit->subject->lock_memory)
        check_locked_memory(audit);
    else
        check_swap(audit);
}
