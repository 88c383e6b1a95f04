/* A GenTL producer that talks on standard output as it starts, and then crashes or exits. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int32_t GCInitLib(void);

int32_t GCInitLib(void)
{
    puts("the vendor's banner");
    fflush(stdout);
    if (!getenv("BROKEN_PRODUCER_EXITS"))
        raise(SIGKILL); /* which leaves no core, and no sanitizer's report */
    exit(0);
}
