/* aortc ctl: one request to the running service. */
#include "base/core/common.h"
#include "base/core/date.h"
#include "base/core/log.h"
#include "config/suggest.h"
#include "tools/client.h"
#include "tools/commands.h"
#include "tools/loop_watch.h"
#include "tools/options.h"
#include "tools/status.h"

#include <string.h>

static void print_state(const json_t *reply)
{
    puts(json_member_text(reply, "state"));
}

/* In a form that `set` takes back. */
static void print_value(const json_t *reply)
{
    const json_t *value = json_object_get(reply, "value");
    if (json_is_number(value))
        printf("%.15g\n", json_number_value(value));
    else if (json_is_boolean(value))
        puts(json_is_true(value) ? "on" : "off");
    else
        puts(json_member_text(reply, "value"));
}

static void print_keys(const json_t *reply)
{
    const json_t *keys = json_object_get(reply, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        if (json_is_false(json_object_get(key, "applies")))
            continue;
        printf("%-32s %-4s ", json_member_text(key, "key"),
               json_is_true(json_object_get(key, "live")) ? "live" : "");
        print_value(key);
    }
}

static void print_change(const json_t *reply)
{
    printf("in use from frame %" JSON_INTEGER_FORMAT "\n",
           json_integer_value(json_object_get(reply, "frame")));
}

static void print_events(const json_t *reply)
{
    size_t i;
    const json_t *event;
    json_array_foreach (json_object_get(reply, "events"), i, event) {
        const char *by = json_member_text(event, "by");
        printf("%s %-11s %s%s%s\n", date_precise(DATE_ISO, json_member_number(event, "time")).text,
               json_member_text(event, "kind"), json_member_text(event, "text"), *by ? "; by " : "",
               by);
    }
}

static const struct action {
    const char *name, *operands;
    size_t operand_count;
    void (*print)(const json_t *reply);
} actions[] = {
    {"status", "", 0, status_print}, {"open", "", 0, print_state},
    {"close", "", 0, print_state},   {"hold", "", 0, print_state},
    {"park", "", 0, print_state},    {"reset", "", 0, print_state},
    {"stop", "", 0, NULL},           {"keys", "", 0, print_keys},
    {"get", " KEY", 1, print_value}, {"set", " KEY VALUE [KEY VALUE]...", 2, print_change},
    {"events", "", 0, print_events}, {"note", " TEXT", 1, NULL},
};

bool ctl_has_action(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (strcmp(name, actions[i].name) == 0)
            return true;
    return false;
}

static const struct action *find_action(const struct words *words, struct error *error)
{
    const char *name = words->count ? words->items[0] : "status";
    struct suggestion suggestion = {.typed = name};
    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
        suggest_offer(&suggestion, action->name);
        if (strcmp(name, action->name) != 0)
            continue;
        size_t given = GREATER(words->count, 1) - 1;
        if (action->operand_count == 2 ? given > 0 && given % 2 == 0
                                       : given == action->operand_count)
            return action;
        error_input(error, "usage: aortc ctl %s%s", name, action->operands);
        return NULL;
    }
    suggest_refuse(&suggestion, "action", "aortc ctl", error);
    return NULL;
}

static json_t *set_all(struct client *client, const struct words *words, struct error *error)
{
    json_t *values = json_object();
    for (size_t i = 1; i < words->count; i += 2) {
        const char *key = words->items[i];
        bool twice = json_object_get(values, key);
        if (twice || json_object_set_new(values, key, json_string(words->items[i + 1])) != 0) {
            error_input(error, "%s: %s", key, twice ? "is given twice" : "its text is not UTF-8");
            json_decref(values);
            return NULL;
        }
    }
    json_t *reply = client_update(client, values, error);
    json_decref(values);
    return reply;
}

static json_t *ask(struct client *client, const struct action *action, const struct words *words,
                   struct error *error)
{
    if (action->operand_count == 2)
        return set_all(client, words, error);
    if (strcmp(action->name, "note") == 0)
        return client_request(
            client, json_pack("{ssso}", "command", "note", "text", json_from_text(words->items[1])),
            error);
    if (action->operand_count == 1)
        return client_get(client, words->items[1], error);
    return client_command(client, action->name, error);
}

/* Whoever has just changed the loop may never look at its status. */
static void pass_on_warnings(struct client *client)
{
    json_t *status = client_command(client, "status", &(struct error){0});
    const json_t *warnings = json_object_get(status, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        log_warning("%s", json_string_value(json_array_get(warnings, i)));
    json_decref(status);
}

static const char about[] =
    "Shows or changes the running service, and returns once the change has taken effect.\n\n"
    "Actions:\n"
    "  status          The state, counts and latency (the default)\n"
    "  open            Drive the mirror to the flat plus offsets, and empty the integrator\n"
    "  close           Close the loop; fails in the dark, or if the loop diverges at once\n"
    "  hold            Keep the last correction\n"
    "  park            Ramp the mirror to its safe shape\n"
    "  reset           Clear a fault, and park a mirror that has been driven\n"
    "  stop            Park the mirror and end the service\n"
    "  events          What has happened since the start, when, and by whom\n"
    "  note TEXT       Add a remark to those events, such as the target's name\n"
    "  keys            List every key with its value, and say which are live\n"
    "  get KEY         Print the value of any section.key, such as sensor.lgs.threshold\n"
    "  set KEY VALUE   Change a live key, without saving it. An array is set by its file's name.\n"
    "                  \"\" gives the default, or no value. Prints the first frame that can have "
    "it.\n"
    "                  Further pairs all take effect on one frame, or none does";

bool command_ctl(int argc, char **argv, struct error *error)
{
    const char *socket_path = NULL;
    bool json = false;
    const struct command_option options[] = {option_socket(&socket_path), option_json(&json)};
    const struct usage usage = {"aortc ctl [ACTION] [options]",
                                about,
                                "aortc ctl set control.gain 0.3",
                                0,
                                WORDS_MAX,
                                options,
                                COUNT_OF(options)};
    struct words words;
    if (!options_parse(&usage, argc, argv, &words, error))
        return false;
    const struct action *action = find_action(&words, error);
    struct client *client = action ? client_connect(socket_path, error) : NULL;
    json_t *reply = client ? ask(client, action, &words, error) : NULL;
    bool closes = reply && strcmp(action->name, "close") == 0;
    if (closes || (reply && strcmp(action->name, "set") == 0))
        pass_on_warnings(client);
    bool done = reply && (!closes || loop_watch_closing(client, error));
    client_close(client);
    if (done && json)
        json_print(reply);
    else if (done && action->print)
        action->print(reply);
    json_decref(reply);
    return done;
}
