#include "mirror/mmap_bytes.h"

#include "base/os/plugin.h"
#include "mirror/mmap_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAP_BYTES (UINT64_C(1) << 48) /* more than any layout reaches */

/* resource0_wc is resource0 by another way. */
static void find_file(char path[PATH_MAX], const char *written)
{
    if (!realpath(written, path))
        snprintf(path, PATH_MAX, "%s", written);
    size_t length = strlen(path);
    if (length <= 3 || strcmp(path + length - 3, "_wc") != 0)
        return;
    path[length - 3] = '\0';
    if (access(path, R_OK | W_OK) != 0)
        path[length - 3] = '_';
}

static int by_first(const void *one, const void *other)
{
    const struct mmap_span *a = one, *b = other;
    return (a->first > b->first) - (a->first < b->first);
}

static void list_spans(struct mmap_bytes *bytes, const struct mmap_layout *layout, uint64_t start)
{
    struct mmap_span *spans = bytes->spans;
    int count = 0;
    for (; count < layout->actuators; count++) {
        uint64_t first = start + layout->places[count];
        spans[count] = (struct mmap_span){first, first + layout->sample.bytes};
    }
    if (layout->has_strobe)
        spans[count++] =
            (struct mmap_span){start + layout->strobe, start + layout->strobe + sizeof(uint32_t)};
    qsort(spans, count, sizeof *spans, by_first);
    for (int i = 0; i < count; i++)
        if (bytes->count && spans[bytes->count - 1].end == spans[i].first)
            spans[bytes->count - 1].end = spans[i].end;
        else
            spans[bytes->count++] = spans[i];
}

struct mmap_bytes *mmap_find_bytes(const struct aortc_mirror_setup *setup,
                                   struct aortc_error *error)
{
    struct mmap_bytes *bytes = calloc(1, sizeof *bytes);
    struct mmap_layout *layout = calloc(1, sizeof *layout);
    int failure = bytes && layout ? mmap_parse_layout(layout, setup, error)
                                  : plugin_error(error, PLUGIN_NO_KEY, "out of memory");
    if (bytes && layout && !failure) {
        find_file(bytes->path, setup->values[MMAP_KEY_PATH].text);
        list_spans(bytes, layout, (uint64_t)setup->values[MMAP_KEY_UIO_MAP].number * MAP_BYTES);
    }
    free(layout);
    if (!failure)
        return bytes;
    free(bytes);
    return NULL;
}

/* A window that is not there may be another machine's. */
static bool same_file(const char *one, const char *other)
{
    struct stat a, b;
    if (stat(one, &a) != 0 || stat(other, &b) != 0)
        return strcmp(one, other) == 0;
    return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool mmap_share_byte(const struct mmap_bytes *one, const struct mmap_bytes *other, uint64_t *byte)
{
    const struct mmap_span *a = one->spans, *b = other->spans;
    while (a < one->spans + one->count && b < other->spans + other->count) {
        if (a->end <= b->first) {
            a++;
        } else if (b->end <= a->first) {
            b++;
        } else {
            *byte = GREATER(a->first, b->first) % MAP_BYTES;
            return same_file(one->path, other->path);
        }
    }
    return false;
}

/* The kernel keeps such locks with the file, whatever path, user or namespace reaches it. */
int mmap_lock_bytes(const struct mmap_bytes *bytes)
{
    int file = open(bytes->path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    for (int i = bytes->count - 1; file >= 0 && i >= 0; i--) {
        struct mmap_span span = bytes->spans[i];
        struct flock range = {.l_type = F_WRLCK,
                              .l_start = (off_t)span.first,
                              .l_len = (off_t)(span.end - span.first)};
        if (fcntl(file, F_OFD_SETLK, &range) != 0) {
            int cause = errno;
            close(file);
            errno = cause;
            return -1;
        }
    }
    return file;
}
