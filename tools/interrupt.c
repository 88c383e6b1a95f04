#include "tools/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool came;

static void note(int signal_number)
{
    (void)signal_number;
    came = true;
}

void interrupt_catch(bool second_kills)
{
    struct sigaction action = {.sa_handler = note,
                               .sa_flags = SA_RESTART | (second_kills ? SA_RESETHAND : 0)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool interrupt_came(void)
{
    return came;
}

bool interrupt_check(struct error *error)
{
    return !came || error_runtime(error, "interrupted");
}
