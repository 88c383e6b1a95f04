/* The integrator with a leak and a limit for each mode. The modes are taken from the correction
 * afresh at each frame, so they know what the guard took, and new modes find the state ready. */
#include "rtc/laws/modal.h"

#include "rtc/laws/leak.h"

struct modal {
    struct leak modes, actuators;
    float *state, *change; /* each with room for the actuators, and so for the modes */
};

struct modal *modal_create(struct law_design *design, const struct law_spec *spec)
{
    int actuators = design->actuators, modes = design->lanes = design->mode_count;
    design->lanes_are_modes = true;
    struct modal *modal = design_array(design, 1, sizeof *modal);
    if (modal)
        *modal = (struct modal){{design_copy(design, spec->mode_leaks, modes),
                                 design_copy(design, spec->mode_limits, modes)},
                                {design_copy(design, spec->actuator_leaks, actuators),
                                 design_copy(design, spec->actuator_limits, actuators)},
                                design_array(design, actuators, sizeof(float)),
                                design_array(design, actuators, sizeof(float))};
    return modal;
}

static void create(struct law_design *design, const struct law_spec *spec)
{
    design->own = modal_create(design, spec);
}

/* result = a + scale * b */
VECTORISED static void add(float *result, const float *a, float scale, const float *b, int count)
{
    for (int i = 0; i < count; i++)
        result[i] = a[i] + scale * b[i];
}

/* The whole correction leaks by the one leak, and the modes get back the difference to their own.
 */
bool modal_prepare(const struct law_core *core, const struct modal *modal, const float *state,
                   const double *added)
{
    int actuators = core->design->actuators, modes = core->design->lanes;
    leak_apply(modal->change, state, modal->modes, core->leak, modes);
    add(modal->change, modal->change, core->leak, state, modes);
    for (int i = 0; added && i < modes; i++)
        modal->change[i] += (float)added[i];
    if (!law_multiply(core, SIDE_FROM_MODES, modal->change, core->drift))
        return false;
    add(core->drift, core->drift, -core->leak, core->correction, actuators);
    if (modal->actuators.leaks || modal->actuators.limits) {
        add(modal->state, core->correction, 1, core->drift, actuators);
        leak_apply(modal->change, modal->state, modal->actuators, 0, actuators);
        add(core->drift, core->drift, 1, modal->change, actuators);
    }
    return true;
}

static bool prepare(const struct law_core *core)
{
    const struct modal *modal = core->design->own;
    return law_multiply(core, SIDE_TO_MODES, core->correction, modal->state) &&
           modal_prepare(core, modal, modal->state, NULL);
}

const struct controller law_modal = {.create = create, .prepare = prepare};
