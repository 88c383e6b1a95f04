/* Picks the columns of a text by their names: "table.csv[x,y]". */
#pragma once

#include "base/files/members.h"

#define TEXT_COLUMNS 64

struct text_columns {
    const char *wanted;
    char separator;      /* of the line that has their names, or 0 until that is found */
    size_t cells, count; /* in that line, and of those wanted */
    size_t places[TEXT_COLUMNS];
    struct member_list seen; /* in the last line of names, for a message */
};

/* Cuts off the next cell, without padding or quotes; *rest is NULL after the last. Any run of
 * spaces is one separator, but every tab is one, so that a spreadsheet's empty cell is seen. */
char *text_next_cell(char **rest, char separator);

/* Whether this line, which it cuts up, has all their names. */
bool text_columns_find(struct text_columns *columns, char *line);

/* Cuts up a line, and gives its cells of those columns. */
bool text_columns_pick(const struct text_columns *columns, char *line, char *cells[TEXT_COLUMNS],
                       struct error *error);
