#include "base/telemetry/event_log.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/os/clock.h"

#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

struct entry {
    double time_s;
    uint32_t level, printed;
    char kind[EVENT_KIND_BYTES], by[EVENT_BY_BYTES], text[EVENT_TEXT_BYTES];
};

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
static struct ring *own_ring;
static pid_t writer; /* a forked child inherits the ring, and perhaps a lock that is held */
static _Atomic uint64_t next_to_print;

static void add(struct entry *entry)
{
    if (getpid() != writer)
        return;
    text_make_printable(entry->by);
    text_make_printable(entry->text);
    pthread_mutex_lock(&writing);
    entry->time_s = clock_unix_s(clock_now_ns());
    *(struct entry *)ring_begin(own_ring) = *entry;
    ring_commit(own_ring);
    pthread_mutex_unlock(&writing);
}

void event_log_add(enum log_level level, const char *kind, const char *by, const char *format, ...)
{
    struct entry entry = {.level = level};
    snprintf(entry.kind, sizeof entry.kind, "%s", kind);
    snprintf(entry.by, sizeof entry.by, "%s", by);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(entry.text, sizeof entry.text, format, arguments);
    va_end(arguments);
    add(&entry);
}

static bool read_entry(const struct ring *ring, uint64_t index, struct entry *entry)
{
    if (ring_read(ring, index, entry, sizeof *entry) != RING_OK)
        return false;
    entry->kind[EVENT_KIND_BYTES - 1] = entry->by[EVENT_BY_BYTES - 1] = '\0';
    entry->text[EVENT_TEXT_BYTES - 1] = '\0';
    return true;
}

/* No lock is held while standard error blocks. */
static bool print_next(void)
{
    uint64_t index = next_to_print;
    if (getpid() != writer || index >= ring_count(own_ring))
        return false;
    struct entry entry;
    if (atomic_compare_exchange_strong(&next_to_print, &index, index + 1) &&
        read_entry(own_ring, index, &entry) && !entry.printed) {
        char line[sizeof entry];
        snprintf(line, sizeof line, *entry.by ? "%s; by %s" : "%s%s", entry.text, entry.by);
        log_print(entry.level, entry.time_s, line);
    }
    return true;
}

static void print_all(void)
{
    while (print_next())
        continue;
}

void event_log_try_print(void)
{
    while (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0 && print_next())
        continue;
}

static void keep_line(enum log_level level, const char *text)
{
    struct entry entry = {.level = level, .printed = true, .kind = "message"};
    snprintf(entry.text, sizeof entry.text, "%s", text);
    add(&entry);
    print_all(); /* the earlier ones */
}

bool event_log_start(const char *ring_name, gid_t group, struct error *error)
{
    struct ring_spec spec = {ring_name, group, sizeof(struct entry), EVENT_LOG_CAPACITY, {0}};
    if (!(own_ring = ring_create(&spec, error)))
        return false;
    writer = getpid();
    log_listener = keep_line;
    return true;
}

const struct ring *event_log_ring(void)
{
    return own_ring;
}

json_t *event_json(uint64_t number, double time_s, enum log_level level, const char *kind,
                   const char *by, const char *text)
{
    return json_pack("{sIsosssososo}", "number", (json_int_t)number, "time",
                     json_from_number(time_s), "level", log_level_name(level), "kind",
                     json_from_text(kind), "by", json_from_text(*by ? by : NULL), "text",
                     json_from_text(text));
}

json_t *event_log_read(const struct ring *ring, uint64_t *after)
{
    json_t *list = json_array();
    if (!ring || ring_entry_bytes(ring) < sizeof(struct entry))
        return list;
    uint64_t end = ring_count(ring);
    struct entry entry;
    for (*after = GREATER(*after, ring_oldest(ring)); *after < end; ++*after)
        if (read_entry(ring, *after, &entry))
            json_array_append_new(list, event_json(*after + 1, entry.time_s, entry.level,
                                                   entry.kind, entry.by, entry.text));
    return list;
}

json_t *event_log_latest(const struct ring *ring, uint64_t count)
{
    uint64_t all = ring ? ring_count(ring) : 0;
    return event_log_read(ring, &(uint64_t){all - LESSER(all, count)});
}
