/* A command's options and its --help, from one table. */
#pragma once

#include "base/core/error.h"

#include <stddef.h>

#define OPTIONS_MAX 64 /* in a table */
#define WORDS_MAX 256  /* operands, or uses of one option */

struct words {
    size_t count;
    const char *items[WORDS_MAX];
};

struct command_option {
    const char *name;  /* without the dashes */
    const char *value; /* what the help calls it, "PATH"; NULL for a flag */
    const char *help;

    /* One of these receives it, and keeps its default if the option is left out. */
    bool *flag;
    const char **text;
    struct words *list; /* the option may be repeated */
    int *integer;
    double *number;
    double min, max; /* of an integer or a number */
};

struct usage {
    const char *synopsis; /* "aortc run CONFIG [options]" */
    const char *about;    /* lines, without a final newline */
    const char *example;
    size_t min_operands, max_operands;
    const struct command_option *options;
    size_t option_count;
};

/* Options and operands may come in any order, and a negative number is an operand.
 * After printing the help it returns false with ERROR_NONE, which main() takes as success. */
bool options_parse(const struct usage *usage, int argc, char **argv, struct words *operands,
                   struct error *error);

/* An option's numbers, with commas between: at most `room`, each from `min` to `max`. A `text` of
 * NULL has none. */
bool options_read_numbers(const struct command_option *option, const char *text, double *numbers,
                          int room, int *count, struct error *error);

/* Rows that several commands share. */
struct command_option option_socket(const char **path);
struct command_option option_json(bool *json);
struct command_option option_force(void);
struct command_option option_set(struct words *overrides);
