#include "rtc/supervisor/trial.h"

#include <math.h>
#include <string.h>

/* Frames over which the slopes' power is compared: for what shows at once, and what grows. */
static const int spans[] = {56, 224};

#define SETTLING_FRAMES 4
#define LEAST_RISE 1.15  /* of the power, that counts */
#define UNKNOWN_RISE 1.6 /* where the past is too short to tell how it wanders */
#define LEAST_STEPS 4
#define PAST_FRAMES 2240
#define SIGMAS 3.5

#define SURGE 3 /* in power, over the calm that ended a little earlier */
#define SURGE_FRAMES 16
#define RISING_FRAMES 48
#define CALM_FRAMES 128

/* The sky changes too, so a rise counts only if it stands out of those before the change. */
static double limit_of(uint64_t end, int span)
{
    double last = history_power(end - span, span), newer = last, squares = 0;
    int steps = 0;
    for (; (steps + 2) * span <= PAST_FRAMES; steps++) {
        double older = history_power(end - (uint64_t)(steps + 2) * span, span);
        if (!(older > 0))
            break;
        squares += pow(log(newer / older), 2);
        newer = older;
    }
    double rise = steps ? exp(SIGMAS * sqrt(squares / steps)) : 0;
    return last * fmax(rise, steps < LEAST_STEPS ? UNKNOWN_RISE : LEAST_RISE);
}

void trial_begin(struct trial *trial, const struct task *task, const struct task_result *result,
                 struct snapshot *before, uint64_t revision, uint64_t unchanged,
                 const struct history_look *look)
{
    trial_end(trial);
    *trial = (struct trial){snapshot_retain(before), .revision = revision, .look = *look};
    for (size_t i = 0; i < result->count; i++)
        for (const char *const *key = task->writes; *key; key++)
            if (strcmp(*key, result->changes[i].key) == 0)
                trial->keys[i] = *key;
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        trial->limits[i] = limit_of(unchanged, spans[i]);
}

/* A loop that is opened or held, as for lost light, says nothing about the change. */
enum verdict trial_judge(struct trial *trial, const struct history_look *look)
{
    const struct loop_status *then = &trial->look.loop, *now = &look->loop;
    if (now->state == STATE_FAULT)
        return VERDICT_TAKE_BACK;
    if (now->state != STATE_CLOSED || now->trips != then->trips || look->start != trial->look.start)
        return VERDICT_KEEP;
    uint64_t first = trial->look.end + SETTLING_FRAMES;
    for (; trial->stage < (int)COUNT_OF(spans); trial->stage++) {
        if (look->end < first + spans[trial->stage])
            return VERDICT_NOT_YET;
        if (history_power(first, spans[trial->stage]) > trial->limits[trial->stage])
            return VERDICT_TAKE_BACK;
    }
    return now->in_doubt ? VERDICT_NOT_YET : VERDICT_KEEP;
}

bool trial_sees_surge(const struct history_look *look)
{
    uint64_t calm_end = look->end - RISING_FRAMES;
    double power = history_power(look->end - SURGE_FRAMES, SURGE_FRAMES);
    return power > SURGE * history_power(calm_end - CALM_FRAMES, CALM_FRAMES) &&
           power > limit_of(calm_end, SURGE_FRAMES);
}

/* An array that came from a file goes back by its name, and so is a calibration's again. */
static struct change old_value(struct snapshot *before, const char *key, struct error *error)
{
    const struct config *config = before->setup.config;
    struct parameter_id id = parameter_find(config, key);
    bool is_array = id.kind != PARAMETER_KINDS;
    const char *text = is_array || config_given(config, key) ? config_text(config, key) : NULL;
    if (text && is_array && before->setup.notes[id.kind][id.device].from_memory)
        return (struct change){key, .array = snapshot_array(before, key, error)};
    return (struct change){key, .text = text ? text : ""};
}

bool trial_take_back(const struct trial *trial, struct store *store, struct error *error)
{
    struct change changes[TASK_MOST_CHANGES];
    struct update update = {changes, .since = trial->revision, .by_task = true,
                            .restores = &trial->before->setup};
    for (; trial->keys[update.count]; update.count++) {
        changes[update.count] = old_value(trial->before, trial->keys[update.count], error);
        if (!changes[update.count].array && !changes[update.count].text)
            return false;
    }
    return store_update(store, &update, &(struct loop_change){0}, error);
}

void trial_end(struct trial *trial)
{
    snapshot_release(trial->before);
    trial->before = NULL;
}
