/* What the mirror is told, and when: the states, their ramps and their faults.
 * Runs on the output thread; its atomic fields may be read from any. */
#pragma once

#include "base/os/clock.h"
#include "rtc/loop/divergence.h"
#include "rtc/loop/fault_source.h"
#include "rtc/loop/generations.h"
#include "rtc/loop/law.h"
#include "rtc/loop/light.h"
#include "rtc/loop/recovery.h"

/* For so long, a dark frame is a reason not to close. */
#define STATE_MACHINE_FRESH_NS (250 * NS_PER_MS)

enum parking {
    PARKING_NOT_ASKED,
    PARKING_UNDER_WAY,
    PARKING_DONE,
    PARKING_BLOCKED, /* the driver fails; still trying */
};

struct state_machine {
    int actuators;
    struct watch *watch;
    const _Atomic int64_t *heard_ns; /* the ingest thread's */
    struct guard *guard;
    struct law law;
    struct mounts mounts;
    const struct generation *generation;

    _Atomic enum state state;
    _Atomic enum parking parking;
    _Atomic struct trip fault; /* the first cause, while the state is a fault */
    _Atomic struct trip held;  /* why the loop put itself on hold, until the next change of state */
    struct fault_source source; /* of the fault */
    _Atomic uint64_t trips, trip_record;
    _Atomic uint64_t commands, clipped, refused;

    _Atomic struct loop_probe wanted_probe;
    struct probe_mark sent_probe; /* within the answer to the last frame */

    int sensors;
    const struct snr_sample *samples;
    struct light_watch lights[MAX_SENSORS];
    uint64_t looked_at[MAX_SENSORS]; /* the count of frames answered, at the last look at pixels */
    _Atomic struct trip darkness;    /* why the last request to close was refused */
    int64_t lit_ns;                  /* when the lights were last judged */
    struct recovery recovery;
    struct saturation_watch saturation;
    struct divergence_watch divergence;
    uint64_t answered; /* frames */
    int refused_run;   /* of frames that were not finite */
    unsigned outages;  /* of the camera, before the last frame */
    bool corrected;    /* the law has yet to take in the frame that it answered */
    atomic_bool stopping, engine_failed;
    bool settled; /* the mirror is known to have the state's shape, so no ramp is needed */
    _Atomic uint64_t last_frame;
    int64_t quiet_since_ns; /* the last frame or change of state */
    int64_t next_ramp_ns;
};

/* Makes a guard, unless it has one. */
bool state_machine_init(struct state_machine *machine, const struct loop_spec *spec,
                        const struct generations *generations, struct watch *watch,
                        struct error *error);
void state_machine_free(struct state_machine *machine);

void state_machine_take_generation(struct state_machine *machine,
                                   const struct generation *generation);

/* Returns NULL, or a static text saying why not: these where the fault, or the darkness, has to
 * say the rest. */
extern const char state_machine_in_fault[], state_machine_in_darkness[];
const char *state_machine_request(struct state_machine *machine, enum loop_request request,
                                  int64_t now_ns);

/* Latches a fault, unless there is one already. */
void state_machine_trip(struct state_machine *machine, struct trip trip);

/* Says how many damaged frames have come in a row. */
void state_machine_note_damage(struct state_machine *machine, int run);

/* Says how often the camera had been gone before this frame. One that returns may have restarted,
 * and nobody has looked at its frames. */
void state_machine_note_outages(struct state_machine *machine, unsigned outages);

/* Whether a mirror waits for each frame. */
static inline bool state_machine_drives(const struct state_machine *machine)
{
    enum state state = machine->state;
    return state == STATE_CLOSED || state == STATE_OPEN || state == STATE_HOLD;
}

struct state_machine_frame {
    uint64_t number;
    const void *pixels;
    enum pixel_format format;
    const float *product;
    const float *lights; /* of each sensor */
    int64_t now_ns;
};

struct state_machine_answer {
    enum state state; /* in which the frame was answered */
    bool sent;
    int clipped;
    int64_t sent_ns; /* when the driver was called, or would have been */
};

/* Answers one frame as the state requires. */
struct state_machine_answer state_machine_answer(struct state_machine *machine,
                                                 const struct state_machine_frame *frame);

/* Follows an answer, once the engine has finished. False if the engine has failed. */
bool state_machine_learn(struct state_machine *machine, const struct state_machine_frame *frame,
                         const float *slopes);

/* Goes through the arithmetic of an answer and sends nothing. Done while the GPU has the last rows,
 * it leaves the code and its arrays in the cache for the real one. */
void state_machine_rehearse(struct state_machine *machine);

/* Does what the clock requires: ramps, and the watch on the camera. Returns when it is next due. */
int64_t state_machine_tick(struct state_machine *machine, int64_t now_ns);

/* Whether the answer to a frame of such light looks at its pixels. Learning can do without them. */
bool state_machine_needs_pixels(const struct state_machine *machine, const float *lights);
