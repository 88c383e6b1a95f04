#include "base/text_lines.h"

#include "base/common.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_LINE ((size_t)16 << 20)
#define BETWEEN_CELLS " \t,;|\""

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool stop(struct text_lines *lines, const char *cause)
{
    lines->failed = true;
    return error_input(lines->error, "line %zu: %s", lines->number, cause);
}

/* Ends at LF, CRLF or CR. */
static bool read_line(struct text_lines *lines)
{
    size_t length = 0;
    int c;
    lines->number++;
    while ((c = getc_unlocked(lines->file)) != EOF && c != '\n' && c != '\r') {
        if (c == '\0')
            return stop(lines, "binary data; give a FITS, .npy or text file (UTF-8 or ASCII)");
        if (length == MAX_LINE)
            return stop(lines, "longer than the limit of 16 MiB; save the array as FITS or .npy");
        lines->text[length++] = c;
    }
    lines->text[length] = '\0';
    if (c == '\r' && (c = getc_unlocked(lines->file)) != '\n')
        ungetc(c, lines->file);
    if (ferror(lines->file))
        return stop(lines, "the file cannot be read from here on");
    return c != EOF || length > 0 || !feof(lines->file);
}

/* What editors and word processors put in. A no-break space between digits stays, to be refused:
 * it may mark thousands. */
static void make_plain(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        if ((unsigned char)*from < 0x80) {
            if (*from != '\x1a' || from[1]) /* the end-of-file mark of DOS */
                *to++ = *from;
            from++;
        } else if (begins_with(from, "\ufeff")) {
            from += 3;
        } else if (begins_with(from, "\u2212")) {
            *to++ = '-';
            from += 3;
        } else if (begins_with(from, "\u00a0") &&
                   !(to > text && is_digit(to[-1]) && is_digit(from[2]))) {
            *to++ = ' ';
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

/* What stands in a cell whose value is missing or failed. */
static bool is_missing_mark(const char *word)
{
    static const char *const marks[] = {"nan",   "inf",    "infinity", "na",      "n/a",
                                        "null",  "none",   "#n/a",     "#div/0!", "#value!",
                                        "#ref!", "#name?", "#num!",    "#null!"};
    size_t length = strcspn(word, BETWEEN_CELLS);
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (length == strlen(marks[i]) && strncasecmp(word, marks[i], length) == 0)
            return true;
    return false;
}

/* "1.#INF" is how old Windows programs print an infinity, and must not pass for 1. */
static void cut_comment(char *text)
{
    char *at = text + strspn(text, " \t\"");
    if (*at != '%' && !begins_with(at, "//"))
        at = strchr(text, '#');
    while (at && *at == '#' && (is_missing_mark(at) || (at > text && at[-1] == '.')))
        at = strchr(at + 1, '#');
    if (at)
        *at = '\0';
}

static bool is_value(const char *word)
{
    word += strspn(word, "+-.");
    return is_missing_mark(word) ||
           (is_digit(*word) && strspn(word, "0123456789.eE+-") == strcspn(word, BETWEEN_CELLS) &&
            !(strlen(word) > 4 && word[4] == '-' && is_digit(word[3]))); /* a date */
}

/* A lone word such as "O.25" or "l024". */
static bool is_mistyped_number(const char *word)
{
    const char *point = strchr(word, '.');
    size_t digits = 0;
    for (const char *c = word; *c; c++)
        digits += is_digit(*c);
    return (point && is_digit(point[1])) || 2 * digits > strcspn(word, BETWEEN_CELLS);
}

/* Errs towards data: a title taken for data gets a message, but data taken for a title are lost. */
static bool is_title(const char *text)
{
    const char *first = text + strspn(text, BETWEEN_CELLS);
    size_t words = 0, values = 0;
    bool letters = false;
    for (const char *c = first; *c; c++)
        letters |= isalpha((unsigned char)*c) || (unsigned char)*c >= 0x80;
    for (const char *word = first; *word; word += strspn(word, BETWEEN_CELLS)) {
        words++;
        values += is_value(word);
        word += strcspn(word, BETWEEN_CELLS);
    }
    return letters && !is_digit(first[strspn(first, "+-.[(")]) && 2 * values < words &&
           !(words == 1 && is_mistyped_number(first));
}

/* A spreadsheet saves an empty row as separators alone. A lone "" is a missing value. */
static bool is_blank(const char *text)
{
    return !text[strspn(text, BETWEEN_CELLS)] && strcmp(text, "\"\"") != 0;
}

bool text_lines_next(struct text_lines *lines)
{
    while (read_line(lines)) {
        make_plain(lines->text);
        cut_comment(lines->text);
        if (!is_blank(lines->text) && (lines->begun || !is_title(lines->text)))
            return lines->begun = true;
    }
    return false;
}

bool text_lines_open(struct text_lines *lines, FILE *file, struct error *error)
{
    *lines = (struct text_lines){.file = file, .text = malloc(MAX_LINE + 1), .error = error};
    return lines->text || error_no_memory(error);
}

void text_lines_rewind(struct text_lines *lines)
{
    rewind(lines->file);
    lines->number = 0;
    lines->begun = false;
}

void text_lines_close(struct text_lines *lines)
{
    free(lines->text);
}
