#include "tools/options.h"

#include "base/files/atomic_file.h"
#include "config/suggest.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CODE 256 /* of a table's rows, clear of the letters that getopt returns */

static bool print_help(const struct usage *usage, struct error *error)
{
    printf("Usage: %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->about);
    for (size_t i = 0; i < usage->option_count; i++) {
        const struct command_option *option = &usage->options[i];
        int width = printf("  --%s %s", option->name, option->value ? option->value : "");
        printf("%*s %s\n", width < 26 ? 26 - width : 0, "", option->help);
    }
    printf("  %-24s Show this text\n\nExample:\n  %s\n", "--help", usage->example);
    *error = (struct error){.kind = ERROR_NONE};
    return false;
}

static bool add_word(struct words *words, const char *word, struct error *error)
{
    if (words->count == WORDS_MAX)
        return error_input(error, "more than %d arguments of one kind", WORDS_MAX);
    words->items[words->count++] = word;
    return true;
}

static bool is_allowed(const struct command_option *option, double number)
{
    return number >= option->min && number <= option->max &&
           (!option->integer || number == floor(number));
}

bool options_read_numbers(const struct command_option *option, const char *text, double *numbers,
                          int room, int *count, struct error *error)
{
    for (const char *next = text; next;) {
        char *end;
        double number = strtod(next, &end);
        if (end == next || (*end && *end != ',') || !is_allowed(option, number) || *count == room)
            return error_input(error,
                               "--%s takes up to %d %snumbers from %g to %g, with commas between, "
                               "not \"%s\"",
                               option->name, room, option->integer ? "whole " : "", option->min,
                               option->max, text);
        numbers[(*count)++] = number;
        next = *end ? end + 1 : NULL;
    }
    return true;
}

static bool store_number(const struct command_option *option, const char *text, struct error *error)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !is_allowed(option, number))
        return error_input(error, "--%s takes a %s from %.10g to %.10g, not \"%s\"", option->name,
                           option->integer ? "whole number" : "number", option->min, option->max,
                           text);
    if (option->integer)
        *option->integer = (int)number;
    else
        *option->number = number;
    return true;
}

static bool store(const struct command_option *option, const char *text, struct error *error)
{
    if (option->flag)
        *option->flag = true;
    else if (!*text)
        return error_input(error, "--%s needs a value", option->name);
    else if (option->text)
        *option->text = text;
    else if (option->list)
        return add_word(option->list, text, error);
    else
        return store_number(option, text, error);
    return true;
}

/* getopt would take any unique beginning of a name, which a later option could make ambiguous. */
static bool is_spelt_out(const char *word, const char *name)
{
    return strcspn(word, "=") == strlen("--") + strlen(name);
}

static bool refuse_option(const struct usage *usage, const char *word, const char *command,
                          struct error *error)
{
    char typed[64];
    const char *name = word + strspn(word, "-");
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(name, "="), name);
    struct suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < usage->option_count; i++)
        suggest_offer(&suggestion, usage->options[i].name);
    if (suggestion.nearest)
        return error_input(error, "unknown option %s; did you mean --%s?", word,
                           suggestion.nearest);
    return error_input(error, "unknown option %s; see `aortc %s --help`", word, command);
}

static bool take_option(const struct usage *usage, int argc, char **argv, struct error *error)
{
    assert(usage->option_count <= OPTIONS_MAX);
    struct option table[OPTIONS_MAX + 2] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; i < usage->option_count; i++)
        table[i + 1] = (struct option){usage->options[i].name,
                                       usage->options[i].flag ? no_argument : required_argument,
                                       NULL, FIRST_CODE + (int)i};
    const char *word = argv[optind];
    int code = getopt_long(argc, argv, "+:h", table, NULL);
    if (code == 'h')
        return print_help(usage, error);
    if (code == ':')
        return error_input(error, "%s needs a value", word);
    if (code < FIRST_CODE || !is_spelt_out(word, usage->options[code - FIRST_CODE].name))
        return refuse_option(usage, word, argv[0], error);
    return store(&usage->options[code - FIRST_CODE], optarg, error);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && word[1] != '.';
}

bool options_parse(const struct usage *usage, int argc, char **argv, struct words *operands,
                   struct error *error)
{
    operands->count = 0;
    bool only_operands = false;
    for (optind = 1; optind < argc;) {
        if (only_operands || !is_option(argv[optind])) {
            if (!add_word(operands, argv[optind++], error))
                return false;
        } else if (strcmp(argv[optind], "--") == 0) {
            only_operands = true;
            optind++;
        } else if (!take_option(usage, argc, argv, error)) {
            return false;
        }
    }
    if (operands->count < usage->min_operands)
        return error_input(error, "an argument is missing; usage: %s", usage->synopsis);
    if (operands->count > usage->max_operands)
        return error_input(error, "unexpected argument \"%s\"; usage: %s",
                           operands->items[usage->max_operands], usage->synopsis);
    return true;
}

struct command_option option_socket(const char **path)
{
    return (struct command_option){
        "socket", "PATH", "The service's socket (default: $AORTC_SOCKET, else the usual place)",
        .text = path};
}

struct command_option option_json(bool *json)
{
    return (struct command_option){"json", NULL, "Print one JSON object", .flag = json};
}

struct command_option option_force(void)
{
    return (struct command_option){"force", NULL, "Replace a file that exists",
                                   .flag = &atomic_file_force};
}

struct command_option option_set(struct words *overrides)
{
    return (struct command_option){"set", "SECTION.KEY=VALUE",
                                   "Override a key of the file; may be repeated",
                                   .list = overrides};
}
