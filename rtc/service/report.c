#include "rtc/service/report.h"

#include "ao/linalg/solver.h"
#include "base/core/common.h"
#include "base/telemetry/event_log.h"
#include "rtc/parameters/gains.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/sources.h"
#include "rtc/service/mount_records.h"
#include "rtc/supervisor/supervisor.h"

#include <string.h>
#include <unistd.h>

#define STATUS_EVENTS 20
#define PROTOCOL 1 /* rises only when something is taken away or changes its meaning */

json_t *report_geometry(const struct geometry *geometry)
{
    return json_pack("{sisisisi}", "width", geometry->width, "height", geometry->height, "slopes",
                     geometry->slopes, "actuators", geometry->actuators);
}

static json_t *report_wish(json_t *asked, json_t *obtained, int refusal)
{
    return json_pack("{sososo}", "asked", asked, "obtained", obtained, "refusal",
                     json_from_text(refusal ? strerror(refusal) : NULL));
}

static json_t *integer_unless(int number, int none)
{
    return number == none ? json_null() : json_integer(number);
}

static json_t *report_thread(const struct thread_report *thread)
{
    json_t *core = report_wish(integer_unless(thread->wish.core, THREAD_ANY_CORE),
                               integer_unless(thread->core, THREAD_ANY_CORE), thread->core_errno);
    json_t *priority = report_wish(integer_unless(thread->wish.priority, 0),
                                   integer_unless(thread->priority, 0), thread->priority_errno);
    return json_pack("{sssososb}", "name", thread->name, "core", core, "priority", priority,
                     "spins", thread->spins);
}

json_t *report_threads(const struct loop *loop, const struct loop_status *status)
{
    const struct engine_info *engine = loop_engine(loop);
    json_t *threads =
        json_pack("[oo]", report_thread(&status->ingest), report_thread(&status->output));
    for (int i = 0; i < engine->worker_count; i++)
        json_array_append_new(threads, report_thread(&engine->workers[i]));
    return threads;
}

static json_t *report_realtime(const struct service *service, const struct loop_status *status)
{
    json_t *threads = report_threads(service->store.loop, status);
    for (int i = 0; i < status->reader_count; i++)
        json_array_append_new(threads, report_thread(&status->readers[i].thread));
    json_t *memory = report_wish(json_boolean(service->memory_wanted),
                                 json_boolean(service->memory_wanted && !service->memory_errno),
                                 service->memory_errno);
    return json_pack("{soso}", "threads", threads, "lock_memory", memory);
}

static json_t *report_calibration(struct service *service)
{
    char path[PATH_MAX + sizeof "/current"];
    pthread_mutex_lock(&service->store.config_lock);
    snprintf(path, sizeof path, "%s/current",
             config_text(service->store.setup->config, "service.calibration"));
    pthread_mutex_unlock(&service->store.config_lock);
    return json_from_text(path);
}

static void add_counts(json_t *object, const struct loop_status *status)
{
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {
        {"generation", status->generation},
        {"frames", status->frames},
        {"frames_lost", status->frames_lost},
        {"frames_skipped", status->frames_skipped},
        {"pixels_saturated", status->pixels_saturated},
        {"trips", status->trips},
        {"divergence_checks", status->divergence_checks},
        {"commands", status->commands},
        {"commands_clipped", status->commands_clipped},
        {"commands_refused", status->commands_refused},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(object, counts[i].name,
                            json_integer((json_int_t)LESSER(counts[i].count, INT64_MAX)));
}

static json_t *report_latency(const struct loop_status *status)
{
    return json_pack("{sosososo}", "p50", json_from_number(status->latency_us.p50), "p99",
                     json_from_number(status->latency_us.p99), "p999",
                     json_from_number(status->latency_us.p999), "max",
                     json_from_number(status->latency_us.max));
}

static json_t *report_actuators(const struct geometry *geometry, enum actuator_kind kind)
{
    json_t *list = json_array();
    for (int i = 0; i < geometry->actuators; i++)
        if (geometry->limits.kinds[i] == kind)
            json_array_append_new(list, json_integer(i));
    return list;
}

static json_t *report_warnings(const struct setup *setup)
{
    json_t *list = setup_warnings(setup);
    struct error warning;
    if (offloads_wait(setup->config, &warning))
        json_array_append_new(list, json_from_text(warning.text));
    sources_list_outdated(setup, list);
    return list;
}

static void add_setup(json_t *object, struct service *service)
{
    const struct setup *setup = service->store.setup;
    pthread_mutex_lock(&service->store.config_lock);
    json_object_update_new(object, report_devices(setup));
    json_object_set_new(object, "law", json_string(config_text(setup->config, "control.law")));
    json_object_set_new(object, "warnings", report_warnings(setup));
    mount_records_report(object, service->mount_records, setup);
    supervisor_report(object, setup->config);
    pthread_mutex_unlock(&service->store.config_lock);
    json_object_update_new(object,
                           json_pack("{siss}", "protocol", PROTOCOL, "version", AORTC_VERSION));
}

json_t *report_status(struct service *service)
{
    struct loop_status status;
    loop_status(service->store.loop, &status);
    const struct engine_info *engine = loop_engine(service->store.loop);
    json_t *object = json_pack("{sssosssoso}", "state", state_name(status.state), "fault",
                               json_from_text(*status.fault ? status.fault : NULL), "engine",
                               engine->name, "device", json_from_text(engine->device), "choice",
                               json_from_text(engine->choice));
    json_object_set_new(object, "solver", json_string(solver_in_use->name));
    json_object_set_new(object, "held", json_from_text(*status.held ? status.held : NULL));
    json_object_set_new(object, "cause", json_from_text(status.cause));
    json_object_set_new(object, "recovery", json_from_text(status.recovery));
    json_object_set_new(object, "in_doubt", json_boolean(status.in_doubt));
    json_object_set_new(object, "slope_ratio", json_from_number(status.slope_ratio));
    json_object_set_new(object, "poked",
                        json_boolean(service->store.poker >= 0 || service->store.player >= 0));
    json_object_set_new(object, "light", json_from_number(status.light));
    add_counts(object, &status);
    json_object_set_new(object, "latency_us", report_latency(&status));
    const struct geometry *geometry = &service->store.setup->geometry;
    json_object_update_new(object, report_geometry(geometry));
    add_setup(object, service);
    json_object_set_new(object, "disabled", report_actuators(geometry, ACTUATOR_DISABLED));
    json_object_set_new(object, "slaves", report_actuators(geometry, ACTUATOR_SLAVE));
    json_object_update_new(object,
                           json_pack("{sisi}", "pid", getpid(), "guardian_pid", service->guardian));
    json_object_set_new(object, "rings",
                        json_pack("{ssssss}", "records", service->instance.records_name, "pixels",
                                  service->instance.pixels_name, "events",
                                  service->instance.events_name));
    json_object_set_new(object, "events", event_log_latest(event_log_ring(), STATUS_EVENTS));
    json_object_set_new(object, "calibration", report_calibration(service));
    report_cameras(object, service, &status);
    json_object_set_new(object, "realtime", report_realtime(service, &status));
    return object;
}
