/* The `sim` camera owns the bench: each read takes light through the atmosphere, off the mirror and
 * into the sensor. */
#include "sim/sim.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/memory.h"
#include "base/pace.h"
#include "base/plugin.h"
#include "sim/atmosphere.h"
#include "sim/relay.h"
#include "sim/sensor.h"
#include "sim/surface.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define AVERAGED_FRAMES 100
#define PATIENCE_NS (100 * NS_PER_MS) /* for a command, beyond the frame's own time */

enum {
    KEY_FRAME_RATE,
    KEY_DELAY,
    KEY_SEED,
    KEY_DIAMETER,
    KEY_OBSCURATION,
    KEY_LENSLETS,
    KEY_LENSLET_PIXELS,
    KEY_PIXEL_SCALE,
    KEY_STROKE,
    KEY_TURBULENCE,
    KEY_R0,
    KEY_OUTER_SCALE,
    KEY_WIND_SPEED,
    KEY_WIND_DIRECTION,
    KEY_LIGHT,
    KEY_FLUX,
    KEY_BIAS,
    KEY_READ_NOISE,
    KEY_COUNT,
};

#define INTEGER AORTC_KEY_INTEGER
#define NUMBER AORTC_KEY_NUMBER
#define LIVE 1

static const struct aortc_key keys[KEY_COUNT] = {
    [KEY_FRAME_RATE] = {"frame_rate", NUMBER, 0, "500", 0.1, 1e5, "Hz", "Frames each second"},
    [KEY_DELAY] = {"delay", INTEGER, 0, "2", 1, 100, "frames",
                   "The command for frame n is first seen in frame n + delay"},
    [KEY_SEED] = {"seed", INTEGER, 0, "1", 0, INT32_MAX, NULL, "Of the turbulence and the noise"},
    [KEY_DIAMETER] = {"diameter", NUMBER, 0, "2", 0.1, 100, "m", "Of the telescope's pupil"},
    [KEY_OBSCURATION] = {"obscuration", NUMBER, 0, "0.25", 0, 0.9, NULL,
                         "The central shadow, as a fraction of the diameter"},
    [KEY_LENSLETS] = {"lenslets", INTEGER, 0, "10", 2, 100, NULL, "Across the pupil"},
    [KEY_LENSLET_PIXELS] = {"lenslet_pixels", INTEGER, 0, "8", 2, 32, "px", "The side of a box"},
    [KEY_PIXEL_SCALE] = {"pixel_scale", NUMBER, 0, "0.5", 0.01, 100, "arcsec",
                         "The tilt that moves a spot by one pixel"},
    [KEY_STROKE] = {"stroke", NUMBER, 0, "3500", 1, 1e6, "nm",
                    "The optical path at a lone actuator with a command of 1"},
    [KEY_TURBULENCE] = {"turbulence", AORTC_KEY_SWITCH, LIVE, "on",
                        .help = "Off gives a flat wavefront, for calibration"},
    [KEY_R0] = {"r0", NUMBER, 0, "0.13", 0.01, 100, "m", "Fried's parameter at 500 nm"},
    [KEY_OUTER_SCALE] = {"outer_scale", NUMBER, 0, "25", 1, 1000, "m", "Of the turbulence"},
    [KEY_WIND_SPEED] = {"wind_speed", NUMBER, 0, "10", 0, 200, "m/s", "Of the one layer"},
    [KEY_WIND_DIRECTION] = {"wind_direction", NUMBER, 0, "30", -360, 360, "degrees",
                            "Where the wind blows to, from +x towards +y"},
    [KEY_LIGHT] = {"light", AORTC_KEY_SWITCH, LIVE, "on", .help = "Off gives dark frames"},
    [KEY_FLUX] = {"flux", NUMBER, LIVE, "5000", 0, 1e9, "photons",
                  "Through a fully lit lenslet in one frame"},
    [KEY_BIAS] = {"bias", NUMBER, 0, "100", 0, UINT16_MAX, "counts", "Added to every pixel"},
    [KEY_READ_NOISE] = {"read_noise", NUMBER, 0, "1", 0, 1e4, "counts", "The rms in each pixel"},
};

struct bench {
    _Atomic double settings[KEY_COUNT]; /* a control thread changes the live ones */
    struct pace pace;
    uint64_t frame; /* the last one made; they count from 1 */
    struct relay *relay;
    struct atmosphere *atmosphere;
    struct surface *surface;
    struct sensor sensor;
    float *path_nm;
    struct quality history[AVERAGED_FRAMES];
    _Atomic double strehl, residual_nm; /* its means, for a control thread */
};

static int camera_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    int lenslets = setup->values[KEY_LENSLETS].number;
    int box = setup->values[KEY_LENSLET_PIXELS].number, needed = lenslets * box;
    int width = setup->width ? setup->width : needed + 2 * box;
    int height = setup->height ? setup->height : needed + 2 * box;
    if (width < needed || height < needed)
        return plugin_error(
            error, KEY_LENSLETS,
            "%d lenslets of %d pixels need %d x %d, but the frame is %d x %d; leave "
            "camera.width and camera.height out, or raise them",
            lenslets, box, needed, needed, width, height);
    setup->width = width;
    setup->height = height;
    relay_announce(surface_actuators(lenslets));
    return 0;
}

static void camera_close(void *device)
{
    struct bench *bench = device;
    relay_announce(0);
    if (!bench)
        return;
    relay_release(bench->relay);
    atmosphere_destroy(bench->atmosphere);
    surface_destroy(bench->surface);
    free(bench->sensor.photons);
    free(bench->path_nm);
    free(bench);
}

static bool build(struct bench *bench, const struct aortc_camera_setup *setup)
{
    const _Atomic double *settings = bench->settings;
    for (size_t key = 0; key < KEY_COUNT; key++)
        bench->settings[key] = setup->values[key].number;
    struct pupil pupil = {settings[KEY_LENSLETS], settings[KEY_DIAMETER],
                          settings[KEY_OBSCURATION]};
    struct random seeds = {settings[KEY_SEED]};
    size_t nodes = pupil_nodes(&pupil);
    bench->pace = pace_at(settings[KEY_FRAME_RATE]);
    bench->relay = relay_create(surface_actuators(pupil.lenslets), settings[KEY_DELAY]);
    bench->surface = surface_create(&pupil, settings[KEY_STROKE]);
    bench->path_nm = memory_zeroed(nodes * nodes, sizeof(float));
    bench->atmosphere = atmosphere_create(&(struct atmosphere_spec){
        .nodes = nodes,
        .spacing_m = pupil_spacing_m(&pupil),
        .r0_m = settings[KEY_R0],
        .outer_scale_m = settings[KEY_OUTER_SCALE],
        .seed = random_bits(&seeds),
    });
    bench->sensor = (struct sensor){
        .pupil = pupil,
        .width = setup->width,
        .height = setup->height,
        .lenslet_pixels = settings[KEY_LENSLET_PIXELS],
        .pixel_scale_arcsec = settings[KEY_PIXEL_SCALE],
        .bias = settings[KEY_BIAS],
        .read_noise = settings[KEY_READ_NOISE],
        .random = {random_bits(&seeds)},
        .photons = memory_zeroed((size_t)setup->width * setup->height, sizeof(float)),
    };
    return bench->relay && bench->surface && bench->path_nm && bench->atmosphere &&
           bench->sensor.photons;
}

/* Time is the frame's number over the rate, whatever the clock says. */
static struct quality propagate(struct bench *bench)
{
    const _Atomic double *settings = bench->settings;
    size_t nodes = pupil_nodes(&bench->sensor.pupil);
    double blown_m = settings[KEY_WIND_SPEED] * bench->frame / settings[KEY_FRAME_RATE];
    double direction = settings[KEY_WIND_DIRECTION] * (M_PI / 180);
    if (settings[KEY_TURBULENCE] != 0)
        atmosphere_sample(bench->atmosphere, blown_m * cos(direction), blown_m * sin(direction),
                          bench->path_nm);
    else
        memset(bench->path_nm, 0, nodes * nodes * sizeof(float));
    surface_add(bench->surface, relay_command(bench->relay, bench->frame), bench->path_nm);
    return pupil_quality(&bench->sensor.pupil, bench->path_nm);
}

static void average(struct bench *bench, struct quality newest)
{
    bench->history[bench->frame % AVERAGED_FRAMES] = newest;
    size_t count = LESSER(bench->frame + 1, AVERAGED_FRAMES);
    struct quality sum = {0};
    for (size_t i = 0; i < count; i++) {
        sum.strehl += bench->history[i].strehl;
        sum.residual_nm += bench->history[i].residual_nm;
    }
    bench->strehl = sum.strehl / count;
    bench->residual_nm = sum.residual_nm / count;
}

static void *camera_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    if (camera_describe(setup, error) != 0)
        return NULL;
    struct bench *bench = memory_zeroed(1, sizeof *bench);
    if (!bench || !build(bench, setup)) {
        camera_close(bench);
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
        return NULL;
    }
    average(bench, propagate(bench)); /* so that there are readings before the first frame */
    return bench;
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

/* It waits for the answer to the last frame, not just the older one that it is about to show.
 * Otherwise a host that stalls would skip a frame, and the result would depend on the load. */
static enum aortc_read_result camera_read(void *device, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    struct bench *bench = device;
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    if (!pace_wait(&bench->pace, deadline_ns, frame->spin) ||
        !relay_await(bench->relay, bench->frame, bench->pace.due_ns + PATIENCE_NS, deadline_ns,
                     frame->spin))
        return AORTC_READ_TIMEOUT;
    pace_advance(&bench->pace, clock_now_ns());
    frame->number = ++bench->frame;
    frame->format = AORTC_PIXEL_U16;
    average(bench, propagate(bench));
    sensor_expose(&bench->sensor, bench->path_nm,
                  bench->settings[KEY_LIGHT] != 0 ? bench->settings[KEY_FLUX] : 0);
    read_out(&bench->sensor, frame);
    return AORTC_READ_FRAME;
}

static int camera_set(void *device, size_t key, const struct aortc_value *value,
                      struct aortc_error *error)
{
    struct bench *bench = device;
    if (!keys[key].live)
        return plugin_error(error, key, "it cannot change while running; edit the INI file");
    bench->settings[key] = value->number;
    return 0;
}

static size_t camera_report(void *device, struct aortc_reading *readings, size_t room)
{
    struct bench *bench = device;
    const struct aortc_reading all[] = {{"strehl", bench->strehl},
                                        {"residual_nm", bench->residual_nm}};
    size_t count = LESSER(room, COUNT_OF(all));
    memcpy(readings, all, count * sizeof *all);
    return count;
}

const struct aortc_camera_driver sim_camera_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof sim_camera_driver,
    .name = "sim",
    .keys = keys,
    .key_count = KEY_COUNT,
    .describe = camera_describe,
    .open = camera_open,
    .read = camera_read,
    .set = camera_set,
    .report = camera_report,
    .close = camera_close,
};
