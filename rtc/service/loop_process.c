#include "rtc/service/loop_process.h"

#include "base/os/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define TELL_TRIES 3

void loop_process_catch_signals(void)
{
    interrupt_catch(false); /* with SIGPIPE: a log that nobody reads must not end the loop */
    interrupt_catch_quit();
    signal(SIGTSTP, SIG_IGN); /* these three would stop the loop and its guardian together */
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would lose the loop's exit status */
}

void loop_process_unlock(const struct loop_process *process)
{
    for (int i = 0; i < process->lock_count; i++)
        close(process->mirror_locks[i]);
}

/* Even one byte needs the kernel's memory, which may be short for a moment. */
bool loop_process_tell(const struct loop_process *process, enum phase phase)
{
    for (int tries = 0; tries < TELL_TRIES; tries++)
        if (send(process->link, &(unsigned char){phase}, 1, MSG_NOSIGNAL) == 1)
            return true;
    return false;
}

bool loop_process_hand_over(const struct loop_process *process, struct error *error)
{
    handover_seal(process->handover);
    if (!loop_process_tell(process, PHASE_PLANNED) && errno != EPIPE)
        return error_runtime(error, "cannot reach the guardian: %m");
    unsigned char answer;
    ssize_t got;
    while ((got = recv(process->link, &answer, 1, 0)) < 0 && errno == EINTR)
        ;
    return got == 1 || error_runtime(error, "the guardian has gone, so the loop does not start");
}
