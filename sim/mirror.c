/* The `sim` mirror hands its commands to the bench. */
#include "sim/sim.h"

#include "base/os/plugin.h"
#include "sim/bench.h"

#include <stdlib.h>

enum { KEY_TIP_TILT, KEY_ACROSS, KEY_STROKE, KEY_COUNT };

static const struct aortc_key keys[KEY_COUNT] = {
    [KEY_TIP_TILT] = {"tip_tilt", AORTC_KEY_SWITCH, 0, "off",
                      .help = "A flat mirror with two axes, in place of a deformable one"},
    [KEY_ACROSS] = {"across", AORTC_KEY_INTEGER, 0, "0", 0, 101, NULL,
                    "Actuators across the pupil; 0 for one at each corner of a lenslet"},
    [KEY_STROKE] = {"stroke", AORTC_KEY_NUMBER, 0, "0", 0, 1e6, "nm",
                    "The optical path for a command of 1; 0 for the camera's `stroke`"},
};

struct sim_mirror {
    struct bench *bench;
    struct relay *relay;
};

/* -1 while only a camera could tell. */
static int count_pitches(const struct aortc_value *values)
{
    if (values[KEY_TIP_TILT].number != 0)
        return SURFACE_TIP_TILT;
    if (values[KEY_ACROSS].number != 0)
        return (int)values[KEY_ACROSS].number - 1;
    return bench_plan() ? (int)bench_plan()[SIM_LENSLETS] : -1;
}

/* A replay describes no camera, and then any count will do. */
static int mirror_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    double across = setup->values[KEY_ACROSS].number;
    if (across != 0 && (across < 3 || setup->values[KEY_TIP_TILT].number != 0))
        return plugin_error(error, KEY_ACROSS,
                            "a deformable mirror needs 3 or more; for a tip-tilt mirror leave it "
                            "out, and set tip_tilt = on");
    int pitches = count_pitches(setup->values);
    if (pitches < 0)
        return 0;
    int actuators = surface_actuators(pitches);
    if (setup->actuators != 0 && setup->actuators != actuators)
        return plugin_error(
            error, PLUGIN_NO_KEY,
            "mirror.actuators is %d, but the simulated mirror has %d; leave it out, "
            "or change camera.lenslets or mirror.across",
            setup->actuators, actuators);
    setup->actuators = actuators;
    return 0;
}

static void mirror_close(void *device)
{
    struct sim_mirror *mirror = device;
    bench_release(mirror->bench);
    free(mirror);
}

static void *mirror_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    if (mirror_describe(setup, error) != 0)
        return NULL;
    struct bench *bench = bench_share();
    if (!bench) {
        plugin_error(error, PLUGIN_NO_KEY,
                     "the sim mirror needs the sim camera, whose bench it is part of; set "
                     "camera.driver = sim, or mirror.driver = null");
        return NULL;
    }
    struct relay *relay =
        bench_add_mirror(bench, count_pitches(setup->values), setup->values[KEY_STROKE].number);
    struct sim_mirror *mirror = relay ? malloc(sizeof *mirror) : NULL;
    if (!mirror) {
        bench_release(bench);
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
        return NULL;
    }
    *mirror = (struct sim_mirror){bench, relay};
    return mirror;
}

void sim_make_mount(void *device)
{
    relay_expect_no_answers(((struct sim_mirror *)device)->relay);
}

static int mirror_send(void *device, const struct aortc_command *command)
{
    const struct sim_mirror *mirror = device;
    relay_post(mirror->relay, command->frame, command->values);
    return 0;
}

const struct aortc_mirror_driver sim_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof sim_mirror_driver,
    .name = "sim",
    .keys = keys,
    .key_count = KEY_COUNT,
    .has_default_limits = 1,
    .describe = mirror_describe,
    .open = mirror_open,
    .send = mirror_send,
    .close = mirror_close,
};
