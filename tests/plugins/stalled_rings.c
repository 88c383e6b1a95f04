/* For LD_PRELOAD: no telemetry ring can be made while the file "stall" is there. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int posix_fallocate(int fd, off_t offset, off_t len)
{
    if (access("stall", F_OK) == 0)
        fputs("stalled in posix_fallocate()\n", stderr);
    while (access("stall", F_OK) == 0)
        usleep(1000);
    return ((__typeof__(&posix_fallocate))dlsym(RTLD_NEXT, "posix_fallocate"))(fd, offset, len);
}
