#include "rtc/parameters/transaction.h"

#include "base/files/calibration.h"
#include "rtc/parameters/joining.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/limits.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/sources.h"

#include <stdlib.h>
#include <string.h>

struct revision *revision_begin(const struct setup *setup, struct error *error)
{
    struct revision *revision = calloc(1, sizeof *revision);
    if (!revision) {
        error_no_memory(error);
        return NULL;
    }
    revision->next.running = true;
    revision->next.geometry = setup->geometry;
    revision->began_with = setup->geometry.hash;
    revision->next.config = config_copy(setup->config, error);
    if (revision->next.config)
        return revision;
    free(revision);
    return NULL;
}

static bool load(struct revision *revision, struct slot slot, struct error *error)
{
    struct setup *next = &revision->next;
    revision->replaced[slot.role][slot.device] = true;
    return slot.role == ROLE_BOXES
               ? sources_load_boxes(next, slot.device, error)
               : sources_read(next, slot, error) && sources_accept(next, slot, error);
}

bool revision_set(struct revision *revision, const struct config_change *change,
                  struct error *error)
{
    struct config *config = revision->next.config;
    if (!change->value.unset && !sensors_check_key(&revision->next, change->key, error))
        return error_prefix(error, "%s: ", change->name);
    config_commit(config, change);
    struct slot slot = slot_find(config, change->name);
    return slot.role == ROLES || load(revision, slot, error);
}

/* Whether the file lies in some calibration set. */
static bool is_of_a_set(const struct config *config, const char *path)
{
    const char *named = config_text(config, "service.calibration");
    char sets[PATH_MAX];
    const char *const folders[] = {named, realpath(named, sets) ? sets : named};
    for (size_t i = 0; path && i < COUNT_OF(folders); i++)
        if (!strncmp(path, folders[i], strlen(folders[i])) && path[strlen(folders[i])] == '/')
            return true;
    return false;
}

static bool load_from_set(struct revision *revision, struct slot slot, struct error *error)
{
    struct config *config = revision->next.config;
    struct config_name key = slot_key(config, slot);
    char path[PATH_MAX];
    if (sources_set_has(&revision->next, slot, path))
        sources_name_file(config, slot, path);
    else if (!sources_in_sets(slot.role) || !is_of_a_set(config, config_text(config, key.text)))
        return true;
    else if (!config_revert(config, key.text, error))
        return false;
    return load(revision, slot, error);
}

bool revision_load_set(struct revision *revision, struct error *error)
{
    struct setup *next = &revision->next;
    revision->loads_set = true;
    sources_current_set(next->config, next->set_folder);
    if (!sources_check_current(next->config, error) ||
        !calibration_check_set(next->set_folder, error))
        return false;
    FOR_EACH_SLOT (slot, next->config)
        if (!load_from_set(revision, slot, error))
            return false;
    return sources_take_numbers(next, error);
}

bool revision_replaces(const struct revision *revision, enum array_role role)
{
    return memchr(revision->replaced[role], true, sizeof revision->replaced[role]);
}

static enum turn turn_of(const struct config *config, const struct config_key *key)
{
    if (key->type == CONFIG_ARRAY)
        return role_row(slot_find(config, CONFIG_KEY(key->section, key->name)).role)->turn;
    if (laws_own_key(key))
        return TURN_MATRIX;
    return key->of_driver                                  ? TURN_CAMERA
           : config_kind_of(key->section) == CONFIG_SENSOR ? TURN_SENSOR
                                                           : TURN_SETTINGS;
}

bool revision_needs_turn(const struct revision *revision, enum turn turn)
{
    const struct config *config = revision->next.config;
    size_t count;
    const struct config_key *keys = config_all_keys(config, &count);
    for (size_t i = 0; i < count; i++)
        if (config_is_fresh(config, &keys[i]) && turn_of(config, &keys[i]) == turn)
            return true;
    return false;
}

bool revision_moves_boxes(const struct revision *revision)
{
    return revision_replaces(revision, ROLE_BOXES) &&
           strcmp(revision->began_with.text, revision->next.geometry.hash.text) != 0;
}

static bool is_for_boxes(const struct setup *setup, struct slot slot)
{
    return role_has_side(slot.role, SIDE_SLOPES) || setup->stamped[slot.role][slot.device];
}

static bool counts_on_boxes(const struct revision *revision)
{
    FOR_EACH_SLOT (slot, revision->next.config)
        if (revision->replaced[slot.role][slot.device] &&
            (slot.role == ROLE_BOXES || is_for_boxes(&revision->next, slot)))
            return true;
    return false;
}

static bool is_outdated(const struct revision *revision, const struct setup *setup,
                        struct slot slot)
{
    const struct sensor_span *old = &setup->geometry.sensors[slot.device];
    const struct sensor_span *new = &revision->next.geometry.sensors[slot.device];
    return revision_moves_boxes(revision) && is_for_boxes(setup, slot) &&
           (role_owner(slot.role) != CONFIG_SENSOR || strcmp(old->hash.text, new->hash.text) != 0);
}

/* An array, with what its file said of itself. */
static void copy_slot(struct setup *to, struct setup *from, struct slot slot)
{
    *setup_array(to, slot) = *setup_array(from, slot);
    to->stamped[slot.role][slot.device] = from->stamped[slot.role][slot.device];
    to->identities[slot.role] = from->identities[slot.role];
    if (slot.role == ROLE_MODE_GAINS)
        to->tuned_gain = from->tuned_gain;
    if (slot.role == ROLE_DARK)
        memcpy(to->dark_settings[slot.device], from->dark_settings[slot.device],
               DARK_SETTINGS_BYTES);
}

bool revision_catch_up(struct revision *revision, struct setup *setup, struct error *error)
{
    struct setup *next = &revision->next;
    if (strcmp(revision->began_with.text, setup->geometry.hash.text) != 0) {
        if (counts_on_boxes(revision))
            return error_runtime(error, "another client has changed the boxes meanwhile");
        next->geometry = setup->geometry;
    }
    config_catch_up(next->config, setup->config);
    next->devices = setup->devices;
    for (enum array_role role = 0; role < ROLES; role++)
        if (role_owner(role) != CONFIG_KINDS)
            next->arrays[role] = setup->arrays[role];
    FOR_EACH_SLOT (slot, next->config) {
        bool *replaced = &revision->replaced[slot.role][slot.device];
        if (!*replaced && is_outdated(revision, setup, slot)) {
            sources_name_file(next->config, slot, "");
            *replaced = true;
        }
        if (!*replaced)
            copy_slot(next, setup, slot);
    }
    return true;
}

static bool rejoin(struct revision *revision, enum array_role role, struct error *error)
{
    for (enum array_role source = 0; source < ROLES; source++)
        revision->rejoined[role] |=
            joining_depends(role, source) && revision_replaces(revision, source);
    if (!revision->rejoined[role])
        return true;
    revision->next.arrays[role] = (struct array){0};
    return joining_make(&revision->next, role, error);
}

static bool touches_law(const struct revision *revision)
{
    return revision_moves_boxes(revision) || revision_needs_turn(revision, TURN_MATRIX);
}

static bool complete_law(struct revision *revision, struct error *error)
{
    bool recalled[ROLES] = {0};
    bool complete = !touches_law(revision) || laws_complete(&revision->next, recalled, error);
    for (enum array_role role = 0; role < ROLES; role++)
        revision->replaced[role][0] |= recalled[role];
    return complete;
}

bool revision_complete(struct revision *revision, struct error *error)
{
    for (enum array_role role = 0; role < ROLES; role++)
        if (!rejoin(revision, role, error))
            return false;
    if (revision->rejoined[ROLE_PARK] && !limits_check_shapes(&revision->next, error))
        return false;
    return complete_law(revision, error) &&
           (!revision_moves_boxes(revision) || joining_boxes(&revision->next, error));
}

/* The old arrays go to the revision, to be freed with it outside the lock. */
void revision_commit(struct revision *revision, struct setup *setup)
{
    struct setup *next = &revision->next;
    bool new_law = touches_law(revision);
    config_merge(setup->config, next->config);
    FOR_EACH_SLOT (slot, next->config) {
        if (!revision->replaced[slot.role][slot.device])
            continue;
        struct array old = *setup_array(setup, slot);
        copy_slot(setup, next, slot);
        *setup_array(next, slot) = old;
    }
    for (enum array_role role = 0; role < ROLES; role++) {
        if (!revision->rejoined[role])
            continue;
        struct array old = setup->arrays[role];
        setup->arrays[role] = next->arrays[role];
        next->arrays[role] = old;
    }
    for (enum array_role role = 0; new_law && role < ROLES; role++)
        if (!laws_hold(setup, role)) {
            revision->spent[role] = setup->arrays[role];
            setup->arrays[role] = (struct array){0};
        }
    if (revision->loads_set)
        memcpy(setup->set_folder, next->set_folder, sizeof setup->set_folder);
    if (revision_moves_boxes(revision)) {
        struct box *old = setup->boxes;
        setup->geometry = next->geometry;
        setup->boxes = next->boxes;
        next->boxes = old;
    }
}

void revision_free(struct revision *revision)
{
    if (!revision)
        return;
    struct setup *next = &revision->next;
    FOR_EACH_SLOT (slot, next->config)
        if (revision->replaced[slot.role][slot.device])
            array_free(setup_array(next, slot));
    for (enum array_role role = 0; role < ROLES; role++) {
        if (revision->rejoined[role])
            array_free(&next->arrays[role]);
        array_free(&revision->spent[role]);
    }
    free(next->boxes);
    config_free(next->config);
    free(revision);
}
