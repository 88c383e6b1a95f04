#include "base/os/isolation.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define HUNG_S 30   /* a GigE camera that a crashed run still holds may take half of that to open */
#define FINISHED 86 /* not 0, with which a library may exit too */

static bool in_child;

void isolation_beat(void)
{
    if (in_child)
        alarm(HUNG_S);
}

static void describe_death(int status, struct error *death)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == FINISHED)
        *death = (struct error){0};
    else if (WIFEXITED(status))
        error_runtime(death, "ended the process, with status %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        error_runtime(death, "hung for %d s", HUNG_S);
    else
        error_runtime(death, "crashed: %s", strsignal(WTERMSIG(status)));
}

/* The handlers that the parent has registered could close devices which it still uses. */
static void skip_exit_handlers(int status, void *unused)
{
    (void)unused;
    _exit(status);
}

static void become_child(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    on_exit(skip_exit_handlers, NULL);
    sigset_t none; /* the thread that forked may block the alarm */
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    in_child = true;
    isolation_beat();
}

bool isolation_run(void (*work)(const void *context), const void *context, struct error *death,
                   struct error *error)
{
    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would lose the child's status */
    pid_t child = fork();
    if (child == 0) {
        become_child();
        work(context);
        _exit(FINISHED);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_runtime(error, "cannot run a process for the driver: %m");
    describe_death(status, death);
    return true;
}
