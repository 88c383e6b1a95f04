#include "tools/record/event_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static int open_in(const char *folder, int flags)
{
    char path[PATH_MAX + sizeof EVENT_FILE];
    snprintf(path, sizeof path, "%s/" EVENT_FILE, folder);
    return open(path, flags | O_CLOEXEC | O_NONBLOCK, 0666);
}

bool event_file_read(const char *folder, void (*take)(void *context, json_t *event), void *context)
{
    FILE *file = fdopen(open_in(folder, O_RDONLY), "r");
    if (!file)
        return false;
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, file)) > 0;) {
        json_t *event = json_loadb(line, length, 0, NULL);
        if (json_is_number(json_object_get(event, "time")))
            take(context, event);
        json_decref(event);
    }
    free(line);
    fclose(file);
    return true;
}

static void note_time(struct event_file *file, const json_t *event)
{
    if (json_member_number(event, "number") > 0)
        file->newest_s = json_member_number(event, "time");
}

static void take_old_event(void *file, json_t *event)
{
    note_time(file, event);
}

static bool append_line(struct event_file *file, const char *text)
{
    int written = dprintf(file->fd, "%s\n", text);
    file->bytes += written > 0 ? written : 0;
    file->unsynced = true;
    return written > 0;
}

bool event_file_open(struct event_file *file, const char *folder, struct error *error)
{
    *file = (struct event_file){.fd = open_in(folder, O_RDWR | O_APPEND | O_CREAT)};
    if (file->fd < 0)
        return error_input(error, "%s: cannot be written: %m", folder);
    if (flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_input(error, "%s: another recorder is writing there; give another folder",
                           folder);
    event_file_read(folder, take_old_event, file);
    file->bytes = lseek(file->fd, 0, SEEK_END);
    char last;
    bool torn = file->bytes > 0 && pread(file->fd, &last, 1, file->bytes - 1) == 1 && last != '\n';
    return !torn || append_line(file, "") ||
           error_runtime(error, "%s: cannot be written: %m", folder);
}

void event_file_close(struct event_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
}

bool event_file_add(struct event_file *file, const json_t *event)
{
    char *line = json_dumps(event, 0);
    bool added = line && append_line(file, line);
    free(line);
    note_time(file, event);
    return added;
}

bool event_file_sync(struct event_file *file)
{
    file->unsynced = file->unsynced && fdatasync(file->fd) != 0;
    return !file->unsynced;
}
