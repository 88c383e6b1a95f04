#include "base/ring_foreign.h"

#include "base/ring_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "/dev/shm/"

bool ring_parse_name(struct ring_name *name, const char *written, struct error *error)
{
    const char *bare = written + (*written == '/');
    if (strncmp(written, FOLDER, strlen(FOLDER)) == 0)
        bare = written + strlen(FOLDER);
    if (*bare && *bare != '.' && !strchr(bare, '/') &&
        snprintf(name->text, sizeof name->text, "/%s", bare) < (int)sizeof name->text)
        return true;
    return error_input(
        error, "\"%.200s\" is not the name of a file in /dev/shm; write it like wfs1", written);
}

static bool copy(int file, void *to, size_t bytes, size_t offset)
{
    return pread(file, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

static void take_layout(struct foreign_ring *ring, const struct header *header)
{
    ring->entry_bytes = header->entry_bytes;
    ring->slot_bytes = header->slot_bytes;
    ring->capacity = header->capacity;
    ring->geometry = header->geometry;
    ring->closed = header->closed;
}

static bool inspect(struct foreign_ring *ring, struct error *error)
{
    struct stat about;
    struct header header;
    if (fstat(ring->file, &about) != 0 || !copy(ring->file, &header, sizeof header, 0))
        return error_runtime(error, "it is too short for a ring");
    ring->inode = about.st_ino;
    take_layout(ring, &header);
    return ring_check_header(&header, about.st_size, error);
}

bool foreign_ring_open(struct foreign_ring *ring, const char *name, struct error *error)
{
    ring->file = shm_open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC, 0); /* a FIFO would block */
    if (ring->file < 0)
        return error_runtime(error, "%s", strerror(errno));
    if (inspect(ring, error))
        return true;
    close(ring->file);
    return false;
}

bool foreign_ring_same(const struct foreign_ring *one, const struct foreign_ring *other)
{
    return one->inode == other->inode && one->entry_bytes == other->entry_bytes &&
           one->slot_bytes == other->slot_bytes && one->capacity == other->capacity &&
           memcmp(&one->geometry, &other->geometry, sizeof one->geometry) == 0;
}

bool foreign_ring_count(const struct foreign_ring *ring, uint64_t *count)
{
    struct header header;
    struct foreign_ring now = *ring;
    /* The kernel need not copy a word in one piece, so the count is read until it stands still.
     * If it never does, the stamps still vouch for each entry. */
    uint64_t again = 0;
    for (int tries = 0; tries < 3; tries++) {
        if (!copy(ring->file, &header, sizeof header, 0))
            return false;
        if (header.count == *count ||
            !copy(ring->file, &again, sizeof again, offsetof(struct header, count)) ||
            header.count == again)
            break;
    }
    take_layout(&now, &header);
    *count = header.count;
    return foreign_ring_same(ring, &now);
}

static bool stamped(const struct foreign_ring *ring, size_t slot, uint64_t index)
{
    uint64_t stamp;
    return copy(ring->file, &stamp, sizeof stamp, slot) && stamp == index + 1;
}

bool foreign_ring_read(const struct foreign_ring *ring, uint64_t index, size_t offset, void *to,
                       size_t bytes)
{
    size_t slot = sizeof(struct header) + index % ring->capacity * ring->slot_bytes;
    return offset + bytes <= ring->entry_bytes && stamped(ring, slot, index) &&
           copy(ring->file, to, bytes, slot + sizeof(struct slot) + offset) &&
           stamped(ring, slot, index);
}
