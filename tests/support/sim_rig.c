#include "tests/support/sim_rig.h"

#include "base/core/common.h"

struct test_camera sim_rig_camera;
static void *mirror;
static const struct aortc_value deformable[3];

void sim_rig_open(const char *settings)
{
    assert_succeeds(test_camera_open(&sim_rig_camera, &sim_camera_driver, 0, 0, settings),
                    sim_rig_camera.error);
    struct aortc_mirror_setup setup = {deformable, 0};
    struct aortc_error error;
    mirror = sim_mirror_driver.open(&setup, &error);
    assert_succeeds(mirror, error);
    assert_int_equal(setup.actuators, ACTUATORS);
    assert_int_equal(sim_rig_camera.width * sim_rig_camera.height, AREA);
}

void sim_rig_close(void)
{
    test_camera_close(&sim_rig_camera); /* either may go first */
    sim_mirror_driver.close(mirror);
}

const uint16_t *sim_rig_next_frame(void)
{
    uint64_t last = sim_rig_camera.frame.number;
    assert_int_equal(test_camera_read(&sim_rig_camera), AORTC_READ_FRAME);
    assert_int_equal(sim_rig_camera.frame.number, last + 1);
    assert_int_equal(sim_rig_camera.frame.format, AORTC_PIXEL_U16);
    return sim_rig_camera.frame.pixels;
}

void sim_rig_answer(const float *command)
{
    struct aortc_command sent = {.values = command, .frame = sim_rig_camera.frame.number};
    assert_int_equal(sim_mirror_driver.send(mirror, &sent), 0);
}

void sim_rig_measure(float *slopes)
{
    const uint16_t *pixels = sim_rig_next_frame();
    for (int box = 0; box < 100; box++) {
        double sum = 0, along = 0, down = 0;
        for (int y = 0; y < 8; y++)
            for (int x = 0; x < 8; x++) {
                int at = (8 + box / 10 * 8 + y) * SIDE + 8 + box % 10 * 8 + x;
                double value = GREATER(pixels[at] - BIAS - 3, 0);
                sum += value, along += value * (x - 3.5), down += value * (y - 3.5);
            }
        slopes[box] = 3 * sum > FLUX ? along / sum : 0;
        slopes[100 + box] = 3 * sum > FLUX ? down / sum : 0;
    }
}
