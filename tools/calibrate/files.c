/* A run's files: those in use, and those of the new set. */
#include "base/core/date.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"
#include "tools/optics_files.h"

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

bool calibrate_has_saved(const struct calibration *run)
{
    const json_t *last = json_array_get(run->saved_steps, json_array_size(run->saved_steps) - 1);
    return last && strcmp(json_string_value(last), run->step->name) == 0;
}

/* The new set is made only when there is something to put in it. */
static bool begin_set(struct calibration *run, struct error *error)
{
    if (!*run->fresh &&
        !sets_create(run->sets, run->parent, run->source, run->options.name, run->fresh, error))
        return false;
    if (calibrate_has_saved(run))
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
    const char *set = *run->fresh ? run->fresh : run->source;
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

/* An interaction matrix holds for the angles at which the mirrors now stand. */
static bool add_angles(const struct calibration *run, struct array_card *cards, size_t *count,
                       char names[MAX_MIRRORS][CARD_NAME_BYTES], struct error *error)
{
    for (int i = 0; i < run->layout.mirror_count; i++) {
        double degrees = 0;
        if (!calibrate_get_number(run, "mirror", run->layout.mirrors[i].name, "rotation_deg",
                                  &degrees, error))
            return false;
        snprintf(names[i], CARD_NAME_BYTES, CARD_ANGLE, i + 1);
        if (degrees != 0)
            cards[(*count)++] =
                (struct array_card){names[i], "[deg] mirror.rotation_deg", .number = degrees};
    }
    return true;
}

bool calibrate_write(struct calibration *run, struct calibrate_file file, struct error *error)
{
    const struct calibration_role *role = &calibration_roles[file.kind];
    const char *device = file.device ? file.device : "";
    char path[PATH_MAX], names[MAX_MIRRORS][CARD_NAME_BYTES];
    struct date_text date = date_text(DATE_ISO, time(NULL));
    struct array_card cards[COMMON_CARDS + CALIBRATE_MAX_CARDS + MAX_MIRRORS] = {
        {CARD_FORMAT, "version of the calibration format", .number = CALIBRATION_FORMAT},
        {"CALSTEP", "the step that made it", .text = run->step->name},
        {"CALFILE", "what it holds", .text = role->name},
        {"DATE-OBS", "when it was made (UTC)", .text = date.text},
        {CARD_GEOMETRY, "hash of the boxes", .text = calibrate_geometry(run, file.kind, device)},
    };
    size_t count = COMMON_CARDS - !role->needs_geometry;
    assert(file.card_count <= CALIBRATE_MAX_CARDS);
    for (size_t i = 0; i < file.card_count; i++)
        cards[count++] = file.cards[i];
    if ((file.kind == CALIBRATION_INTERACTION && !add_angles(run, cards, &count, names, error)) ||
        !begin_set(run, error) ||
        !(calibration_path(path, run->fresh, file.kind, device) || too_long(error)) ||
        !array_write(file.array, path, cards, count, error))
        return false;
    json_object_set_new(calibrate_results(run, device), "file", json_from_text(path));
    return true;
}

bool calibrate_write_number(struct calibration *run, enum calibration_kind kind, const char *device,
                            double number, struct error *error)
{
    const struct array array = {1, {1}, &(float){(float)number}, PIXEL_F32};
    return calibrate_write(run, (struct calibrate_file){kind, device, .array = &array}, error);
}

bool calibrate_find_interaction(const struct calibration *run, char path[PATH_MAX],
                                struct error *error)
{
    return calibrate_get_file(run, "control", "", "interaction", path, error) &&
           (*path || calibrate_find(run, CALIBRATION_INTERACTION, "", path, error));
}

bool calibrate_read_interaction(const struct calibration *run, bool needed,
                                struct array *interaction, struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_find_interaction(run, path, error))
        return false;
    if (!*path)
        return !needed ||
               error_input(error, "the set has no interaction.fits; run `aortc calibrate "
                                  "interaction` first");
    return optics_read_matrix(interaction, path, run->size.slopes, run->size.actuators,
                              "(slopes, actuators)", error);
}
