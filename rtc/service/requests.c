#include "rtc/service/requests.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/telemetry/event_log.h"
#include "rtc/parameters/gains.h"
#include "rtc/parameters/sensors.h"
#include "rtc/service/events.h"
#include "rtc/service/origin.h"
#include "rtc/service/play.h"
#include "rtc/service/poke.h"
#include "rtc/service/report.h"
#include "rtc/service/science.h"
#include "rtc/service/solve.h"
#include "rtc/service/transfer.h"
#include "rtc/service/values.h"
#include "rtc/supervisor/supervisor.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct call {
    struct service *service;
    int connection;
    const json_t *request;
    struct error *error;
};

static atomic_uint_fast64_t state_requests; /* other than `close` */

static json_t *change_fields(const struct loop_change *change)
{
    return json_pack("{sIsIsI}", "generation", (json_int_t)change->generation, "record",
                     (json_int_t)change->record, "frame", (json_int_t)change->frame);
}

static json_t *answer_get(const struct call *call)
{
    return values_get(&call->service->store, call->request, call->error);
}

static json_t *answer_snapshot(const struct call *call)
{
    return values_snapshot(&call->service->store, call->request, call->error);
}

static json_t *answer_keys(const struct call *call)
{
    return values_keys(&call->service->store, call->error);
}

static json_t *answer_set(const struct call *call)
{
    struct loop_change change;
    if (!values_set(&call->service->store, call->request, &change, call->error))
        return NULL;
    events_note_set(json_member_text(call->request, "key"), json_object_get(call->request, "value"),
                    events_client(call->connection));
    return change_fields(&change);
}

static json_t *answer_update(const struct call *call)
{
    struct loop_change change;
    if (!values_update(&call->service->store, call->request, &change, call->error))
        return NULL;
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(call->request, "values"), key, value)
        events_note_set(key, value, events_client(call->connection));
    return change_fields(&change);
}

static json_t *answer_use_calibration(const struct call *call)
{
    struct loop_change change;
    if (!store_use_calibration(&call->service->store, &change, call->error))
        return NULL;
    events_note_calibration(&call->service->store, events_client(call->connection));
    return change_fields(&change);
}

static json_t *answer_note(const struct call *call)
{
    const char *text = json_member_text(call->request, "text");
    if (!*text) {
        error_input(call->error, "a note needs a \"text\"");
        return NULL;
    }
    bool of_calibration = json_is_true(json_object_get(call->request, "calibration"));
    event_log_add(LOG_LEVEL_INFO, of_calibration ? "calibration" : "note",
                  events_client(call->connection), "%s", text);
    return json_object();
}

static json_t *answer_events(const struct call *call)
{
    const json_t *given = json_object_get(call->request, "after");
    double after = json_number_value(given);
    if ((given && !json_is_number(given)) || after < 0 || after >= 0x1p53) {
        error_input(call->error, "\"after\" must be the \"number\" of an event");
        return NULL;
    }
    return json_pack("{so}", "events", event_log_read(event_log_ring(), &(uint64_t){after}));
}

static json_t *report_locked(struct service *service, json_t *(*report)(const struct setup *))
{
    pthread_mutex_lock(&service->store.config_lock);
    json_t *fields = report(service->store.setup);
    pthread_mutex_unlock(&service->store.config_lock);
    return fields;
}

static bool read_poke(const json_t *values, float *shape, int actuators, struct error *error)
{
    if (!json_is_array(values) || json_array_size(values) != (size_t)actuators)
        return error_input(error,
                           "\"values\" must be null or a list of %d numbers, one for each "
                           "actuator, but has %zu",
                           actuators, json_array_size(values));
    for (int i = 0; i < actuators; i++) {
        const json_t *value = json_array_get(values, i);
        if (!json_is_number(value) || fabs(json_number_value(value)) > FLT_MAX)
            return error_input(error, "value %d of the poke is not a 32-bit number", i);
        shape[i] = (float)json_number_value(value);
    }
    return true;
}

static json_t *answer_poke(const struct call *call)
{
    const json_t *values = json_object_get(call->request, "values");
    float shape[MAX_ACTUATORS];
    bool ends = json_is_null(values);
    struct loop_change change;
    return (ends || read_poke(values, shape, call->service->store.setup->geometry.actuators,
                              call->error)) &&
                   poke_set(&call->service->store, call->connection, ends ? NULL : shape, &change,
                            call->error)
               ? change_fields(&change)
               : NULL;
}

static json_t *answer_play(const struct call *call)
{
    bool ends = json_is_null(json_object_get(call->request, "file"));
    struct loop_change change;
    return play_file(call->service, call->connection,
                     ends ? NULL : json_member_text(call->request, "file"), &change, call->error)
               ? change_fields(&change)
               : NULL;
}

static bool may_close(struct service *service, struct error *error)
{
    pthread_mutex_lock(&service->store.config_lock);
    bool ready = sensors_check_ready(service->store.setup, error) &&
                 gains_check(service->store.setup, gains_of(service->store.setup), error);
    pthread_mutex_unlock(&service->store.config_lock);
    if (!ready)
        error->kind = ERROR_RUNTIME; /* as without a matrix */
    return ready;
}

static bool reopen_mirrors(struct service *service, struct error *error)
{
    pthread_mutex_lock(&service->reopening);
    bool reopened = devices_reopen_failed(&service->store.setup->devices, error);
    pthread_mutex_unlock(&service->reopening);
    return reopened;
}

static enum state present_state(struct service *service)
{
    struct loop_status status;
    loop_status(service->store.loop, &status);
    return status.state;
}

static json_t *change_state(const struct call *call, enum loop_request request)
{
    struct service *service = call->service;
    state_requests += request != LOOP_CLOSE;
    enum state before = present_state(service);
    events_note_loop(service->store.loop); /* before the new state wipes a trip's reason out */
    if (request != LOOP_PARK_MIRROR)       /* which must not wait for the log */
        event_log_try_print();
    if ((request == LOOP_CLOSE && !may_close(service, call->error)) ||
        (request == LOOP_RESET && !reopen_mirrors(service, call->error)) ||
        !loop_request(service->store.loop, request, call->error))
        return NULL;
    enum state now = present_state(service);
    enum state entered = request == LOOP_CLOSE ? STATE_CLOSED : now; /* it may trip at once */
    if (entered != before)
        events_note_state(entered, events_client(call->connection));
    return json_pack("{ss}", "state", state_name(now));
}

static json_t *answer_status(const struct call *call)
{
    return report_status(call->service);
}

static json_t *answer_stop(const struct call *call)
{
    return service_stop(call->connection, call->error) ? json_null() : NULL;
}

static json_t *answer_transfer(const struct call *call)
{
    return transfer_report(call->service, call->request, call->error);
}

static json_t *answer_configuration(const struct call *call)
{
    return origin_from_service(call->service,
                               !json_is_false(json_object_get(call->request, "task_arrays")));
}

static json_t *answer_science_image(const struct call *call)
{
    return science_report(&call->service->store.setup->devices, call->error);
}

static json_t *answer_solve(const struct call *call)
{
    return solve_answer(call->connection, call->request, call->error);
}

/* One with neither function changes the state. */
static const struct command {
    const char *name;
    json_t *(*answer)(const struct call *call);
    bool slow; /* so it enters the service by itself, if at all */
    json_t *(*report)(const struct setup *setup);
    enum loop_request request;
} commands[] = {
    {"status", .answer = answer_status},
    {"open", .request = LOOP_OPEN},
    {"close", .request = LOOP_CLOSE},
    {"hold", .request = LOOP_HOLD},
    {"park", .request = LOOP_PARK_MIRROR},
    {"reset", .request = LOOP_RESET},
    {"stop", .answer = answer_stop},
    {"get", answer_get, .slow = true},
    {"snapshot", answer_snapshot, .slow = true},
    {"update", answer_update, .slow = true},
    {"set", answer_set, .slow = true},
    {"poke", .answer = answer_poke},
    {"play", answer_play, .slow = true},
    {"use_calibration", answer_use_calibration, .slow = true},
    {"transfer", .answer = answer_transfer},
    {"configuration", .answer = answer_configuration},
    {"geometry", .report = report_layout},
    {"keys", answer_keys, .slow = true},
    {"note", .answer = answer_note},
    {"events", .answer = answer_events},
    {"science_image", .answer = answer_science_image},
    {"solve", answer_solve, .slow = true},
};

static const struct command *find_command(const char *name, struct error *error)
{
    char list[512] = "";
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++)
        if (strcmp(name, command->name) == 0)
            return command;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        text_append(list, sizeof list, "%s%s", i ? ", " : "", commands[i].name);
    error_input(error, "\"command\" is \"%.100s\", but must be one of %s", name, list);
    return NULL;
}

/* No other request, such as `park`, is undone by a `close` that came before it and has waited. */
static bool await_tasks(struct error *error)
{
    uint64_t before = state_requests;
    return supervisor_await(error) &&
           (state_requests == before ||
            error_runtime(error, "another change of state was asked for meanwhile"));
}

json_t *requests_answer(struct service *service, int connection, const json_t *request,
                        struct error *error)
{
    const struct call call = {service, connection, request, error};
    const struct command *command = find_command(json_member_text(request, "command"), error);
    if (command && command->slow)
        return command->answer(&call);
    if (!command || (command->request == LOOP_CLOSE && !await_tasks(error)) ||
        !store_enter(&service->store, error))
        return NULL;
    json_t *fields = command->answer   ? command->answer(&call)
                     : command->report ? report_locked(service, command->report)
                                       : change_state(&call, command->request);
    store_leave(&service->store);
    return fields;
}
