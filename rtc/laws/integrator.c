/* The leaky integrator, with a leak and a limit for each actuator. */
#include "rtc/laws/controller.h"
#include "rtc/laws/leak.h"

static void create(struct law_design *design, const struct law_spec *spec)
{
    struct leak *leaks = design->own = design_array(design, 1, sizeof *leaks);
    if (leaks)
        *leaks = (struct leak){design_copy(design, spec->actuator_leaks, design->actuators),
                               design_copy(design, spec->actuator_limits, design->actuators)};
}

static bool prepare(const struct law_core *core)
{
    const struct leak *leaks = core->design->own;
    leak_apply(core->drift, core->correction, *leaks, core->leak, core->design->actuators);
    return true;
}

const struct controller law_integrator = {.create = create, .prepare = prepare};
