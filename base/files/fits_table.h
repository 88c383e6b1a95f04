/* Columns of a FITS table as an array: one, or several side by side. */
#pragma once

#include "base/files/fits.h"
#include "base/files/members.h"

#define FITS_TABLE_COLUMNS 64

struct fits_table {
    int count, columns[FITS_TABLE_COLUMNS]; /* cfitsio's numbers; none if it is not a table */
    size_t each;                            /* values of one column */
};

/* Of the current HDU: adds its columns of numbers to the list, and counts them. */
int fits_table_list(fitsfile *file, int number, struct member_list *list);

/* Whether it has the first of the columns in "x,y". */
bool fits_table_has(fitsfile *file, const char *names);

/* Takes those columns, or given "" the only one. `array` gets their shape. */
bool fits_table_pick(struct fits_table *table, fitsfile *file, const char *names,
                     struct array *array, struct error *error);

/* Column after column. Returns cfitsio's status. */
int fits_table_read(const struct fits_table *table, fitsfile *file, size_t first, size_t count,
                    double *values, int *any_blank);
