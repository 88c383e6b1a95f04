#include "config/value.h"

#include "config/blank.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static void describe_range(const struct config_key *key, char *text, size_t size)
{
    const char *word = key->choices ? key->choices : "", *comma = *word ? ", or " : "";
    if (key->max < FLT_MAX)
        snprintf(text, size, "%s%s%.15g to %.15g", word, comma, key->min, key->max);
    else if (key->min == FLT_MIN)
        snprintf(text, size, "a number above 0");
    else if (key->min > -FLT_MAX)
        snprintf(text, size, "%.15g or more", key->min);
    else
        snprintf(text, size, "a number");
}

static void describe_choices(const char *choices, char *text, size_t size)
{
    for (size_t used = 0; *choices && used < size; choices += *choices == '|') {
        int length = (int)strcspn(choices, "|");
        const char *joint = !used ? "" : choices[length] ? ", " : " or ";
        used += snprintf(text + used, size - used, "%s%.*s", joint, length, choices);
        choices += length;
    }
}

void value_describe(const struct config_key *key, char *text, size_t size)
{
    static const char *const plain[] = {[CONFIG_SWITCH] = "on or off",
                                        [CONFIG_TEXT] = "text",
                                        [CONFIG_PATH] = "a path",
                                        [CONFIG_ARRAY] = "an array file",
                                        [CONFIG_DRIVER] = "a name or path",
                                        [CONFIG_CORES] = "a list such as 4-7,10",
                                        [CONFIG_ACTUATORS] = "a list such as 3,17-19"};
    if (key->type == CONFIG_CHOICE)
        describe_choices(key->choices, text, size);
    else if (key->type == CONFIG_INTEGER || key->type == CONFIG_NUMBER)
        describe_range(key, text, size);
    else
        snprintf(text, size, "%s", plain[key->type]);
}

static bool refuse(const struct config_key *key, const char *text, const char *why,
                   struct error *error)
{
    char wanted[256];
    value_describe(key, wanted, sizeof wanted);
    return error_input(error, "\"%.100s\" %s; give %s%s%s", text, why, wanted,
                       key->unit && *key->unit ? ", in " : "", key->unit ? key->unit : "");
}

/* The place of a word in "a|b|c", or -1. */
static int find_word(const char *words, const char *word)
{
    for (int place = 0; words && *words; place++, words += *words == '|') {
        size_t length = strcspn(words, "|");
        if (length == strlen(word) && !strncmp(words, word, length))
            return place;
        words += length;
    }
    return -1;
}

/* No number or word holds a ; or #, so there one begins a comment even without a blank before it.
 * Not before a digit, though: 4;5 is a mistyped list. */
static void tidy_word(char *text)
{
    char *mark = strpbrk(text, ";#");
    if (mark && !isdigit((unsigned char)*blank_skip(mark + 1)))
        *mark = '\0';
    const char *word = blank_trim(text);
    do
        *text++ = (char)tolower((unsigned char)*word);
    while (*word++);
}

/* 1,500 is 1.5 to some and 1500 to others; 0,4 and 1,5 can mean only one thing. */
static bool may_be_thousands(const char *digits)
{
    size_t before = strspn(digits, DIGITS);
    return before >= 1 && before <= 3 && *digits != '0' && digits[before] == ',' &&
           strspn(digits + before + 1, DIGITS) == 3;
}

static bool parse_number(const struct config_key *key, const char *text, double *number,
                         struct error *error)
{
    char plain[64], *end;
    bool typeset_minus = !strncmp(text, "\u2212", 3);
    int length = snprintf(plain, sizeof plain, "%s%s", typeset_minus ? "-" : "",
                          text + (typeset_minus ? 3 : 0));
    if (may_be_thousands(plain + strspn(plain, "+-")))
        return error_input(error,
                           "the comma in \"%s\" is ambiguous; write a decimal point, and "
                           "nothing between thousands",
                           plain);
    char *comma = strchr(plain, ',');
    if (comma && key->type == CONFIG_NUMBER)
        *comma = '.';
    *number = strtod(plain, &end);
    if (length >= (int)sizeof plain || end == plain || *end || !isfinite(*number))
        return refuse(key, text, "is not a plain number", error);
    return true;
}

static bool convert_number(const struct config_key *key, struct config_value *value,
                           struct error *error)
{
    if (find_word(key->choices, value->text) >= 0) {
        value->number = -1;
        return true;
    }
    double number;
    if (!parse_number(key, value->text, &number, error))
        return false;
    if (key->type == CONFIG_INTEGER && number != floor(number))
        return refuse(key, value->text, "is not a whole number", error);
    if (number < key->min || number > key->max)
        return refuse(key, value->text, "is out of range", error);
    value->number = number;
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(value->text, sizeof value->text, "%.*g", digits, number);
        if (strtod(value->text, NULL) == number)
            break;
    }
    return true;
}

static bool convert_switch(const struct config_key *key, struct config_value *value,
                           struct error *error)
{
    int place = find_word("off|on|no|yes|false|true|0|1", value->text);
    if (place < 0)
        return refuse(key, value->text, "is not a choice", error);
    value->number = place % 2;
    snprintf(value->text, sizeof value->text, "%s", place % 2 ? "on" : "off");
    return true;
}

static bool convert_choice(const struct config_key *key, struct config_value *value,
                           struct error *error)
{
    value->number = find_word(key->choices, value->text);
    return value->number >= 0 || refuse(key, value->text, "is not a choice", error);
}

static bool read_member(const struct config_key *key, const char **text, long *member)
{
    char *end;
    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return false;
    *member = strtol(*text, &end, 10);
    *text = end + strspn(end, " ");
    return (double)*member <= key->max;
}

static bool read_range(const struct config_key *key, const char **text, long *first, long *last)
{
    if (!read_member(key, text, first))
        return false;
    *last = *first;
    if (**text != '-')
        return true;
    ++*text;
    return read_member(key, text, last) && *last >= *first;
}

static bool add_core(int *cores, int *count, int core, struct error *error)
{
    for (int i = 0; i < *count; i++)
        if (cores[i] == core)
            return error_input(error, "core %d is listed twice; list each once", core);
    if (*count == CONFIG_MAX_CORES)
        return error_input(error, "too many cores; list at most %d", CONFIG_MAX_CORES);
    cores[(*count)++] = core;
    return true;
}

int value_cores(const struct config_key *key, const char *text, int cores[CONFIG_MAX_CORES],
                struct error *error)
{
    int count = 0;
    for (const char *next = text; *next; next += *next == ',') {
        long first, last;
        if (!read_range(key, &next, &first, &last)) {
            refuse(key, text, "is not a list of cores", error);
            return -1;
        }
        for (long core = first; core <= last; core++)
            if (!add_core(cores, &count, (int)core, error))
                return -1;
    }
    return count;
}

bool value_actuators(const struct config_key *key, const char *text, bool *listed,
                     struct error *error)
{
    for (const char *next = text; *next; next += *next == ',') {
        long first, last;
        if (!read_range(key, &next, &first, &last))
            return refuse(key, text, "is not a list of actuators", error);
        if (listed)
            memset(listed + first, true, last - first + 1);
    }
    return true;
}

/* ".." stays: after a symbolic link, only the system knows where it leads. */
static bool convert_path(const char *path, const char *folder, struct config_value *value,
                         struct error *error)
{
    const char *home = getenv("HOME");
    if (!*path || *path == '/')
        return true;
    if (!strncmp(path, "~/", 2) && home && *home == '/') {
        folder = home;
        path += 2;
    }
    while (!strncmp(path, "./", 2))
        path += 1 + strspn(path + 1, "/");
    char start[PATH_MAX];
    if (!realpath(folder, start))
        return error_input(error, "cannot find the folder %s: %s; give an absolute path", folder,
                           strerror(errno));
    int length = snprintf(value->text, sizeof value->text, "%s/%s", start[1] ? start : "", path);
    return length < (int)sizeof value->text || error_input(error, "the path is too long");
}

static bool convert(const struct config_key *key, const char *text, const char *folder,
                    struct config_value *value, struct error *error)
{
    int cores[CONFIG_MAX_CORES];
    if (key->type == CONFIG_TEXT)
        return true;
    if (key->type == CONFIG_PATH || key->type == CONFIG_ARRAY ||
        (key->type == CONFIG_DRIVER && (strchr(text, '/') || strstr(text, ".so"))))
        return convert_path(text, folder, value, error);
    tidy_word(value->text);
    switch (key->type) {
    case CONFIG_SWITCH:
        return convert_switch(key, value, error);
    case CONFIG_CHOICE:
        return convert_choice(key, value, error);
    case CONFIG_CORES:
        return value_cores(key, value->text, cores, error) >= 0;
    case CONFIG_ACTUATORS:
        return value_actuators(key, value->text, NULL, error);
    case CONFIG_DRIVER:
        return *value->text || refuse(key, text, "is no driver", error);
    default:
        return convert_number(key, value, error);
    }
}

/* An empty value takes an optional file or text away. For a number it is more likely a slip, and
 * an empty max_step must not mean "no limit". */
static bool may_be_empty(const struct config_key *key)
{
    return !key->required && !(key->fallback && *key->fallback) &&
           (key->type == CONFIG_TEXT || key->type == CONFIG_PATH || key->type == CONFIG_ARRAY ||
            key->type == CONFIG_CORES || key->type == CONFIG_ACTUATORS);
}

static bool check_text(const struct config_key *key, const char *text, struct error *error)
{
    if (!*text && !may_be_empty(key))
        return refuse(key, text, "is empty", error);
    if (strlen(text) >= PATH_MAX)
        return error_input(error, "the value is over %d bytes long; shorten it", PATH_MAX - 1);
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return error_input(error, "the value holds control character %d; remove it", *text);
    return true;
}

bool value_convert(const struct config_key *key, const char *text, const char *folder,
                   struct config_value *value, struct error *error)
{
    /* A plugin or a library that it loads may have changed the process's locale. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return error_no_memory(error);
    locale_t before = uselocale(plain);
    value->number = 0;
    value->unset = false;
    snprintf(value->text, sizeof value->text, "%s", text);
    bool converted = check_text(key, text, error) && convert(key, text, folder, value, error);
    uselocale(before);
    freelocale(plain);
    return converted;
}
