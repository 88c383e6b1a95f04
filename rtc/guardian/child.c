#include "rtc/guardian/child.h"

#include "base/os/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PF_EXITING 4 /* among a thread's flags, as proc(5) gives them */
#define FIELDS_FROM_NAME_TO_FLAGS 7
#define LOOK_NS (500 * NS_PER_US)
#define KILL_REACHES_NS (10 * NS_PER_MS) /* it takes an interrupt: microseconds */

static bool thread_exiting(int tasks, const char *id)
{
    char path[NAME_MAX + sizeof "/stat"], text[512] = "";
    snprintf(path, sizeof path, "%s/stat", id);
    int file = openat(tasks, path, O_RDONLY | O_CLOEXEC);
    bool vanished =
        (file < 0 || read(file, text, sizeof text - 1) < 0) && (errno == ENOENT || errno == ESRCH);
    if (file >= 0)
        close(file);
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return vanished || (field && strtoul(field, NULL, 10) & PF_EXITING);
}

bool child_exiting(pid_t child)
{
    siginfo_t ended = {0};
    if (waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid)
        return true;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", child);
    DIR *tasks = opendir(path);
    if (!tasks)
        return false;
    /* A listing can end early when a thread goes meanwhile, so two must agree. */
    int counts[2] = {0};
    bool exiting = true;
    for (int pass = 0; pass < 2; pass++, rewinddir(tasks))
        for (const struct dirent *entry; exiting && (entry = readdir(tasks)); counts[pass]++)
            exiting = entry->d_name[0] == '.' || thread_exiting(dirfd(tasks), entry->d_name);
    closedir(tasks);
    return exiting && counts[0] == counts[1];
}

/* A killed thread runs none of its own code again, but may be held up in the kernel, as by a hung
 * GPU. That matters only if it is inside the driver's `send`, whose command could then land late.
 */
bool child_silence(pid_t child, const struct watch *watch, int64_t patience_ns)
{
    kill(child, SIGKILL);
    for (int64_t killed_ns = clock_now_ns(); !child_exiting(child);) {
        int64_t waited_ns = clock_now_ns() - killed_ns;
        struct watch_totals calls = watch_totals(watch);
        if (waited_ns > KILL_REACHES_NS && calls.returns == calls.attempts)
            break;
        if (waited_ns > patience_ns)
            return false;
        clock_sleep_until(clock_now_ns() + LOOK_NS);
    }
    return true;
}

bool child_reap(pid_t child, int64_t patience_ns, int *status)
{
    for (int64_t end_ns = clock_now_ns() + patience_ns; waitpid(child, status, WNOHANG) != child;) {
        if (clock_now_ns() > end_ns)
            return false;
        clock_sleep_until(clock_now_ns() + LOOK_NS);
    }
    return true;
}
