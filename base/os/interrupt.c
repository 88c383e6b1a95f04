#include "base/os/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool came;

static void note(int signal_number)
{
    (void)signal_number;
    came = true;
}

/* A handler rather than a mask: libraries start threads before main(), and any may get a signal. */
static void catch_signal(int number, bool second_kills)
{
    struct sigaction action = {.sa_handler = note,
                               .sa_flags = SA_RESTART | (second_kills ? SA_RESETHAND : 0)};
    sigaction(number, &action, NULL);
}

void interrupt_catch(bool second_kills)
{
    catch_signal(SIGINT, second_kills);
    catch_signal(SIGTERM, second_kills);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        catch_signal(SIGHUP, second_kills);
    signal(SIGPIPE, SIG_IGN);
}

void interrupt_catch_quit(void)
{
    catch_signal(SIGQUIT, false);
}

bool interrupt_came(void)
{
    return came;
}

bool interrupt_check(struct error *error)
{
    return !came || error_runtime(error, "interrupted");
}
