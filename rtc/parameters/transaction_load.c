/* A transaction's new values, from a request or a calibration set, and the old ones that go. */
#include "base/files/calibration.h"
#include "rtc/parameters/array_files.h"
#include "rtc/parameters/method.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/source_files.h"
#include "rtc/parameters/sources.h"
#include "rtc/parameters/transaction.h"

#include <string.h>

static bool load(struct transaction *transaction, struct parameter_id id, struct error *error)
{
    struct setup *next = &transaction->next;
    transaction->replaced[id.kind][id.device] = true;
    return id.kind == PARAMETER_BOXES
               ? source_files_load_boxes(next, id.device, error)
               : source_files_read(next, id, error) && source_files_accept(next, id, error);
}

static bool hold_offset(struct transaction *transaction, const struct config_change *change,
                        const struct array *array, struct error *error)
{
    if (transaction->offset_count == COUNT_OF(transaction->offsets))
        return error_input(error, "there is room for %d offsets", MAX_OFFSETS);
    struct new_offset *offset = &transaction->offsets[transaction->offset_count++];
    const char *path = array ? "the array" : change->value.text;
    *offset = (struct new_offset){*change, .from_memory = array};
    return !*path || ((array ? arrays_copy(&offset->shape, array, PARAMETER_OFFSET, error)
                             : arrays_read(&offset->shape, path, PARAMETER_OFFSET, error)) &&
                      arrays_fit(&offset->shape, path, (struct parameter_id){PARAMETER_OFFSET, 0},
                                 &transaction->next.geometry, error));
}

bool transaction_set(struct transaction *transaction, const struct config_change *change,
                     const struct array *array, struct error *error)
{
    struct setup *next = &transaction->next;
    if (strcmp(change->key->section, "offset") == 0)
        return hold_offset(transaction, change, array, error);
    if (!change->value.unset && !sensors_check_key(next, change->key, error))
        return false;
    config_commit(next->config, change);
    struct parameter_id id = parameter_find(next->config, change->name);
    if (id.kind == PARAMETER_KINDS)
        return true;
    transaction->replaced[id.kind][id.device] = true;
    next->notes[id.kind][id.device].from_memory = array;
    return !array || arrays_copy(setup_array(next, id), array, id.kind, error);
}

/* Whether the array is a calibration set's, or a task's: no user has chosen it. */
static bool is_of_a_set(const struct transaction *transaction, struct parameter_id id)
{
    const struct config *config = transaction->next.config;
    struct config_name key = parameter_key(config, id);
    if (transaction->were_in_memory[id.kind][id.device])
        return config_stamp(config, key.text).by_task;
    const char *path = config_text(config, key.text);
    return path && (calibration_is_of_a_set(config_text(config, "service.calibration"), path) ||
                    array_files_include(path));
}

static void drop_unless_users(struct transaction *transaction, enum parameter_kind kind)
{
    struct parameter_id id = {kind, 0};
    if (transaction->replaced[kind][0] || !is_of_a_set(transaction, id))
        return;
    sources_name_file(transaction->next.config, id, "");
    transaction->replaced[kind][0] = true;
}

/* A predictor would be a quite different loop under another law, and gains that were tuned under
 * pol, which allows for the delay, would make it ring. */
static void drop_tuning_of_pol(struct transaction *transaction)
{
    const struct config *config = transaction->next.config;
    if (!transaction_changes_law(transaction) || config_integer(config, "control.law") == LAW_POL)
        return;
    drop_unless_users(transaction, PARAMETER_FILTER);
    if (transaction->was_pol && config_stamp(config, "control.mode_gains").revision >=
                                    config_stamp(config, "control.law").revision)
        drop_unless_users(transaction, PARAMETER_MODE_GAINS);
}

/* No set holds what tasks measure of the night, and it suits only the calibration of that time. */
static void drop_measured(struct transaction *transaction)
{
    static const enum parameter_kind kinds[] = {PARAMETER_OPTICAL_GAINS, PARAMETER_VIBRATIONS};
    bool recalibrated = transaction->loads_set ||
                        transaction_replaces(transaction, PARAMETER_MODES) ||
                        transaction_replaces(transaction, PARAMETER_INTERACTION);
    for (size_t i = 0; recalibrated && !transaction->by_task && i < COUNT_OF(kinds); i++)
        if (transaction->were_in_memory[kinds[i]][0])
            drop_unless_users(transaction, kinds[i]);
}

bool transaction_load(struct transaction *transaction, struct error *error)
{
    drop_tuning_of_pol(transaction);
    drop_measured(transaction);
    FOR_EACH_PARAMETER (id, transaction->next.config)
        if (transaction->replaced[id.kind][id.device] && !load(transaction, id, error))
            return false;
    return true;
}

static bool load_from_set(struct transaction *transaction, struct parameter_id id,
                          struct error *error)
{
    struct config *config = transaction->next.config;
    struct config_name key = parameter_key(config, id);
    char path[PATH_MAX];
    if (sources_set_has(&transaction->next, id, path))
        sources_name_file(config, id, path);
    else if (!sources_in_sets(id.kind) || !is_of_a_set(transaction, id))
        return true;
    else if (!config_revert(config, key.text, error))
        return false;
    return load(transaction, id, error);
}

bool transaction_load_set(struct transaction *transaction, struct error *error)
{
    struct setup *next = &transaction->next;
    transaction->loads_set = true;
    sources_current_set(next->config, next->set_folder);
    if (!sources_check_current(next->config, error) ||
        !calibration_check_set(next->set_folder, error))
        return false;
    FOR_EACH_PARAMETER (id, next->config)
        if (!load_from_set(transaction, id, error) ||
            (id.kind == PARAMETER_MATRIX && !method_follow_matrix(next->config, error)))
            return false;
    drop_measured(transaction);
    return sources_take_numbers(next, error);
}
