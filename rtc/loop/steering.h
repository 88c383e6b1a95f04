/* What the mirror is told, and when: the states, their ramps and their faults.
 * Runs on the output thread; its atomic fields may be read from any. */
#pragma once

#include "rtc/loop/law.h"
#include "rtc/loop/parameters.h"

enum fault { FAULT_NONE, FAULT_CAMERA_SILENT, FAULT_ENGINE, FAULT_SEND };

enum parking {
    PARKING_NOT_ASKED,
    PARKING_UNDER_WAY,
    PARKING_DONE,
    PARKING_BLOCKED, /* the driver fails; still trying */
};

/* A fault as numbers, since this thread formats no text. */
struct fault_cause {
    int32_t fault;  /* enum fault */
    int32_t detail; /* the milliseconds of silence, or the driver's errno */
};

struct steering {
    int actuators;
    struct watch *watch;
    struct guard *guard;
    struct law law;
    const struct generation *generation;

    _Atomic enum state state;
    _Atomic enum parking parking;
    _Atomic uint64_t cause; /* a struct fault_cause */
    _Atomic uint64_t commands, clipped, refused;

    bool stopping, engine_failed;
    bool settled; /* the mirror is known to have the state's shape, so no ramp is needed */
    _Atomic uint64_t last_frame;
    int64_t quiet_since_ns; /* the last frame or change of state */
    int64_t next_ramp_ns;
};

bool steering_init(struct steering *steering, const struct loop_spec *spec,
                   const struct parameters *parameters, struct watch *watch, struct error *error);
void steering_free(struct steering *steering);

void steering_take_generation(struct steering *steering, const struct generation *generation);

/* Returns NULL, or a static text saying why not. */
const char *steering_request(struct steering *steering, enum loop_request request, int64_t now_ns);

/* Latches a fault, unless there is one already. */
void steering_trip(struct steering *steering, enum fault fault, int detail);

struct fault_cause steering_cause(struct steering *steering);

struct steering_answer {
    bool sent;
    int clipped;
    int64_t sent_ns; /* when the driver was called, or would have been */
};

/* Answers one frame as the state requires. */
struct steering_answer steering_answer(struct steering *steering, const float *product,
                                       uint64_t frame);

/* Goes through the arithmetic of an answer and sends nothing. Done while the GPU has the last rows,
 * it leaves the code and its arrays in the cache for the real one. */
void steering_rehearse(struct steering *steering);

/* Does what the clock requires: ramps, and the watch on the camera. Returns when it is next due. */
int64_t steering_tick(struct steering *steering, int64_t now_ns);
