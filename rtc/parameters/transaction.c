#include "rtc/parameters/transaction.h"

#include "rtc/parameters/joining.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/limits.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/optical_gains.h"
#include "rtc/parameters/sharing.h"
#include "rtc/parameters/sources.h"

#include <stdlib.h>
#include <string.h>

struct transaction *transaction_begin(const struct setup *setup, struct error *error)
{
    struct transaction *transaction = calloc(1, sizeof *transaction);
    if (!transaction) {
        error_no_memory(error);
        return NULL;
    }
    transaction->next.running = true;
    transaction->next.geometry = setup->geometry;
    transaction->began_with = setup->geometry.hash;
    transaction->was_pol = config_integer(setup->config, "control.law") == LAW_POL;
    FOR_EACH_PARAMETER (id, setup->config)
        transaction->were_in_memory[id.kind][id.device] =
            setup->notes[id.kind][id.device].from_memory;
    transaction->next.config = config_copy(setup->config, error);
    if (transaction->next.config)
        return transaction;
    free(transaction);
    return NULL;
}

bool transaction_replaces(const struct transaction *transaction, enum parameter_kind kind)
{
    return memchr(transaction->replaced[kind], true, sizeof transaction->replaced[kind]);
}

bool transaction_changes_law(const struct transaction *transaction)
{
    const struct config *config = transaction->next.config;
    return config_is_fresh(config, config_find(config, "control.law", &(struct error){0}));
}

enum update_lock transaction_lock_of(const struct config_key *key)
{
    if (strcmp(key->name, "offload_matrix") == 0) /* the routes also read control.interaction */
        return LOCK_MATRIX;
    if (key->type == CONFIG_ARRAY &&
        (config_kind_of(key->section) == CONFIG_MIRROR || !strcmp(key->section, "offset")))
        return LOCK_SHAPES;
    if (laws_own_key(key))
        return LOCK_MATRIX;
    return key->of_driver                                  ? LOCK_CAMERA
           : config_kind_of(key->section) == CONFIG_SENSOR ? LOCK_SENSOR
                                                           : LOCK_SETTINGS;
}

bool transaction_needs_lock(const struct transaction *transaction, enum update_lock lock)
{
    const struct config *config = transaction->next.config;
    size_t count;
    const struct config_key *keys = config_all_keys(config, &count);
    for (size_t i = 0; i < count; i++)
        if (config_is_fresh(config, &keys[i]) && transaction_lock_of(&keys[i]) == lock)
            return true;
    /* Optical gains scale the slope offsets, and which gains are stable depends on the law. */
    return (lock == LOCK_SENSOR && transaction_replaces(transaction, PARAMETER_OPTICAL_GAINS)) ||
           (lock == LOCK_SHAPES && transaction->offset_count > 0) ||
           (lock == LOCK_SETTINGS && transaction_changes_law(transaction));
}

bool transaction_moves_boxes(const struct transaction *transaction)
{
    return transaction_replaces(transaction, PARAMETER_BOXES) &&
           strcmp(transaction->began_with.text, transaction->next.geometry.hash.text) != 0;
}

static bool is_for_boxes(const struct setup *setup, struct parameter_id id)
{
    return parameter_has_side(id.kind, SIDE_SLOPES) || setup->notes[id.kind][id.device].stamped;
}

static bool counts_on_boxes(const struct transaction *transaction)
{
    FOR_EACH_PARAMETER (id, transaction->next.config)
        if (transaction->replaced[id.kind][id.device] &&
            (id.kind == PARAMETER_BOXES || is_for_boxes(&transaction->next, id)))
            return true;
    return false;
}

static bool is_outdated(const struct transaction *transaction, const struct setup *setup,
                        struct parameter_id id)
{
    const struct sensor_span *old = &setup->geometry.sensors[id.device];
    const struct sensor_span *new = &transaction->next.geometry.sensors[id.device];
    return transaction_moves_boxes(transaction) && is_for_boxes(setup, id) &&
           (parameter_owner(id.kind) != CONFIG_SENSOR ||
            strcmp(old->hash.text, new->hash.text) != 0);
}

/* An array, with what its file said of itself. */
static void copy_parameter(struct setup *to, struct setup *from, struct parameter_id id)
{
    *setup_array(to, id) = *setup_array(from, id);
    to->notes[id.kind][id.device] = from->notes[id.kind][id.device];
    if (id.kind == PARAMETER_MODE_GAINS)
        to->tuned_gain = from->tuned_gain;
    if (id.kind == PARAMETER_DARK)
        memcpy(to->dark_settings[id.device], from->dark_settings[id.device], DARK_SETTINGS_BYTES);
}

static bool place_offset(struct transaction *transaction, struct new_offset *offset,
                         struct error *error)
{
    struct setup *next = &transaction->next;
    int channel;
    if (!config_place_offset(next->config, &offset->change, &channel, error))
        return false;
    if (channel < 0)
        return true;
    config_commit(next->config, &offset->change);
    next->arrays[PARAMETER_OFFSET + channel] = offset->shape;
    next->notes[PARAMETER_OFFSET + channel][0].from_memory = offset->from_memory;
    transaction->replaced[PARAMETER_OFFSET + channel][0] = true;
    offset->shape = (struct array){0};
    return true;
}

/* Those that are taken away come first, and so make room. */
static bool place_offsets(struct transaction *transaction, struct error *error)
{
    for (int adding = 0; adding < 2; adding++)
        for (size_t i = 0; i < transaction->offset_count; i++) {
            struct new_offset *offset = &transaction->offsets[i];
            if ((*offset->change.value.text != 0) == adding &&
                !place_offset(transaction, offset, error))
                return false;
        }
    return true;
}

bool transaction_catch_up(struct transaction *transaction, struct setup *setup, struct error *error)
{
    struct setup *next = &transaction->next;
    if (strcmp(transaction->began_with.text, setup->geometry.hash.text) != 0) {
        if (counts_on_boxes(transaction))
            return error_runtime(error, "another client has changed the boxes meanwhile");
        next->geometry = setup->geometry;
    }
    config_catch_up(next->config, setup->config);
    if (!place_offsets(transaction, error))
        return false;
    next->devices = setup->devices;
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++)
        if (parameter_owner(kind) != CONFIG_KINDS)
            next->arrays[kind] = setup->arrays[kind];
    FOR_EACH_PARAMETER (id, next->config) {
        bool *replaced = &transaction->replaced[id.kind][id.device];
        if (!*replaced && is_outdated(transaction, setup, id)) {
            sources_name_file(next->config, id, "");
            *replaced = true;
        }
        if (!*replaced)
            copy_parameter(next, setup, id);
    }
    bool shared = true;
    for (size_t i = 0; i < COUNT_OF(optical_gains_sources); i++) {
        enum parameter_kind kind = optical_gains_sources[i];
        shared &= sharing_copy(&transaction->shared[kind], &setup->arrays[kind], error);
    }
    return shared;
}

static bool rejoin(struct transaction *transaction, enum parameter_kind kind, struct error *error)
{
    for (enum parameter_kind source = 0; source < PARAMETER_KINDS; source++)
        transaction->rejoined[kind] |=
            joining_depends(kind, source) && transaction_replaces(transaction, source);
    if (!transaction->rejoined[kind])
        return true;
    transaction->next.arrays[kind] = (struct array){0};
    return joining_make(&transaction->next, kind, error);
}

static bool touches_law(const struct transaction *transaction)
{
    return transaction_moves_boxes(transaction) || transaction_needs_lock(transaction, LOCK_MATRIX);
}

static bool complete_law(struct transaction *transaction, struct error *error)
{
    bool recalled[PARAMETER_KINDS] = {0};
    bool complete = !touches_law(transaction) || laws_complete(&transaction->next, recalled, error);
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++)
        transaction->replaced[kind][0] |= recalled[kind];
    return complete;
}

bool transaction_complete(struct transaction *transaction, struct error *error)
{
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++)
        if (!rejoin(transaction, kind, error))
            return false;
    if (transaction->rejoined[PARAMETER_PARK] && !limits_check_shapes(&transaction->next, error))
        return false;
    if (transaction_replaces(transaction, PARAMETER_OFFLOAD_MATRIX) &&
        !offloads_check(&transaction->next, error))
        return false;
    return complete_law(transaction, error) &&
           (!transaction->rejoined[PARAMETER_REFERENCE] ||
            optical_gains_correct_reference(&transaction->next, error)) &&
           (!transaction_moves_boxes(transaction) || joining_boxes(&transaction->next, error));
}

/* The old arrays go to the transaction, to be freed with it outside the lock. */
void transaction_commit(struct transaction *transaction, struct setup *setup,
                        struct config_stamp stamp)
{
    struct setup *next = &transaction->next;
    bool new_law = touches_law(transaction);
    config_merge(setup->config, next->config, stamp);
    FOR_EACH_PARAMETER (id, next->config) {
        if (!transaction->replaced[id.kind][id.device])
            continue;
        struct array old = *setup_array(setup, id);
        copy_parameter(setup, next, id);
        *setup_array(next, id) = old;
    }
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++) {
        if (!transaction->rejoined[kind])
            continue;
        struct array old = setup->arrays[kind];
        setup->arrays[kind] = next->arrays[kind];
        next->arrays[kind] = old;
    }
    for (enum parameter_kind kind = 0; new_law && kind < PARAMETER_KINDS; kind++)
        if (!laws_hold(setup, kind)) {
            transaction->spent[kind] = setup->arrays[kind];
            setup->arrays[kind] = (struct array){0};
        }
    if (transaction->loads_set)
        memcpy(setup->set_folder, next->set_folder, sizeof setup->set_folder);
    if (transaction_moves_boxes(transaction)) {
        struct box *old = setup->boxes;
        setup->geometry = next->geometry;
        setup->boxes = next->boxes;
        next->boxes = old;
    }
}

void transaction_free(struct transaction *transaction)
{
    if (!transaction)
        return;
    struct setup *next = &transaction->next;
    FOR_EACH_PARAMETER (id, next->config)
        if (transaction->replaced[id.kind][id.device])
            sharing_free(setup_array(next, id));
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++) {
        if (transaction->rejoined[kind])
            sharing_free(&next->arrays[kind]);
        sharing_free(&transaction->spent[kind]);
        sharing_free(&transaction->shared[kind]);
    }
    for (size_t i = 0; i < transaction->offset_count; i++)
        sharing_free(&transaction->offsets[i].shape);
    free(next->boxes);
    config_free(next->config);
    free(transaction);
}
