/* Numbers in a text that are not data: a heading of column numbers, an index column, a count. */
#pragma once

#include "base/core/error.h"

#include <stddef.h>

struct text_table {
    float *values;
    size_t rows, columns;
    size_t first_line; /* for messages */
    bool has_names;    /* the line above it has a word for each column */
    bool has_commas;
    bool names_index; /* one of those words is what pandas calls a former index */
    bool lone_zero;   /* the first line is 0, and no other number is written without a point */
};

/* Refuses a table whose first row, column or value looks like a label. */
bool text_labels_refuse(const struct text_table *table, struct error *error);

/* Takes off a first column that is known to label the rows, if it leaves them in their order. */
bool text_labels_drop_index(struct text_table *table, struct error *error);

/* Whether every `step`th value counts up from 0 or 1. */
bool text_labels_are_counting(const float *values, size_t count, size_t step);
