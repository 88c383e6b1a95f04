#include "base/telemetry/ring.h"

#include "base/telemetry/ring_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct ring {
    struct header *header;
    size_t mapped_bytes;
    size_t entry_bytes, slot_bytes, capacity; /* our own copies, checked once */
    bool writer, lasting;
    int file; /* or -1. The writer has a lock on it, which ends however the process does. */
    atomic_int holders;
    char name[NAME_MAX];
};

/* A reader copies while the writer may write, and finds out afterwards. That race is the design. */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);
#else
#define AnnotateIgnoreReadsBegin(file, line)
#define AnnotateIgnoreReadsEnd(file, line)
#endif

static struct slot *slot_at(const struct ring *ring, uint64_t index)
{
    return (struct slot *)((char *)(ring->header + 1) + index % ring->capacity * ring->slot_bytes);
}

static bool map(struct ring *ring, int protection)
{
    int file = ring->file;
    int flags = MAP_SHARED | MAP_POPULATE | (file < 0 ? MAP_ANONYMOUS : 0);
    void *memory = mmap(NULL, ring->mapped_bytes, protection, flags, file, 0);
    ring->header = memory == MAP_FAILED ? NULL : memory;
    return ring->header;
}

static bool share(int file, gid_t group)
{
    return group == RING_NO_GROUP ? !fchmod(file, 0600)
                                  : !fchown(file, -1, group) && !fchmod(file, 0640);
}

/* Sets errno on failure. */
static bool map_new_file(struct ring *ring, gid_t group)
{
    shm_unlink(ring->name);
    int file = ring->file = shm_open(ring->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) != 0)
        return false;
    /* Reserved now: a full /dev/shm would otherwise be a SIGBUS in the running loop. */
    errno = posix_fallocate(file, 0, (off_t)ring->mapped_bytes);
    return errno == 0 && share(file, group) && map(ring, PROT_READ | PROT_WRITE);
}

static struct ring *allocate(const char *name, struct error *error)
{
    struct ring *ring = malloc(sizeof *ring);
    if (!ring) {
        (void)error_no_memory(error);
        return NULL;
    }
    *ring = (struct ring){.file = -1, .holders = 1};
    snprintf(ring->name, sizeof ring->name, "%s", name ? name : "");
    return ring;
}

size_t ring_room_bytes(void)
{
    struct statvfs about;
    bool limited = statvfs("/dev/shm", &about) == 0 && about.f_blocks > 0;
    return limited ? about.f_bavail * about.f_frsize : SIZE_MAX;
}

static struct ring *allocate_writer(const struct ring_spec *spec, struct error *error)
{
    struct ring *ring = allocate(spec->name, error);
    if (!ring)
        return NULL;
    ring->writer = true;
    ring->entry_bytes = spec->entry_bytes;
    ring->slot_bytes = sizeof(struct slot) + ROUND_UP(spec->entry_bytes, CACHE_LINE);
    ring->capacity = spec->capacity;
    ring->mapped_bytes = sizeof(struct header) + ring->capacity * ring->slot_bytes;
    return ring;
}

/* So that no first write faults in the loop. TSan would take longer over it than over the rest of a
 * service's start. */
__attribute__((no_sanitize("thread"))) static void touch_pages(const struct ring *ring)
{
    for (size_t at = 0, page = sysconf(_SC_PAGESIZE); at < ring->mapped_bytes; at += page)
        ((volatile char *)ring->header)[at] = 0;
}

struct ring *ring_create(const struct ring_spec *spec, struct error *error)
{
    struct ring *ring = allocate_writer(spec, error);
    if (!ring)
        return NULL;
    if (!(spec->name ? map_new_file(ring, spec->group) : map(ring, PROT_READ | PROT_WRITE))) {
        error_runtime(error, "cannot make the %zu MB telemetry ring /dev/shm%s: %s",
                      DIVIDE_UP(ring->mapped_bytes, 1000000), ring->name, strerror(errno));
        ring_close(ring);
        return NULL;
    }
    touch_pages(ring);
    *ring->header = (struct header){.version = RING_VERSION,
                                    .entry_bytes = ring->entry_bytes,
                                    .slot_bytes = ring->slot_bytes,
                                    .capacity = ring->capacity,
                                    .geometry = spec->geometry};
    memcpy(ring->header->magic, RING_MAGIC, sizeof ring->header->magic);
    return ring;
}

struct ring_path {
    char text[sizeof "/dev/shm/" + NAME_MAX];
};

static struct ring_path path_of(const struct ring *ring)
{
    struct ring_path path;
    snprintf(path.text, sizeof path.text, "/dev/shm/%s", ring->name);
    return path;
}

/* A reader that has looked for the writer may still hold a shared lock, which is no obstacle. */
static bool claim_old_file(const struct ring *ring, struct header *header, size_t *bytes,
                           struct error *error)
{
    int file = ring->file;
    struct stat about;
    if (fstat(file, &about) != 0 || about.st_uid != geteuid())
        return error_runtime(error, "it is another user's");
    if (flock(file, LOCK_EX | LOCK_NB) != 0 && flock(file, LOCK_SH | LOCK_NB) != 0)
        return error_runtime(error, "another program is writing to it");
    *bytes = about.st_size;
    if (pread(file, header, sizeof *header, 0) < 0)
        return error_runtime(error, "%s", strerror(errno));
    /* As a crash in ring_create() leaves it. Of any other size, zeros may be somebody's data. */
    bool unfinished =
        (*bytes == 0 || *bytes == ring->mapped_bytes) &&
        memcmp(header->magic, (char[sizeof header->magic]){0}, sizeof header->magic) == 0;
    return unfinished || memcmp(header->magic, RING_MAGIC, sizeof header->magic) == 0 ||
           error_runtime(error, "it is not a ring");
}

/* Leaves the ring unmapped if there is no old file, or one of another shape. */
static bool map_old_file(struct ring *ring, const struct ring_spec *spec, struct error *error)
{
    struct header old = {0};
    struct error unfit;
    size_t bytes;
    ring->file = shm_open(ring->name, O_RDWR | O_CLOEXEC, 0);
    int cause = errno;
    /* A restored name leads nowhere once its writer has crashed. */
    if (ring->file < 0)
        return (access(path_of(ring).text, F_OK) != 0 && errno == ENOENT) ||
               error_runtime(error, "%s", strerror(cause));
    if (!claim_old_file(ring, &old, &bytes, error))
        return false;
    if (old.geometry.width != spec->geometry.width)
        return error_runtime(error, "it is a ring of another kind");
    if (ring_check_header(&old, bytes, &unfit) && old.entry_bytes == ring->entry_bytes &&
        old.slot_bytes == ring->slot_bytes && old.capacity == ring->capacity &&
        memcmp(&old.geometry, &spec->geometry, sizeof old.geometry) == 0)
        return (share(ring->file, spec->group) && map(ring, PROT_READ | PROT_WRITE)) ||
               error_runtime(error, "%s", strerror(errno));
    (void)!pwrite(ring->file, &(uint32_t){ENDING_REPLACED}, sizeof old.closed,
                  offsetof(struct header, closed));
    return true;
}

struct ring *ring_resume(const struct ring_spec *spec, struct error *error)
{
    struct ring *ring = allocate_writer(spec, error);
    if (!ring)
        return NULL;
    if (!map_old_file(ring, spec, error)) {
        error_prefix(error, "cannot write /dev/shm%s: ", spec->name);
        ring_release(ring);
        return NULL;
    }
    if (!ring->header) {
        ring_release(ring);
        ring = ring_create(spec, error);
    }
    if (ring) {
        ring->lasting = true;
        atomic_store(&ring->header->closed, ENDING_NONE);
    }
    return ring;
}

/* A removed file cannot be linked again, and a new one would end its readers. */
void ring_restore_name(const struct ring *ring)
{
    char open_file[64];
    snprintf(open_file, sizeof open_file, "/proc/%d/fd/%d", getpid(), ring->file);
    (void)!symlink(open_file, path_of(ring).text);
}

static bool is_restored(const struct ring *ring)
{
    struct stat about;
    return lstat(path_of(ring).text, &about) == 0 && S_ISLNK(about.st_mode);
}

static bool map_existing_file(struct ring *ring, struct error *error)
{
    ring->file = open(path_of(ring).text, O_RDONLY | O_CLOEXEC); /* shm_open() follows no link */
    if (ring->file < 0)
        return error_runtime(error, "%s", strerror(errno));
    struct stat about;
    ring->mapped_bytes = fstat(ring->file, &about) == 0 ? about.st_size : 0;
    bool mapped = ring->mapped_bytes >= sizeof(struct header) && map(ring, PROT_READ);
    return mapped || error_runtime(error, "it is not a telemetry ring");
}

bool ring_check_header(const struct header *header, size_t file_bytes, struct error *error)
{
    if (file_bytes < sizeof *header || memcmp(header->magic, RING_MAGIC, sizeof header->magic) != 0)
        return error_runtime(error, "it is not a telemetry ring");
    if (header->version != RING_VERSION)
        return error_runtime(error, "its version is %u, and this program reads %d", header->version,
                             RING_VERSION);
    if (header->slot_bytes < sizeof(struct slot) || header->slot_bytes % CACHE_LINE ||
        header->entry_bytes > header->slot_bytes - sizeof(struct slot) || header->capacity == 0 ||
        header->capacity > (file_bytes - sizeof *header) / header->slot_bytes)
        return error_runtime(error, "its header does not fit its size");
    return true;
}

static bool read_header(struct ring *ring, struct error *error)
{
    struct header header = {0};
    if (pread(ring->file, &header, sizeof header, 0) < 0)
        return error_runtime(error, "%s", strerror(errno));
    ring->entry_bytes = header.entry_bytes;
    ring->slot_bytes = header.slot_bytes;
    ring->capacity = header.capacity;
    return ring_check_header(&header, ring->mapped_bytes, error);
}

struct ring *ring_open(const char *name, struct error *error)
{
    struct ring *ring = allocate(name, error);
    if (!ring || (map_existing_file(ring, error) && read_header(ring, error)))
        return ring;
    error_prefix(error, "cannot read /dev/shm%s: ", name);
    ring_close(ring);
    return NULL;
}

bool ring_removed(const char *name)
{
    int file = shm_open(name, O_RDONLY | O_CLOEXEC, 0);
    if (file >= 0)
        close(file);
    return file < 0 && errno == ENOENT;
}

void ring_mark_replaced(struct ring *ring)
{
    atomic_store(&ring->header->closed, ENDING_REPLACED);
}

bool ring_replaced(const struct ring *ring)
{
    return atomic_load(&ring->header->closed) == ENDING_REPLACED;
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    if (ring->writer && ring->header && !ring_replaced(ring))
        atomic_store(&ring->header->closed, ENDING_STOPPED);
    if (ring->writer && ring->name[0] && (!ring->lasting || is_restored(ring)))
        shm_unlink(ring->name);
    ring_release(ring);
}

const struct ring *ring_hold(const struct ring *ring)
{
    atomic_fetch_add(&((struct ring *)ring)->holders, 1);
    return ring;
}

void ring_release(const struct ring *held)
{
    struct ring *ring = (struct ring *)held;
    if (!ring || atomic_fetch_sub(&ring->holders, 1) > 1)
        return;
    if (ring->header)
        munmap(ring->header, ring->mapped_bytes);
    if (ring->file >= 0)
        close(ring->file);
    free(ring);
}

bool ring_abandoned(const struct ring *ring)
{
    return !ring->writer && flock(ring->file, LOCK_SH | LOCK_NB) == 0;
}

struct ring_geometry ring_geometry(const struct ring *ring)
{
    return ring->header->geometry;
}

size_t ring_entry_bytes(const struct ring *ring)
{
    return ring->entry_bytes;
}

size_t ring_capacity(const struct ring *ring)
{
    return ring->capacity;
}

void *ring_begin(struct ring *ring)
{
    struct slot *slot = slot_at(ring, ring_count(ring));
    atomic_store_explicit(&slot->stamp, 0, memory_order_relaxed);
    RING_FENCE(
        memory_order_seq_cst); /* a full one, as memcpy may use stores that bypass the cache */
    return slot->entry;
}

void ring_commit(struct ring *ring)
{
    uint64_t index = ring_count(ring);
    atomic_store_explicit(&slot_at(ring, index)->stamp, index + 1, memory_order_release);
    atomic_store_explicit(&ring->header->count, index + 1, memory_order_release);
}

void ring_report_rows(struct ring *ring, int rows)
{
    atomic_store_explicit(&slot_at(ring, ring_count(ring))->rows, rows, memory_order_release);
}

uint64_t ring_count(const struct ring *ring)
{
    /* Pairs with the release in ring_commit(). */
    return atomic_load_explicit(&ring->header->count, memory_order_acquire);
}

uint64_t ring_oldest(const struct ring *ring)
{
    uint64_t count = ring_count(ring);
    return count - LESSER(count, ring->capacity);
}

enum ring_result ring_read(const struct ring *ring, uint64_t index, void *entry, size_t bytes)
{
    bool closed = atomic_load(&ring->header->closed);
    if (index >= ring_count(ring))
        return closed ? RING_CLOSED : RING_NOT_YET;
    struct slot *slot = slot_at(ring, index);
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    memcpy(entry, slot->entry, LESSER(bytes, ring->entry_bytes));
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    /* Pairs with the fence in ring_begin(): a copy that saw any new byte sees the stamp changed. */
    RING_FENCE(memory_order_acquire);
    bool intact = atomic_load_explicit(&slot->stamp, memory_order_relaxed) == index + 1;
    return intact ? RING_OK : RING_OVERWRITTEN;
}
