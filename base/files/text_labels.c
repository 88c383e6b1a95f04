#include "base/files/text_labels.h"

#include "base/core/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONG_RUN 5 /* so many whole numbers do not count up, or get counted, by chance */

static bool is_whole(float value)
{
    return value == truncf(value);
}

bool text_labels_are_counting(const float *values, size_t count, size_t step)
{
    for (size_t i = 0; i < count; i++)
        if (values[i * step] != values[0] + i)
            return false;
    return values[0] == 0 || values[0] == 1;
}

/* Whether what is left without so many labels is mostly fractions, zeros aside. */
static bool has_fractions(const struct text_table *table, size_t labels)
{
    size_t fractions = 0, wholes = 0;
    for (size_t i = 0; i < table->rows * table->columns; i++) {
        fractions += !isnan(table->values[i]) && !is_whole(table->values[i]);
        wholes += table->values[i] != 0 && is_whole(table->values[i]);
    }
    return fractions > 0 && fractions + labels > wholes;
}

/* A map or an order of actuators has each number once, and more of them than the labels. */
static bool is_numbering(const struct text_table *table, size_t labels)
{
    size_t count = table->rows * table->columns, limit = 2 * count + 1, numbers = 0;
    bool *seen = calloc(limit, sizeof *seen), once = seen;
    for (size_t i = 0; once && i < count; i++) {
        float value = table->values[i];
        if (isnan(value) || value == 0 || value == -1) /* for none */
            continue;
        once = value > 0 && value < limit && is_whole(value) && !seen[(size_t)value];
        if (once)
            seen[(size_t)value] = true;
        numbers++;
    }
    free(seen);
    return once && numbers > labels;
}

/* Their first column may well count. All their numbers are whole but a slave's weight. */
static bool is_like_boxes_or_slaves(const struct text_table *table)
{
    bool like = table->columns == 3 || table->columns == 4;
    for (size_t row = 0; like && row < table->rows; row++) {
        const float *values = table->values + row * table->columns;
        like = is_whole(values[1]) &&
               (table->columns == 3 || (is_whole(values[2]) && is_whole(values[3])));
    }
    return like;
}

static bool has_heading(const struct text_table *table)
{
    const float *values = table->values;
    size_t columns = table->columns;
    if (columns == 1) /* pandas names a Series 0, and would write the value as 0.0 */
        return table->lone_zero && table->rows > LONG_RUN;
    if (table->rows < 2 || !text_labels_are_counting(values, columns, 1))
        return false;
    size_t labels = columns - (values[0] == 0); /* other than 0 */
    if (has_fractions(table, labels))
        return true;
    if (table->has_names || text_labels_are_counting(values, columns + 1, 1) ||
        is_numbering(table, labels))
        return false;
    if (columns == 4) /* a box has its neighbour's size */
        return values[2] != values[6] || values[3] != values[7];
    return columns >= LONG_RUN || (columns == 3 && table->has_commas && values[0] == 0);
}

/* Row numbers, of which up to half have been filtered out. */
static bool counts_with_gaps(const struct text_table *table)
{
    float last = -1;
    for (size_t row = 0; row < table->rows; row++) {
        float value = table->values[row * table->columns];
        if (!is_whole(value) || value <= last)
            return false;
        last = value;
    }
    return table->rows >= LONG_RUN && last <= 2 * table->rows;
}

static bool has_index(const struct text_table *table)
{
    if (table->names_index && table->columns >= 2)
        return true;
    if (table->rows < 2 || table->columns < 2 || is_like_boxes_or_slaves(table))
        return false;
    if (!text_labels_are_counting(table->values, table->rows, table->columns))
        return counts_with_gaps(table) && has_fractions(table, table->rows);
    size_t labels = table->rows - (table->values[0] == 0);
    return has_fractions(table, labels) ||
           (table->rows >= LONG_RUN && !is_numbering(table, labels));
}

/* Of the values of one row or column, or of the rows and columns of a table of two. */
static bool has_count(const struct text_table *table)
{
    const float *values = table->values;
    bool is_list = table->rows == 1 || table->columns == 1;
    size_t others = is_list ? table->rows * table->columns - 1 : table->rows - 1;
    bool counts = is_list ? values[0] == others
                          : table->columns == 2 && ((values[0] == others && values[1] == 2) ||
                                                    (values[0] == 2 && values[1] == others));
    if (!counts || others < 2 || is_like_boxes_or_slaves(table))
        return false;
    return has_fractions(table, is_list ? 1 : 2) || (others >= LONG_RUN && !is_numbering(table, 1));
}

bool text_labels_refuse(const struct text_table *table, struct error *error)
{
    const char *doubt =
        has_heading(table) ? "this row may be column numbers; if so, begin it with #"
        : has_index(table) ? "the first column may be an index of row numbers; if so, delete it"
        : has_count(table) ? "it may begin with a count of what follows; if so, delete that"
                           : NULL;
    return !doubt ||
           error_input(error,
                       "line %zu: %s. If all are data, put the line \"# shape %s\" above them",
                       table->first_line, doubt,
                       array_shape_text(2, (size_t[]){table->rows, table->columns}).text);
}

bool text_labels_drop_index(struct text_table *table, struct error *error)
{
    size_t kept = table->columns - 1;
    float last = -1;
    for (size_t row = 0; row < table->rows; row++) {
        const float *from = table->values + row * table->columns;
        if (!is_whole(*from) || *from <= last)
            return error_input(
                error,
                "the first column has no name, like pandas' index, but is not rising "
                "row numbers (it has %g); sort by it, delete it or name it",
                *from);
        last = *from;
        memmove(table->values + row * kept, from + 1, kept * sizeof *from);
    }
    table->columns = kept;
    return true;
}
