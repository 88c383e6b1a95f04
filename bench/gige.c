#include "bench/gige.h"

#include "camera/genicam.h"

#if AORTC_ARAVIS
#include "bench/gige/rows.h"

#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The camera's port is fixed, and it would answer anybody. Without the privilege for a network, a
 * user namespace gives it, but only to a process with one thread. */
static bool isolate(struct error *error)
{
    if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
        return error_runtime(error,
                             "--gige cannot make a network namespace (%s); run it as root, or "
                             "allow user namespaces",
                             strerror(errno));
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    bool up =
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0 ||
        error_runtime(error, "--gige cannot bring its loopback up (%s); run it as root",
                      strerror(errno));
    close(fd);
    return up;
}

static _Noreturn void run_child(const struct plan *plan, struct error *error)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool done = isolate(error) && gige_measure_and_print(plan, error) &&
                (fflush(stdout) == 0 ||
                 error_runtime(error, "cannot write the output: %s", strerror(errno)));
    _exit(!done);
}

bool gige_bench(const struct plan *plan, struct error *error)
{
    struct error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_no_memory(error);
    error_format(shared, ERROR_RUNTIME, "the process that measures did not start, or was killed");
    pid_t child = fork();
    if (child == 0)
        run_child(plan, shared);
    int status = 0;
    bool done = child > 0 && waitpid(child, &status, 0) == child && status == 0;
    *error = *shared;
    munmap(shared, sizeof *shared);
    return done;
}
#else
bool gige_bench(const struct plan *plan, struct error *error)
{
    (void)plan;
    return error_input(error, "--gige: " ARAVIS_ABSENT);
}
#endif
