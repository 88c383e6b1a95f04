/* The `sim` camera: a Shack-Hartmann sensor and its detector, looking at the bench. */
#include "sim/sim.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"
#include "sim/bench.h"
#include "sim/sensor.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define OF_THE_FIRST "all sim cameras look through one telescope; set it in the first one's section"

struct sim_camera {
    _Atomic double settings[SIM_KEYS]; /* a control thread changes the live ones */
    struct bench *bench;
    int place;
    struct sensor sensor;
};

static int check_against_first(const struct aortc_value *values, struct aortc_error *error)
{
    const double *first = bench_plan();
    int lenslets = values[SIM_LENSLETS].number;
    if (!first)
        return lenslets > 1 ? 0
                            : plugin_error(error, SIM_LENSLETS,
                                           "the first sim camera needs at least 2; put the one "
                                           "with the most lenslets first");
    if (lenslets > first[SIM_LENSLETS])
        return plugin_error(error, SIM_LENSLETS,
                            "the first sim camera has only %g, and the wavefront is sampled for "
                            "it; put the one with the most lenslets first",
                            first[SIM_LENSLETS]);
    for (int key = 0; key < SIM_BENCH_KEYS; key++)
        if (values[key].number != first[key] &&
            strcmp(values[key].text, sim_keys[key].fallback) != 0)
            return plugin_error(error, key, OF_THE_FIRST);
    return 0;
}

static int camera_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    int lenslets = setup->values[SIM_LENSLETS].number;
    int box = setup->values[SIM_LENSLET_PIXELS].number, needed = lenslets * box;
    int width = setup->width ? setup->width : needed + 2 * box;
    int height = setup->height ? setup->height : needed + 2 * box;
    if (width < needed || height < needed)
        return plugin_error(
            error, SIM_LENSLETS,
            "%d lenslets of %d pixels need %d x %d, but the frame is %d x %d; leave "
            "camera.width and camera.height out, or raise them",
            lenslets, box, needed, needed, width, height);
    if (check_against_first(setup->values, error) != 0)
        return -1;
    setup->width = width;
    setup->height = height;
    bench_announce(setup->values);
    return 0;
}

static void camera_close(void *device)
{
    struct sim_camera *camera = device;
    if (!camera)
        return;
    bench_release(camera->bench);
    free(camera->sensor.photons);
    free(camera);
}

static bool build(struct sim_camera *camera, const struct aortc_camera_setup *setup)
{
    const _Atomic double *settings = camera->settings;
    for (size_t key = 0; key < SIM_KEYS; key++)
        camera->settings[key] = setup->values[key].number;
    struct star star = {settings[SIM_STAR_X], settings[SIM_STAR_Y], settings[SIM_LASER_HEIGHT]};
    camera->bench = bench_add_camera(star, &camera->place);
    if (!camera->bench)
        return false;
    struct random seeds = {settings[SIM_SEED]};
    for (int taken = 0; taken <= camera->place; taken++) /* by the air, and by earlier cameras */
        random_bits(&seeds);
    camera->sensor = (struct sensor){
        .pupil = *bench_pupil(camera->bench),
        .lenslets = settings[SIM_LENSLETS],
        .width = setup->width,
        .height = setup->height,
        .lenslet_pixels = settings[SIM_LENSLET_PIXELS],
        .pixel_scale_arcsec = settings[SIM_PIXEL_SCALE],
        .bias = settings[SIM_BIAS],
        .read_noise = settings[SIM_READ_NOISE],
        .random = {random_bits(&seeds)},
        .photons = memory_zeroed((size_t)setup->width * setup->height, sizeof(float)),
    };
    scene_draw(&camera->sensor.scene, camera->sensor.lenslet_pixels, random_bits(&seeds));
    return camera->sensor.photons;
}

static void *camera_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    if (camera_describe(setup, error) != 0)
        return NULL;
    struct sim_camera *camera = memory_zeroed(1, sizeof *camera);
    if (camera && build(camera, setup))
        return camera;
    camera_close(camera);
    plugin_error(error, PLUGIN_NO_KEY, "out of memory");
    return NULL;
}

/* Drawing the noise takes the place of a real camera's readout time. */
static void read_out(struct sensor *sensor, struct aortc_frame *frame)
{
    for (int row = 0; row < sensor->height; row += sensor->lenslet_pixels) {
        if (row > 0 && frame->rows_ready)
            frame->rows_ready(frame, row);
        sensor_read_out(sensor, row, LESSER(row + sensor->lenslet_pixels, sensor->height),
                        frame->pixels);
    }
}

static enum aortc_read_result camera_read(void *device, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    struct sim_camera *camera = device;
    const _Atomic double *settings = camera->settings;
    struct exposure exposure;
    if (!bench_begin_exposure(camera->bench, camera->place, clock_now_ns() + timeout_ns,
                              frame->spin, &exposure))
        return AORTC_READ_TIMEOUT;
    frame->number = exposure.frame;
    frame->format = AORTC_PIXEL_U16;
    camera->sensor.extended = settings[SIM_EXTENDED] != 0;
    camera->sensor.scene.contrast = settings[SIM_CONTRAST];
    camera->sensor.laser = settings[SIM_LASER_HEIGHT] > 0 && exposure.on_sky;
    sensor_expose(&camera->sensor, exposure.path_nm,
                  settings[SIM_LIGHT] != 0 ? exposure.light * settings[SIM_FLUX] : 0);
    bench_end_exposure(camera->bench, camera->place);
    read_out(&camera->sensor, frame);
    return AORTC_READ_FRAME;
}

static int camera_set(void *device, size_t key, const struct aortc_value *value,
                      struct aortc_error *error)
{
    struct sim_camera *camera = device;
    if (!sim_keys[key].live)
        return plugin_error(error, key, "it cannot change while running; edit the INI file");
    if (key < SIM_BENCH_KEYS && camera->place > 0)
        return plugin_error(error, key, OF_THE_FIRST);
    if (key < SIM_BENCH_KEYS)
        bench_set(camera->bench, key, value->number);
    camera->settings[key] = value->number;
    return 0;
}

static size_t camera_report(void *device, struct aortc_reading *readings, size_t room)
{
    const struct sim_camera *camera = device;
    struct quality quality = bench_quality(camera->bench);
    const struct aortc_reading all[] = {{"strehl", quality.strehl},
                                        {"residual_nm", quality.residual_nm}};
    size_t count = camera->place == 0 ? LESSER(room, COUNT_OF(all)) : 0;
    memcpy(readings, all, count * sizeof *all);
    return count;
}

bool sim_take_image(void *device, struct sim_image *image)
{
    const struct sim_camera *camera = device;
    return science_image(bench_science(camera->bench), image);
}

const struct aortc_camera_driver sim_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof sim_camera_driver,
    .name = "sim",
    .keys = sim_keys,
    .key_count = SIM_KEYS,
    .describe = camera_describe,
    .open = camera_open,
    .read = camera_read,
    .set = camera_set,
    .report = camera_report,
    .close = camera_close,
};
