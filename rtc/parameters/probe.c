#include "rtc/parameters/probe.h"

#include "base/core/log.h"
#include "base/files/array_file.h"
#include "rtc/devices/clashes.h"
#include "rtc/parameters/sources.h"
#include "sim/sim.h"

static bool probe_side(struct setup *setup, const char *section, const char *name, int side,
                       struct error *error)
{
    struct config_name key = config_name(section, name);
    int configured = config_integer(setup->config, key.text);
    if (side == 0)
        error_input(error,
                    "the driver cannot tell it before the camera is opened; add \"%s = ...\" "
                    "to [%s]",
                    name, section);
    else if (configured && configured != side)
        error_input(error, "is %d, but the frames have %d; give frames of this camera", configured,
                    side);
    else {
        sources_note_number(setup->config, key.text, side);
        return true;
    }
    return config_blame(setup->config, key.text, error);
}

/* With supplied frames: to find its part of them, or since a simulated mirror takes its size from
 * the simulated camera. */
static bool needs_describing(const struct devices *devices, const struct camera_device *camera,
                             bool descrambled)
{
    for (int i = 0; i < devices->mirror_count; i++)
        if (devices->mirrors[i].driver == &sim_mirror_driver)
            return true;
    return devices->camera_count > 1 && !descrambled && (camera->width == 0 || camera->height == 0);
}

/* Of the first image, such as a dark, that one of the camera's sensors names; else 0 x 0. A file
 * that cannot be read gets its message later. */
static struct box size_of_images(const struct setup *setup, int camera)
{
    FOR_EACH_PARAMETER (id, setup->config) {
        const char *path = parameter_path(setup->config, id);
        struct array image;
        if (!path || !parameter_has_side(id.kind, SIDE_WIDTH) ||
            setup->geometry.sensors[id.device].camera != camera ||
            !array_read_frames(&image, path, &(struct error){0}))
            continue;
        struct box size = {.width = (int)image.shape[2], .height = (int)image.shape[1]};
        array_free(&image);
        return size;
    }
    return (struct box){0};
}

/* Without images the frame is taken to be as large as may be, so that any boxes fit. */
static void guess_size(struct setup *setup, int index)
{
    struct camera_device *camera = &setup->devices.cameras[index];
    struct box size = size_of_images(setup, index);
    if (camera->width == 0)
        camera->width = size.width ? size.width : MAX_FRAME_SIDE / setup->devices.camera_count;
    if (camera->height == 0)
        camera->height = size.height ? size.height : MAX_FRAME_SIDE;
    camera->size_guessed = true;
    log_warning("[%s] tells its size only once it is opened, so nothing is checked against that; "
                "add width and height for a full check",
                camera->section);
}

static bool is_for_service(enum purpose purpose)
{
    return purpose == DEVICES_CHECKED || purpose == DEVICES_OPENED;
}

static bool read_map(struct array *map, const char *path, struct error *error)
{
    if (!array_read(map, path, (size_t)MAX_FRAME_SIDE * MAX_FRAME_SIDE, error))
        return false;
    if (map->rank > 2)
        array_squeeze(map);
    if (pixel_map_check_shape(map, error))
        return true;
    array_free(map);
    return error_prefix(error, "%s: ", path);
}

/* Frames that are supplied are true images, unless only a lone camera's raw frame has their size.
 */
static bool is_descrambled(const struct setup *setup, const struct array *map, enum purpose purpose)
{
    return map->values && purpose == FRAMES_SUPPLIED &&
           (setup->devices.camera_count > 1 || ((size_t)setup->geometry.height == map->shape[0] &&
                                                (size_t)setup->geometry.width == map->shape[1]));
}

static bool probe_frame(struct setup *setup, int index, enum purpose purpose, bool descrambled,
                        struct error *error)
{
    struct devices *devices = &setup->devices;
    struct camera_device *camera = &devices->cameras[index];
    if ((purpose != FRAMES_SUPPLIED || needs_describing(devices, camera, descrambled)) &&
        !devices_prepare_camera(camera, setup->config, DEVICE_DESCRIBE, error))
        return false;
    if (descrambled)
        return true;
    if (is_for_service(purpose) &&
        !clashes_check_camera(&setup->devices, setup->config, index, error))
        return false;
    if (purpose == DEVICES_CHECKED && (camera->width == 0 || camera->height == 0))
        guess_size(setup, index);
    if (purpose == DEVICES_OPENED &&
        !devices_prepare_camera(camera, setup->config, DEVICE_OPEN, error))
        return false;
    if (purpose == FRAMES_SUPPLIED && devices->camera_count == 1) {
        camera->width = setup->geometry.width;
        camera->height = setup->geometry.height;
    }
    return probe_side(setup, camera->section, "width", camera->width, error) &&
           probe_side(setup, camera->section, "height", camera->height, error);
}

/* Gives the size of its image too. */
static bool probe_camera(struct setup *setup, int index, enum purpose purpose, struct box *place,
                         struct error *error)
{
    struct camera_device *camera = &setup->devices.cameras[index];
    struct config_name key = config_name(camera->section, "pixel_map");
    const char *path = config_text(setup->config, key.text);
    struct array map = {0};
    if (path && !read_map(&map, path, error))
        return config_blame(setup->config, key.text, error);
    bool descrambled = is_descrambled(setup, &map, purpose);
    bool done = probe_frame(setup, index, purpose, descrambled, error);
    if (done && path && !descrambled && !camera->size_guessed &&
        !(camera->camera.map = pixel_map_create(&map, camera->width, camera->height, error))) {
        error_prefix(error, "%s: ", path);
        done = config_blame(setup->config, key.text, error);
    }
    place->width = path ? (int)map.shape[1] : camera->width;
    place->height = path ? (int)map.shape[0] : camera->height;
    array_free(&map);
    return done;
}

static bool check_lone_camera(const struct setup *setup, struct error *error)
{
    struct config_name key = config_name(setup->devices.cameras[0].section, "core");
    if (setup->devices.camera_count > 1 || !config_given(setup->config, key.text))
        return true;
    error_input(error, "the ingest thread reads the only camera; use realtime.ingest_core");
    return config_blame(setup->config, key.text, error);
}

bool probe_cameras(struct setup *setup, enum purpose purpose, struct error *error)
{
    struct geometry *geometry = &setup->geometry;
    int width = 0, height = 0;
    for (int i = 0; i < setup->devices.camera_count; i++) {
        const struct camera_device *camera = &setup->devices.cameras[i];
        struct box *place = &geometry->cameras[i];
        *place = (struct box){.x = width};
        if (!probe_camera(setup, i, purpose, place, error))
            return false;
        width += place->width;
        height = GREATER(height, place->height);
        if (width > MAX_FRAME_SIDE) {
            error_input(error,
                        "side by side the cameras are %d pixels wide, but aortc takes %d; read "
                        "out smaller regions",
                        width, MAX_FRAME_SIDE);
            return config_blame(setup->config, CONFIG_KEY(camera->section, "width"), error);
        }
    }
    if (purpose == FRAMES_SUPPLIED && setup->devices.camera_count > 1 &&
        (geometry->width != width || geometry->height != height))
        return error_input(error,
                           "the frames are %d x %d, but the cameras of %s make %d x %d; give their "
                           "frames side by side, tops aligned, as `aortc record --pixels` does",
                           geometry->width, geometry->height, config_path(setup->config), width,
                           height);
    geometry->width = width;
    geometry->height = height;
    return check_lone_camera(setup, error);
}

/* The INI file's count, else the driver's, else for the only mirror the matrix's. */
static bool describe_mirror(struct setup *setup, struct mirror_device *mirror, struct error *error)
{
    bool described = devices_prepare_mirror(mirror, setup->config, DEVICE_DESCRIBE, error);
    int implied = arrays_actuators(&setup->arrays[PARAMETER_MATRIX], setup->geometry.slopes);
    if (mirror->actuators != 0 || implied == 0 || setup->devices.mirror_count > 1)
        return described;
    if (implied > MAX_ACTUATORS) {
        error_input(error, "it has more rows than the %d actuators that aortc takes",
                    MAX_ACTUATORS);
        return config_blame(setup->config, "control.matrix", error);
    }
    mirror->actuators = implied;
    return devices_prepare_mirror(mirror, setup->config, DEVICE_DESCRIBE, error);
}

static bool refuse_unknown_count(const struct setup *setup, const char *section,
                                 struct error *error)
{
    error_input(error, "%s it; add \"actuators = ...\" to [%s]",
                setup->devices.mirror_count > 1 ? "the driver does not tell"
                                                : "neither the driver nor a matrix tells",
                section);
    return config_blame(setup->config, CONFIG_KEY(section, "actuators"), error);
}

bool probe_cannot_ask_count(const struct aortc_mirror_driver *driver)
{
    return driver == &mirror_udp_driver || driver == &mirror_shm_driver ||
           driver == &mirror_mmap_driver;
}

static bool probe_mirror(struct setup *setup, int index, enum purpose purpose, struct error *error)
{
    struct mirror_device *mirror = &setup->devices.mirrors[index];
    if (!describe_mirror(setup, mirror, error))
        return false;
    if (mirror->actuators == 0 && probe_cannot_ask_count(mirror->driver))
        return refuse_unknown_count(setup, mirror->section, error);
    if (is_for_service(purpose) &&
        !clashes_check_mirror(&setup->devices, setup->config, index, error))
        return false;
    if (purpose == DEVICES_OPENED &&
        !devices_prepare_mirror(mirror, setup->config, DEVICE_OPEN, error))
        return false;
    if (purpose != DEVICES_OPENED && mirror->actuators == 0 &&
        mirror->driver != &mirror_null_driver)
        mirror->actuators = (int)array_count(&setup->parts[PARAMETER_FLAT][index]);
    if (mirror->actuators == 0)
        return (mirror->driver == &mirror_null_driver && setup->devices.mirror_count == 1) ||
               refuse_unknown_count(setup, mirror->section, error);
    sources_note_number(setup->config, CONFIG_KEY(mirror->section, "actuators"), mirror->actuators);
    return true;
}

bool probe_mirrors(struct setup *setup, enum purpose purpose, struct error *error)
{
    struct geometry *geometry = &setup->geometry;
    for (int i = 0; i < setup->devices.mirror_count; i++) {
        struct mirror_device *mirror = &setup->devices.mirrors[i];
        if (!probe_mirror(setup, i, purpose, error))
            return false;
        geometry->mirrors[i] = (struct guard_span){geometry->actuators, mirror->actuators};
        geometry->actuators += mirror->actuators;
        if (geometry->actuators > MAX_ACTUATORS) {
            error_input(error, "the mirrors have %d actuators in all, but aortc takes %d",
                        geometry->actuators, MAX_ACTUATORS);
            return config_blame(setup->config, CONFIG_KEY(mirror->section, "actuators"), error);
        }
    }
    return true;
}
