/* aortc calibrate list, use and rollback. */
#include "base/core/common.h"
#include "base/core/log.h"
#include "tools/calibrate/sets.h"
#include "tools/client.h"
#include "tools/options.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char sets_summary[] =
    "  list          The calibration sets, oldest first\n"
    "  use NAME      Make one current, and load it\n"
    "  rollback      Go back to the set that the current one was made from\n";

struct request {
    const char *socket, *folder, *name;
    bool json;
    struct client *client; /* NULL with --folder */
    char sets[PATH_MAX], current[PATH_MAX];
};

static bool is_set(const struct request *request, const char *name, char set[PATH_MAX])
{
    struct stat about;
    return *name != '.' && strcmp(name, CALIBRATION_CURRENT) != 0 &&
           snprintf(set, PATH_MAX, "%s/%s", request->sets, name) < PATH_MAX &&
           stat(set, &about) == 0 && S_ISDIR(about.st_mode);
}

static void insert_by_date(json_t *list, json_t *entry)
{
    size_t place = json_array_size(list);
    while (place && sets_is_older(entry, json_array_get(list, place - 1)))
        place--;
    json_array_insert_new(list, place, entry);
}

static void print_entry(const json_t *entry)
{
    printf("%c %-24s %s ", json_is_true(json_object_get(entry, "current")) ? '*' : ' ',
           json_member_text(entry, "name"), json_member_text(entry, "date"));
    size_t i;
    const json_t *step;
    json_array_foreach (json_object_get(entry, "steps"), i, step)
        printf(" %s", json_is_string(step) ? json_string_value(step) : "?");
    puts(json_is_true(json_object_get(entry, "finished")) ? "" : " (unfinished)");
}

static void print_list(const struct request *request, json_t *list)
{
    if (request->json) {
        json_t *reply = json_pack("{sosO}", "folder", json_from_text(request->sets), "sets", list);
        json_print(reply);
        json_decref(reply);
        return;
    }
    size_t count = json_array_size(list);
    printf("%zu set%s in %s\n", count, count == 1 ? "" : "s", request->sets);
    for (size_t i = 0; i < count; i++)
        print_entry(json_array_get(list, i));
}

static bool list_sets(struct request *request, struct error *error)
{
    struct dirent **names = NULL;
    int count = scandir(request->sets, &names, NULL, versionsort);
    if (count < 0 && (errno != ENOENT || request->folder))
        return error_input(error, "cannot read %s: %m", request->sets);
    json_t *list = json_array();
    for (int i = 0; i < count; free(names[i++])) {
        char set[PATH_MAX], real[PATH_MAX];
        const char *name = names[i]->d_name;
        if (!is_set(request, name, set))
            continue;
        json_t *entry = sets_description(set);
        json_object_set_new(entry, "name", json_from_text(name));
        json_object_set_new(
            entry, "current",
            json_boolean(realpath(set, real) && strcmp(real, request->current) == 0));
        insert_by_date(list, entry);
    }
    free(names);
    print_list(request, list);
    json_decref(list);
    return true;
}

/* To the very text that it had: a link made by hand may lead out of the folder. */
static void restore_link(const char *sets, const char *link, const char *target)
{
    if (*target)
        sets_make_current(sets, target, &(struct error){0});
    else
        unlink(link);
}

/* The configuration may have lost its flat since the set was made. */
static void warn_of_flats_left(const char *old_set, const char *set)
{
    const char *flat = calibration_roles[CALIBRATION_FLAT].name;
    DIR *folder = opendir(old_set);
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        char path[PATH_MAX];
        if (strncmp(file->d_name, flat, strlen(flat)) == 0 && file->d_name[strlen(flat)] == '.' &&
            snprintf(path, sizeof path, "%s/%s", set, file->d_name) < PATH_MAX &&
            access(path, F_OK) != 0)
            log_warning("the set %s has no %s; without a flat in the configuration, the mirror's "
                        "is zeros, or a real mirror is refused",
                        basename(set), file->d_name);
    }
    if (folder)
        closedir(folder);
}

static bool switch_to(struct request *request, const char *name, struct error *error)
{
    char set[PATH_MAX], link[PATH_MAX + sizeof CALIBRATION_CURRENT], before[PATH_MAX] = "";
    if (strchr(name, '/') || !is_set(request, name, set))
        return error_input(error, "there is no set \"%s\" in %s; `aortc calibrate list` names them",
                           name, request->sets);
    snprintf(link, sizeof link, "%s/" CALIBRATION_CURRENT, request->sets);
    if (readlink(link, before, sizeof before - 1) < 0 && errno != ENOENT)
        return error_runtime(error, "cannot read the link %s: %m", link);
    if (!sets_make_current(request->sets, name, error))
        return false;
    json_t *reply =
        request->client ? client_command(request->client, "use_calibration", error) : json_object();
    if (!reply) {
        restore_link(request->sets, link, before);
        return error_prefix(error, "the set %s was refused, and nothing has changed: ", name);
    }
    if (!sets_note_replaced(request->sets, request->client, NULL, error)) {
        json_decref(reply);
        return error_prefix(error, "the set %s is current, but may not outlast a restart: ", name);
    }
    warn_of_flats_left(request->current, set);
    json_object_clear(reply);
    json_object_set_new(reply, "set", json_from_text(name));
    if (request->json)
        json_print(reply);
    else
        printf("%s: %s\n", request->client ? "in use" : "current", set);
    json_decref(reply);
    return true;
}

static bool use_set(struct request *request, struct error *error)
{
    bool again = *request->current && strcmp(request->name, CALIBRATION_CURRENT) == 0;
    return switch_to(request, again ? basename(request->current) : request->name, error);
}

static bool roll_back(struct request *request, struct error *error)
{
    json_t *description = *request->current ? sets_description(request->current) : NULL;
    const char *parent = json_member_text(description, "parent");
    bool done = *parent ? switch_to(request, parent, error)
                        : error_runtime(error, "there is no earlier set to go back to; `aortc "
                                               "calibrate list` shows those that there are");
    json_decref(description);
    return done;
}

static const struct command {
    const char *name;
    bool (*run)(struct request *request, struct error *error);
    struct usage usage;
} commands[] = {
    {"list",
     list_sets,
     {"aortc calibrate list [options]",
      "Lists the calibration sets with their dates (UTC) and steps. A star marks the current one.",
      "aortc calibrate list", .max_operands = 1}},
    {"use",
     use_set,
     {"aortc calibrate use NAME [options]",
      "Makes a set the current one, and has the service load all of it or nothing.",
      "aortc calibrate use tuesday", .max_operands = 2}},
    {"rollback",
     roll_back,
     {"aortc calibrate rollback [options]",
      "Goes back to the set that the current one was made from. No set is deleted.",
      "aortc calibrate rollback", .max_operands = 1}},
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

bool sets_has_command(const char *name)
{
    return find_command(name);
}

static bool find_sets(struct request *request, struct error *error)
{
    if (request->folder)
        return realpath(request->folder, request->sets) ||
               error_input(error, "--folder %s: %m", request->folder);
    request->client = client_connect(request->socket, error);
    json_t *status = request->client ? client_command(request->client, "status", error) : NULL;
    if (status)
        sets_folder_of(status, request->sets);
    json_decref(status);
    return status;
}

static bool carry_out(const struct command *command, struct request *request, struct error *error)
{
    bool changes = command->run != list_sets;
    int claim = changes ? sets_claim(request->sets, error) : -1;
    bool done = !changes || (claim >= 0 && sets_adopt(request->sets, error));
    sets_current(request->sets, request->current);
    done = done && command->run(request, error);
    if (claim >= 0)
        close(claim);
    return done;
}

bool sets_command(const char *name, int argc, char **argv, struct error *error)
{
    const struct command *command = find_command(name);
    struct request request = {0};
    const struct command_option options[] = {
        {"folder", "PATH", "Work on this folder of sets, without a service",
         .text = &request.folder},
        option_socket(&request.socket),
        option_json(&request.json),
    };
    struct usage usage = command->usage;
    usage.min_operands = usage.max_operands;
    usage.options = options;
    usage.option_count = COUNT_OF(options);
    struct words words;
    if (!options_parse(&usage, argc, argv, &words, error))
        return false;
    request.name = words.items[words.count - 1];
    bool done = find_sets(&request, error) && carry_out(command, &request, error);
    client_close(request.client);
    return done;
}
