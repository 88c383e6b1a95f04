/* For LD_PRELOAD: the file "uio" passes for a UIO device, and the folder "maps" for its own in
 * sysfs. As on a real one, map N is mapped from N pages into the file. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define SYSFS "/sys/dev/char/243:7/"

static int disguise(int status, struct stat *about)
{
    struct stat uio;
    if (status == 0 && fstatat(AT_FDCWD, "uio", &uio, 0) == 0 && uio.st_dev == about->st_dev &&
        uio.st_ino == about->st_ino)
        *about = (struct stat){.st_mode = S_IFCHR | 0600, .st_rdev = makedev(243, 7)};
    return status;
}

int stat(const char *file, struct stat *buf)
{
    return disguise(fstatat(AT_FDCWD, file, buf, 0), buf);
}

int fstat(int fd, struct stat *buf)
{
    return disguise(fstatat(fd, "", buf, AT_EMPTY_PATH), buf);
}

FILE *fopen(const char *filename, const char *modes)
{
    size_t skipped = strncmp(filename, SYSFS, strlen(SYSFS)) == 0 ? strlen(SYSFS) : 0;
    return ((__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen"))(filename + skipped, modes);
}
