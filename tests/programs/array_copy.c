/* Lets the system tests compare the array readers with numpy and astropy.
 * usage: array_copy IN OUT.fits [TEXT]     The header gets the pixel format, and the text. */
#include "base/core/common.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>

static void ignore(int signal_number)
{
    (void)signal_number;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return ERROR_INPUT;
    /* A reader must carry on through signals that interrupt its waits. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    atomic_file_force = true;
    struct array array;
    struct error error = {0};
    if (array_read(&array, arguments[1], SIZE_MAX, &error)) {
        const struct array_card cards[] = {{.name = "PIXELS", .number = array.format},
                                           {.name = "NOTE", .text = count > 3 ? arguments[3] : ""}};
        array_write(&array, arguments[2], cards, COUNT_OF(cards), &error);
        array_free(&array);
    }
    if (error.kind != ERROR_NONE)
        fprintf(stderr, "%s\n", error.text);
    return error.kind;
}
