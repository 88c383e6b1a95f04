#include "rtc/loop/divergence.h"

#include "base/core/counter.h"
#include "base/core/dot.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HARMLESS 0.01 /* rms of a correction, as a part of the mirror's range */
#define MEAN_FRAMES 32
#define DOUBT_FRAMES 64
#define DOUBT_NS NS_PER_S
#define LONGEST_FRAME_NS (100 * NS_PER_MS) /* a stall is no evidence */
#define FORGETTING_NS (30.0F * NS_PER_S)

#define NUDGE 0.2F /* of the correction */
#define NUDGE_FRAMES 3
#define LEAST_ANSWER 0.2F /* of a nudge: a pyramid in bad seeing keeps this much of its gain */
#define NUDGES_TO_DECIDE 2
#define LISTENING_FRAMES 24
#define OPEN_FRAMES 16

/* A stable loop may amplify a vibration, but that goes on when the loop is open: with at least this
 * part of the correction's power. */
#define FORCED 0.2F

bool divergence_init(struct divergence_watch *watch, int slopes, int actuators,
                     const struct guard_limits *limits, struct error *error)
{
    double ranges = limits->part_count ? 0 : actuators * pow(limits->max - limits->min, 2);
    for (const struct guard_part *part = limits->parts; part < limits->parts + limits->part_count;
         part++)
        ranges += part->span.actuators * pow(part->max - part->min, 2);
    watch->growth = NAN;
    watch->slopes = slopes;
    watch->actuators = actuators;
    watch->harmless = (float)(HARMLESS * HARMLESS * ranges);
    watch->nudge = memory_zeroed(actuators, sizeof(float));
    watch->first_open = memory_zeroed(actuators, sizeof(float));
    return (watch->nudge && watch->first_open) || error_no_memory(error);
}

void divergence_free(struct divergence_watch *watch)
{
    free(watch->nudge);
    free(watch->first_open);
}

static void enter(struct divergence_watch *watch, enum divergence_phase phase)
{
    watch->phase = phase;
    watch->frames = 0;
}

void divergence_reset(struct divergence_watch *watch, bool keeps_correction)
{
    enter(watch, DIVERGENCE_WATCHING);
    watch->started &= keeps_correction;
    if (!keeps_correction)
        watch->growth = NAN;
    watch->doubted_frames = 0;
    watch->doubted_ns = 0;
    watch->in_doubt = false;
}

const float *divergence_nudge(const struct divergence_watch *watch)
{
    return watch->phase == DIVERGENCE_NUDGING && watch->frames < NUDGE_FRAMES ? watch->nudge : NULL;
}

VECTORISED static float sum_products(const float *a, const float *b, int count)
{
    return a ? dot(a, b, count) : 0;
}

static float sum_differences(const float *a, const float *b, int count)
{
    return sum_products(a, a, count) - 2 * sum_products(a, b, count) + sum_products(b, b, count);
}

/* The first frame has seen no correction yet, so it shows what there is to correct. */
static void start(struct divergence_watch *watch, const struct divergence_frame *frame, float power)
{
    float error = sum_products(frame->product, frame->product, watch->actuators) /
                  (frame->folded_gain * frame->folded_gain);
    watch->started = true;
    watch->first_power = power;
    watch->mean = (struct loop_powers){.slopes = power};
    watch->trusted = (struct loop_powers){.slopes = 1.5F * power, .correction = 9 * error};
    watch->last_ns = frame->now_ns;
}

static void follow(float *mean, float value)
{
    *mean += (value - *mean) / MEAN_FRAMES;
}

/* So that a rough start does not excuse the rest of the night. */
static void forget(float *trusted, float mean, int64_t elapsed_ns)
{
    if (*trusted > 16 * mean)
        *trusted -= *trusted * ((float)elapsed_ns / FORGETTING_NS);
}

/* A high gain amplifies the noise of a calm bench, but a loop that runs away does not stay small.
 * A disturbance explains a correction of its own size. */
static bool is_doubtful(const struct divergence_watch *watch)
{
    const struct loop_powers *mean = &watch->mean, *trusted = &watch->trusted;
    if (mean->correction <= 4 * mean->disturbance)
        return false;
    if (mean->correction <= watch->harmless)
        return mean->slopes > 16 * trusted->slopes;
    return mean->slopes > trusted->slopes || mean->correction > trusted->correction;
}

static void clear(struct divergence_watch *watch, float room)
{
    watch->trusted.slopes = GREATER(watch->trusted.slopes, room * watch->mean.slopes);
    watch->trusted.correction = GREATER(watch->trusted.correction, room * watch->mean.correction);
    divergence_reset(watch, true);
}

static void begin_nudge(struct divergence_watch *watch, const float *correction)
{
    for (int i = 0; i < watch->actuators; i++)
        watch->nudge[i] = -NUDGE * correction[i];
    watch->nudge_power = sum_products(watch->nudge, watch->nudge, watch->actuators);
    watch->unrest = watch->answer = watch->closed_along = 0;
    enter(watch, DIVERGENCE_LISTENING);
    if (!isnormal(watch->nudge_power))
        clear(watch, 2);
}

/* A doubt counts up while it lasts and down while it does not, so a dip does not end it. */
static void weigh_doubt(struct divergence_watch *watch, const float *correction, int64_t elapsed_ns)
{
    int sign = is_doubtful(watch) ? 1 : -1;
    watch->doubted_frames = GREATER(watch->doubted_frames + sign, 0);
    watch->doubted_ns = GREATER(watch->doubted_ns + sign * elapsed_ns, 0);
    atomic_store_explicit(&watch->in_doubt, watch->doubted_frames > 0, memory_order_relaxed);
    forget(&watch->trusted.slopes, watch->mean.slopes, elapsed_ns);
    forget(&watch->trusted.correction, watch->mean.correction, elapsed_ns);
    if (watch->doubted_frames < DOUBT_FRAMES || watch->doubted_ns < DOUBT_NS)
        return;
    counter_add(&watch->checks, 1);
    watch->nudges_seen = watch->nudges_missed = 0;
    begin_nudge(watch, correction);
}

static void judge_nudge(struct divergence_watch *watch, const struct divergence_frame *frame)
{
    bool seen = watch->answer > 0;
    watch->nudges_seen += seen;
    watch->nudges_missed += !seen;
    if (watch->nudges_seen == NUDGES_TO_DECIDE)
        clear(watch, 2);
    else if (watch->nudges_missed == NUDGES_TO_DECIDE)
        enter(watch, DIVERGENCE_OPENING);
    else
        begin_nudge(watch, frame->correction);
}

/* The less of the correction the sensor missed when it went, the more the slopes must have risen:
 * a sensor at the end of its range gives the same slopes however wild the mirror is. */
static struct trip judge_opening(struct divergence_watch *watch, float folded_gain)
{
    float open_power = watch->open_power / OPEN_FRAMES, power = watch->mean.slopes;
    float missed = NUDGE * (watch->open_along / OPEN_FRAMES - watch->closed_along) / folded_gain;
    float motion = watch->open_motion / (2 * OPEN_FRAMES * folded_gain * folded_gain);
    if (motion > FORCED * watch->mean.correction) {
        clear(watch, 2);
        return (struct trip){TRIP_NONE, 0};
    }
    if (power > 2 * open_power)
        return (struct trip){TRIP_DIVERGED, (int32_t)fminf(10 * sqrtf(power / open_power), 1e6F)};
    if (watch->mean.correction > watch->harmless && open_power < (2 - 8 * fmaxf(missed, 0)) * power)
        return (struct trip){TRIP_NO_EFFECT, 0};
    clear(watch, 1.3F); /* it is not well, so look again soon if it gets worse */
    return (struct trip){TRIP_NONE, 0};
}

/* Changes are over two frames, in case a mirror's move straddles them. */
static struct trip check(struct divergence_watch *watch, const struct divergence_frame *frame,
                         float power)
{
    float along = sum_products(frame->product, watch->nudge, watch->actuators) / watch->nudge_power;
    float change = along - watch->along[1];
    watch->along[1] = watch->along[0];
    watch->along[0] = along;
    watch->frames++;
    switch (watch->phase) {
    case DIVERGENCE_LISTENING:
        watch->unrest = watch->frames > 2 ? fmaxf(watch->unrest, fabsf(change)) : 0;
        watch->closed_along += along / LISTENING_FRAMES;
        if (watch->frames == LISTENING_FRAMES)
            enter(watch, DIVERGENCE_NUDGING);
        break;
    case DIVERGENCE_NUDGING:
        /* The first counts: a mirror that moves the wrong way also comes back. */
        if (watch->answer == 0 &&
            fabsf(change) > GREATER(1.5F * watch->unrest, LEAST_ANSWER * frame->folded_gain))
            watch->answer = change;
        if (watch->frames >= frame->settling_frames)
            judge_nudge(watch, frame);
        break;
    case DIVERGENCE_OPENING:
        watch->frames *= frame->arrived;
        watch->open_along = watch->open_power = watch->open_motion = 0;
        memcpy(watch->first_open, frame->product, watch->actuators * sizeof(float));
        if (watch->frames >= frame->settling_frames)
            enter(watch, DIVERGENCE_OPEN);
        break;
    case DIVERGENCE_OPEN:
        watch->open_along += along;
        watch->open_power += power;
        watch->open_motion += sum_differences(frame->product, watch->first_open, watch->actuators);
        if (watch->frames == OPEN_FRAMES)
            return judge_opening(watch, frame->folded_gain);
        break;
    case DIVERGENCE_WATCHING:
        break;
    }
    return (struct trip){TRIP_NONE, 0};
}

struct trip divergence_watch_frame(struct divergence_watch *watch,
                                   const struct trip_settings *settings,
                                   const struct divergence_frame *frame)
{
    float power = sum_products(frame->slopes, frame->slopes, watch->slopes);
    if (!isfinite(power))
        return (struct trip){TRIP_NONE, 0};
    if (!watch->started)
        start(watch, frame, power);
    int64_t elapsed_ns = LESSER(frame->now_ns - watch->last_ns, LONGEST_FRAME_NS);
    watch->last_ns = frame->now_ns;
    if (!divergence_opens(watch)) {
        follow(&watch->mean.slopes, power);
        follow(&watch->mean.correction,
               sum_products(frame->correction, frame->correction, watch->actuators));
        follow(&watch->mean.disturbance,
               sum_products(frame->disturbance, frame->disturbance, watch->actuators));
    }
    atomic_store_explicit(&watch->growth, watch->mean.slopes / watch->first_power,
                          memory_order_relaxed);
    if (!settings->divergence && watch->in_doubt)
        divergence_reset(watch, true);
    if (watch->phase != DIVERGENCE_WATCHING)
        return check(watch, frame, power);
    if (settings->divergence)
        weigh_doubt(watch, frame->correction, elapsed_ns);
    return (struct trip){TRIP_NONE, 0};
}
