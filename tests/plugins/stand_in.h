/* The far end of gentl_producer.c and usb_bus.c: cameras that tests/system/stand_in.py plays. Each
 * is a folder in $STAND_IN_CAMERAS, with a file of registers and a pipe of frames. */
#pragma once

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_CAMERAS 4
#define TEXT_BYTES 64

/* Registers, where USB3 Vision has them. */
enum { AT_VENDOR = 0x4, AT_MODEL = 0x44, AT_SERIAL = 0x144 };

/* For what the standard forbids the caller. */
#define insist(condition)                                                                          \
    ((condition) ? (void)0 : (fprintf(stderr, "the stand-in insists on %s\n", #condition), abort()))

static inline int stand_in_open(const char *camera, const char *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s", getenv("STAND_IN_CAMERAS"), camera, file);
    return open(path, O_RDWR | O_CLOEXEC);
}

/* Of the cameras whose names begin so. */
static inline uint32_t stand_in_list(const char *prefix, char names[MOST_CAMERAS][TEXT_BYTES])
{
    char pattern[PATH_MAX];
    int length = snprintf(pattern, sizeof pattern, "%s/", getenv("STAND_IN_CAMERAS"));
    snprintf(pattern + length, sizeof pattern - length, "%s*/registers", prefix);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    uint32_t count = 0;
    for (; count < found.gl_pathc && count < MOST_CAMERAS; count++) {
        const char *name = found.gl_pathv[count] + length;
        snprintf(names[count], TEXT_BYTES, "%.*s", (int)strcspn(name, "/"), name);
    }
    globfree(&found);
    return count;
}

/* Unplugging removes the files. */
static inline bool stand_in_is_there(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 && status.st_nlink > 0;
}

static inline bool stand_in_await(int frames, int timeout_ms)
{
    return poll(&(struct pollfd){frames, POLLIN, 0}, 1, timeout_ms) > 0;
}

static inline void stand_in_receive(int frames, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(frames, (char *)bytes + done, size - done);
        insist(count > 0);
        done += count;
    }
}
