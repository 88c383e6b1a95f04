/* Puts a run's files into use, and its set in the place of the current one. */
#include "base/core/log.h"
#include "base/layout/box_table.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool set_key(struct calibration *run, enum calibration_kind kind, const char *device,
                    const char *value, struct error *error)
{
    char key[CALIBRATION_KEY_BYTES];
    calibration_key(key, kind, device);
    return client_succeeded(client_set(run->client, key, value, error));
}

static bool is_made_again(const struct calibration *run, enum calibration_kind kind)
{
    return run->in_all && kind != CALIBRATION_SLOPE_OFFSETS && kind != CALIBRATION_MODE_GAINS &&
           kind != CALIBRATION_MODE_LEAKS && kind != CALIBRATION_FILTER &&
           kind != CALIBRATION_PREDICTION;
}

/* The older set keeps them. */
static void drop_if_for_other_boxes(struct calibration *run, enum calibration_kind kind,
                                    const char *device)
{
    char path[PATH_MAX];
    if (!calibration_roles[kind].needs_geometry ||
        !calibration_path(path, run->fresh, kind, device) ||
        calibration_check(path, calibrate_geometry(run, kind, device), &(struct error){0}))
        return;
    unlink(path);
    if (!is_made_again(run, kind))
        log_warning("%s was made for other boxes, and stays behind in the old set", basename(path));
}

static void drop_all_for_other_boxes(struct calibration *run)
{
    for (enum calibration_kind kind = 0; kind < CALIBRATION_KINDS; kind++) {
        bool of_sensor = strcmp(calibration_roles[kind].section, "sensor") == 0;
        for (int i = 0; i < (of_sensor ? run->layout.sensor_count : 1); i++)
            drop_if_for_other_boxes(run, kind, of_sensor ? run->layout.sensors[i].name : "");
    }
}

/* New boxes also renew the reader, the size and the devices. */
static bool use(struct calibration *run, enum calibration_kind kind, const char *device,
                struct error *error)
{
    char path[PATH_MAX], text[32];
    double number = 0;
    bool is_number = calibration_roles[kind].is_number;
    if (!calibrate_find(run, kind, device, path, error) ||
        (is_number && !calibration_read_number(run->fresh, kind, device, &number, error)))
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
           use(run, file.kind, file.device ? file.device : "", error);
}

bool calibrate_offer(struct calibration *run, struct calibrate_file file, struct error *error)
{
    const struct calibration_role *role = &calibration_roles[file.kind];
    char path[PATH_MAX];
    if (!calibrate_get_file(run, role->section, file.device, role->key, path, error))
        return false;
    return (*path && !sets_contain(run->sets, path)) || calibrate_save(run, file, error);
}

/* One that equals the set's was put there by an earlier calibration. */
static bool is_users_number(const struct calibration *run, enum calibration_kind kind,
                            const char *device, const json_t *reply)
{
    struct error unused;
    double saved;
    const char *source = json_member_text(reply, "source");
    if (json_is_null(json_object_get(reply, "value")))
        return false;
    if (strcmp(source, "later") != 0)
        return strcmp(source, "configuration") == 0;
    return !(calibration_read_number(*run->fresh ? run->fresh : run->source, kind, device, &saved,
                                     &unused) &&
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
    return users || (calibrate_write_number(run, kind, device, *number, error) &&
                     use(run, kind, device, error));
}

static bool drop(struct calibration *run, enum calibration_kind kind, const char *device,
                 struct error *error)
{
    const struct calibration_role *role = &calibration_roles[kind];
    char path[PATH_MAX];
    if (!calibrate_path(run, role->name, device, ".fits", path, error) ||
        !calibrate_get_file(run, role->section, device, role->key, path, error))
        return false;
    return !*path || !sets_contain(run->sets, path) || set_key(run, kind, device, "", error);
}

/* The modes' gains and leaks are tuned together. */
bool calibrate_drop(struct calibration *run, enum calibration_kind kind, const char *device,
                    struct error *error)
{
    return drop(run, kind, device, error) &&
           (kind != CALIBRATION_MODE_GAINS || drop(run, CALIBRATION_MODE_LEAKS, device, error));
}

bool calibrate_stage(struct calibration *run, struct calibrate_file file, json_t *values,
                     struct error *error)
{
    char key[CALIBRATION_KEY_BYTES], path[PATH_MAX];
    bool drops = !file.array || !file.array->values;
    calibration_key(key, file.kind, "");
    if (drops ? !calibrate_path(run, calibration_roles[file.kind].name, "", ".fits", path, error)
              : !calibrate_write(run, file, error) ||
                    !calibrate_find(run, file.kind, "", path, error))
        return false;
    json_object_set_new(values, key, json_from_text(drops ? "" : path));
    return true;
}

static bool file_holds(const char *path, const struct array *boxes)
{
    struct array saved = {0};
    size_t count = array_count(boxes);
    bool same = *path && array_read(&saved, path, count, &(struct error){0}) &&
                array_count(&saved) == count;
    for (size_t i = 0; same && i < count; i++)
        same = saved.values[i] == boxes->values[i];
    array_free(&saved);
    return same;
}

/* Boxes from `aortc ctl set` would be gone at the next start, and the set of no use without. The
 * configuration's need no copy, but the set must not hold others. */
static bool keep_boxes(struct calibration *run, const struct layout_sensor *sensor,
                       struct error *error)
{
    char key[CALIBRATION_KEY_BYTES], path[PATH_MAX];
    calibration_key(key, CALIBRATION_BOXES, sensor->name);
    json_t *reply = client_get(run->client, key, error);
    const char *in_use = json_member_text(reply, "value");
    bool done = reply,
         configured = !*in_use || (!sets_contain(run->sets, in_use) &&
                                   strcmp(json_member_text(reply, "source"), "configuration") == 0);
    json_decref(reply);
    if (!done || !sensor->box_count)
        return done;
    const struct array_card format = {CARD_FORMAT, "version of the calibration format",
                                      .number = CALIBRATION_FORMAT};
    struct array boxes = {0};
    done = box_table(&boxes, sensor->boxes, sensor->box_count, error) &&
           calibrate_find(run, CALIBRATION_BOXES, sensor->name, path, error);
    if (done && !file_holds(path, &boxes)) /* the table and the picture are of other boxes too */
        done = calibrate_path(run, "boxes", sensor->name, ".txt", path, error) &&
               calibrate_path(run, "boxes", sensor->name, ".png", path, error) &&
               calibrate_path(run, "boxes", sensor->name, ".fits", path, error) &&
               (configured || array_write(&boxes, path, &format, 1, error));
    array_free(&boxes);
    return done;
}

bool calibrate_commit(struct calibration *run, struct error *error)
{
    if (!*run->fresh)
        return true;
    const char *name = basename(run->fresh);
    for (int i = 0; i < run->layout.sensor_count; i++)
        if (!keep_boxes(run, &run->layout.sensors[i], error))
            return false;
    drop_all_for_other_boxes(run);
    if (!sets_describe(run->fresh, run->parent, run->saved_steps, true, error) ||
        !sets_note_replaced(run->sets, run->client, run->before, error) ||
        !sets_make_current(run->sets, name, error))
        return false;
    json_object_set_new(run->results, "set", json_from_text(name));
    if (!run->options.json)
        printf("saved and in use: %s\n", run->fresh);
    memcpy(run->parent, run->fresh, PATH_MAX);
    memcpy(run->source, run->fresh, PATH_MAX);
    run->fresh[0] = '\0';
    run->options.name = NULL;
    json_array_clear(run->saved_steps);
    return true;
}
