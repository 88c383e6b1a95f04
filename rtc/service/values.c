#include "rtc/service/values.h"

#include "rtc/parameters/array_files.h"
#include "rtc/service/report.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_KEYS 256 /* in one list of a request */

static const char *requested_key(const json_t *request, struct error *error)
{
    const char *key = json_string_value(json_object_get(request, "key"));
    if (!key)
        error_input(error, "the request needs a \"key\", such as \"control.gain\"");
    return key;
}

static bool read_names(const json_t *request, const char *field, const char *names[MOST_KEYS],
                       size_t *count, struct error *error)
{
    const json_t *list = json_object_get(request, field);
    *count = json_array_size(list);
    bool sound = (!list || json_is_array(list)) && *count <= MOST_KEYS;
    for (size_t i = 0; sound && i < *count; i++)
        sound = (names[i] = json_string_value(json_array_get(list, i)));
    return sound || error_input(error, "\"%s\" must list up to %d keys", field, MOST_KEYS);
}

/* An array's file exists by the time that it is named. */
static json_t *value_of(struct snapshot *snapshot, const char *name, struct error *error)
{
    const struct config *config = snapshot->setup.config;
    const struct config_key *key = config_find(config, name, error);
    return key && array_files_write(&snapshot->setup, CONFIG_KEY(key->section, key->name), error)
               ? report_value(config, key)
               : NULL;
}

static const char *source_of(const struct config *config, const char *typed)
{
    const struct config_key *key = config_find(config, typed, &(struct error){0});
    struct config_name name = config_name(key->section, key->name);
    return config_written(config, name.text) ? "configuration"
           : config_given(config, name.text) ? "later"
                                             : "default";
}

json_t *values_get(struct store *store, const json_t *request, struct error *error)
{
    const char *name = requested_key(request, error);
    struct snapshot *snapshot = name ? store_snapshot(store, error) : NULL;
    json_t *value = snapshot ? value_of(snapshot, name, error) : NULL;
    json_t *fields = value ? json_pack("{sosssb}", "value", value, "source",
                                       source_of(snapshot->setup.config, name), "by_task",
                                       config_stamp(snapshot->setup.config, name).by_task)
                           : NULL;
    snapshot_release(snapshot);
    return fields;
}

json_t *values_snapshot(struct store *store, const json_t *request, struct error *error)
{
    const char *names[MOST_KEYS];
    size_t count;
    struct snapshot *snapshot =
        read_names(request, "keys", names, &count, error) ? store_snapshot(store, error) : NULL;
    if (!snapshot)
        return NULL;
    json_t *fields = json_pack("{sIsIs{}}", "revision", (json_int_t)snapshot->revision,
                               "generation", (json_int_t)snapshot->generation, "values");
    for (size_t i = 0; fields && i < count; i++)
        if (json_object_set_new(json_object_get(fields, "values"), names[i],
                                value_of(snapshot, names[i], error)) != 0) {
            json_decref(fields);
            fields = NULL;
        }
    snapshot_release(snapshot);
    return fields;
}

/* Displays poll this, and must not leave a file for each of a task's rounds. */
json_t *values_keys(struct store *store, struct error *error)
{
    struct snapshot *snapshot = store_snapshot(store, error);
    if (!snapshot)
        return NULL;
    array_files_write_all(&snapshot->setup, false);
    json_t *fields = report_keys(&snapshot->setup);
    snapshot_release(snapshot);
    return fields;
}

/* Counts the numbers of nested lists, and stores them once the array has room. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than ARRAY_MAX_RANK
static bool read_rows(const json_t *rows, int axis, struct array *array, size_t *count)
{
    if (axis == array->rank || axis == ARRAY_MAX_RANK) {
        if (!json_is_number(rows) || fabs(json_number_value(rows)) > FLT_MAX)
            return false;
        if (array->values)
            array->values[*count] = (float)json_number_value(rows);
        ++*count;
        return true;
    }
    bool sound = json_array_size(rows) > 0 && json_array_size(rows) == array->shape[axis];
    for (size_t i = 0; sound && i < array->shape[axis]; i++)
        sound = read_rows(json_array_get(rows, i), axis + 1, array, count);
    return sound;
}

static bool read_array(const json_t *rows, struct array *array, struct error *error)
{
    for (const json_t *row = rows; json_is_array(row) && array->rank < ARRAY_MAX_RANK;
         row = json_array_get(row, 0))
        array->shape[array->rank++] = json_array_size(row);
    size_t count = 0;
    if (!read_rows(rows, 0, array, &count) || !count)
        return error_input(error, "an array is a list of 32-bit numbers, or of equally long lists");
    return (array->values = calloc(count, sizeof(float))) ? read_rows(rows, 0, array, &(size_t){0})
                                                          : error_no_memory(error);
}

/* The caller frees the array, even after a failure. */
static bool read_change(const char *key, const json_t *value, struct change *change,
                        struct array *array, struct error *error)
{
    *change = (struct change){key, json_string_value(value), json_number_value(value), NULL};
    if (json_is_boolean(value) || json_is_null(value))
        change->text = json_is_null(value) ? "" : json_is_true(value) ? "on" : "off";
    if (json_is_array(value)) {
        change->array = array;
        return read_array(value, array, error) || error_prefix(error, "%.100s: ", key);
    }
    return change->text || json_is_number(value) ||
           error_input(error, "%.100s needs a \"value\": text, a number, a boolean, a list or null",
                       key);
}

static struct client_folders folders_of(const json_t *request)
{
    return (struct client_folders){json_member_text(request, "folder"),
                                   json_member_text(request, "home")};
}

bool values_set(struct store *store, const json_t *request, struct loop_change *where,
                struct error *error)
{
    const char *key = requested_key(request, error);
    struct change change;
    struct array array = {0};
    bool done = key &&
                read_change(key, json_object_get(request, "value"), &change, &array, error) &&
                store_update(store, &(struct update){&change, 1, .folders = folders_of(request)},
                             where, error);
    array_free(&array);
    return done;
}

static bool read_basis(const json_t *request, struct update *update, const char *read[MOST_KEYS],
                       struct error *error)
{
    double since = json_number_value(json_object_get(request, "since"));
    if ((json_object_get(request, "since") || json_object_get(request, "read")) &&
        !(since >= 1 && since < 0x1p53 && since == floor(since)))
        return error_input(error, "\"since\" must be the \"revision\" of a snapshot");
    update->since = (uint64_t)since;
    update->read = read;
    return read_names(request, "read", read, &update->read_count, error);
}

bool values_update(struct store *store, const json_t *request, struct loop_change *where,
                   struct error *error)
{
    json_t *values = json_object_get(request, "values"), *value;
    if (!json_is_object(values) || json_object_size(values) > MOST_KEYS)
        return error_input(error, "\"values\" must be an object of up to %d keys", MOST_KEYS);
    struct change changes[MOST_KEYS];
    struct array arrays[MOST_KEYS] = {0};
    const char *read[MOST_KEYS], *key;
    struct update update = {changes, .folders = folders_of(request)};
    bool done = read_basis(request, &update, read, error);
    json_object_foreach (values, key, value) {
        done =
            done && read_change(key, value, &changes[update.count], &arrays[update.count], error);
        update.count++;
    }
    done = done && store_update(store, &update, where, error);
    for (size_t i = 0; i < update.count; i++)
        array_free(&arrays[i]);
    return done;
}
