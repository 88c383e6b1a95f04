/* The service's one log of events. It is a ring in shared memory, so that a recorder has even the
 * last words of a service that crashes. docs/how-to/night.md has the kinds. Not for real-time
 * threads. */
#pragma once

#include "base/core/json.h"
#include "base/core/log.h"
#include "base/telemetry/ring.h"

#define EVENT_LOG_CAPACITY 1024
#define EVENT_KIND_BYTES 16
#define EVENT_BY_BYTES 96
#define EVENT_TEXT_BYTES 896

/* Makes this process the writer, for good. Its lines of log_line() are then events too. */
bool event_log_start(const char *ring_name, gid_t group, struct error *error);
const struct ring *event_log_ring(void); /* the writer's, or NULL */

/* Waits for no output, so it may be called on the way to parking. `by` is "" for the service
 * itself. Does nothing in any process but the writer. */
void event_log_add(enum log_level level, const char *kind, const char *by, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Writes to standard error as much of what it lacks as it takes without blocking. */
void event_log_try_print(void);

/* A list of those that the ring still has after the event numbered `*after`, which is moved on.
 * They count from 1. The ring may be NULL. */
json_t *event_log_read(const struct ring *ring, uint64_t *after);
json_t *event_log_latest(const struct ring *ring, uint64_t count);

/* One as those lists have it. */
json_t *event_json(uint64_t number, double time_s, enum log_level level, const char *kind,
                   const char *by, const char *text);
