/* A folder's events.jsonl: all events of its recordings, and those from while no frame came, as one
 * object on each line. It only grows, so a power cut can spoil no more than its end. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"

#include <stdint.h>
#include <sys/types.h>

#define EVENT_FILE "events.jsonl"

/* Gives each event in turn, leaving out lines that are not one. False if there is no such file. */
bool event_file_read(const char *folder, void (*take)(void *context, json_t *event), void *context);

struct event_file {
    int fd;
    off_t bytes;
    double newest_s; /* the time of the service's last event in it */
    bool unsynced;
};

/* Its lock keeps a second recorder out of the folder. Close it even after a failure. */
bool event_file_open(struct event_file *file, const char *folder, struct error *error);
void event_file_close(struct event_file *file);

/* Both set errno. */
bool event_file_add(struct event_file *file, const json_t *event);
bool event_file_sync(struct event_file *file);
