/* A table of numbers in text. A first look finds the separator; then every line must agree. */
#include "base/core/common.h"
#include "base/core/text.h"
#include "base/files/array_formats.h"
#include "base/files/text_columns.h"
#include "base/files/text_labels.h"
#include "base/files/text_lines.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BLANKS " \t"
#define MAX_HEADINGS 1000 /* lines */
#define MAX_NUMBER 400    /* characters: "%f" of the largest double fits */

struct table {
    struct array *array;
    size_t count, capacity, max_count;
    struct text_lines lines;
    struct text_columns named;
    locale_t c_locale;
    char separator; /* ' ' for spaces and tabs */
    size_t rows, columns, indent, first_line;
    size_t point_line, comma_line; /* the first with each decimal mark, or 0 */
    bool mark_is_decimal;          /* some number's point or comma cannot be marking thousands */
    bool lone_zero;   /* as in struct text_table; of no concern where the length is checked */
    bool indexed;     /* the names above it show that the first column is pandas' index */
    size_t open_rows; /* that end in an empty cell */
};

enum evidence { NO_EVIDENCE = 0, ONE_COMMA = 1 }; /* or else the separator itself */

/* "12,5" is one number or two. Nobody writes the two integers "-0,5" or "12,05". */
static int judge_commas(const char *text)
{
    const char *whole = text + (*text == '-' || *text == '+');
    const char *comma = whole + strspn(whole, DIGITS);
    if (comma == whole || *comma != ',' || !isdigit((unsigned char)comma[1]) ||
        strpbrk(comma + 1, ",."))
        return ',';
    bool one_number =
        strncmp(text, "-0,", 3) == 0 || (comma[1] == '0' && isdigit((unsigned char)comma[2]));
    return one_number ? ' ' : ONE_COMMA;
}

static int judge_line(const char *text)
{
    text += strspn(text, BLANKS);
    const char *mark = strpbrk(text, ";|");
    if (mark)
        return *mark;
    bool quoted = false, comma = false;
    for (const char *c = text; *c; c++) {
        quoted ^= *c == '"';
        comma |= !quoted && *c == ',';
        if (!quoted && !strchr(BLANKS ",", *c) && strspn(c + 1, BLANKS) &&
            !strchr(",", c[1 + strspn(c + 1, BLANKS)]))
            return ' ';
    }
    return comma ? judge_commas(text) : NO_EVIDENCE;
}

static bool find_separator(struct table *table, struct error *error)
{
    size_t doubtful_line = 0;
    int evidence = NO_EVIDENCE;
    for (size_t seen = 0;
         evidence <= ONE_COMMA && seen <= table->max_count && text_lines_next(&table->lines);
         seen++) {
        evidence = judge_line(table->lines.text);
        if (evidence == ONE_COMMA && table->lines.corner == ',')
            evidence = ',';
        if (evidence == ONE_COMMA && !doubtful_line)
            doubtful_line = table->lines.number;
    }
    if (table->lines.failed)
        return false;
    if (evidence <= ONE_COMMA && doubtful_line)
        return error_input(error,
                           "line %zu: the comma may be a decimal comma or part two columns; "
                           "use a decimal point, or put a space after the comma",
                           doubtful_line);
    table->separator = evidence <= ONE_COMMA ? ' ' : evidence;
    text_lines_rewind(&table->lines);
    return true;
}

/* As in "1,234" or "1.234" */
static bool may_mark_thousands(const char *cell)
{
    cell += *cell == '-' || *cell == '+';
    size_t lead = strspn(cell, DIGITS);
    return lead >= 1 && lead <= 3 && *cell != '0' && strspn(cell + lead + 1, DIGITS) == 3 &&
           !cell[lead + 4];
}

static bool parse_number(const char *cell, locale_t c_locale, float *value)
{
    char plain[MAX_NUMBER + 1], *end;
    size_t length = 0;
    for (; cell[length] && length < MAX_NUMBER; length++) {
        char c = cell[length];
        plain[length] = c == ',' ? '.' : c == 'D' || c == 'd' ? 'e' : c; /* Fortran's 1.0D-3 */
    }
    plain[length] = '\0';
    *value = strtod_l(plain, &end, c_locale);
    return !cell[length] && !*end && !strpbrk(plain, "xX");
}

static bool refuse_cell(const struct table *table, char *cell, struct error *error)
{
    text_make_ascii(cell, '?');
    return error_input(error, "\"%.40s\" is not a number; write it like -1234.5%s", cell,
                       table->rows || *table->named.wanted
                           ? ""
                           : ", or begin the line with # if it is a title, or pick the "
                             "columns by name, as in file[x,y]");
}

static bool note_decimal_mark(struct table *table, const char *cell, struct error *error)
{
    if (!table->point_line && strchr(cell, '.'))
        table->point_line = table->lines.number;
    if (!table->comma_line && strchr(cell, ','))
        table->comma_line = table->lines.number;
    if (!table->mark_is_decimal && strpbrk(cell, ".,"))
        table->mark_is_decimal = !may_mark_thousands(cell);
    if (table->point_line && table->comma_line)
        return error_input(error,
                           "numbers have a point on line %zu and a comma on line %zu; "
                           "use one decimal mark, and none for thousands",
                           table->point_line, table->comma_line);
    return true;
}

static bool refuse_size(const struct table *table, struct error *error)
{
    return error_input(error, "too large: the limit here is %zu values", table->max_count);
}

static bool add_value(struct table *table, char *cell, struct error *error)
{
    float value;
    if (!parse_number(cell, table->c_locale, &value))
        return refuse_cell(table, cell, error);
    /* Only the second row shows whether there are labels, which do not count. */
    size_t most = table->indexed || table->rows < 2 ? 2 * table->max_count + 1 : table->max_count;
    if (table->count >= most)
        return refuse_size(table, error);
    if (table->count == table->capacity) {
        table->capacity = LESSER(2 * table->capacity + 1024, most);
        float *grown = realloc(table->array->values, table->capacity * sizeof *grown);
        if (!grown)
            return error_no_memory(error);
        table->array->values = grown;
    }
    if (table->count == 0)
        table->lone_zero &= table->lines.number == 1 && strcmp(table->lines.text, "0") == 0;
    else if (table->lone_zero)
        table->lone_zero = strpbrk(cell, ".,eE") != NULL;
    table->array->values[table->count++] = value;
    return note_decimal_mark(table, cell, error);
}

/* Columns without names get ",0,1,2" from pandas, which has been read as a row. */
static bool is_below_numbered_names(const struct table *table, size_t columns)
{
    return table->indent == 1 && columns == table->columns + 1 &&
           text_labels_are_counting(table->array->values, table->columns, 1);
}

static bool check_row(const struct table *table, size_t columns, size_t indent, struct error *error)
{
    if (indent != table->indent)
        return error_input(error,
                           "begins in column %zu, but line %zu in column %zu; fill in the cell",
                           indent + 1, table->first_line, table->indent + 1);
    return columns == table->columns ||
           error_input(
               error, "%zu value%s, but line %zu has %zu; make every row the same length%s",
               columns, columns == 1 ? "" : "s", table->first_line, table->columns,
               table->rows == 2 ? ", or begin that line with # if it is a count or a heading" : "");
}

/* Empty cells may lie to the left and the right of the table, but not within it. */
static bool add_row(struct table *table, struct error *error)
{
    size_t columns = 0, indent = 0, empty = 0;
    bool has_cells = table->separator != ' ' || strchr(table->lines.text, '\t');
    for (char *rest = table->lines.text; rest;) {
        char *cell = text_next_cell(&rest, table->separator);
        if (!*cell)
            ++*(columns ? &empty : &indent);
        else if (empty)
            return error_input(error, "column %zu is empty; fill it in", indent + columns + 1);
        else if (add_value(table, cell, error))
            columns++;
        else
            return false;
    }
    if (columns == 0)
        return error_input(error, "the value is missing; fill it in");
    table->open_rows += has_cells && empty;
    if (table->rows == 1 && indent == 0 && is_below_numbered_names(table, columns)) {
        table->count = columns;
        memmove(table->array->values, table->array->values + table->columns,
                columns * sizeof(float));
        table->rows = 0;
        table->indexed = true;
    }
    if (table->rows++ == 0) {
        table->columns = columns;
        table->indent = indent;
        table->first_line = table->lines.number;
        table->indexed |= table->lines.corner && indent == 0 && table->lines.names == columns - 1;
    }
    return check_row(table, columns, indent, error);
}

/* By the names above it, or else by the empty cell after each number. */
static bool is_index_alone(const struct table *table)
{
    const struct text_lines *lines = &table->lines;
    bool lacks_values = lines->corner ? lines->names >= table->columns
                                      : table->columns == 1 && table->rows > 1 &&
                                            table->open_rows == table->rows && !lines->has_shape;
    return lacks_values && table->indent == 0 &&
           text_labels_are_counting(table->array->values, table->rows, table->columns);
}

static bool settle_labels(struct table *table, struct error *error)
{
    struct text_table numbers = {table->array->values,
                                 table->rows,
                                 table->columns,
                                 table->first_line,
                                 table->lines.names == table->columns,
                                 table->separator == ',',
                                 table->lines.names_index,
                                 table->lone_zero};
    if (is_index_alone(table))
        return error_input(error,
                           "line %zu: a column after the index is empty; fill it in, or delete it "
                           "if the first column is data",
                           table->first_line);
    if (table->indexed && !text_labels_drop_index(&numbers, error))
        return false;
    table->columns = numbers.columns;
    table->count = numbers.rows * numbers.columns;
    if (table->count > table->max_count)
        return refuse_size(table, error);
    return (table->indexed && !numbers.names_index) || table->lines.has_shape ||
           text_labels_refuse(&numbers, error);
}

static bool add_named_row(struct table *table, struct error *error)
{
    char *cells[TEXT_COLUMNS];
    bool done = text_columns_pick(&table->named, table->lines.text, cells, error);
    for (size_t k = 0; done && k < table->named.count; k++)
        done = add_value(table,
                         strcasecmp(cells[k], "true") == 0    ? (char[]){"1"}
                         : strcasecmp(cells[k], "false") == 0 ? (char[]){"0"}
                                                              : cells[k],
                         error);
    table->rows++;
    return done;
}

static bool find_names(struct table *table, struct error *error)
{
    struct text_columns *named = &table->named;
    for (int k = 0; k < MAX_HEADINGS && !named->separator && text_lines_next_heading(&table->lines);
         k++)
        text_columns_find(named, table->lines.text);
    table->lines.begun = true;
    table->separator = named->separator;
    table->columns = named->count;
    return named->separator ||
           (!table->lines.failed &&
            error_input(error, "no line above its numbers names the columns \"%s\"%s%s",
                        named->wanted,
                        *named->seen.text ? "; the last has " : "; leave out the brackets",
                        named->seen.text));
}

static bool read_rows(struct table *table, struct error *error)
{
    bool named = *table->named.wanted;
    if (!(named ? find_names : find_separator)(table, error))
        return false;
    while (text_lines_next(&table->lines))
        if (!(named ? add_named_row : add_row)(table, error))
            return error_prefix(error, "line %zu: ", table->lines.number);
    if (table->lines.failed)
        return false;
    if (table->rows == 0)
        return error_input(error, "holds no numbers; give a file with an array");
    if (table->comma_line && !table->mark_is_decimal)
        return error_input(error,
                           "line %zu: the comma may be a decimal comma or mark thousands; "
                           "use a decimal point, and no mark for thousands",
                           table->comma_line);
    if (table->separator == ';' && table->point_line && !table->mark_is_decimal)
        return error_input(error,
                           "line %zu: between semicolons, the point may be a decimal point or "
                           "mark thousands; part the columns with commas, and mark no thousands",
                           table->point_line);
    return named ? table->count <= table->max_count || refuse_size(table, error)
                 : settle_labels(table, error);
}

static bool read_text(struct array *array, struct array_source *source, struct error *error)
{
    struct table table = {.array = array,
                          .max_count = source->max_count,
                          .lone_zero = source->any_size,
                          .named.wanted = source->member};
    if (!text_lines_open(&table.lines, source->file, error))
        return false;
    table.c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* built in: it cannot fail */
    bool done = read_rows(&table, error);
    freelocale(table.c_locale);
    text_lines_close(&table.lines);
    array->format = PIXEL_F32;
    array->rank = table.rows > 1 && table.columns > 1 ? 2 : 1;
    array->shape[0] = array->rank == 2 ? table.rows : table.count;
    array->shape[1] = array->rank == 2 ? table.columns : 0;
    return done && (!source->check || source->check(array, error));
}

/* Nine digits restore any float. The comment keeps numbers that count from passing for
 * labels, as the space after a comma keeps it from passing for a decimal one. */
static void print_table(const struct array *array, const char *separator, const char *comment,
                        FILE *stream)
{
    size_t columns = array->rank == 2 ? array->shape[1] : 1;
    if (comment)
        fputs(comment, stream);
    else
        fprintf(stream, "# shape %s\n", array_shape_text(array->rank, array->shape).text);
    for (size_t i = 0, count = array_count(array); i < count; i++)
        fprintf(stream, "%5.9g%s", array->values[i], (i + 1) % columns ? separator : "\n");
}

static void print_text(const struct array *array, const char *comment, FILE *stream)
{
    print_table(array, " ", comment, stream);
}

static void print_csv(const struct array *array, const char *comment, FILE *stream)
{
    print_table(array, ", ", comment, stream);
}

static bool check_rank(const struct array *array, const char *path, struct error *error)
{
    return array->rank <= 2 ||
           error_input(error, "%s: text cannot hold the shape %s; name a .fits or .npy file", path,
                       array_shape_text(array->rank, array->shape).text);
}

static bool write_text(const struct array *array, const char *path, const char *comment,
                       struct error *error)
{
    return check_rank(array, path, error) && array_print(array, path, comment, print_text, error);
}

static bool write_csv(const struct array *array, const char *path, const char *comment,
                      struct error *error)
{
    return check_rank(array, path, error) && array_print(array, path, comment, print_csv, error);
}

const struct array_format array_text = {.name = "text",
                                        .has_members = true,
                                        .endings = {".txt", ".dat"},
                                        .read = read_text,
                                        .write = write_text};
const struct array_format array_csv = {.endings = {".csv"}, .read = read_text, .write = write_csv};
