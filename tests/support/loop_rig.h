/* The whole loop on a scene, between a camera that does as it is told and a mirror that records:
 *
 *     loop_rig_prepare(rig, layout);  ... change rig->spec ...  loop_rig_start(rig);
 *     const struct telemetry_record *record = loop_rig_answer(rig, rig->frames[0]);
 */
#pragma once

#include "base/os/clock.h"
#include "base/os/event.h"
#include "rtc/loop/loop.h"
#include "tests/support/scene.h"
#include "tests/support/test.h"

#define LOOP_RIG_COMMANDS 2048 /* the first so many are recorded */
#define LOOP_RIG_PATIENCE_NS (60 * NS_PER_S)

#define loop_rig_await(condition)                                                                  \
    for (int64_t until_ns = clock_now_ns() + LOOP_RIG_PATIENCE_NS; !(condition);                   \
         clock_sleep_until(clock_now_ns() + 100 * NS_PER_US))                                      \
    require(clock_now_ns() < until_ns, "still waiting for %s", #condition)

/* What the camera does in one read. */
struct cue {
    const struct scene_frame *frame;
    int rows;         /* it writes the frame up to this row */
    int claimed_rows; /* and says that so many are ready, unless this is 0 */
    int format;       /* it names this format; 0 for the true one */
    enum aortc_read_result result;
};

struct scripted_camera {
    const struct cue *_Atomic cue;
    struct event cued, played;
    uint64_t number; /* of the next frame; a test may change it between cues */
    int64_t time_ns; /* likewise */
    bool playing;
    int rows;
};

struct recording_mirror {
    int actuators;
    float *values;                      /* (commands, actuators) */
    uint64_t frames[LOOP_RIG_COMMANDS]; /* that each one answers */
    _Atomic uint64_t calls, commands;
    atomic_int send_errno;
    atomic_bool stalled; /* a send does not return while this is set */
};

struct loop_rig {
    const char *engine;
    struct loop_spec spec;
    struct loop *loop;
    struct scene *scene;
    struct scene_frame *frames[PIXEL_FORMATS]; /* one of each format */
    float *flat;
    struct scripted_camera camera;
    struct recording_mirror mirror;
    struct telemetry_record *record; /* the last one read */
};

/* cmocka fixtures. The state comes in as an engine's name and becomes a `struct loop_rig`. */
int loop_rig_set_up(void **state);
int loop_rig_tear_down(void **state);

#define loop_rig_test(name, engine)                                                                \
    cmocka_unit_test_prestate_setup_teardown(name, loop_rig_set_up, loop_rig_tear_down, engine)

/* Fills the spec: a matrix and a flat, limits that are never reached, and a patient watchdog. */
void loop_rig_prepare(struct loop_rig *rig, struct layout layout);
void loop_rig_start(struct loop_rig *rig);

/* Each returns once the ingest thread has dealt with it. */
void loop_rig_play(struct loop_rig *rig, struct cue cue);
void loop_rig_send(struct loop_rig *rig, const struct scene_frame *frame, int strips);

/* Sends a frame, or the rest of one, and waits for the next record. */
const struct telemetry_record *loop_rig_answer(struct loop_rig *rig,
                                               const struct scene_frame *frame);

/* Waits for it. It holds until the next one is read. */
const struct telemetry_record *loop_rig_record(struct loop_rig *rig, uint64_t index);

/* As the mirror got it. */
const float *loop_rig_command(const struct loop_rig *rig, uint64_t index);

struct loop_status loop_rig_status(struct loop_rig *rig);
void loop_rig_request(struct loop_rig *rig, enum loop_request request);

/* Gives the loop rig->spec.settings. */
struct loop_change loop_rig_apply_settings(struct loop_rig *rig);

/* Takes a frame into a float64 correction by the control law, with no limits. */
void loop_rig_integrate(const struct loop_rig *rig, double *correction,
                        const struct scene_frame *frame, const struct loop_settings *settings);

/* loop_update() for one value. */

static inline bool loop_set_settings(struct loop *loop, const struct loop_settings *settings,
                                     struct loop_change *change, struct error *error)
{
    return loop_update(loop, &(struct loop_update){.settings = settings}, change, error);
}

static inline bool loop_set_sensor(struct loop *loop, const struct engine_sensor *sensor,
                                   struct loop_change *change, struct error *error)
{
    return loop_update(loop, &(struct loop_update){.sensor = sensor}, change, error);
}

/* For the plain integrator, which has nothing but a matrix. */
static inline bool loop_set_matrix(struct loop *loop, const float *matrix,
                                   struct loop_change *change, struct error *error)
{
    return loop_set_law(loop, &(struct law_spec){0}, matrix, NEW_MATRIX, change, error);
}
