#include "rtc/parameters/spec.h"

#include "base/os/clock.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/sensors.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static int64_t duration_ns(const struct config *config, const char *key_in_ms)
{
    return (int64_t)(config_number(config, key_in_ms) * NS_PER_MS);
}

/* Of the devices that have a value for the key; 0 if none has. */
static double extreme(const struct config *config, enum config_kind kind, const char *key,
                      double (*choose)(double, double))
{
    double chosen = NAN; /* which fmin() and fmax() pass over */
    for (int device = 0; device < config_device_count(config, kind); device++) {
        struct config_name name = config_name(config_section(config, kind, device), key);
        if (config_text(config, name.text))
            chosen = choose(chosen, config_number(config, name.text));
    }
    return isnan(chosen) ? 0 : chosen;
}

/* The supervisor checks the list, and no other task's name holds either word. */
static bool recovers(const struct config *config)
{
    const char *tasks = config_text(config, "supervisor.tasks");
    return tasks && (strcasestr(tasks, "recover") || strcasestr(tasks, "all"));
}

struct loop_settings setup_settings(const struct config *config)
{
    struct loop_settings settings = {
        .gain = config_number(config, "control.gain"),
        .leak = config_number(config, "control.leak"),
        .ramp_ns = extreme(config, CONFIG_MIRROR, "ramp_ms", fmax) * NS_PER_MS,
        .camera_timeout_ns = extreme(config, CONFIG_CAMERA, "timeout_ms", fmin) * NS_PER_MS,
        .trips = {.light_fraction = config_number(config, "trip.light_fraction"),
                  .light_fraction_yields = !config_given(config, "trip.light_fraction"),
                  .min_light = config_number(config, "trip.min_light"),
                  .light_ns = duration_ns(config, "trip.light_ms"),
                  .recovers = recovers(config),
                  .recover_ns = duration_ns(config, "trip.recover_ms"),
                  .recover_attempts = config_integer(config, "trip.recover_attempts"),
                  .saturation_fraction = config_number(config, "trip.saturation_fraction"),
                  .saturation_ns = duration_ns(config, "trip.saturation_ms"),
                  .damaged_frames = config_integer(config, "trip.damaged_frames"),
                  .divergence = config_integer(config, "trip.divergence")},
    };
    for (int i = 0; i < config_device_count(config, CONFIG_CAMERA); i++)
        settings.pixel_saturation[i] = config_number(
            config, CONFIG_KEY(config_section(config, CONFIG_CAMERA, i), "saturation"));
    offloads_settings(config, &settings);
    return settings;
}

struct engine_sensor setup_sensor(const struct setup *setup)
{
    struct engine_sensor sensor = {
        .dark = setup->arrays[PARAMETER_DARK].values,
        .flat_field = setup->arrays[PARAMETER_FLAT_FIELD].values,
        .bad_pixels = setup->arrays[PARAMETER_BAD_PIXELS].values,
        .weights = setup->arrays[PARAMETER_WEIGHTS].values,
        .pattern = setup->arrays[PARAMETER_CORRELATION_IMAGE].values,
        .reference = setup->arrays[PARAMETER_REFERENCE].values,
    };
    for (int i = 0; i < config_device_count(setup->config, CONFIG_SENSOR); i++)
        sensor.levels[i] = sensors_levels(setup, i);
    return sensor;
}

struct disturbance setup_disturbance(const struct array *array, const struct geometry *geometry)
{
    return (struct disturbance){array->values,
                                array->values ? array_count(array) / geometry->actuators : 0};
}

static struct engine_spec engine_spec(const struct setup *setup)
{
    const struct config *config = setup->config;
    bool half = strcmp(config_text(config, "compute.precision"), "fp16") == 0;
    const char *solver = config_text(config, "compute.solver");
    struct engine_spec spec = {
        .name = config_text(config, "compute.engine"),
        .width = setup->geometry.width,
        .height = setup->geometry.height,
        .boxes = setup->boxes,
        .sensor_count = config_device_count(config, CONFIG_SENSOR),
        .actuators = setup->geometry.actuators,
        .precision = half ? ENGINE_FP16 : ENGINE_FP32,
        .device = config_integer(config, "compute.device"), /* `auto` is ENGINE_ANY_DEVICE */
        .solver = strcmp(solver, "auto") == 0   ? ENGINE_SOLVER_AUTO
                  : strcmp(solver, "cuda") == 0 ? ENGINE_SOLVER_CUDA
                                                : ENGINE_SOLVER_LAPACK,
        .timeout_ns = duration_ns(config, "compute.timeout_ms"),
        .max_kernel_ns = duration_ns(config, "compute.max_kernel_ms"),
        .worker_count = config_integer(config, "compute.threads") - 1,
    };
    for (int i = 0; i < spec.sensor_count; i++) {
        spec.sensors[i] = setup->geometry.sensors[i].layout;
        spec.box_count += spec.sensors[i].box_count;
    }
    return spec;
}

static int named_core(const struct config *config, const char *key)
{
    return config_given(config, key) ? config_integer(config, key) : THREAD_ANY_CORE;
}

static void make_wishes(struct loop_spec *spec, const struct config *config)
{
    struct thread_wish *wishes[2 + MAX_CAMERAS + ENGINE_MAX_WORKERS] = {&spec->ingest,
                                                                        &spec->output};
    spec->ingest.core = named_core(config, "realtime.ingest_core");
    spec->output.core = named_core(config, "realtime.output_core");
    int cores[CONFIG_MAX_CORES], count = 2;
    int core_count = config_given(config, "realtime.worker_cores")
                         ? config_cores(config, "realtime.worker_cores", cores)
                         : 0;
    for (int i = 0; i < spec->engine.worker_count; i++) {
        spec->engine.workers[i].core = i < core_count ? cores[i] : THREAD_ANY_CORE;
        wishes[count++] = &spec->engine.workers[i];
    }
    for (int i = 0; i < spec->cameras.count; i++) {
        wishes[count] = &spec->cameras.members[i].wish;
        wishes[count++]->core = named_core(config, CONFIG_KEY(spec->sections.cameras[i], "core"));
    }
    for (int i = 0; i < count; i++) {
        wishes[i]->priority = config_integer(config, "realtime.priority");
        for (int j = 0; j < i; j++)
            if (wishes[i]->core != THREAD_ANY_CORE && wishes[i]->core == wishes[j]->core)
                wishes[i]->shared = wishes[j]->shared = true;
    }
}

/* A GenICam camera counts for itself, so numbers that are near each other prove nothing. */
static enum match_rule match_rule(const struct setup *setup)
{
    const char *rule = config_text(setup->config, "camera.match");
    if (strcmp(rule, "auto") != 0)
        return strcmp(rule, "number") == 0 ? MATCH_NUMBER : MATCH_TIME;
    for (int i = 0; i < setup->devices.camera_count; i++)
        if (devices_camera_row(setup->devices.cameras[i].camera.driver).genicam)
            return MATCH_TIME;
    return MATCH_AUTO;
}

/* Other drivers may report rows too, but a sender can as well give them all at once. */
static bool is_known_to_stream(const struct config *config, const char *section)
{
    const char *driver = config_text(config, CONFIG_KEY(section, "driver"));
    return strcmp(driver, "sim") == 0 ||
           (strcmp(driver, "aravis") == 0 &&
            strcasecmp(config_text(config, CONFIG_KEY(section, "receiver")), "direct") == 0);
}

static void add_devices(struct loop_spec *spec, const struct setup *setup)
{
    const struct devices *devices = &setup->devices;
    spec->camera = devices->cameras[0].camera;
    spec->cameras.count = devices->camera_count > 1 ? devices->camera_count : 0;
    spec->engine.camera_streams = devices->camera_count == 1 &&
                                  is_known_to_stream(setup->config, devices->cameras[0].section);
    spec->cameras.rule = match_rule(setup);
    for (int i = 0; i < devices->camera_count; i++) {
        const struct camera_device *camera = &devices->cameras[i];
        spec->sections.cameras[i] = camera->section;
        spec->cameras.members[i] = (struct joined_member){
            camera->camera, camera->width, camera->height,
            .lag_ns = duration_ns(setup->config, CONFIG_KEY(camera->section, "lag_ms"))};
    }
    for (int i = 0; i < devices->mirror_count; i++) {
        spec->sections.mirrors[i] = devices->mirrors[i].section;
        if (devices->mirrors[i].open)
            spec->mirrors[i] = port_mirror(&devices->mirrors[i].open->port);
    }
}

struct loop_spec setup_loop_spec(const struct setup *setup)
{
    struct loop_spec spec = {
        .engine = engine_spec(setup),
        .sensor = setup_sensor(setup),
        .matrix = setup->arrays[PARAMETER_MATRIX].values,
        .law = laws_spec(setup),
        .shapes = {[LOOP_FLAT] = setup->arrays[PARAMETER_FLAT].values,
                   [LOOP_PARK] = setup->arrays[PARAMETER_PARK].values},
        .disturbance = setup_disturbance(&setup->arrays[PARAMETER_DISTURBANCE], &setup->geometry),
        .offload = offloads_spec(setup),
        .limits = setup->geometry.limits,
        .settings = setup_settings(setup->config),
        .ring_group = RING_NO_GROUP,
        .ring_bytes = (size_t)config_integer(setup->config, "service.records_mb") << 20,
        .pixel_ring_bytes = (size_t)config_integer(setup->config, "service.pixels_mb") << 20,
    };
    for (int channel = 0; channel < MAX_OFFSETS; channel++)
        spec.shapes[LOOP_OFFSET + channel] = setup->arrays[PARAMETER_OFFSET + channel].values;
    add_devices(&spec, setup);
    make_wishes(&spec, setup->config);
    return spec;
}
