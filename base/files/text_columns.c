#include "base/files/text_columns.h"

#include "base/core/common.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"

static char *trim(char *cell)
{
    cell += strspn(cell, BLANKS);
    size_t length = strlen(cell);
    while (length && strchr(BLANKS, cell[length - 1]))
        length--;
    cell[length] = '\0';
    return cell;
}

char *text_next_cell(char **rest, char separator)
{
    char *cell = *rest + strspn(*rest, " "), *end = cell;
    for (bool quoted = false; *end; end++) {
        quoted ^= *end == '"';
        if (!quoted && (*end == separator || (separator == ' ' && *end == '\t')))
            break;
    }
    char *last = end;
    if (*end == ' ' && end[strspn(end, " ")] == '\t')
        last += strspn(end, " ");
    *rest = *end ? last + 1 : NULL;
    *end = '\0';
    cell = trim(cell);
    size_t length = strlen(cell);
    if (length < 2 || cell[0] != '"' || cell[length - 1] != '"')
        return cell;
    cell[length - 1] = '\0';
    return trim(cell + 1);
}

/* Columns may differ in case alone, so an exact name comes first. */
static void note_name(struct text_columns *columns, const char *name, int fits[TEXT_COLUMNS])
{
    char names[256], *rest = names;
    snprintf(names, sizeof names, "%s", columns->wanted);
    for (columns->count = 0; rest && columns->count < TEXT_COLUMNS; columns->count++) {
        const char *wanted = text_next_cell(&rest, ',');
        int fit = (strcasecmp(wanted, name) == 0) + (strcmp(wanted, name) == 0);
        if (*wanted && fit > fits[columns->count]) {
            fits[columns->count] = fit;
            columns->places[columns->count] = columns->cells;
        }
    }
    if (rest) /* too many */
        fits[0] = 0;
}

bool text_columns_find(struct text_columns *columns, char *line)
{
    line += strspn(line, "#% ");
    const char *mark = strpbrk(line, ";|\t");
    char separator = mark ? *mark : strchr(line, ',') ? ',' : ' ';
    int fits[TEXT_COLUMNS] = {0};
    columns->cells = 0;
    struct member_list seen = {0};
    bool has_number = false;
    for (char *rest = line; rest; columns->cells++) {
        const char *name = text_next_cell(&rest, separator);
        if (!*name && !rest) /* after a separator that ends the line */
            break;
        if (*name)
            member_list_add(&seen, -1, name, NULL);
        has_number |= *name && strchr("+-.0123456789", *name);
        note_name(columns, name, fits);
    }
    if (!has_number)
        columns->seen = seen;
    bool found = columns->cells > 0;
    for (size_t k = 0; k < columns->count; k++)
        found &= fits[k] > 0;
    columns->separator = found ? separator : '\0';
    return found;
}

/* A spreadsheet's last row may sum up the others. */
static bool is_summary(const char *label)
{
    static const char *const labels[] = {"total", "totals", "grand total",
                                         "sum",   "mean",   "average"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcasecmp(label, labels[i]) == 0)
            return true;
    return false;
}

bool text_columns_pick(const struct text_columns *columns, char *line, char *cells[TEXT_COLUMNS],
                       struct error *error)
{
    size_t count = 0, filled = 0;
    for (char *rest = line; rest; count++) {
        char *cell = text_next_cell(&rest, columns->separator);
        if (count == 0 && is_summary(cell))
            return error_input(error, "\"%s\" seems to sum up the other rows; delete or rename it",
                               cell);
        filled = *cell ? count + 1 : filled;
        for (size_t k = 0; k < columns->count; k++)
            if (columns->places[k] == count)
                cells[k] = cell;
    }
    if (count < columns->cells || filled > columns->cells)
        return error_input(error, "%zu cells, but there are %zu names; give each column a name",
                           count, columns->cells);
    for (size_t k = 0; k < columns->count; k++)
        if (!*cells[k])
            return error_input(error, "column %zu is empty; fill it in", columns->places[k] + 1);
    return true;
}
