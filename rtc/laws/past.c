#include "rtc/laws/past.h"

#include <string.h>

#define MOST_MISSED 8 /* frames that are filled in; after more, the past starts anew */

void past_create(struct past *past, struct law_design *design, const struct law_spec *spec)
{
    size_t lanes = design->lanes;
    int depth = prediction_age(design->past_frames = spec->prediction.frames);
    size_t spare = 1 + ENGINE_SIDES_AT_ONCE;
    float *room = design_array(design, (depth + spare) * lanes, sizeof(float));
    if (room)
        *past = (struct past){depth, .inputs = room + spare * lanes, .sum = room,
                              .products = room + lanes};
}

void past_adopt(struct past *past, const struct past *old, int lanes)
{
    if (!past->depth || past->depth != old->depth)
        return;
    past->newest = old->newest;
    past->known = old->known;
    memcpy(past->inputs, old->inputs, (size_t)past->depth * lanes * sizeof(float));
    memcpy(past->sum, old->sum, lanes * sizeof(float));
}

void past_empty(struct past *past, int lanes)
{
    past->known = false;
    memset(past->sum, 0, lanes * sizeof(float));
}

/* Age 0 is the newest. */
static float *input_at(const struct past *past, int age, int lanes)
{
    return past->inputs + (size_t)((past->newest + age) % past->depth) * lanes;
}

/* A new row, `share` of the way from the newest to `input`. */
VECTORISED static void push(struct past *past, const double *input, float share, int lanes)
{
    const float *before = input_at(past, 0, lanes);
    past->newest = (past->newest + past->depth - 1) % past->depth;
    float *row = input_at(past, 0, lanes);
    for (int i = 0; i < lanes; i++)
        row[i] = (1 - share) * before[i] + share * (float)input[i];
}

void past_advance(struct past *past, double *input, uint64_t missed, int lanes)
{
    if (!past->depth)
        return;
    bool anew = !past->known || missed > MOST_MISSED;
    for (int left = anew ? past->depth : (int)missed + 1; left > 0; left--)
        push(past, input, anew ? 1 : 1.0F / (float)left, lanes);
    past->known = true;
    for (int i = 0; i < lanes; i++)
        input[i] += past->sum[i];
}

VECTORISED static void add(float *restrict sum, const float *values, int count)
{
    for (int i = 0; i < count; i++)
        sum[i] += values[i];
}

/* Of some frames from `first` on, in one trip to the engine. */
static bool add_frames(struct past *past, const struct law_core *core, int first, int count)
{
    int lanes = core->design->lanes;
    struct side_product products[ENGINE_SIDES_AT_ONCE];
    for (int i = 0; i < count; i++)
        products[i] = (struct side_product){
            core->design->sides[SIDE_PAST + first + i],
            input_at(past, past->known ? prediction_age(first + i + 1) - 1 : 0, lanes),
            past->products + (size_t)i * lanes};
    if (!engine_multiply_sides(core->engine, products, count))
        return false;
    for (int i = 0; i < count; i++)
        add(past->sum, products[i].result, lanes);
    return true;
}

bool past_prepare(struct past *past, const struct law_core *core, const double *state)
{
    int lanes = core->design->lanes, frames = core->design->past_frames;
    if (!past->depth)
        return true;
    for (int i = 0; !past->known && i < lanes; i++)
        input_at(past, 0, lanes)[i] = (float)-state[i];
    memset(past->sum, 0, lanes * sizeof(float));
    for (int first = 0; first < frames; first += ENGINE_SIDES_AT_ONCE)
        if (!add_frames(past, core, first, LESSER(frames - first, ENGINE_SIDES_AT_ONCE)))
            return false;
    return true;
}
