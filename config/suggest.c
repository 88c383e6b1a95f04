#include "config/suggest.h"

#include "base/core/text.h"
#include "config/config.h"

#include <stdio.h>
#include <string.h>

#define LONGEST 64
#define FAR 100

/* Letters added, dropped, changed or swapped with a neighbour. */
static int count_edits(const char *a, const char *b)
{
    int rows = (int)strnlen(a, LONGEST), columns = (int)strnlen(b, LONGEST);
    int edits[LONGEST + 1][LONGEST + 1] = {0};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            int best = i + j;
            if (i && j) {
                best = LESSER(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = LESSER(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = LESSER(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    return edits[rows][columns];
}

/* A slip of the fingers is near; so is a part too few or too many, as in timeout or loop_gain. */
static int distance(const char *typed, const char *name)
{
    int edits = count_edits(typed, name);
    if (edits <= (strlen(name) < 6 ? 1 : 2))
        return edits;
    bool part =
        (strlen(typed) > 3 && strstr(name, typed)) || (strlen(name) > 3 && strstr(typed, name));
    return part ? 2 + edits : FAR;
}

void suggest_offer(struct suggestion *suggestion, const char *name)
{
    int apart = distance(suggestion->typed, name);
    if (apart < (suggestion->nearest ? suggestion->distance : FAR))
        *suggestion = (struct suggestion){suggestion->typed, name, apart};
}

bool suggest_refuse(const struct suggestion *suggestion, const char *kind, const char *command,
                    struct error *error)
{
    if (suggestion->nearest)
        return error_input(error, "unknown %s \"%s\"; did you mean %s?", kind, suggestion->typed,
                           suggestion->nearest);
    return error_input(error, "unknown %s \"%s\"; `%s --help` lists them", kind, suggestion->typed,
                       command);
}

const struct config_key *suggest_key(const struct config_key *keys, size_t count,
                                     const char *section, const char *name)
{
    const struct config_key *nearest = NULL;
    int least = 2 * FAR;
    for (size_t i = 0; i < count; i++) {
        int apart = distance(name, keys[i].name);
        bool elsewhere = strcmp(section, keys[i].section) != 0;
        if (elsewhere && apart > 1)
            continue;
        int score = 2 * apart + (elsewhere ? 1 + (distance(section, keys[i].section) == FAR) : 0);
        if (score < least) {
            least = score;
            nearest = &keys[i];
        }
    }
    return nearest;
}

static void list_name(struct error *error, const char *name, bool first)
{
    text_append(error->text, sizeof error->text, "%s %s", first ? "" : ",", name);
}

void suggest_for_key(const struct config_key *keys, size_t count, const char *section,
                     const char *name, struct error *error)
{
    const struct config_key *meant = suggest_key(keys, count, section, name);
    if (meant && !strcmp(meant->section, section)) {
        error_format(error, ERROR_INPUT, "unknown key; did you mean %s?", meant->name);
    } else if (meant) {
        error_format(error, ERROR_INPUT, "unknown key; did you mean %s.%s? It belongs in [%s]",
                     meant->section, meant->name, meant->section);
    } else {
        error_format(error, ERROR_INPUT, "unknown key; [%s] takes", section);
        size_t listed = 0;
        for (size_t i = 0; i < count; i++)
            if (!strcmp(keys[i].section, section))
                list_name(error, keys[i].name, !listed++);
        if (!listed)
            error_format(error, ERROR_INPUT, "unknown key; name one as in control.gain");
    }
}

bool suggest_check_section(const char *section, struct error *error)
{
    for (size_t i = 0; i < config_key_count; i++)
        if (!strcmp(section, config_keys[i].section))
            return true;
    char kind[LONGEST];
    struct suggestion suggestion = {.typed = kind};
    size_t length = strcspn(section, ".: ");
    snprintf(kind, sizeof kind, "%.*s", (int)length, section);
    error_format(error, ERROR_INPUT, "unknown section [%s]; the sections are", section);
    for (size_t i = 0; i < config_key_count; i++) {
        const char *name = config_keys[i].section;
        if (i && !strcmp(name, config_keys[i - 1].section))
            continue;
        list_name(error, name, !i);
        suggest_offer(&suggestion, name);
    }
    const char *nearest = suggestion.nearest;
    if (!nearest)
        return false;
    const char *name = section + length + strspn(section + length, ".: ");
    bool named = *name && config_kind_of(nearest) != CONFIG_KINDS;
    return error_input(error, "unknown section [%s]; did you mean [%s%s%s]?", section, nearest,
                       named ? "." : "", named ? name : "");
}
