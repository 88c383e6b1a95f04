/* iniparser knows no line numbers, and silently misreads several ordinary things: a # in a value,
 * a comment after a heading or ending in a backslash, a repeated key. So a scan notes where each
 * key is and writes a copy without those traps, and iniparser reads the values from that copy. */
#include "config/ini.h"

#include "base/files/decoder.h"
#include "config/blank.h"

#include <errno.h>
#include <iniparser/iniparser.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct scan {
    struct ini *ini;
    int copy; /* a file in memory */
    int line;
    const char *section; /* NULL before the first heading */
};

static bool read_text(const char *path, char *text, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file && (errno == ENOMEM || errno == EMFILE))
        return error_runtime(error, "cannot open it: %s", strerror(errno));
    if (!file)
        return error_input(error, "cannot open it: %s", strerror(errno));
    FILE *decoded = decoder_open(file);
    size_t size = decoded ? fread(text, 1, INI_MAX_BYTES + 1, decoded) : 0;
    int cause = !decoded || ferror(decoded) ? errno : 0;
    if (decoded)
        fclose(decoded);
    fclose(file);
    if (cause == ENOMEM)
        return error_no_memory(error);
    if (cause == EISDIR)
        return error_input(error, "this is a directory; name the INI file in it");
    if (cause)
        return error_input(error, "cannot read it: %s", strerror(cause));
    if (size > INI_MAX_BYTES)
        return error_input(error, "over %d KiB, too large for an INI file", INI_MAX_BYTES >> 10);
    text[size] = '\0';
    return strlen(text) == size ||
           error_input(error, "this is not plain text; name an INI file, saved as UTF-8");
}

/* Not tolower(), which follows the locale. */
static bool copy_name(char *to, char *from, struct error *error)
{
    from = blank_trim(from);
    if (!*from)
        return error_input(error, "a name is missing");
    if (strlen(from) > INI_MAX_NAME)
        return error_input(error, "\"%.24s...\" is too long for a name", from);
    do
        *to++ = *from >= 'A' && *from <= 'Z' ? *from - 'A' + 'a' : *from;
    while (*from++);
    return true;
}

static struct ini_entry *append(struct ini *ini, const struct ini_entry *entry, struct error *error)
{
    if (ini->count == INI_MAX_ENTRIES) {
        error_format(error, ERROR_INPUT, "more than %d keys and sections", INI_MAX_ENTRIES);
        return NULL;
    }
    ini->entries[ini->count] = *entry;
    return &ini->entries[ini->count++];
}

static bool is_comment_or_end(const char *text)
{
    return !*text || *text == ';' || *text == '#';
}

static bool scan_heading(struct scan *scan, char *text, struct error *error)
{
    char *end = text + strcspn(text, "];#");
    if (*end != ']')
        return error_input(error, "the ] that ends the section's name is missing");
    if (!is_comment_or_end(blank_skip(end + 1)))
        return error_input(error, "text follows the ]; give it a line of its own, or begin a "
                                  "comment with ;");
    *end = '\0';
    struct ini_entry heading = {.line = scan->line};
    if (!copy_name(heading.section, text + 1, error))
        return false;
    int earlier = ini_find(scan->ini, heading.section, "");
    if (earlier >= 0 && strchr(heading.section, '.'))
        return error_input(error, "[%s] is repeated from line %d; give each device its own name",
                           heading.section, scan->ini->entries[earlier].line);
    const struct ini_entry *kept = append(scan->ini, &heading, error);
    if (!kept)
        return false;
    scan->section = kept->section;
    return dprintf(scan->copy, "[%s]\n", scan->section) > 0 || error_no_memory(error);
}

/* Outside quotes a comment begins only after a blank, since 25CW012#060 is a serial number. */
static bool cut_comment(char *text, struct error *error)
{
    char *value = blank_skip(text);
    if (*value == '"' || *value == '\'') {
        char *end = strchr(value + 1, *value);
        if (!end)
            return error_input(error, "the closing %c is missing", *value);
        if (!is_comment_or_end(blank_skip(end + 1)))
            return error_input(error, "text follows the closing %c; quote the whole value", *end);
        end[1] = '\0';
        return true;
    }
    while (*text && !(blank_length(text) && is_comment_or_end(text + blank_length(text))))
        text++;
    *text = '\0';
    return true;
}

/* Only iniparser 4.2 takes a backslash as an escape, so none may reach it. */
static bool check_value(const char *value, struct error *error)
{
    if (strlen(value) > INI_MAX_VALUE)
        return error_input(error, "the value is over %d bytes long; shorten it", INI_MAX_VALUE);
    if (strchr(value, '\\'))
        return error_input(error, "a value cannot hold a backslash; keep it on one line, and "
                                  "write paths with /");
    if (!strncmp(value, "\u201c", 3) || !strncmp(value, "\u2018", 3))
        return error_input(error, "these are typographic quotes; use \" or none");
    return true;
}

static bool copy_assignment(struct scan *scan, const char *key, char *text, struct error *error)
{
    if (!cut_comment(text, error))
        return false;
    const char *value = blank_trim(text), *quote = "";
    if (!check_value(value, error))
        return false;
    if (*value != '"' && *value != '\'' && strpbrk(value, ";#"))
        quote = strchr(value, '"') ? "'" : "\"";
    if (*quote && strchr(value, *quote))
        return error_input(error, "a value with ; or # cannot hold both kinds of quote");
    return dprintf(scan->copy, "%s = %s%s%s\n", key, quote, value, quote) > 0 ||
           error_no_memory(error);
}

static bool scan_assignment(struct scan *scan, char *text, struct error *error)
{
    char *sign = text + strcspn(text, "=:;#");
    /* The colon of "listen 127.0.0.1:50001" is no sign. */
    if (is_comment_or_end(sign) || (*sign == ':' && memchr(text, '.', sign - text)))
        return error_input(error,
                           "\"%.60s\" is not \"key = value\", a [section] or a comment, "
                           "which begins with ; or #",
                           text);
    *sign = '\0';
    struct ini_entry entry = {.line = scan->line};
    if (!copy_name(entry.key, text, error))
        return false;
    if (!scan->section)
        return error_input(error,
                           "%s comes before any section; put a heading such as [camera] "
                           "above it",
                           entry.key);
    snprintf(entry.section, sizeof entry.section, "%s", scan->section);
    int earlier = ini_find(scan->ini, entry.section, entry.key);
    if (earlier >= 0)
        return error_input(error, "%s.%s: repeated from line %d; keep one of the two",
                           entry.section, entry.key, scan->ini->entries[earlier].line);
    if (!copy_assignment(scan, entry.key, sign + 1, error))
        return error_prefix(error, "%s.%s: ", entry.section, entry.key);
    return append(scan->ini, &entry, error);
}

/* A line ends with LF, CRLF or CR. */
static bool scan_text(struct scan *scan, char *text, struct error *error)
{
    for (scan->line = 1; *text; scan->line++) {
        char *line = blank_skip(text), *end = text + strcspn(text, "\r\n");
        text = end + strspn(end, "\r");
        text = *text == '\n' ? text + 1 : end + (*end != '\0');
        *end = '\0';
        if (is_comment_or_end(line))
            continue;
        if (!(*line == '[' ? scan_heading : scan_assignment)(scan, line, error))
            return false;
    }
    return true;
}

static bool load_values(struct ini *ini, int copy, struct error *error)
{
    char name[2 * INI_MAX_NAME + 2];
    snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
    dictionary *values = iniparser_load(name);
    if (!values)
        return error_runtime(error, "iniparser failed (%s); is /proc mounted?", strerror(errno));
    bool copied = true;
    for (size_t i = 0; copied && i < ini->count; i++) {
        struct ini_entry *entry = &ini->entries[i];
        if (!*entry->key)
            continue;
        snprintf(name, sizeof name, "%s:%s", entry->section, entry->key);
        const char *value = iniparser_getstring(values, name, NULL); /* lost if memory ran out */
        entry->value = value ? strdup(value) : NULL;
        copied = entry->value;
    }
    iniparser_freedict(values);
    return copied || error_no_memory(error);
}

static bool parse(struct ini *ini, const char *path, char *text, struct error *error)
{
    struct scan scan = {.ini = ini, .copy = memfd_create("aortc-ini", MFD_CLOEXEC)};
    if (scan.copy < 0)
        return error_runtime(error, "cannot make a file in memory: %s", strerror(errno));
    bool parsed =
        (scan_text(&scan, text, error) || error_prefix(error, "%s:%d: ", path, scan.line)) &&
        load_values(ini, scan.copy, error);
    close(scan.copy);
    return parsed;
}

bool ini_read(struct ini *ini, const char *path, struct error *error)
{
    char *text = malloc(INI_MAX_BYTES + 1);
    if (!text)
        return error_no_memory(error);
    bool done = (read_text(path, text, error) || error_prefix(error, "%s: ", path)) &&
                parse(ini, path, text, error);
    free(text);
    return done;
}

static bool override(struct ini *ini, char *name, struct error *error)
{
    char *value = name;
    strsep(&value, "=");
    char *dot = strrchr(name, '.');
    if (!value || !dot)
        return error_input(error, "write it as section.key=value");
    *dot = '\0';
    struct ini_entry wanted = {0};
    if (!copy_name(wanted.section, name, error) || !copy_name(wanted.key, dot + 1, error))
        return false;
    int earlier = ini_find(ini, wanted.section, wanted.key);
    struct ini_entry *entry = earlier >= 0 ? &ini->entries[earlier] : append(ini, &wanted, error);
    if (!entry)
        return false;
    free(entry->value);
    entry->line = 0;
    entry->value = strdup(blank_trim(value));
    return entry->value || error_no_memory(error);
}

bool ini_override(struct ini *ini, const char *assignment, struct error *error)
{
    char *copy = strdup(assignment);
    if (!copy)
        return error_no_memory(error);
    bool done = override(ini, copy, error) || error_prefix(error, "--set %.100s: ", assignment);
    free(copy);
    return done;
}

int ini_find(const struct ini *ini, const char *section, const char *key)
{
    for (size_t i = 0; i < ini->count; i++)
        if (!strcmp(ini->entries[i].section, section) && !strcasecmp(ini->entries[i].key, key))
            return (int)i;
    return -1;
}

void ini_clear(struct ini *ini)
{
    while (ini->count)
        free(ini->entries[--ini->count].value);
}
