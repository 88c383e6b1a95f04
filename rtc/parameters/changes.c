#include "rtc/parameters/changes.h"

#include "rtc/parameters/array_files.h"
#include "rtc/parameters/method.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* In the fewest digits that give it back. */
static const char *number_text(double number, char room[PATH_MAX])
{
    snprintf(room, PATH_MAX, "%.15g", number);
    if (strtod(room, NULL) != number)
        snprintf(room, PATH_MAX, "%.17g", number);
    return room;
}

static const char *absolute_path(const char *path, struct client_folders folders,
                                 char room[PATH_MAX])
{
    if (!*path || *path == '/')
        return path;
    bool at_home = strncmp(path, "~/", 2) == 0;
    const char *folder = at_home ? folders.home : folders.working;
    return folder && *folder == '/' &&
                   snprintf(room, PATH_MAX, "%s/%s", folder, at_home ? path + 2 : path) < PATH_MAX
               ? room
               : NULL;
}

static bool propose(const struct config *config, const struct change *change,
                    struct client_folders folders, struct config_change *proposed,
                    struct error *error)
{
    const struct config_key *key = config_find(config, change->key, error);
    if (!key)
        return false;
    if (change->array && key->type != CONFIG_ARRAY)
        return error_input(error, "%s: takes no array", change->key);
    char room[PATH_MAX];
    const char *text = change->array  ? array_files_name(config, change->key, room)
                       : change->text ? change->text
                                      : number_text(change->number, room);
    char path[PATH_MAX];
    if (key->live && (key->type == CONFIG_ARRAY || key->type == CONFIG_PATH) &&
        !(text = absolute_path(text, folders, path)))
        return error_input(error, "%s: give the file's absolute path", change->key);
    return config_propose(config, change->key, text, proposed, error);
}

static bool check_company(const struct update *update, size_t index, const struct config_key *key,
                          struct error *error)
{
    for (size_t i = 0; i < index; i++)
        if (strcasecmp(update->changes[i].key, update->changes[index].key) == 0)
            return error_input(error, "is given twice");
    return !key->of_driver || update->count == 1 ||
           error_input(error,
                       "a driver's key must be set by itself, since a device cannot go back");
}

bool changes_propose(struct transaction *transaction, const struct update *update,
                     struct config_change *last, struct error *error)
{
    const struct config *config = transaction->next.config;
    transaction->by_task = update->by_task;
    if (!update->count)
        return error_input(error, "the update has no key to change");
    for (size_t i = 0; i < update->read_count; i++)
        if (!config_find(config, update->read[i], error))
            return false;
    for (size_t i = 0; i < update->count; i++) {
        if (!propose(config, &update->changes[i], update->folders, last, error))
            return false;
        int method = config_integer(config, "control.method");
        if (!check_company(update, i, last->key, error) ||
            !transaction_set(transaction, last, update->changes[i].array, error) ||
            (method != config_integer(config, "control.method") &&
             !method_bring_law(transaction->next.config, error)))
            return error_prefix(error, "%s: ", last->name);
    }
    return transaction_load(transaction, error);
}

bool changes_read_under(const struct config *config, const struct update *update,
                        enum update_lock lock)
{
    for (size_t i = 0; update->since && i < update->read_count; i++) {
        const struct config_key *key = config_find(config, update->read[i], &(struct error){0});
        if (key && key->live && transaction_lock_of(key) == lock)
            return true;
    }
    return false;
}

bool changes_only_read_gains(const struct config *config, const struct update *update)
{
    int read = 0;
    for (size_t i = 0; update->since && i < update->read_count; i++)
        read |= (strcmp(update->read[i], "control.gain") == 0) |
                (strcmp(update->read[i], "control.leak") == 0) << 1;
    for (size_t i = 0; read == 3 && i < update->count; i++) {
        const struct config_key *key =
            config_find(config, update->changes[i].key, &(struct error){0});
        if (!key || transaction_lock_of(key) == LOCK_SETTINGS)
            return false;
    }
    return read == 3;
}

bool changes_check_basis(const struct config *config, const struct update *update,
                         struct error *error)
{
    for (size_t i = 0; update->since && i < update->count + update->read_count; i++) {
        const char *key =
            i < update->count ? update->changes[i].key : update->read[i - update->count];
        struct config_stamp stamp = config_stamp(config, key);
        if (stamp.revision > update->since &&
            (i < update->count || !stamp.by_task || !update->by_task))
            return error_runtime(error, "%s has changed since it was read; read it again", key);
    }
    return true;
}
