#include "tools/loop_watch.h"

#include "base/os/clock.h"
#include "base/os/interrupt.h"

#define POLL_NS (10 * NS_PER_MS)
#define FIRST_FRAMES 32
#define FIRST_POLLS 50
#define LONGER 6       /* times those, while the slopes grow */
#define SILENT_POLLS 5 /* the frames may be the caller's to send */
#define GROWING 1.1    /* times the slopes at the close */

static bool is_in_doubt(const json_t *status)
{
    return json_is_true(json_object_get(status, "in_doubt"));
}

bool loop_watch_verdict(struct client *client, struct error *error)
{
    for (bool waited = false; interrupt_check(error); waited = true) {
        json_t *status = client_command(client, "status", error);
        if (!status)
            return false;
        const char *fault = json_member_text(status, "fault");
        bool in_doubt = is_in_doubt(status),
             well = !*fault && (!waited || client_state(status) == STATE_CLOSED);
        if (!well)
            error_runtime(error, "the state changed to %s%s%s", json_member_text(status, "state"),
                          *fault ? ": " : "", fault);
        json_decref(status);
        if (!well || !in_doubt)
            return well;
        clock_sleep_until(clock_now_ns() + POLL_NS);
    }
    return false;
}

bool loop_watch_closing(struct client *client, struct error *error)
{
    double first = 0, latest = 0;
    for (int polls = 0, silent = 0; silent < SILENT_POLLS; polls++) {
        json_t *status = client_command(client, "status", &(struct error){0});
        double frames = json_member_number(status, "frames");
        bool closed = client_state(status) == STATE_CLOSED;
        double ratio = json_member_number(status, "slope_ratio");
        bool failing =
            *json_member_text(status, "fault") || (is_in_doubt(status) && ratio > GROWING);
        const char *held = json_member_text(status, "held");
        bool lit = !*held || error_runtime(error, "the loop is on hold: %s", held);
        json_decref(status);
        if (!lit)
            return false;
        first = polls ? first : frames;
        silent = frames == latest ? silent + 1 : 0;
        latest = frames;
        if (failing)
            return loop_watch_verdict(client, error);
        int patience = ratio > GROWING ? LONGER : 1;
        if (!closed || frames - first >= patience * FIRST_FRAMES || polls >= patience * FIRST_POLLS)
            break;
        clock_sleep_until(clock_now_ns() + POLL_NS);
    }
    return true;
}
