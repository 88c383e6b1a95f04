/* One mirror's part of the guard, which alone uses it. Arrays and demands are that mirror's own. */
#pragma once

#include "mirror/guard.h"

struct verdict {
    bool finite;
    bool untouched;         /* the command is the demand */
    const float *uncoupled; /* the command, had range and step been the only limits */
};

struct gate {
    struct mirror mirror;
    int first, actuators; /* its range of the joined command */
    bool coupled;         /* some limit ties actuators together */
    struct journal *journal;
    float *command, *before; /* the last two delivered, in the guard's joined arrays */
    float *next;             /* in the journal, where it is not the newest */
    /* What range and step let the next command be, worked out between frames. `low` begins the one
     * allocation. */
    float *low, *high;
    float *clamped;         /* the demand within them, kept where a coupled limit has to move it */
    float *goal;            /* of that move */
    struct verdict verdict; /* on `next` */
    const float *sent;
    int send_errno;
    uint64_t count;
    int repeats;                 /* of `command` */
    int64_t called_ns, pause_ns; /* the last call of the driver, and the pause before that repeat */
    int saturated;
    bool delivered; /* the last send succeeded, so the mirror is known to hold `command` */
    bool has_failed;
    struct guard_limits limits; /* with ranges */
};

/* Once the mirror, its range, the journal, the two joined arrays and the limits are filled in. */
bool gate_init(struct gate *gate);
void gate_free(struct gate *gate);
void gate_restart(struct gate *gate, const float *start);

/* A command takes these three steps. The first returns whether the demand is finite, and may be
 * overruled by gate_refuse(). The last returns how many actuators were clipped. */
bool gate_limit(struct gate *gate, struct demand demand);
int64_t gate_transmit(struct gate *gate, uint64_t frame); /* returns when the driver was called */
int gate_settle(struct gate *gate, struct demand demand);

/* Sends the delivered command once more if that is due. Returns when it next is. */
int64_t gate_repeat(struct gate *gate, int64_t now_ns);

/* The last command goes again. */
void gate_refuse(struct gate *gate);

/* In place of the three steps, so that the joined arrays stay whole. */
void gate_sit_out(struct gate *gate);

void gate_rehearse(struct gate *gate, struct demand demand);
bool gate_arrived(const struct gate *gate, struct demand demand);
