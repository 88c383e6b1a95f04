/* The real-time loop: an ingest thread, an engine and an output thread.
 * The service, a replay and the benchmark all run this one loop. */
#pragma once

#include "base/telemetry/ring.h"
#include "base/telemetry/telemetry.h"
#include "camera/joined.h"
#include "kernels/engine.h"
#include "mirror/guard.h"
#include "rtc/laws/upload.h"
#include "rtc/loop/law.h"
#include "rtc/loop/mount.h"
#include "rtc/loop/watch.h"

/* docs/reference/trips.md explains them. Zeros switch each trip off. */
struct trip_settings {
    float light_fraction, min_light;
    bool light_fraction_yields; /* to a signal that still stands out of the noise */
    int64_t light_ns;
    bool recovers; /* from lost light, by itself */
    int64_t recover_ns;
    int recover_attempts;
    float saturation_fraction;
    int64_t saturation_ns;
    int damaged_frames;
    bool divergence;
};

/* The small parameters. */
struct loop_settings {
    float gain, leak;
    int64_t ramp_ns;                     /* between the commands of a ramp without frames */
    int64_t camera_timeout_ns;           /* silence for this long is a fault while closed */
    float pixel_saturation[MAX_CAMERAS]; /* a raw pixel this bright is counted; 0 for its format's
                                            top */
    float offload_rates[MAX_MIRRORS];
    struct mount_settings mounts[MAX_MIRRORS];
    struct trip_settings trips;
};

enum loop_shape {
    LOOP_FLAT,
    LOOP_PARK,   /* follows the flat while it is NULL */
    LOOP_POKE,   /* a calibration's, added to the flat */
    LOOP_OFFSET, /* the first of the user's, likewise */
    LOOP_SHAPES = LOOP_OFFSET + MAX_OFFSETS,
};

/* The devices' sections, for a fault to name; NULL beyond the last. They outlast the loop. */
struct loop_sections {
    const char *cameras[MAX_CAMERAS], *mirrors[MAX_MIRRORS];
};

/* No array is kept beyond loop_create(). */
struct loop_spec {
    struct camera camera;       /* all open, and the caller's to close after loop_destroy() */
    struct joined_spec cameras; /* in its place, if there are several */
    struct mirror mirrors[MAX_MIRRORS]; /* one for each part of the limits */
    struct loop_sections sections;
    struct engine_spec engine; /* with the geometry */
    struct engine_sensor sensor;
    const float *matrix; /* NULL: the loop cannot close until it has one */
    struct law_spec law;
    const float *shapes[LOOP_SHAPES]; /* NULL for zeros */
    struct disturbance disturbance;
    struct offload_spec offload;
    struct guard_limits limits;
    struct loop_settings settings;
    struct thread_wish ingest, output;
    const char *records_name, *pixels_name; /* of the rings; NULL keeps them in this process */
    gid_t ring_group;
    size_t ring_bytes, pixel_ring_bytes; /* 0 for the usual */
    struct watch *watch;                 /* NULL where there is no guardian */
    struct mount_record *mount_records;  /* one for each mirror, or NULL */
    bool start_closed; /* from the first frame and from the flat, rather than idle */
};

struct loop;

/* Allocates everything and starts the threads. */
struct loop *loop_create(const struct loop_spec *spec, struct error *error);

/* Stops the threads where they are; LOOP_STOP first, to leave the mirror parked. Takes NULL. */
void loop_destroy(struct loop *loop);

/* Other boxes need another engine and other rings. While no other thread uses the loop, it is
 * suspended, which stops its threads and leaves the mirror as it is, and resumed with a spec that
 * has the same devices, frame, limits and watch. The state, the guard, a fault and the counts carry
 * over. Resuming may be tried again; until it succeeds the loop can only be destroyed. */
bool loop_may_suspend(struct loop *loop, struct error *error); /* not while closed, for one */
bool loop_suspend(struct loop *loop, struct error *error);
bool loop_resume(struct loop *loop, const struct loop_spec *spec, struct error *error);

const struct ring *loop_records(const struct loop *loop);
const struct ring *loop_pixels(const struct loop *loop);
const struct engine_info *loop_engine(const struct loop *loop);

/* All that follows may be called from any ordinary threads at once, and needs no frames. Neither a
 * request nor a small change waits behind the upload of an array. */

enum loop_request {
    LOOP_OPEN,
    LOOP_CLOSE,
    LOOP_HOLD,
    LOOP_PARK_MIRROR,
    LOOP_RESET,
    LOOP_STOP, /* parks a mirror that was ever driven, and refuses every later request */
};

/* Returns once it has taken effect; for parking, once the mirror has the park shape. To open,
 * close or hold a loop that is so already changes nothing. */
bool loop_request(struct loop *loop, enum loop_request request, struct error *error);

/* Where a change took effect. No frame mixes two generations. */
struct loop_change {
    uint64_t generation;
    uint64_t record; /* the ring index of the first frame that has it */
    uint64_t frame;  /* the camera's number of the last frame that does not, plus one */
};

/* New values that all begin with the same frame. What is NULL stays as it is. */
struct loop_update {
    const struct loop_settings *settings;
    const struct engine_sensor *sensor;
    const struct law_spec *law; /* whole, and of any kind */
    const float *matrix;        /* these two as in upload_law() */
    unsigned news;
    const struct offload_spec *offload;
    const struct disturbance *disturbance;
    bool reshapes[LOOP_SHAPES]; /* which of `shapes` count, since there NULL is a value */
    const float *shapes[LOOP_SHAPES];

    /* Has the last word, once the slow work is done. May be NULL. */
    bool (*confirm)(void *context, struct error *error);
    void *context;
};

/* Returns once the values are in use. On failure all the old ones stay. `change` may be NULL.
 * Several threads may call it at once, but only one with a law, and only one with a sensor. */
bool loop_update(struct loop *loop, const struct loop_update *update, struct loop_change *change,
                 struct error *error);

/* The same for one value. */

static inline bool loop_set_shape(struct loop *loop, enum loop_shape which, const float *shape,
                                  struct loop_change *change, struct error *error)
{
    struct loop_update update = {0};
    update.reshapes[which] = true;
    update.shapes[which] = shape;
    return loop_update(loop, &update, change, error);
}

static inline bool loop_set_disturbance(struct loop *loop, struct disturbance disturbance,
                                        struct loop_change *change, struct error *error)
{
    return loop_update(loop, &(struct loop_update){.disturbance = &disturbance}, change, error);
}

static inline bool loop_set_law(struct loop *loop, const struct law_spec *law, const float *matrix,
                                unsigned news, struct loop_change *change, struct error *error)
{
    return loop_update(loop, &(struct loop_update){.law = law, .matrix = matrix, .news = news},
                       change, error);
}

/* A random sign on each of some actuators, in each frame of the closed loop. */
struct loop_probe {
    _Alignas(8) float size; /* in command units; 0 for none */
    uint16_t first, count;
};

/* Never waits, and makes no generation: each record says what played. */
void loop_set_probe(struct loop *loop, struct loop_probe probe);

#define LOOP_CAUSE_BYTES 256

struct loop_status {
    enum state state;
    char fault[LOOP_CAUSE_BYTES]; /* the first cause, or "" */
    char held[LOOP_CAUSE_BYTES];  /* why the loop put itself on hold, or "" */
    const char *cause;            /* of either, as a code; or NULL. Static, like the next */
    const char *recovery;         /* where it is on its way through lost light, or NULL */
    uint64_t recoveries;          /* closings of its own */
    uint64_t trips;               /* faults and such holds so far */
    uint64_t trip_record;         /* the ring index of the first frame after the latest began */
    bool in_doubt;                /* the loop may have diverged, and will be checked */
    uint64_t divergence_checks;
    double slope_ratio; /* their rms now over that at the close; NaN without a correction */
    uint64_t generation;
    uint64_t last_frame;       /* the camera's number of the latest used */
    double light;              /* of the latest frame: the faintest sensor's mean of a box */
    uint64_t pixels_saturated; /* in all frames */
    uint64_t frames;           /* used */
    uint64_t frames_lost;      /* damaged, or missing from the camera's numbering */
    uint64_t frames_skipped;   /* whole, but overtaken by a newer one */
    uint64_t commands;         /* taken by the mirror driver */
    uint64_t commands_clipped; /* in at least one actuator */
    uint64_t commands_refused; /* not finite, so that the last one went again */
    struct {
        double p50, p99, p999, max;
    } latency_us; /* since a request last changed the state; 0 before a frame */
    struct thread_report ingest, output;
    int reader_count; /* 0 with one camera */
    struct joined_report readers[MAX_CAMERAS];
};

void loop_status(struct loop *loop, struct loop_status *status);

/* Without the latencies, which take a pass over their histogram. */
void loop_status_untimed(struct loop *loop, struct loop_status *status);
uint64_t loop_trips(const struct loop *loop); /* that field alone, which is cheap to poll */
