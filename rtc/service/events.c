#include "rtc/service/events.h"

#include "base/core/text.h"
#include "base/os/user.h"
#include "base/telemetry/event_log.h"
#include "rtc/parameters/sources.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* "aortc web", or "python scan.py". Options are left out, since one may be a secret. */
static void add_program(char *text, size_t size, pid_t process)
{
    char path[32], words[1024] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", process);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    (void)!read(file, words, sizeof words - 2);
    close(file);
    const char *second = words + strlen(words) + 1;
    text_append(text, size, "%.16s", basename(words));
    if (*second && *second != '-')
        text_append(text, size, " %.28s", basename(second));
    text_append(text, size, ", ");
}

const char *events_client(int connection)
{
    static _Thread_local char client[EVENT_BY_BYTES];
    struct ucred peer;
    if (*client ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return client;
    snprintf(client, sizeof client, "%s (", user_name_of(peer.uid).text);
    add_program(client, sizeof client, peer.pid);
    text_append(client, sizeof client, "pid %d)", peer.pid);
    return client;
}

void events_note_state(enum state state, const char *by)
{
    event_log_add(LOG_LEVEL_INFO, "state", by, "the state is now %s", state_name(state));
}

static void note_trip(const struct loop_status *status)
{
    if (*status->fault)
        event_log_add(LOG_LEVEL_ERROR, "trip", "", "fault: %s", status->fault);
    else
        event_log_add(LOG_LEVEL_WARNING, "trip", "", "on hold: %s",
                      *status->held ? status->held : "for a moment only");
}

void events_note_loop(struct loop *loop)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t trips, recoveries;
    struct loop_status status;
    pthread_mutex_lock(&lock);
    loop_status(loop, &status);
    bool tripped = status.trips > trips, closed = status.state == STATE_CLOSED;
    if (tripped && closed) /* whichever of the two still holds came last */
        note_trip(&status);
    if (status.recoveries > recoveries)
        events_note_state(STATE_CLOSED, "the task recover");
    if (tripped && !closed)
        note_trip(&status);
    trips = status.trips;
    recoveries = status.recoveries;
    pthread_mutex_unlock(&lock);
}

void events_note_set(const char *key, const json_t *value, const char *by)
{
    char number[32];
    snprintf(number, sizeof number, "%.15g", json_number_value(value));
    const char *text = json_is_number(value)    ? number
                       : json_is_boolean(value) ? (json_is_true(value) ? "on" : "off")
                       : json_is_array(value)   ? "an array"
                                                : json_string_value(value);
    if (text && *text)
        event_log_add(LOG_LEVEL_INFO, "set", by, "%s = %s", key, text);
    else
        event_log_add(LOG_LEVEL_INFO, "set", by, "%s is unset", key);
}

void events_note_calibration(struct store *store, const char *by)
{
    struct snapshot *snapshot = store_snapshot(store, &(struct error){0});
    char folder[PATH_MAX] = "";
    if (snapshot)
        sources_current_set(snapshot->setup.config, folder);
    snapshot_release(snapshot);
    if (*folder)
        event_log_add(LOG_LEVEL_INFO, "calibration", by, "the calibration set %s is in use",
                      basename(folder));
    else
        event_log_add(LOG_LEVEL_INFO, "calibration", by, "no calibration set is in use");
}
