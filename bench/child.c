#include "bench/child.h"

#include "base/core/common.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* vfork() copies no page, so the real-time
 * threads will not fault on their own memory. */
bool child_spawn(struct child *child, const char *const *arguments, int ending, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_runtime(error, "cannot make a pipe: %m");
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t process = vfork();
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, ending);
        setsid();
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execv("/proc/self/exe", (char *const *)arguments);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    close(ends[1]);
    *child = (struct child){GREATER(process, 0), fdopen(ends[0], "r")};
    return (process > 0 && child->output) ||
           error_runtime(error, "cannot start aortc %s", arguments[1]);
}

void child_dismiss(struct child *child, int ending)
{
    if (child->process) {
        kill(child->process, ending);
        waitpid(child->process, NULL, 0);
    }
    if (child->output)
        fclose(child->output);
}
