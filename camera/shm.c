/* The `shm` camera takes frames from a ring that another program writes. A thread of its own, the
 * keeper, finds and maps the ring, and hands it to the ingest thread, which may not open files.
 * Frames are lent from the ring, so it stays mapped for as long as the host holds it. */
#include "camera/camera.h"

#include "base/core/common.h"
#include "base/core/counter.h"
#include "base/core/log.h"
#include "base/core/pixel.h"
#include "base/os/event.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"
#include "base/os/thread.h"
#include "base/telemetry/ring_foreign.h"
#include "base/telemetry/telemetry.h"
#include "camera/loan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_NS (20 * NS_PER_MS)
#define OLDEST_TIME_NS NS_PER_S /* an older time is from another clock */

enum link {
    LINK_NONE,    /* `attached` and `next` are the keeper's */
    LINK_READING, /* they are the ingest thread's, */
    LINK_STALE,   /* which is asked to give them back */
    LINK_DROPPED, /* and has */
};

/* Of the frames in one ring. */
struct numbering {
    bool begun, broken;
    uint64_t last, broken_at; /* the latest number, and the one before the latest break */
};

struct attachment {
    struct aortc_memory memory; /* first: `intact` is handed it */
    struct foreign_ring ring;
    struct shm_camera *camera;
    struct attachment *older;
};

struct shm_camera {
    struct ring_name name;
    uint32_t width, height;
    int64_t poll_ns;
    _Atomic enum link link;
    struct attachment *attached; /* the newest, which is read while there is a link */
    uint64_t next;               /* the index to read */
    uint64_t rows;               /* of that, which the host has been given, */
    uint64_t number;             /* and the frame's number at that time */
    struct numbering numbering;
    _Atomic uint64_t attachments, overwritten, malformed, interruptions;
    _Atomic uint64_t last_overwritten; /* its index + 1 */

    struct thread keeper;
    struct event news;
    atomic_bool quit;
    pthread_mutex_t lock; /* of `problem` */
    struct error problem;
};

enum { KEY_RING, KEY_POLL };

static const struct aortc_key keys[] = {
    [KEY_RING] = {"ring", AORTC_KEY_TEXT, .help = "The ring of frames, by its name in /dev/shm"},
    [KEY_POLL] = {"poll_us", AORTC_KEY_NUMBER, 0, "100", 1, 10000, "us",
                  "The sleep between looks for a frame, where the thread does not spin"},
};

static bool open_ring(const struct shm_camera *camera, struct foreign_ring *ring,
                      struct error *error)
{
    if (!foreign_ring_open(ring, camera->name.text, error))
        return false;
    struct ring_geometry size = ring->geometry;
    if (size.width == camera->width && size.height == camera->height)
        return true;
    foreign_ring_close(ring);
    return error_runtime(error, "its frames are %u x %u, not %u x %u", size.width, size.height,
                         camera->width, camera->height);
}

static void tell(struct shm_camera *camera, struct error *problem)
{
    if (*problem->text)
        error_format_prefix(problem, "waiting for a writer of /dev/shm%s: ", camera->name.text);
    if (*problem->text && strcmp(problem->text, camera->problem.text) != 0)
        log_warning("%s", problem->text);
    pthread_mutex_lock(&camera->lock);
    camera->problem = *problem;
    pthread_mutex_unlock(&camera->lock);
}

/* It is asked more than once about a frame. */
static int is_intact(const struct aortc_memory *memory, uint64_t index)
{
    const struct attachment *attached = (const struct attachment *)memory;
    if (foreign_ring_intact(&attached->ring, index))
        return true;
    if (atomic_exchange(&attached->camera->last_overwritten, index + 1) != index + 1)
        attached->camera->overwritten++;
    return false;
}

/* All that the host does not hold, from this one on. */
static void detach(struct attachment **place)
{
    for (struct attachment *attached; (attached = *place);) {
        /* Pairs with the release in loan_hold(). */
        if (__atomic_load_n(&attached->memory.holders, __ATOMIC_ACQUIRE) > 0) {
            place = &attached->older;
            continue;
        }
        *place = attached->older;
        foreign_ring_close(&attached->ring);
        free(attached);
    }
}

/* What a ring holds when we start may be days old. One that appears later has just been made. */
static void attach(struct shm_camera *camera, struct foreign_ring *ring, bool starting,
                   struct error *problem)
{
    struct attachment *attached = memory_zeroed(1, sizeof *attached);
    if (!(attached || error_no_memory(problem)) || !foreign_ring_map(ring, problem)) {
        foreign_ring_close(ring);
        free(attached);
        return;
    }
    uint64_t count;
    foreign_ring_count(ring, &count);
    *attached = (struct attachment){{ring->mapping.start, ring->mapping.bytes,
                                     (int)LESSER(ring->capacity, INT_MAX), is_intact, 0},
                                    *ring,
                                    camera,
                                    camera->attached};
    camera->attached = attached;
    camera->rows = 0;
    camera->numbering = (struct numbering){0};
    camera->next = count - (count > 0 && !starting && !ring->closed);
    counter_add(&camera->attachments, 1);
    camera->link = LINK_READING;
}

static void look(struct shm_camera *camera, bool starting)
{
    struct error problem = {0};
    struct foreign_ring found;
    if (camera->link == LINK_DROPPED)
        camera->link = LINK_NONE;
    detach(camera->link == LINK_NONE ? &camera->attached : &camera->attached->older);
    if (open_ring(camera, &found, &problem)) {
        if (found.closed)
            error_runtime(&problem, "the last one has closed it");
        if (camera->link == LINK_NONE) {
            attach(camera, &found, starting, &problem);
        } else {
            if (!foreign_ring_same(&found, &camera->attached->ring))
                atomic_compare_exchange_strong(&camera->link, &(enum link){LINK_READING},
                                               LINK_STALE);
            foreign_ring_close(&found);
        }
    }
    tell(camera, &problem);
}

static void keep(void *argument)
{
    struct shm_camera *camera = argument;
    for (uint32_t seen; seen = event_read(&camera->news), !camera->quit;) {
        event_wait(&camera->news, seen, clock_now_ns() + LOOK_NS);
        look(camera, false);
    }
}

static enum aortc_read_result count_damaged(_Atomic uint64_t *counter)
{
    (*counter)++;
    return AORTC_READ_DAMAGED;
}

/* Numbers may skip, wrap or stand still. Those that go back to where they broke off are a writer's
 * that another has interrupted. */
static bool shows_two_writers(struct numbering *numbering, uint64_t number)
{
    bool breaks = numbering->begun && number - numbering->last > 1;
    bool resumes = breaks && numbering->broken && number == numbering->broken_at + 1;
    if (breaks)
        *numbering = (struct numbering){.broken = true, .broken_at = numbering->last};
    numbering->begun = true;
    numbering->last = number;
    return resumes;
}

/* Lends the entry `next`, unless it is malformed. */
static bool open_entry(const struct shm_camera *camera, struct telemetry_pixels *heading,
                       struct aortc_loan *loan)
{
    const struct foreign_ring *ring = &camera->attached->ring;
    if (ring->entry_bytes < sizeof *heading)
        return false;
    const struct telemetry_pixels *entry = foreign_ring_entry(ring, camera->next);
    mapping_enter(&ring->mapping);
    memcpy(heading, entry, sizeof *heading);
    mapping_leave();
    *loan = (struct aortc_loan){&camera->attached->memory, entry->pixels, camera->next};
    return heading->format >= 1 && heading->format <= PIXEL_FORMATS &&
           telemetry_pixels_bytes(ring->geometry, heading->format) <= ring->entry_bytes;
}

/* The rows that the host has are of no use. The entry is read again from its first. */
static enum aortc_read_result begin_again(struct shm_camera *camera)
{
    camera->rows = 0;
    return count_damaged(&camera->overwritten);
}

static enum aortc_read_result take(struct shm_camera *camera, struct aortc_frame *frame,
                                   struct aortc_loan *loan, uint64_t count)
{
    const struct foreign_ring *ring = &camera->attached->ring;
    if (count - camera->next >= ring->capacity && count - 1 > camera->next) {
        camera->next = count - 1; /* the writer is about to reach it */
        if (camera->rows > 0)
            return begin_again(camera);
    }
    int64_t now_ns = clock_now_ns();
    struct telemetry_pixels heading;
    bool sound = open_entry(camera, &heading, loan);
    if (sound && camera->rows > 0 && heading.frame != camera->number)
        return begin_again(camera);
    uint64_t index = camera->next++;
    camera->rows = 0;
    if (!is_intact(&camera->attached->memory, index))
        return AORTC_READ_DAMAGED;
    if (!sound)
        return count_damaged(&camera->malformed);
    if (shows_two_writers(&camera->numbering, heading.frame)) {
        counter_add(&camera->interruptions, 1);
        camera->next = index; /* to be read again, once the loop knows */
        return AORTC_READ_LOST;
    }
    bool timed = camera_time_is_recent(heading.pixel_ns, now_ns, OLDEST_TIME_NS);
    frame->format = heading.format;
    frame->number = heading.frame;
    frame->time_ns = timed ? heading.pixel_ns : now_ns;
    return AORTC_READ_FRAME;
}

/* Of the entry that is being written. Rows that fall are a writer that has begun it again. */
static enum aortc_read_result pass_on_rows(struct shm_camera *camera, struct aortc_frame *frame,
                                           struct aortc_loan *loan)
{
    uint64_t rows = foreign_ring_rows(&camera->attached->ring, camera->next);
    rows = LESSER(rows, camera->height);
    struct telemetry_pixels heading;
    if (rows < camera->rows)
        return begin_again(camera);
    if (rows == camera->rows || !frame->rows_ready || !open_entry(camera, &heading, loan))
        return AORTC_READ_TIMEOUT;
    if (camera->rows == 0)
        camera->number = heading.frame;
    camera->rows = rows;
    frame->format = heading.format;
    frame->rows_ready(frame, (int)rows);
    return AORTC_READ_TIMEOUT;
}

static enum aortc_read_result try_ring(struct shm_camera *camera, struct aortc_frame *frame,
                                       struct aortc_loan *loan)
{
    enum link link = camera->link;
    if (link == LINK_NONE || link == LINK_DROPPED)
        return AORTC_READ_TIMEOUT;
    uint64_t count = camera->next;
    /* A count that falls is a writer that has begun again in the same file. */
    if (link == LINK_STALE || !foreign_ring_count(&camera->attached->ring, &count) ||
        count < camera->next) {
        camera->link = LINK_DROPPED;
        return AORTC_READ_LOST;
    }
    return count == camera->next ? pass_on_rows(camera, frame, loan)
                                 : take(camera, frame, loan, count);
}

static enum aortc_read_result shm_lend(void *device, struct aortc_frame *frame,
                                       struct aortc_loan *loan, int64_t timeout_ns)
{
    struct shm_camera *camera = device;
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    for (;;) {
        enum aortc_read_result result = try_ring(camera, frame, loan);
        int64_t now_ns = clock_now_ns();
        if (result != AORTC_READ_TIMEOUT || now_ns >= deadline_ns)
            return result;
        if (frame->spin)
            event_spin();
        else
            clock_sleep_until(LESSER(now_ns + camera->poll_ns, deadline_ns));
    }
}

static enum aortc_read_result shm_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    struct shm_camera *camera = device;
    struct aortc_frame whole = {.spin = frame->spin};
    struct aortc_loan loan;
    enum aortc_read_result result = shm_lend(camera, &whole, &loan, timeout_ns);
    if (result != AORTC_READ_FRAME)
        return result;
    frame->format = whole.format;
    frame->number = whole.number;
    frame->time_ns = whole.time_ns;
    loan_enter(loan.memory);
    memcpy(frame->pixels, loan.pixels,
           pixel_bytes((enum pixel_format)whole.format) * camera->width * camera->height);
    mapping_leave();
    return loans_intact(&loan, 1) ? AORTC_READ_FRAME : AORTC_READ_DAMAGED;
}

static int shm_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct ring_name name;
    struct error cause;
    if (!ring_parse_name(&name, setup->values[KEY_RING].text, &cause))
        return plugin_error(error, KEY_RING, "%s", cause.text);
    return 0;
}

static int ask_size(const char *name, struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct foreign_ring ring;
    struct error cause;
    if (!foreign_ring_open(&ring, name, &cause))
        return plugin_error(error, KEY_RING,
                            "/dev/shm%s cannot tell the frames' size (%s); start its writer first, "
                            "or set camera.width and camera.height",
                            name, cause.text);
    foreign_ring_close(&ring);
    struct ring_geometry size = ring.geometry;
    if (LESSER(size.width, size.height) < 1 || GREATER(size.width, size.height) > MAX_FRAME_SIDE)
        return plugin_error(error, KEY_RING,
                            "its frames are %u x %u, but aortc takes 1 to %d a side", size.width,
                            size.height, MAX_FRAME_SIDE);
    setup->width = size.width;
    setup->height = size.height;
    return 0;
}

static int start(struct shm_camera *camera, struct aortc_camera_setup *setup,
                 struct aortc_error *error)
{
    struct error cause;
    if (!ring_parse_name(&camera->name, setup->values[KEY_RING].text, &cause))
        return plugin_error(error, KEY_RING, "%s", cause.text);
    if ((setup->width < 1 || setup->height < 1) && ask_size(camera->name.text, setup, error) != 0)
        return -1;
    camera->width = setup->width;
    camera->height = setup->height;
    camera->poll_ns = (int64_t)(setup->values[KEY_POLL].number * NS_PER_US);
    look(camera, true);
    struct thread_wish wish = {.core = THREAD_ANY_CORE};
    if (!thread_start(&camera->keeper, "shm", wish, keep, camera, &cause))
        return plugin_error(error, PLUGIN_NO_KEY, "%s", cause.text);
    return 0;
}

static void shm_close(void *device)
{
    struct shm_camera *camera = device;
    camera->quit = true;
    event_signal(&camera->news);
    thread_join(&camera->keeper);
    detach(&camera->attached);
    pthread_mutex_destroy(&camera->lock);
    free(camera);
}

static void *shm_open_camera(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct shm_camera *camera = memory_zeroed(1, sizeof *camera);
    if (!camera) {
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
        return NULL;
    }
    pthread_mutex_init(&camera->lock, NULL);
    if (start(camera, setup, error) == 0)
        return camera;
    shm_close(camera);
    return NULL;
}

static size_t shm_report(void *device, struct aortc_reading *readings, size_t room)
{
    struct shm_camera *camera = device;
    const struct aortc_reading all[] = {
        {"connected", camera->link == LINK_READING},
        {"reconnections", GREATER(camera->attachments, 1) - 1},
        {"lost_overwritten", camera->overwritten},
        {"ignored_malformed", camera->malformed},
        {"other_writer", camera->interruptions},
    };
    size_t count = LESSER(room, COUNT_OF(all));
    memcpy(readings, all, count * sizeof *all);
    return count;
}

static size_t shm_explain(void *device, struct aortc_note *notes, size_t room)
{
    struct shm_camera *camera = device;
    pthread_mutex_lock(&camera->lock);
    size_t count = room > 0 && *camera->problem.text;
    if (count) {
        notes->name = "problem";
        snprintf(notes->text, sizeof notes->text, "%s", camera->problem.text);
    }
    pthread_mutex_unlock(&camera->lock);
    return count;
}

const struct aortc_camera_driver camera_shm_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof camera_shm_driver,
    .name = "shm",
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .describe = shm_describe,
    .open = shm_open_camera,
    .read = shm_read,
    .report = shm_report,
    .close = shm_close,
    .explain = shm_explain,
    .lend = shm_lend,
};
