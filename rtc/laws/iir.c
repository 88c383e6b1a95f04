/* A general filter of the residual. Its input already has the gains in it, so that its state is in
 * the mirror's units and a new gain acts only on new frames. It also runs `integrator` and `modal`
 * while they have control.vibrations. */
#include "rtc/laws/modal.h"

struct iir {
    double *scales; /* from the product's lanes to the input, but for the one gain */
    double *input;
    float *lanes;
    float *state;              /* the correction's lanes */
    bool has_state;            /* from the trip that brought the product's */
    const struct modal *modal; /* under those two */
};

static void create(struct law_design *design, const struct law_spec *spec)
{
    design->lanes_are_modes =
        law_filters_each_mode(spec) || law_leaks_each_mode(spec) || spec->vibrations.values;
    int lanes = design->lanes = design->lanes_are_modes ? design->mode_count : design->actuators;
    struct iir *iir = design->own = design_array(design, 1, sizeof *iir);
    if (!iir)
        return;
    *iir = (struct iir){design_unfolding(design),
                        design_array(design, lanes, sizeof(double)),
                        design_array(design, lanes, sizeof(float)),
                        design_array(design, lanes, sizeof(float)),
                        false,
                        spec->kind == LAW_IIR ? NULL : modal_create(design, spec)};
    for (int i = 0; iir->scales && design->lanes_are_modes && spec->mode_gains && i < lanes; i++)
        iir->scales[i] *= spec->mode_gains[i];
}

VECTORISED static void make_input(const struct iir *iir, const float *product, double gain,
                                  int lanes)
{
    double *restrict input = iir->input;
    for (int i = 0; i < lanes; i++)
        input[i] = -gain * iir->scales[i] * product[i];
}

static bool advance(const struct law_core *core, const struct law_step *step)
{
    struct law_design *design = core->design;
    struct iir *iir = design->own;
    int side = design->sides[SIDE_TO_MODES];
    const struct side_product products[] = {{side, step->product, iir->lanes},
                                            {side, core->correction, iir->state}};
    iir->has_state = design->lanes_are_modes;
    if (design->lanes_are_modes && !engine_multiply_sides(core->engine, products, 2))
        return false;
    make_input(iir, design->lanes_are_modes ? iir->lanes : step->product, core->gain,
               design->lanes);
    cascade_step(&design->cascade, core->filter, iir->input, step->missed);
    return true;
}

static void empty(struct law_design *design)
{
    struct iir *iir = design->own;
    iir->has_state = false;
}

static void transfer(struct law_design *design, const float *change)
{
    (void)change;
    empty(design);
}

VECTORISED static void drift_of_actuators(float *restrict drift, const float *correction,
                                          const double *unprompted, double forget, int count)
{
    for (int i = 0; i < count; i++)
        drift[i] = (float)(unprompted[i] - forget * correction[i]);
}

/* In place. It gives back the leak, which all of the correction then has. */
VECTORISED static void drift_of_modes(float *restrict modes, const double *unprompted,
                                      const double *forget, double leak, int count)
{
    for (int i = 0; i < count; i++)
        modes[i] = (float)(unprompted[i] + (leak - forget[i]) * modes[i]);
}

VECTORISED static void take_leak(float *restrict drift, const float *correction, float leak,
                                 int count)
{
    for (int i = 0; i < count; i++)
        drift[i] -= leak * correction[i];
}

static bool prepare(const struct law_core *core)
{
    struct law_design *design = core->design;
    struct iir *iir = design->own;
    const double *forget = filter_row(core->filter, FILTER_FORGET);
    const double *unprompted = design->cascade.unprompted;
    cascade_prepare(&design->cascade, core->filter);
    if (!design->lanes_are_modes) {
        drift_of_actuators(core->drift, core->correction, unprompted, *forget, design->lanes);
        return true;
    }
    if (!iir->has_state && !law_multiply(core, SIDE_TO_MODES, core->correction, iir->state))
        return false;
    iir->has_state = false;
    if (iir->modal)
        return modal_prepare(core, iir->modal, iir->state, unprompted);
    drift_of_modes(iir->state, unprompted, forget, core->leak, design->lanes);
    if (!law_multiply(core, SIDE_FROM_MODES, iir->state, core->drift))
        return false;
    take_leak(core->drift, core->correction, core->leak, design->actuators);
    return true;
}

const struct controller law_iir = {.has_filter = true,
                                   .create = create,
                                   .empty = empty,
                                   .transfer = transfer,
                                   .advance = advance,
                                   .prepare = prepare};
