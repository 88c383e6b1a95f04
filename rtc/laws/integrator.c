/* The leaky integrator, with a leak and a limit for each actuator. */
#include "rtc/laws/controller.h"
#include "rtc/laws/leak.h"

static void create(struct law_design *design, const struct law_spec *spec)
{
    struct fading *fading = design->own = design_array(design, 1, sizeof *fading);
    if (fading)
        *fading = (struct fading){design_copy(design, spec->actuator_leaks, design->actuators),
                                  design_copy(design, spec->actuator_limits, design->actuators)};
}

static bool prepare(const struct law_core *core)
{
    const struct fading *fading = core->design->own;
    fading_apply(core->drift, core->correction, *fading, core->leak, core->design->actuators);
    return true;
}

const struct law_piece law_integrator = {.create = create, .prepare = prepare};
