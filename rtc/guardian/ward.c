#include "rtc/guardian/ward.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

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

void ward_tell(const struct ward *ward, enum phase phase)
{
    send(ward->link, &(unsigned char){phase}, 1, MSG_NOSIGNAL);
}

bool ward_hand_over(const struct ward *ward, struct error *error)
{
    handover_seal(ward->handover);
    ward_tell(ward, PHASE_PLANNED);
    unsigned char answer;
    ssize_t got;
    while ((got = recv(ward->link, &answer, 1, 0)) < 0 && errno == EINTR)
        ;
    return got == 1 || error_runtime(error, "the guardian has gone, so the loop does not start");
}
