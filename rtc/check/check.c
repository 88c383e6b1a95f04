/* aortc check: all that the service checks at start, short of opening devices. */
#include "base/core/log.h"
#include "base/telemetry/group.h"
#include "camera/genicam.h"
#include "rtc/check/audit/audit.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/spec.h"
#include "rtc/service/report.h"
#include "rtc/supervisor/supervisor.h"

#include <string.h>

static bool check_service(const struct config *config, struct error *error)
{
    struct sockaddr_un address;
    gid_t group;
    if (!endpoint_address(&address, config_text(config, "service.socket"), error))
        return config_blame(config, "service.socket", error);
    if (!supervisor_check(config, error))
        return config_blame(config, "supervisor.tasks", error);
    return group_find(config_text(config, "service.group"), &group, error) ||
           config_blame(config, "service.group", error);
}

/* NULL for a camera that is not on the network. */
static const char *listen_of(const struct setup *setup, const struct camera_device *camera)
{
    if (camera->camera.driver == &camera_aravis_driver) {
        const char *address = config_text(setup->config, CONFIG_KEY(camera->section, "address"));
        /* Which interface, only a connection would tell. */
        return aravis_is_on_usb(address) ? NULL : "0.0.0.0:0";
    }
    return camera->camera.driver == &camera_udp_driver
               ? config_text(setup->config, CONFIG_KEY(camera->section, "listen"))
               : NULL;
}

static json_t *audit(const struct setup *setup)
{
    struct loop_spec spec = setup_loop_spec(setup);
    struct audit_streams streams = {0};
    for (int i = 0; i < setup->devices.camera_count; i++) {
        const struct camera_device *camera = &setup->devices.cameras[i];
        const char *listen = camera->size_guessed ? NULL : listen_of(setup, camera);
        if (listen)
            streams.each[streams.count++] =
                (struct audit_stream){listen, camera->width, camera->height};
    }
    return audit_host(&spec, config_switch(setup->config, "realtime.lock_memory"), streams);
}

static void forget_size(json_t *object)
{
    json_object_set_new(object, "width", json_null());
    json_object_set_new(object, "height", json_null());
}

static void forget_guesses(json_t *summary, const struct devices *devices)
{
    bool guessed = false;
    for (int i = 0; i < devices->camera_count; i++) {
        json_t *camera = json_array_get(json_object_get(summary, "cameras"), i);
        if (guessed)
            json_object_set_new(camera, "x", json_null());
        if (devices->cameras[i].size_guessed)
            forget_size(camera);
        guessed |= devices->cameras[i].size_guessed;
    }
    if (guessed)
        forget_size(summary);
}

static json_t *summarise(const struct setup *setup)
{
    const struct config *config = setup->config;
    json_t *arrays = json_object();
    FOR_EACH_PARAMETER (id, config) {
        struct config_name key = parameter_key(config, id);
        if (config_given(config, key.text))
            json_object_set_new(arrays, key.text, json_from_text(config_text(config, key.text)));
    }
    json_t *summary = json_pack("{sbsososs}", "ok", true, "camera",
                                json_from_text(setup->devices.cameras[0].camera.driver->name),
                                "mirror", json_from_text(setup->devices.mirrors[0].driver->name),
                                "engine", config_text(config, "compute.engine"));
    json_object_update_new(summary, report_geometry(&setup->geometry));
    json_object_update_new(summary, report_devices(setup));
    forget_guesses(summary, &setup->devices);
    json_object_set_new(summary, "arrays", arrays);
    json_object_set_new(summary, "warnings", audit(setup));
    return summary;
}

/* The file may be meant for another machine, so this is no error here. */
static void warn_of_missing_gpu(const struct config *config)
{
    const char *engine = config_text(config, "compute.engine");
    struct gpu_info gpu;
    struct error why_none;
    if (strstr(engine, "cuda") && engine_list_gpus(&gpu, 1, &why_none) == 0)
        log_warning(
            "%s needs a GPU, but %s, so `aortc run` would fail here; set compute.engine = cpu",
            engine, why_none.text);
}

json_t *rtc_check(const struct rtc_options *options, struct error *error)
{
    struct setup *setup = setup_check(options, error);
    json_t *summary = NULL;
    if (setup && check_service(setup->config, error) && laws_check_modes(setup, error)) {
        warn_of_missing_gpu(setup->config);
        json_watch_begin();
        summary = json_watch_finish(summarise(setup), error);
    }
    setup_free(setup);
    return summary;
}
