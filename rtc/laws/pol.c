/* Pseudo-open-loop control: what the sensor saw of the commands is taken off the residual, and the
 * rest is filtered. Nothing integrates, so its state needs no anti-windup. */
#include "rtc/laws/controller.h"

#include "ao/control/delay.h"
#include "rtc/laws/past.h"

#include <string.h>

struct pol {
    /* The commands of the last frames, by the camera's numbers, as rings. Each is multiplied once,
     * when it is sent, so that missed frames cost no further product. */
    int depth, newest;
    float *sent; /* (depth, actuators), without the bias and the rest */
    float *seen; /* (depth, lanes): the same through SIDE_SEEN */
    float older; /* the fraction of the delay, which is the oldest row's share */

    double *state; /* the correction's lanes, as the law demanded them */
    float *rest;   /* of the correction: what other modes, or a transfer, have left there */
    bool needs_state, needs_seen; /* after a change, once the engine is free */
    bool needs_sent;              /* after another law, which kept no commands */

    struct past past;
    double *gains, *unfolding;
    double *leaks, shared_leak; /* a lane has its own, plus this part of the one leak */
    double *directs;            /* the whole filter's b0 */
    double *input;
    float *lanes, *seen_now, *actuators;
};

static void create(struct law_design *design, const struct law_spec *spec)
{
    design->sees_commands = true;
    design->lanes_are_modes = design->mode_count > 0;
    size_t actuators = design->actuators;
    size_t lanes = design->lanes = design->lanes_are_modes ? design->mode_count : design->actuators;
    const struct filter *filter = design->filters;
    struct delay_split delay = delay_split(filter->delay);
    int depth = delay.whole + 1;
    struct pol *pol = design->own = design_array(design, 1, sizeof *pol);
    if (!pol)
        return;
    *pol = (struct pol){.depth = depth,
                        .sent = design_array(design, depth * actuators, sizeof(float)),
                        .seen = design_array(design, depth * lanes, sizeof(float)),
                        .older = (float)delay.part,
                        .state = design_array(design, lanes, sizeof(double)),
                        .rest = design_array(design, actuators, sizeof(float)),
                        .gains = design_array(design, lanes, sizeof(double)),
                        .leaks = design_array(design, lanes, sizeof(double)),
                        .shared_leak = !spec->mode_leaks,
                        .unfolding = design_unfolding(design),
                        .directs = design_array(design, lanes, sizeof(double)),
                        .input = design_array(design, lanes, sizeof(double)),
                        .lanes = design_array(design, lanes, sizeof(float)),
                        .seen_now = design_array(design, lanes, sizeof(float)),
                        .actuators = design_array(design, actuators, sizeof(float))};
    past_create(&pol->past, design, spec);
    for (size_t i = 0; !design->out_of_memory && i < lanes; i++) {
        pol->gains[i] = spec->mode_gains ? spec->mode_gains[i] : 1;
        pol->leaks[i] = spec->mode_leaks ? spec->mode_leaks[i] : 0;
        pol->directs[i] = filter->direct * filter_row(filter, FILTER_FOLDED)[i % filter->columns];
    }
}

/* Age 0 is the newest. Beyond the oldest, it is the oldest again. */
static size_t row(const struct pol *pol, int age)
{
    return (pol->newest + LESSER(age, pol->depth - 1)) % pol->depth;
}

static float *sent_at(const struct law_design *design, int age)
{
    const struct pol *pol = design->own;
    return pol->sent + row(pol, age) * design->actuators;
}

static float *seen_at(const struct law_design *design, int age)
{
    const struct pol *pol = design->own;
    return pol->seen + row(pol, age) * design->lanes;
}

static void make_room(struct pol *pol)
{
    pol->newest = (pol->newest + pol->depth - 1) % pol->depth;
}

static void adopt(struct law_design *design, const struct law_design *old)
{
    struct pol *pol = design->own;
    pol->needs_state = pol->needs_seen = pol->needs_sent = true;
    if (old->controller != design->controller)
        return;
    const struct pol *before = old->own;
    pol->needs_state = before->needs_state || !design_has_same_lanes(design, old);
    pol->needs_sent = before->needs_sent;
    pol->needs_seen = before->needs_seen || design->sides[SIDE_SEEN] != old->sides[SIDE_SEEN];
    for (int age = 0; age < pol->depth; age++) {
        memcpy(sent_at(design, age), sent_at(old, age), design->actuators * sizeof(float));
        if (!pol->needs_seen)
            memcpy(seen_at(design, age), seen_at(old, age), design->lanes * sizeof(float));
    }
    if (!pol->needs_state) {
        memcpy(pol->state, before->state, design->lanes * sizeof(double));
        memcpy(pol->rest, before->rest, design->actuators * sizeof(float));
        past_adopt(&pol->past, &before->past, design->lanes);
    }
}

static void empty(struct law_design *design)
{
    struct pol *pol = design->own;
    memset(pol->sent, 0, (size_t)pol->depth * design->actuators * sizeof(float));
    memset(pol->seen, 0, (size_t)pol->depth * design->lanes * sizeof(float));
    memset(pol->state, 0, design->lanes * sizeof(double));
    memset(pol->rest, 0, design->actuators * sizeof(float));
    past_empty(&pol->past, design->lanes);
    pol->needs_state = pol->needs_seen = pol->needs_sent = false;
}

/* result = scale * a + b - c, where c may be NULL. */
VECTORISED static void combine(float *result, float scale, const float *a, const float *b,
                               const float *c, int count)
{
    for (int i = 0; i < count; i++)
        result[i] = scale * a[i] + (b ? b[i] : 0) - (c ? c[i] : 0);
}

static void transfer(struct law_design *design, const float *change)
{
    struct pol *pol = design->own;
    combine(pol->rest, 1, pol->rest, change, NULL, design->actuators);
}

/* The commands that the frame after the newest one sees. */
struct view {
    const float *newer, *older;
    float share; /* the older one's */
};

static struct view view_of(const struct law_design *design)
{
    const struct pol *pol = design->own;
    return (struct view){seen_at(design, pol->depth - 2), seen_at(design, pol->depth - 1),
                         pol->older};
}

static inline float view_at(struct view view, int lane)
{
    return view.newer[lane] + view.share * (view.older[lane] - view.newer[lane]);
}

VECTORISED static void open_the_loop(const struct pol *pol, const float *product, struct view view,
                                     int lanes)
{
    double *restrict input = pol->input;
    for (int i = 0; i < lanes; i++)
        input[i] = pol->unfolding[i] * product[i] - view_at(view, i);
}

static inline double follow(double state, double filtered, double gain, double leak)
{
    return (1 - gain - leak) * state - gain * filtered;
}

VECTORISED static void move_state(const struct pol *pol, const double *filtered, double gain,
                                  double leak, int lanes)
{
    double *restrict state = pol->state;
    for (int i = 0; i < lanes; i++)
        state[i] = follow(state[i], filtered[i], gain * pol->gains[i],
                          pol->leaks[i] + pol->shared_leak * leak);
}

/* The mirror kept its shape through frames that had no command. */
static void repeat_newest(struct law_design *design, uint64_t missed)
{
    struct pol *pol = design->own;
    for (uint64_t i = 0; i < LESSER(missed, (uint64_t)pol->depth); i++) {
        make_room(pol);
        memcpy(sent_at(design, 0), sent_at(design, 1), design->actuators * sizeof(float));
        memcpy(seen_at(design, 0), seen_at(design, 1), design->lanes * sizeof(float));
    }
}

static bool advance(const struct law_core *core, const struct law_step *step)
{
    struct law_design *design = core->design;
    struct pol *pol = design->own;
    combine(pol->rest, 1 - core->leak, pol->rest, NULL, NULL, design->actuators);
    /* What the sensor sees of the rest stays in the input, like the air, and so is corrected. */
    combine(pol->actuators, -1, pol->rest, step->command, step->bias, design->actuators);
    const struct side_product products[] = {
        {design->sides[SIDE_SEEN], pol->actuators, pol->seen_now},
        {design->sides[SIDE_TO_MODES], step->product, pol->lanes}};
    if (!engine_multiply_sides(core->engine, products, 1 + design->lanes_are_modes))
        return false;
    repeat_newest(design, step->missed);
    open_the_loop(pol, design->lanes_are_modes ? pol->lanes : step->product, view_of(design),
                  design->lanes);
    past_advance(&pol->past, pol->input, step->missed, design->lanes);
    move_state(pol, cascade_step(&design->cascade, core->filter, pol->input, step->missed),
               core->gain, core->leak, design->lanes);
    make_room(pol);
    memcpy(sent_at(design, 0), pol->actuators, design->actuators * sizeof(float));
    memcpy(seen_at(design, 0), pol->seen_now, design->lanes * sizeof(float));
    return true;
}

/* Takes the correction into new lanes, as if it had long been cancelling what the sensor saw. */
static bool restate(const struct law_core *core)
{
    struct law_design *design = core->design;
    struct pol *pol = design->own;
    const float *lanes = law_to_lanes(core, core->correction, pol->lanes);
    const float *within = lanes ? law_from_lanes(core, lanes, pol->actuators) : NULL;
    if (!within)
        return false;
    combine(pol->rest, 1, core->correction, NULL, within, design->actuators);
    for (int age = 0; pol->needs_sent && age < pol->depth; age++)
        memcpy(sent_at(design, age), within, design->actuators * sizeof(float));
    for (int i = 0; i < design->lanes; i++) {
        pol->state[i] = lanes[i];
        pol->input[i] = -lanes[i];
    }
    cascade_settle(&design->cascade, core->filter, pol->input);
    return true;
}

static bool catch_up(const struct law_core *core)
{
    struct pol *pol = core->design->own;
    bool going = !pol->needs_state || restate(core);
    for (int age = 0; going && pol->needs_seen && age < pol->depth; age++)
        going =
            law_multiply(core, SIDE_SEEN, sent_at(core->design, age), seen_at(core->design, age));
    pol->needs_state = pol->needs_seen = pol->needs_sent = false;
    return going;
}

/* The next state, should the next residual be 0. */
VECTORISED static void foresee(const struct pol *pol, const double *unprompted, struct view view,
                               double gain, double leak, int lanes)
{
    float *restrict next = pol->lanes;
    for (int i = 0; i < lanes; i++)
        next[i] = (float)follow(
            pol->state[i], unprompted[i] + pol->directs[i] * (pol->past.sum[i] - view_at(view, i)),
            gain * pol->gains[i], pol->leaks[i] + pol->shared_leak * leak);
}

static bool prepare(const struct law_core *core)
{
    struct law_design *design = core->design;
    struct pol *pol = design->own;
    if (!catch_up(core) || !past_prepare(&pol->past, core, pol->state))
        return false;
    cascade_prepare(&design->cascade, core->filter);
    foresee(pol, design->cascade.unprompted, view_of(design), core->gain, core->leak,
            design->lanes);
    const float *next = law_from_lanes(core, pol->lanes, pol->actuators);
    if (next)
        combine(core->drift, 1 - core->leak, pol->rest, next, core->correction, design->actuators);
    return next;
}

const struct controller law_pol = {.has_filter = true,
                                   .create = create,
                                   .adopt = adopt,
                                   .empty = empty,
                                   .transfer = transfer,
                                   .advance = advance,
                                   .prepare = prepare};
