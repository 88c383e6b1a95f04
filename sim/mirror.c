/* The `sim` mirror hands its commands to the `sim` camera's bench. */
#include "sim/sim.h"

#include "base/plugin.h"
#include "sim/relay.h"

/* A replay describes no camera, and then any count will do. */
static int mirror_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    int actuators = relay_announced();
    if (actuators == 0)
        return 0;
    if (setup->actuators != 0 && setup->actuators != actuators)
        return plugin_error(
            error, PLUGIN_NO_KEY,
            "mirror.actuators is %d, but the simulated mirror has %d; leave it out, "
            "or change camera.lenslets",
            setup->actuators, actuators);
    setup->actuators = actuators;
    return 0;
}

static void *mirror_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    if (mirror_describe(setup, error) != 0)
        return NULL;
    struct relay *relay = relay_share();
    if (!relay)
        plugin_error(error, PLUGIN_NO_KEY,
                     "the sim mirror needs the sim camera, whose bench it is part of; set "
                     "camera.driver = sim, or mirror.driver = null");
    return relay;
}

static int mirror_send(void *relay, const struct aortc_command *command)
{
    relay_post(relay, command->frame, command->values);
    return 0;
}

static void mirror_close(void *relay)
{
    relay_release(relay);
}

const struct aortc_mirror_driver sim_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof sim_mirror_driver,
    .name = "sim",
    .has_default_limits = 1,
    .describe = mirror_describe,
    .open = mirror_open,
    .send = mirror_send,
    .close = mirror_close,
};
