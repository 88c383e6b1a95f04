#include "rtc/control/requests.h"

#include "base/common.h"
#include "rtc/control/live.h"
#include "rtc/control/origin.h"
#include "rtc/control/play.h"
#include "rtc/control/report.h"
#include "rtc/control/science.h"
#include "rtc/control/sensors.h"
#include "rtc/control/transfer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static json_t *change_fields(const struct loop_change *change)
{
    return json_pack("{sIsIsI}", "generation", (json_int_t)change->generation, "record",
                     (json_int_t)change->record, "frame", (json_int_t)change->frame);
}

static const char *requested_key(const json_t *request, struct error *error)
{
    const char *key = json_string_value(json_object_get(request, "key"));
    if (!key)
        error_input(error, "the request needs a \"key\", such as \"control.gain\"");
    return key;
}

static json_t *value_and_source(const struct config *config, const struct config_key *key)
{
    struct config_name name = config_name(key->section, key->name);
    const char *source = config_written(config, name.text) ? "configuration"
                         : config_given(config, name.text) ? "later"
                                                           : "default";
    return json_pack("{soss}", "value", report_value(config, key), "source", source);
}

static json_t *answer_get(struct service *service, const json_t *request, struct error *error)
{
    const char *name = requested_key(request, error);
    if (!name)
        return NULL;
    pthread_mutex_lock(&service->config_lock);
    const struct config_key *key = config_find(service->setup->config, name, error);
    json_t *fields = key ? value_and_source(service->setup->config, key) : NULL;
    pthread_mutex_unlock(&service->config_lock);
    return fields;
}

/* As it would be written in the INI file: a number in the fewest digits that give it back. */
static const char *value_text(const json_t *value, char room[32], struct error *error)
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_boolean(value) || json_is_null(value))
        return json_is_null(value) ? "" : json_is_true(value) ? "on" : "off";
    if (!json_is_number(value)) {
        error_input(error, "the request needs a \"value\": text, a number, a boolean or null");
        return NULL;
    }
    snprintf(room, 32, "%.15g", json_number_value(value));
    if (strtod(room, NULL) != json_number_value(value))
        snprintf(room, 32, "%.17g", json_number_value(value));
    return room;
}

static json_t *answer_set(struct service *service, const json_t *request, struct error *error)
{
    char room[32];
    const char *key = requested_key(request, error);
    const char *text = key ? value_text(json_object_get(request, "value"), room, error) : NULL;
    struct loop_change change;
    return text && live_set(service, key, text, json_member_text(request, "folder"), &change, error)
               ? change_fields(&change)
               : NULL;
}

static json_t *answer_use_calibration(struct service *service, struct error *error)
{
    struct loop_change change;
    return live_use_calibration(service, &change, error) ? change_fields(&change) : NULL;
}

static json_t *answer_with_setup(struct service *service, json_t *(*report)(const struct setup *))
{
    pthread_mutex_lock(&service->config_lock);
    json_t *fields = report(service->setup);
    pthread_mutex_unlock(&service->config_lock);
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

static json_t *answer_poke(struct service *service, int connection, const json_t *request,
                           struct error *error)
{
    const json_t *values = json_object_get(request, "values");
    float shape[MAX_ACTUATORS];
    bool ends = json_is_null(values);
    struct loop_change change;
    return (ends || read_poke(values, shape, service->setup->geometry.actuators, error)) &&
                   live_poke(service, connection, ends ? NULL : shape, &change, error)
               ? change_fields(&change)
               : NULL;
}

static json_t *answer_play(struct service *service, int connection, const json_t *request,
                           struct error *error)
{
    bool ends = json_is_null(json_object_get(request, "file"));
    struct loop_change change;
    return play_file(service, connection, ends ? NULL : json_member_text(request, "file"), &change,
                     error)
               ? change_fields(&change)
               : NULL;
}

static bool may_close(struct service *service, struct error *error)
{
    pthread_mutex_lock(&service->config_lock);
    bool ready = sensors_check_ready(service->setup, error);
    pthread_mutex_unlock(&service->config_lock);
    if (!ready)
        error->kind = ERROR_RUNTIME; /* as without a matrix */
    return ready;
}

static bool reopen_mirrors(struct service *service, struct error *error)
{
    pthread_mutex_lock(&service->reopening);
    bool reopened = devices_reopen_failed(&service->setup->devices, error);
    pthread_mutex_unlock(&service->reopening);
    return reopened;
}

static json_t *answer_state(struct service *service, const char *command, struct error *error)
{
    static const char *const names[] = {[LOOP_OPEN] = "open",
                                        [LOOP_CLOSE] = "close",
                                        [LOOP_HOLD] = "hold",
                                        [LOOP_PARK_MIRROR] = "park",
                                        [LOOP_RESET] = "reset"};
    for (size_t request = 0; request < COUNT_OF(names); request++) {
        if (strcmp(command, names[request]) != 0)
            continue;
        if ((request == LOOP_CLOSE && !may_close(service, error)) ||
            (request == LOOP_RESET && !reopen_mirrors(service, error)) ||
            !loop_request(service->loop, request, error))
            return NULL;
        struct loop_status status;
        loop_status(service->loop, &status);
        return json_pack("{ss}", "state", state_name(status.state));
    }
    error_input(
        error,
        "\"command\" is \"%.100s\", but must be one of status, open, close, hold, "
        "park, reset, stop, get, set, poke, play, transfer, configuration, geometry, keys and "
        "use_calibration",
        command);
    return NULL;
}

json_t *requests_answer(struct service *service, int connection, const json_t *request,
                        struct error *error)
{
    const char *command = json_member_text(request, "command");
    if (strcmp(command, "set") == 0)
        return answer_set(service, request, error); /* which enters by itself */
    if (strcmp(command, "use_calibration") == 0)
        return answer_use_calibration(service, error); /* likewise */
    if (strcmp(command, "play") == 0)
        return answer_play(service, connection, request, error); /* likewise */
    if (!service_enter(error))
        return NULL;
    json_t *fields;
    if (strcmp(command, "status") == 0)
        fields = report_status(service);
    else if (strcmp(command, "get") == 0)
        fields = answer_get(service, request, error);
    else if (strcmp(command, "configuration") == 0)
        fields = origin_from_service(service);
    else if (strcmp(command, "science_image") == 0)
        fields = science_report(&service->setup->devices, error);
    else if (strcmp(command, "geometry") == 0)
        fields = answer_with_setup(service, report_layout);
    else if (strcmp(command, "keys") == 0)
        fields = answer_with_setup(service, report_keys);
    else if (strcmp(command, "transfer") == 0)
        fields = transfer_report(service, request, error);
    else if (strcmp(command, "poke") == 0)
        fields = answer_poke(service, connection, request, error);
    else if (strcmp(command, "stop") == 0)
        fields = service_stop(connection, error) ? json_null() : NULL;
    else
        fields = answer_state(service, command, error);
    service_leave();
    return fields;
}
