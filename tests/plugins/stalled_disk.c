/* For LD_PRELOAD: a disk that never finishes. */
#include <stdio.h>
#include <unistd.h>

int fsync(int fd)
{
    fprintf(stderr, "stalled in fsync(%d)\n", fd);
    for (;;)
        pause();
}
