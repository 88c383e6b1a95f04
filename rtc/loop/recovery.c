#include "rtc/loop/recovery.h"

#include "base/core/counter.h"

#define LIT_FRAMES 16 /* before it closes; so many more for each attempt that did not last */
#define MOST_LIT_FRAMES 128
#define EASING_FRAMES 64
#define STAGES 4
#define STAGE_FRAMES 12
#define LASTING_FRAMES 1000

static void enter(struct recovery *recovery, enum recovery_phase phase)
{
    recovery->phase = phase;
    recovery->frames = 0;
}

void recovery_end(struct recovery *recovery)
{
    enter(recovery, RECOVERY_NONE);
}

bool recovery_begin(struct recovery *recovery, const struct trip_settings *settings, int64_t now_ns)
{
    if (recovery->attempts >= settings->recover_attempts)
        return false;
    enter(recovery, RECOVERY_HOLDING);
    recovery->lit_frames = 0;
    recovery->lost_ns = now_ns;
    return true;
}

/* Once begun, the easing goes to its end, which leaves no law with half a state. */
struct recovery_step recovery_wait(struct recovery *recovery, const struct trip_settings *settings,
                                   bool lit, int64_t now_ns)
{
    recovery->lit_frames = lit ? recovery->lit_frames + 1 : 0;
    if (recovery->phase == RECOVERY_HOLDING && !lit &&
        now_ns - recovery->lost_ns >= settings->light_ns)
        enter(recovery, RECOVERY_EASING);
    if (recovery->phase == RECOVERY_EASING) {
        int left = EASING_FRAMES - ++recovery->frames;
        if (!left)
            enter(recovery, RECOVERY_FLAT);
        return (struct recovery_step){.kept = (float)left / (float)(left + 1)};
    }
    int needed = LESSER(LIT_FRAMES * (1 + recovery->attempts), MOST_LIT_FRAMES);
    return (struct recovery_step){1, recovery->lit_frames >= needed};
}

static float stage_of(const struct recovery *recovery)
{
    int stage = 1 + recovery->frames / STAGE_FRAMES;
    return recovery->phase == RECOVERY_CLOSING ? (float)stage / STAGES : 1;
}

float recovery_close(struct recovery *recovery, const struct trip_settings *settings, bool by_user)
{
    enter(recovery, settings->recovers ? RECOVERY_CLOSING : RECOVERY_NONE);
    recovery->attempts = by_user ? 0 : recovery->attempts + 1;
    counter_add(&recovery->closings, !by_user);
    return stage_of(recovery);
}

float recovery_take_closed_frame(struct recovery *recovery)
{
    if (recovery->frames == LASTING_FRAMES)
        recovery->attempts = 0;
    else if (++recovery->frames == (STAGES - 1) * STAGE_FRAMES)
        recovery->phase = RECOVERY_NONE;
    return stage_of(recovery);
}

const char *recovery_describe(enum recovery_phase phase)
{
    static const char *const texts[] = {[RECOVERY_HOLDING] = "holding",
                                        [RECOVERY_EASING] = "easing",
                                        [RECOVERY_FLAT] = "flat",
                                        [RECOVERY_CLOSING] = "closing"};
    return texts[phase];
}
