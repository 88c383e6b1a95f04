#include "rtc/loop/mount.h"

#include <math.h>

/* The rate times the lag of the whole round trip. An integrator then has a phase margin of 60
 * degrees, whether that lag is a dead time or a time constant. */
#define RATE_TIMES_LAG 0.5F

static void start(struct mount *mount, struct guard *guard, const struct law *law)
{
    float position[MAX_MOUNT_AXES];
    for (int axis = 0; axis < mount->span.actuators; axis++)
        position[axis] = mount->record->position[axis];
    if (mount->record->commands)
        guard_place_mount(guard, mount->mirror, position);
    for (int axis = 0, i = mount->span.first; axis < mount->span.actuators; axis++, i++) {
        mount->offloaded[axis] = guard_command(guard)[i] - law->still[i];
        mount->record->position[axis] = guard_command(guard)[i];
        mount->record->load[axis] = NAN;
    }
}

void mounts_init(struct mounts *mounts, const struct guard_limits *limits, struct guard *guard,
                 const struct law *law, struct mount_record *records)
{
    mounts->count = 0;
    for (int mirror = 0; mirror < guard_part_count(limits); mirror++) {
        if (!guard_is_mount(limits, mirror))
            continue;
        struct mount *mount = &mounts->items[mounts->count++];
        *mount = (struct mount){mirror, .span = guard_span(limits, mirror, law->actuators),
                                .record = records ? &records[mirror] : &mounts->unseen};
        start(mount, guard, law);
    }
}

static void turn(float *axes, const struct mount_settings *settings)
{
    float x = axes[0], y = axes[1];
    axes[0] = settings->cos * x - settings->sin * y;
    axes[1] = settings->sin * x + settings->cos * y;
}

/* Offloading would undo a pattern, and spoil the measurement that it is for. */
static bool has_pattern(const struct mount *mount, const struct law *law)
{
    for (int axis = 0; law->played && axis < mount->span.actuators; axis++)
        if (law->played[mount->span.first + axis] != 0)
            return true;
    return false;
}

static void choose_steps(const struct mount *mount, const struct mount_frame *frame, float *steps)
{
    const struct mount_settings *settings = &frame->settings[mount->mirror];
    struct offload_due due = {0};
    if (frame->offload)
        offload_collect(frame->offload, mount->span, frame->rates,
                        RATE_TIMES_LAG / (settings->response + (float)settings->period), &due);
    if (mount->span.actuators > 1) {
        turn(due.step, settings);
        turn(due.load, settings);
    }
    bool follows = frame->closed && !has_pattern(mount, frame->law);
    for (int axis = 0; axis < mount->span.actuators; axis++) {
        float step = follows && isfinite(due.step[axis]) ? due.step[axis] : 0;
        steps[axis] = settings->home ? -mount->offloaded[axis] : step;
        mount->record->load[axis] = due.frames ? due.load[axis] : NAN;
    }
}

/* A closed loop repeats the position, which makes up for a lost command. Otherwise the mount is
 * left alone, unless it has been told to be elsewhere. */
static int move(struct mount *mount, struct guard *guard, const struct mount_frame *frame)
{
    const struct law *law = frame->law;
    float steps[MAX_MOUNT_AXES], target[MAX_MOUNT_AXES];
    choose_steps(mount, frame, steps);
    for (int axis = 0, i = mount->span.first; axis < mount->span.actuators; axis++, i++)
        target[axis] = law->still[i] + (law->played ? law->played[i] : 0) +
                       (mount->offloaded[axis] + steps[axis]);
    if (!frame->closed && guard_mount_arrived(guard, mount->mirror, target))
        return 0;
    struct guard_move moved = guard_move_mount(guard, mount->mirror, target, frame->number);
    const float *command = guard_command(guard) + mount->span.first;
    for (int axis = 0; axis < mount->span.actuators; axis++) {
        mount->offloaded[axis] += offload_within_reach(steps[axis], target[axis] - command[axis]);
        mount->record->position[axis] = command[axis];
    }
    mount->record->at_limit = moved.at_limit;
    mount->record->commands += !moved.send_errno;
    return moved.send_errno;
}

int mounts_answer(struct mounts *mounts, struct guard *guard, const struct mount_frame *frame)
{
    for (struct mount *mount = mounts->items; mount < mounts->items + mounts->count; mount++) {
        if (++mount->waited < frame->settings[mount->mirror].period)
            continue;
        mount->waited = 0;
        int failure = move(mount, guard, frame);
        if (failure)
            return failure;
    }
    return 0;
}
