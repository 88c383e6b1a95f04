#include "rtc/loop/divergence.h"

#include "base/core/counter.h"
#include "base/core/dot.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HARMLESS 0.01 /* rms of a correction, as a part of the mirror's range */
#define WILD 0.25     /* likewise; the limits then cut into it */
#define MEAN_FRAMES 32
#define JUMP 16 /* in power, within a frame */
#define DOUBT_FRAMES 64
#define DOUBT_NS NS_PER_S
#define HELPED 0.8F                        /* of the first frame's power */
#define LONGEST_FRAME_NS (100 * NS_PER_MS) /* a stall is no evidence */
#define FORGETTING_NS (30.0F * NS_PER_S)

#define NUDGE 0.2F /* of the correction */
#define NUDGE_FRAMES 3
#define LEAST_ANSWER 0.2F /* of a nudge: a pyramid in bad seeing keeps this much of its gain */
#define MOST_ANSWER 4
#define LURCH 0.05F /* of a nudge, from frame to frame without one */
#define NUDGES_TO_DECIDE 2
#define LISTENING_FRAMES 24
#define OPEN_FRAMES 16
#define MOST_AMPLIFIED 4.5F   /* in power, by a stable loop */
#define LEAST_VIBRATION 0.03F /* its change in a frame, as a part of the correction's power */

bool divergence_init(struct divergence_watch *watch, int slopes, int actuators,
                     const struct guard_limits *limits, struct error *error)
{
    double ranges = limits->part_count ? 0 : actuators * pow(limits->max - limits->min, 2);
    for (const struct guard_part *part = limits->parts; part < limits->parts + limits->part_count;
         part++)
        if (!guard_is_mount(limits, (int)(part - limits->parts))) /* it has no correction */
            ranges += part->span.actuators * pow(part->max - part->min, 2);
    watch->growth = NAN;
    watch->slopes = slopes;
    watch->actuators = actuators;
    watch->harmless = (float)(HARMLESS * HARMLESS * ranges);
    watch->nudge = memory_zeroed(actuators, sizeof(float));
    watch->previous = memory_zeroed(actuators, sizeof(float));
    return (watch->nudge && watch->previous) || error_no_memory(error);
}

void divergence_free(struct divergence_watch *watch)
{
    free(watch->nudge);
    free(watch->previous);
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
    watch->checked_early = false;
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

/* For a frame that has seen no correction of its error yet, and so shows what there is to correct.
 */
static void expect(struct divergence_watch *watch, float power, float error)
{
    watch->trusted.slopes = GREATER(watch->trusted.slopes, 1.5F * power);
    watch->trusted.correction = GREATER(watch->trusted.correction, 9 * error);
}

static void start(struct divergence_watch *watch, int64_t now_ns, float power, float error)
{
    watch->started = true;
    watch->jumped = false;
    watch->strikes = 0;
    watch->first_power = power;
    watch->mean = (struct loop_powers){.slopes = power};
    watch->trusted = (struct loop_powers){0};
    watch->last_ns = now_ns;
    expect(watch, power, error);
}

/* No runaway grows so fast, so a jump comes from outside. One frame alone may be a cosmic ray. */
static void note_jump(struct divergence_watch *watch, float power, float error)
{
    if (watch->jumped)
        expect(watch, LESSER(power, watch->last.slopes), LESSER(error, watch->last.error));
    watch->jumped = watch->phase == DIVERGENCE_WATCHING &&
                    power > JUMP * GREATER(watch->mean.slopes, watch->last.slopes);
    watch->last = (struct loop_powers){.slopes = power, .error = error};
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
 * A disturbance explains a correction of its own size. An error larger than the correction marks an
 * oscillation, however rough the first frame was. */
static bool is_doubtful(const struct divergence_watch *watch)
{
    const struct loop_powers *mean = &watch->mean, *trusted = &watch->trusted;
    if (mean->correction <= 4 * mean->disturbance)
        return false;
    if (mean->correction <= watch->harmless)
        return mean->slopes > 16 * trusted->slopes;
    return mean->slopes > trusted->slopes || mean->correction > trusted->correction ||
           mean->error > GREATER(2 * mean->correction, trusted->error);
}

static void clear(struct divergence_watch *watch, float room)
{
    watch->trusted.slopes = GREATER(watch->trusted.slopes, room * watch->mean.slopes);
    watch->trusted.error = GREATER(watch->trusted.error, room * watch->mean.error);
    watch->trusted.correction = GREATER(watch->trusted.correction, room * watch->mean.correction);
    watch->strikes = 0;
    divergence_reset(watch, true);
}

static void begin_nudge(struct divergence_watch *watch, const float *correction)
{
    for (int i = 0; i < watch->actuators; i++)
        watch->nudge[i] = -NUDGE * correction[i];
    watch->nudge_power = sum_products(watch->nudge, watch->nudge, watch->actuators);
    watch->unrest = watch->answer = watch->closed_along = watch->closed_motion = 0;
    enter(watch, DIVERGENCE_LISTENING);
    if (!isnormal(watch->nudge_power))
        clear(watch, 2);
}

/* A pyramid in bad seeing shows so little of an error that its correction is doubted from the
 * start, while the slopes fall. The nudges need not wait then, and so neither do the supervisor's
 * tasks. */
static bool may_check_early(const struct divergence_watch *watch)
{
    return !watch->checked_early && watch->mean.slopes < HELPED * watch->first_power;
}

/* A doubt counts up while it lasts and down while it does not, so a dip does not end it. */
static void weigh_doubt(struct divergence_watch *watch, const float *correction, int64_t elapsed_ns)
{
    int sign = is_doubtful(watch) ? 1 : -1;
    watch->doubted_frames = GREATER(watch->doubted_frames + sign, 0);
    watch->doubted_ns = GREATER(watch->doubted_ns + sign * elapsed_ns, 0);
    atomic_store_explicit(&watch->in_doubt, watch->doubted_frames > 0, memory_order_relaxed);
    forget(&watch->trusted.slopes, watch->mean.slopes, elapsed_ns);
    forget(&watch->trusted.error, watch->mean.error, elapsed_ns);
    forget(&watch->trusted.correction, watch->mean.correction, elapsed_ns);
    bool early = watch->doubted_ns < DOUBT_NS;
    if (watch->doubted_frames < DOUBT_FRAMES || (early && !may_check_early(watch)))
        return;
    watch->checked_early |= early;
    counter_add(&watch->checks, 1);
    watch->nudges_seen = watch->nudges_missed = 0;
    begin_nudge(watch, correction);
}

/* The folded gain is a mean, and not every mode shares a high one. */
static float least_gain(const struct divergence_frame *frame)
{
    return fminf(frame->folded_gain, 1);
}

/* A mirror that lurches between its limits answers every third nudge by chance. */
static void judge_nudge(struct divergence_watch *watch, const struct divergence_frame *frame)
{
    bool wild = watch->mean.correction * HARMLESS * HARMLESS > WILD * WILD * watch->harmless;
    bool seen = watch->answer > 0 && watch->answer < MOST_ANSWER * fmaxf(frame->folded_gain, 1) &&
                !(wild && watch->unrest > LURCH);
    watch->nudges_seen += seen;
    watch->nudges_missed += !seen;
    if (watch->nudges_seen == NUDGES_TO_DECIDE)
        clear(watch, 2);
    else if (watch->nudges_missed == NUDGES_TO_DECIDE)
        enter(watch, watch->doubted_ns < DOUBT_NS ? DIVERGENCE_WATCHING : DIVERGENCE_OPENING);
    else
        begin_nudge(watch, frame->correction);
}

/* The less of the correction the sensor missed when it went, the more the slopes must have risen:
 * a sensor at the end of its range gives the same slopes however wild the mirror is. */
static struct trip judge_opening(struct divergence_watch *watch, float folded_gain)
{
    float open_power = watch->open_power / OPEN_FRAMES, power = watch->mean.slopes;
    float missed = NUDGE * (watch->open_along / OPEN_FRAMES - watch->closed_along) / folded_gain;
    /* A vibration that hid the nudges goes on while the loop is open, as an instability does not.
     */
    if (MOST_AMPLIFIED * watch->open_motion > watch->closed_motion &&
        watch->open_motion > LEAST_VIBRATION * folded_gain * folded_gain * watch->mean.correction) {
        clear(watch, 2);
        return (struct trip){TRIP_NONE, 0};
    }
    bool worse = power > 1.1F * open_power;
    if (power > 2 * open_power || (worse && watch->strikes++))
        return (struct trip){TRIP_DIVERGED, (int32_t)fminf(10 * sqrtf(power / open_power), 1e6F)};
    if (watch->mean.correction > watch->harmless && open_power < (2 - 8 * fmaxf(missed, 0)) * power)
        return (struct trip){TRIP_NO_EFFECT, 0};
    if (worse) { /* the air may have calmed meanwhile, so the next check decides */
        enter(watch, DIVERGENCE_WATCHING);
        watch->doubted_frames /= 2;
        watch->doubted_ns /= 2;
    } else {
        clear(watch, 1.3F); /* it is not well, so look again soon if it gets worse */
    }
    return (struct trip){TRIP_NONE, 0};
}

/* Returns the power of its change. */
static float take_product(struct divergence_watch *watch, const float *product)
{
    for (int i = 0; i < watch->actuators; i++)
        watch->previous[i] -= product[i];
    float motion = sum_products(watch->previous, watch->previous, watch->actuators);
    memcpy(watch->previous, product, watch->actuators * sizeof(float));
    return motion;
}

/* Changes are over two frames, in case a mirror's move straddles them. */
static struct trip check(struct divergence_watch *watch, const struct divergence_frame *frame,
                         float power)
{
    float along = sum_products(frame->product, watch->nudge, watch->actuators) / watch->nudge_power;
    float change = along - watch->along[1];
    float motion = take_product(watch, frame->product);
    watch->along[1] = watch->along[0];
    watch->along[0] = along;
    watch->frames++;
    switch (watch->phase) {
    case DIVERGENCE_LISTENING:
        watch->unrest = watch->frames > 2 ? fmaxf(watch->unrest, fabsf(change)) : 0;
        watch->closed_along += along / LISTENING_FRAMES;
        watch->closed_motion += watch->frames > 1 ? motion / (LISTENING_FRAMES - 1) : 0;
        if (watch->frames == LISTENING_FRAMES)
            enter(watch, DIVERGENCE_NUDGING);
        break;
    case DIVERGENCE_NUDGING:
        /* The first counts: a mirror that moves the wrong way also comes back. */
        if (watch->answer == 0 &&
            fabsf(change) > GREATER(1.5F * watch->unrest, LEAST_ANSWER * least_gain(frame)))
            watch->answer = change;
        if (watch->frames >= frame->settling_frames)
            judge_nudge(watch, frame);
        break;
    case DIVERGENCE_OPENING:
        watch->frames *= frame->arrived;
        watch->open_along = watch->open_power = watch->open_motion = 0;
        if (watch->frames >= frame->settling_frames)
            enter(watch, DIVERGENCE_OPEN);
        break;
    case DIVERGENCE_OPEN:
        watch->open_along += along;
        watch->open_power += power;
        watch->open_motion += motion / OPEN_FRAMES;
        if (watch->frames == OPEN_FRAMES)
            return judge_opening(watch, least_gain(frame));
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
    float error = sum_products(frame->product, frame->product, watch->actuators) /
                  (least_gain(frame) * least_gain(frame));
    if (!isfinite(power + error))
        return (struct trip){TRIP_NONE, 0};
    if (!watch->started)
        start(watch, frame->now_ns, power, error);
    if (watch->resumed)
        expect(watch, power, error);
    watch->resumed = false;
    int64_t elapsed_ns = LESSER(frame->now_ns - watch->last_ns, LONGEST_FRAME_NS);
    watch->last_ns = frame->now_ns;
    note_jump(watch, power, error);
    if (!divergence_opens(watch)) {
        follow(&watch->mean.slopes, power);
        follow(&watch->mean.error, error);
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
