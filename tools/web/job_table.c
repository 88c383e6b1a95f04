#include "tools/web/job_table.h"

#include "base/core/date.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_FRAMES "1000"

const char *const job_group_names[GROUPS] = {"calibrate", "record", "sets"};

enum job_group job_find_group(const char *name)
{
    enum job_group group = 0;
    while (group < GROUPS && strcmp(name, job_group_names[group]) != 0)
        group++;
    return group;
}

/* These are the server's to give, or serve to write where the page says. */
static bool is_withheld(const struct command_option *row)
{
    static const char *const names[] = {"socket", "json", "progress", "out"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(row->name, names[i]) == 0)
            return true;
    return strstr(row->help, "--out");
}

static json_t *describe_option(const char *name, const char *value, const char *help)
{
    return json_pack("{ss ss? ss}", "name", name, "value", value, "help", help);
}

static json_t *describe_task(const char *name, enum job_group group, const char *help,
                             json_t *command, json_t *options)
{
    return json_pack("{ss ss ss so so}", "name", name, "group", job_group_names[group], "help",
                     help, "command", command, "options", options);
}

static json_t *describe_step(const struct calibrate_step *step, json_t *command)
{
    struct command_option rows[OPTIONS_MAX];
    json_t *options = json_array();
    for (size_t i = 0, count = calibrate_list_options(step, rows); i < count; i++)
        if (!is_withheld(&rows[i]))
            json_array_append_new(options,
                                  describe_option(rows[i].name, rows[i].value, rows[i].help));
    return describe_task(step->name, GROUP_CALIBRATE, step->summary, command, options);
}

json_t *job_table_describe(void)
{
    json_t *tasks = json_array();
    const struct calibrate_step *step;
    for (size_t i = 0; (step = calibrate_step_at(i)); i++)
        json_array_append_new(tasks,
                              describe_step(step, json_pack("[ss]", "calibrate", step->name)));
    json_array_append_new(tasks, describe_step(&calibrate_tune, json_pack("[s]", "tune")));
    json_array_append_new(tasks, describe_step(&calibrate_poke, json_pack("[s]", "poke")));
    json_t *recording =
        json_pack("[ooo]", describe_option("frames", DEFAULT_FRAMES, "Frames to record"),
                  describe_option("pixels", NULL, "Record the raw frames too"),
                  describe_option("name", "NAME",
                                  "Follows \"recording-\" in the file's name (date and time)"));
    json_array_append_new(tasks, describe_task("record", GROUP_RECORD,
                                               "Slopes, commands and timing, into a FITS file",
                                               json_pack("[s]", "record"), recording));
    json_array_append_new(
        tasks, describe_task("use", GROUP_SETS, "Make a set current, and load it",
                             json_pack("[ss]", "calibrate", "use"),
                             json_pack("[o]", describe_option("name", "NAME", "Of the set"))));
    json_array_append_new(tasks,
                          describe_task("rollback", GROUP_SETS,
                                        "Go back to the set that this one was made from",
                                        json_pack("[ss]", "calibrate", "rollback"), json_array()));
    return tasks;
}

static const json_t *find_named(const json_t *list, const char *name)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        if (strcmp(json_member_text(item, "name"), name) == 0)
            return item;
    return NULL;
}

const json_t *job_table_find(const json_t *tasks, const char *name, struct error *error)
{
    const json_t *task = find_named(tasks, name);
    if (!task)
        error_input(error, "there is no task \"%.100s\"", name);
    return task;
}

static bool add(json_t *arguments, json_t *argument, struct error *error)
{
    return json_array_append_new(arguments, argument) == 0 ||
           error_input(error, "an argument is not UTF-8");
}

/* Any option may take a file, so whatever could name one must name one within the folder. */
static bool add_option(json_t *arguments, const json_t *option, const char *text,
                       const struct folder *folder, struct error *error)
{
    const char *name = json_member_text(option, "name"), *value = json_member_text(option, "value");
    if (!*value)
        return add(arguments, json_sprintf("--%s", name), error);
    char path[PATH_MAX];
    bool is_file = folder_is_path(text) || (strcmp(value, "NAME") != 0 && folder_has(folder, text));
    if (is_file && !folder_resolve(folder, text, path, error))
        return error_prefix(error, "%s: ", name);
    return add(arguments, json_sprintf("--%s=%s", name, is_file ? path : text), error);
}

static bool add_recording(json_t *arguments, const json_t *options, const struct folder *folder,
                          struct error *error)
{
    char file[NAME_MAX + 1];
    struct date_text date = date_text("%Y-%m-%dT%H%M%SZ", time(NULL));
    const char *name =
        *json_member_text(options, "name") ? json_member_text(options, "name") : date.text;
    if (!sets_check_name(name, error))
        return false;
    snprintf(file, sizeof file, "recording-%.200s.fits", name);
    if (folder_has(folder, file))
        return error_input(error, "%s exists already; choose another name", file);
    return add(arguments, json_sprintf("--out=%s/%s", folder->path, file), error) &&
           (json_object_get(options, "frames") ||
            add(arguments, json_string("--frames=" DEFAULT_FRAMES), error));
}

static bool add_set(json_t *arguments, const json_t *options, const struct folder *folder,
                    struct error *error)
{
    const char *name = json_member_text(options, "name");
    char set[PATH_MAX];
    if (!sets_check_name(name, error))
        return false;
    return (snprintf(set, sizeof set, "%s/%s", folder->path, name) < PATH_MAX &&
            readlink(set, (char[1]){0}, 1) < 0)
               ? add(arguments, json_string(name), error)
               : error_input(error, "%s is a link, which the dashboard does not follow", name);
}

static bool add_options(json_t *arguments, const json_t *task, json_t *options,
                        const struct folder *folder, struct error *error)
{
    const char *name, *own = json_member_text(task, "name");
    enum job_group group = job_find_group(json_member_text(task, "group"));
    json_t *text;
    json_object_foreach (options, name, text) {
        const json_t *option = find_named(json_object_get(task, "options"), name);
        if (!option || !json_is_string(text))
            return error_input(error, "%s has no option \"%.100s\" that takes such a value", own,
                               name);
        if ((group == GROUP_CALIBRATE || strcmp(name, "name") != 0) &&
            !add_option(arguments, option, json_string_value(text), folder, error))
            return false;
    }
    return (group != GROUP_RECORD || add_recording(arguments, options, folder, error)) &&
           (strcmp(own, "use") != 0 || add_set(arguments, options, folder, error)) &&
           (group == GROUP_SETS || add(arguments, json_string("--progress=json"), error)) &&
           add(arguments, json_string("--json"), error);
}

json_t *job_table_arguments(const json_t *task, json_t *options, const struct folder *folder,
                            struct error *error)
{
    json_t *arguments = json_deep_copy(json_object_get(task, "command"));
    if (add_options(arguments, task, options, folder, error))
        return arguments;
    json_decref(arguments);
    return NULL;
}
