#include "rtc/service/loop_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define TELL_TRIES 3

static atomic_bool stop_signalled;

static void note_stop(int signal_number)
{
    (void)signal_number;
    stop_signalled = true;
}

/* A handler rather than a mask: libraries start threads before main(), and any may get a signal. */
void ward_catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_stop, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGQUIT, &action, NULL);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* a log that nobody reads must not end the loop unparked */
    signal(SIGTSTP, SIG_IGN); /* these three would stop the loop and its guardian together */
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would lose the ward's exit status */
}

bool ward_stop_signalled(void)
{
    return stop_signalled;
}

void ward_unlock(const struct ward *ward)
{
    for (int i = 0; i < ward->lock_count; i++)
        close(ward->mirror_locks[i]);
}

/* Even one byte needs the kernel's memory, which may be short for a moment. */
bool ward_tell(const struct ward *ward, enum phase phase)
{
    for (int tries = 0; tries < TELL_TRIES; tries++)
        if (send(ward->link, &(unsigned char){phase}, 1, MSG_NOSIGNAL) == 1)
            return true;
    return false;
}

bool ward_hand_over(const struct ward *ward, struct error *error)
{
    handover_seal(ward->handover);
    if (!ward_tell(ward, PHASE_PLANNED) && errno != EPIPE)
        return error_runtime(error, "cannot reach the guardian: %m");
    unsigned char answer;
    ssize_t got;
    while ((got = recv(ward->link, &answer, 1, 0)) < 0 && errno == EINTR)
        ;
    return got == 1 || error_runtime(error, "the guardian has gone, so the loop does not start");
}
