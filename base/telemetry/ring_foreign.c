#include "base/telemetry/ring_foreign.h"

#include "base/telemetry/ring_layout.h"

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
    if (fstat(ring->file, &about) != 0 ||
        pread(ring->file, &header, sizeof header, 0) != sizeof header)
        return error_runtime(error, "it is too short for a ring");
    ring->inode = about.st_ino;
    take_layout(ring, &header);
    return ring_check_header(&header, about.st_size, error);
}

bool foreign_ring_open(struct foreign_ring *ring, const char *name, struct error *error)
{
    /* A FIFO would block. */
    *ring = (struct foreign_ring){.file = shm_open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC, 0)};
    if (ring->file < 0)
        return error_runtime(error, "%s", strerror(errno));
    if (inspect(ring, error))
        return true;
    close(ring->file);
    return false;
}

bool foreign_ring_map(struct foreign_ring *ring, struct error *error)
{
    size_t bytes = sizeof(struct header) + ring->capacity * ring->slot_bytes;
    return (canary_open(&ring->canary, ring->file, bytes) &&
            mapping_open(&ring->mapping, ring->file, bytes)) ||
           error_runtime(error, "its %zu MB cannot be mapped: %s", DIVIDE_UP(bytes, 1000000),
                         strerror(errno));
}

void foreign_ring_close(struct foreign_ring *ring)
{
    mapping_close(&ring->mapping);
    mapping_close(&ring->canary.page);
    close(ring->file);
}

bool foreign_ring_same(const struct foreign_ring *one, const struct foreign_ring *other)
{
    return one->inode == other->inode && one->entry_bytes == other->entry_bytes &&
           one->slot_bytes == other->slot_bytes && one->capacity == other->capacity &&
           memcmp(&one->geometry, &other->geometry, sizeof one->geometry) == 0;
}

bool foreign_ring_count(const struct foreign_ring *ring, uint64_t *count)
{
    const struct header *header = (const void *)ring->mapping.start;
    struct foreign_ring now = {.inode = ring->inode};
    mapping_enter(&ring->mapping);
    /* Pairs with the writer's release of the count. */
    *count = atomic_load_explicit(&header->count, memory_order_acquire);
    take_layout(&now, header);
    mapping_leave();
    return foreign_ring_same(ring, &now) && canary_lives(&ring->canary);
}

static const struct slot *slot_at(const struct foreign_ring *ring, uint64_t index)
{
    return (const void *)(ring->mapping.start + sizeof(struct header) +
                          index % ring->capacity * ring->slot_bytes);
}

const void *foreign_ring_entry(const struct foreign_ring *ring, uint64_t index)
{
    return slot_at(ring, index)->entry;
}

bool foreign_ring_intact(const struct foreign_ring *ring, uint64_t index)
{
    mapping_enter(&ring->mapping);
    RING_FENCE(memory_order_acquire); /* pairs with the fence after the writer clears the stamp */
    /* Pairs with the writer's release of the stamp. */
    bool whole =
        atomic_load_explicit(&slot_at(ring, index)->stamp, memory_order_acquire) == index + 1;
    mapping_leave();
    return whole && canary_lives(&ring->canary);
}

uint64_t foreign_ring_rows(const struct foreign_ring *ring, uint64_t index)
{
    const struct slot *slot = slot_at(ring, index);
    mapping_enter(&ring->mapping);
    /* The writer clears the rows and then the stamp, and releases each. */
    uint64_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);
    uint64_t rows = atomic_load_explicit(&slot->rows, memory_order_acquire);
    mapping_leave();
    return stamp == 0 || stamp == index + 1 ? rows : 0;
}
