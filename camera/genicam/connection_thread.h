/* The connection thread makes every call to Aravis for one camera: it connects, changes settings,
 * looks whether the camera is still ours, and connects again. With a dead camera each such call
 * takes seconds, so nobody waits for this thread for long. */
#pragma once

#include "camera/genicam/connection.h"

struct connection_thread;

struct connection_thread_view {
    char name[GENICAM_ID_BYTES];
    struct accepted accepted; /* by the last connection */
    bool connected;
    char failure[sizeof(struct aortc_error)]; /* why not */
    int64_t unanswered_ns;                    /* for which the camera has owed an answer */
    unsigned reconnections;
};

/* Returns once the camera streams, or NULL. */
struct connection_thread *connection_thread_start(const struct genicam_settings *settings,
                                                  connection_reacher *reach,
                                                  struct aortc_error *error);

/* Releases the camera. If that does not answer, the thread finishes and frees all by itself. */
void connection_thread_stop(struct connection_thread *thread);

struct intake *connection_thread_intake(struct connection_thread *thread);
void connection_thread_look(struct connection_thread *thread, struct connection_thread_view *view);

/* One at a time. Returns 0 once the camera has the value, which later connections then get too. */
int connection_thread_set(struct connection_thread *thread, enum genicam_key key, double number,
                          struct aortc_error *error);
