#include "base/files/text_lines.h"

#include "base/core/common.h"
#include "base/files/decoder.h"

#include <ctype.h>
#include <errno.h>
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

static const char *first_word(const char *text)
{
    return text + strspn(text, BETWEEN_CELLS);
}

static size_t word_length(const char *word)
{
    return strcspn(word, BETWEEN_CELLS);
}

static const char *next_word(const char *word)
{
    return first_word(word + word_length(word));
}

static bool word_is(const char *word, const char *name)
{
    return word_length(word) == strlen(name) && strncasecmp(word, name, strlen(name)) == 0;
}

/* Or the first byte of one in UTF-8, where C2, E2 and EF begin punctuation and wide digits. */
static bool is_letter(unsigned char c)
{
    return c < 0x80 ? isalpha(c) : c > 0xc2 && c != 0xe2 && c != 0xef;
}

static bool stop(struct text_lines *lines, const char *cause)
{
    lines->failed = true;
    return error_input(lines->error, "line %zu: %s", lines->number, cause);
}

static bool make_room(struct text_lines *lines)
{
    if (lines->room == MAX_LINE)
        return stop(lines, "longer than the limit of 16 MiB; save the array as FITS or .npy");
    size_t room = lines->room ? 2 * lines->room : 256;
    char *grown = realloc(lines->text, room + 1);
    if (!grown) {
        lines->failed = true;
        return error_no_memory(lines->error);
    }
    lines->text = grown;
    lines->room = room;
    return true;
}

/* Ends at LF, CRLF or CR. */
static bool read_line(struct text_lines *lines)
{
    size_t length = 0;
    int c;
    lines->number++;
    while ((c = getc_unlocked(lines->file)) != EOF && c != '\n' && c != '\r') {
        if (c == '\0')
            return stop(lines, "binary data, of no format that aortc knows; give FITS, .npy, "
                               "MATLAB, HDF5, a picture or text (UTF-8 or ASCII)");
        if (length == lines->room && !make_room(lines))
            return false;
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
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (word_is(word, marks[i]))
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
    size_t length = word_length(word);
    bool date = length > 4 && is_digit(word[3]) && word[4] == '-';
    return is_missing_mark(word) ||
           (is_digit(*word) && strspn(word, "0123456789.eE+-") == length && !date);
}

/* A lone word such as "O.25" or "l024". */
static bool is_mistyped_number(const char *word)
{
    const char *point = strchr(word, '.');
    size_t digits = 0;
    for (const char *c = word; *c; c++)
        digits += is_digit(*c);
    return (point && is_digit(point[1])) || 2 * digits > word_length(word);
}

/* Errs towards data: a title taken for data gets a message, but data taken for a title are lost. */
static bool is_title(const char *text)
{
    const char *first = first_word(text);
    size_t words = 0, values = 0;
    bool letters = false;
    for (const char *c = first; *c; c++)
        letters |= is_letter(*c);
    for (const char *word = first; *word; word = next_word(word)) {
        words++;
        values += is_value(word);
    }
    return letters && !is_digit(first[strspn(first, "+-.[(")]) && 2 * values < words &&
           !(words == 1 && is_mistyped_number(first));
}

/* Columns go by position, so a table of boxes whose header says otherwise would be misread.
 * numpy writes its header as a comment. */
static bool names_box_columns_out_of_order(const char *title)
{
    static const char *const names[] = {"x", "y", "width", "height"};
    size_t place = 0, named = 0, misplaced = 0;
    title += strspn(title, "#% \t");
    for (const char *word = first_word(title); *word; word = next_word(word), place++)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (word_is(word, names[i])) {
                named++;
                misplaced += i != place;
            }
    return place == COUNT_OF(names) && named == place && misplaced;
}

/* pandas and R leave the name of their index empty: ",flat" or "","V1". */
static void note_names(struct text_lines *lines)
{
    const char *text = lines->text + (begins_with(lines->text, "\"\"") ? 2 : 0);
    lines->corner = *text && strchr(",;\t", *text) ? *text : '\0';
    lines->names_index =
        strstr(text, "Unnamed: 0") || (lines->corner && word_is(first_word(text), "index"));
    lines->names = 0;
    bool quoted = false;
    for (const char *c = text; lines->corner && *c; c++) {
        quoted ^= *c == '"';
        if (!quoted && *c == lines->corner) {
            lines->names++;
            if (!c[1] || c[1] == *c)
                lines->corner = '\0';
        }
    }
    if (lines->corner)
        return;
    lines->names = 0;
    for (const char *word = first_word(text); *word; word = next_word(word))
        lines->names++;
}

/* Its variables would run together, and the shape of a cube or a range would pass for values. */
static bool is_octaves_own(struct text_lines *lines)
{
    const char *text = lines->text;
    lines->variables += begins_with(text, "# type: ");
    return *text == '#' && lines->variables > 0 &&
           ((lines->begun && begins_with(text, "# type: ")) || begins_with(text, "# ndims: ") ||
            begins_with(text, "# nnz: ") || begins_with(text, "# base, limit") ||
            begins_with(text, "# type: diagonal"));
}

/* A spreadsheet saves an empty row as separators alone, or in a single column as "". Unless a
 * title follows, that "" is a missing value. */
bool text_lines_next(struct text_lines *lines)
{
    size_t empty_cell_line = 0;
    while (read_line(lines)) {
        make_plain(lines->text);
        if (!lines->begun && names_box_columns_out_of_order(lines->text))
            return stop(lines, "put the columns in the order x, y, width, height");
        if (is_octaves_own(lines))
            return stop(lines, "Octave's text holds more than one plain matrix; save it with -v7");
        lines->has_shape |= !lines->begun && begins_with(lines->text, "# shape (");
        cut_comment(lines->text);
        if (!*first_word(lines->text)) {
            if (strcmp(lines->text, "\"\"") == 0)
                empty_cell_line = lines->number;
        } else if (!lines->begun && is_title(lines->text)) {
            note_names(lines);
            empty_cell_line = 0;
        } else if (empty_cell_line) {
            lines->number = empty_cell_line;
            return stop(lines, "the value is missing; fill it in");
        } else {
            return lines->begun = true;
        }
    }
    return false;
}

bool text_lines_next_heading(struct text_lines *lines)
{
    while (read_line(lines)) {
        make_plain(lines->text);
        const char *first = first_word(lines->text);
        if (*first)
            return strchr("#%", *first) || is_letter(*first) || is_title(lines->text) ||
                   (strchr(",;\t", *lines->text) && lines->text[1] == '0');
    }
    return false;
}

bool text_lines_open(struct text_lines *lines, FILE *file, struct error *error)
{
    *lines = (struct text_lines){.file = decoder_open(file), .error = error};
    if (!lines->file)
        return errno == EILSEQ ? error_input(error, "cannot be decoded; save it as UTF-8")
                               : error_runtime(error, "cannot be read: %m");
    if (make_room(lines))
        return true;
    fclose(lines->file);
    return false;
}

void text_lines_rewind(struct text_lines *lines)
{
    rewind(lines->file);
    lines->number = 0;
    lines->begun = false;
}

void text_lines_close(struct text_lines *lines)
{
    fclose(lines->file);
    free(lines->text);
}
