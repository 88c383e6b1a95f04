/* A run's files: into the new set, and into use. */
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COMMON_CARDS 5

static bool too_long(struct error *error)
{
    return error_input(error, "the path of service.calibration is too long");
}

/* The new set is made only when there is something to put in it. */
static bool begin_set(struct calibration *run, struct error *error)
{
    if (!*run->fresh && !sets_create(run->sets, run->parent, run->options.name, run->fresh, error))
        return false;
    const json_t *last = json_array_get(run->saved_steps, json_array_size(run->saved_steps) - 1);
    if (last && strcmp(json_string_value(last), run->step->name) == 0)
        return true;
    json_array_append_new(run->saved_steps, json_string(run->step->name));
    return sets_describe(run->fresh, run->parent, run->saved_steps, false, error);
}

bool calibrate_path(struct calibration *run, const char *name, const char *device,
                    const char *ending, char path[PATH_MAX], struct error *error)
{
    if (!begin_set(run, error))
        return false;
    if (snprintf(path, PATH_MAX, "%s/%s%s%s%s", run->fresh, name, *device ? "." : "", device,
                 ending) >= PATH_MAX)
        return too_long(error);
    unlink(path); /* it may be a hard link to an older set's */
    return true;
}

bool calibrate_find(const struct calibration *run, enum calibration_kind kind, const char *device,
                    char path[PATH_MAX], struct error *error)
{
    const char *set = *run->fresh ? run->fresh : run->parent;
    if (!calibration_path(path, set, kind, device))
        return too_long(error);
    if (*set && access(path, F_OK) == 0)
        return calibration_check(path, calibrate_geometry(run, kind, device), error);
    path[0] = '\0';
    return true;
}

static bool fill(struct array *array, size_t count, float value, struct error *error)
{
    *array = (struct array){.rank = 1, .shape = {count}, .values = calloc(count, sizeof(float))};
    for (size_t i = 0; array->values && i < count; i++)
        array->values[i] = value;
    return array->values || error_no_memory(error);
}

bool calibrate_zeros(struct array *array, size_t count, struct error *error)
{
    return fill(array, count, 0, error);
}

static bool read_exactly(const char *path, size_t count, struct array *array, struct error *error)
{
    return array_read(array, path, count, error) &&
           (array_count(array) == count ||
            error_input(error, "%s has %zu values, not %zu", path, array_count(array), count));
}

bool calibrate_read_in_use(struct calibration *run, enum calibration_kind kind, const char *device,
                           size_t count, struct array *array, struct error *error)
{
    char key[CALIBRATION_KEY_BYTES];
    calibration_key(key, kind, device);
    json_t *reply = client_get(run->client, key, error);
    if (!reply)
        return false;
    const char *path = json_member_text(reply, "value");
    bool done = *path ? read_exactly(path, count, array, error)
                      : fill(array, count, kind == CALIBRATION_FLAT_FIELD, error);
    json_decref(reply);
    return done || error_prefix(error,
                                "cannot read the %s that is in use (restore it, or take it away "
                                "with `aortc ctl set %s \"\"`): ",
                                key, key);
}

bool calibrate_write(struct calibration *run, struct calibrate_file file, struct error *error)
{
    const struct calibration_role *role = &calibration_roles[file.kind];
    const char *device = file.device ? file.device : "";
    char date[32], path[PATH_MAX];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now, &(struct tm){0}));
    struct array_card cards[COMMON_CARDS + CALIBRATE_MAX_CARDS] = {
        {CARD_FORMAT, "version of the calibration format", .number = CALIBRATION_FORMAT},
        {"CALSTEP", "the step that made it", .text = run->step->name},
        {"CALFILE", "what it holds", .text = role->name},
        {"DATE-OBS", "when it was made (UTC)", .text = date},
        {CARD_GEOMETRY, "hash of the boxes", .text = calibrate_geometry(run, file.kind, device)},
    };
    size_t count = COMMON_CARDS - !role->needs_geometry;
    assert(file.card_count <= CALIBRATE_MAX_CARDS);
    for (size_t i = 0; i < file.card_count; i++)
        cards[count++] = file.cards[i];
    if (!begin_set(run, error) ||
        !(calibration_path(path, run->fresh, file.kind, device) || too_long(error)) ||
        !array_write(file.array, path, cards, count, error))
        return false;
    json_object_set_new(calibrate_results(run, device), "file", json_from_text(path));
    return true;
}

static bool set_key(struct calibration *run, enum calibration_kind kind, const char *device,
                    const char *value, struct error *error)
{
    char key[CALIBRATION_KEY_BYTES];
    calibration_key(key, kind, device);
    json_t *reply = client_set(run->client, key, value, error);
    json_decref(reply);
    return reply;
}

/* The older set keeps them. */
static void drop_if_for_other_boxes(struct calibration *run, enum calibration_kind kind,
                                    const char *device)
{
    char path[PATH_MAX];
    if (calibration_roles[kind].needs_geometry &&
        calibration_path(path, run->fresh, kind, device) &&
        !calibration_check(path, calibrate_geometry(run, kind, device), &(struct error){0}))
        unlink(path);
}

static void drop_all_for_other_boxes(struct calibration *run)
{
    for (enum calibration_kind kind = 0; kind < CALIBRATION_KINDS; kind++) {
        bool of_sensor = strcmp(calibration_roles[kind].section, "sensor") == 0;
        for (size_t i = 0; i < (of_sensor ? run->sensor_count : 1); i++)
            drop_if_for_other_boxes(run, kind, of_sensor ? run->sensors[i].name : "");
    }
}

bool calibrate_use(struct calibration *run, enum calibration_kind kind, const char *device,
                   struct error *error)
{
    char path[PATH_MAX], text[32];
    double number = 0;
    bool is_number = calibration_roles[kind].is_number;
    if (!calibrate_find(run, kind, device, path, error) ||
        (is_number && !calibration_read_number(path, &number, error)))
        return false;
    snprintf(text, sizeof text, "%g", number);
    if (!set_key(run, kind, device, is_number ? text : path, error))
        return error_prefix(error, "%s is saved but not in use: ", path);
    if (kind != CALIBRATION_BOXES)
        return true;
    if (!calibrate_attach(run, error))
        return false;
    drop_all_for_other_boxes(run);
    return true;
}

bool calibrate_save(struct calibration *run, struct calibrate_file file, struct error *error)
{
    return calibrate_write(run, file, error) &&
           calibrate_use(run, file.kind, file.device ? file.device : "", error);
}

bool calibrate_offer(struct calibration *run, struct calibrate_file file, struct error *error)
{
    const struct calibration_role *role = &calibration_roles[file.kind];
    json_t *value = calibrate_get(run, role->section, file.device, role->key, error);
    if (!value)
        return false;
    bool users = json_is_string(value) && !sets_contain(run->sets, json_string_value(value));
    json_decref(value);
    return users || calibrate_save(run, file, error);
}

/* One that equals the set's was put there by an earlier calibration. */
static bool is_users_number(const struct calibration *run, enum calibration_kind kind,
                            const char *device, const json_t *reply)
{
    char path[PATH_MAX];
    struct error unused;
    double saved;
    const char *source = json_member_text(reply, "source");
    if (strcmp(source, "later") != 0)
        return strcmp(source, "configuration") == 0;
    return !(calibrate_find(run, kind, device, path, &unused) && *path &&
             calibration_read_number(path, &saved, &unused) &&
             saved == json_member_number(reply, "value"));
}

bool calibrate_offer_number(struct calibration *run, enum calibration_kind kind, const char *device,
                            double *number, struct error *error)
{
    char key[CALIBRATION_KEY_BYTES], text[32];
    calibration_key(key, kind, device);
    json_t *reply = client_get(run->client, key, error);
    if (!reply)
        return false;
    bool users = is_users_number(run, kind, device, reply);
    snprintf(text, sizeof text, "%.3g", *number);
    *number = users ? json_member_number(reply, "value") : strtod(text, NULL);
    json_decref(reply);
    const struct array array = {1, {1}, &(float){(float)*number}, PIXEL_F32};
    return users ||
           calibrate_save(run, (struct calibrate_file){kind, device, &array, NULL, 0}, error);
}

bool calibrate_drop(struct calibration *run, enum calibration_kind kind, const char *device,
                    struct error *error)
{
    const struct calibration_role *role = &calibration_roles[kind];
    char path[PATH_MAX];
    if (!calibrate_path(run, role->name, device, ".fits", path, error))
        return false;
    json_t *file = calibrate_get(run, role->section, device, role->key, error);
    bool in_use = json_is_string(file) && sets_contain(run->sets, json_string_value(file));
    json_decref(file);
    return !in_use || set_key(run, kind, device, "", error);
}

bool calibrate_commit(struct calibration *run, struct error *error)
{
    if (!*run->fresh)
        return true;
    const char *name = basename(run->fresh);
    drop_all_for_other_boxes(run);
    if (!sets_describe(run->fresh, run->parent, run->saved_steps, true, error) ||
        !sets_make_current(run->sets, name, error))
        return false;
    json_object_set_new(run->results, "set", json_from_text(name));
    if (!run->options.json)
        printf("saved and in use: %s\n", run->fresh);
    memcpy(run->parent, run->fresh, PATH_MAX);
    run->fresh[0] = '\0';
    run->options.name = NULL;
    json_array_clear(run->saved_steps);
    return true;
}
