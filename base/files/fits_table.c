#include "base/files/fits_table.h"

#include "base/core/common.h"

#include <math.h>
#include <string.h>
#include <strings.h>

struct column {
    char name[FLEN_VALUE];
    struct array array; /* without values; of rank 0 unless it has real numbers of a fixed count */
};

static struct column describe(fitsfile *file, int number)
{
    struct column column = {0};
    char key[FLEN_KEYWORD];
    int status = 0, type = 0, rank = 0;
    LONGLONG rows = 0, repeat = 0, axes[ARRAY_MAX_RANK];
    fits_make_keyn("TTYPE", number, key, &status);
    fits_read_key_str(file, key, column.name, NULL, &(int){0});
    fits_get_num_rowsll(file, &rows, &status);
    fits_get_eqcoltypell(file, number, &type, &repeat, NULL, &status);
    if (repeat > 1)
        fits_read_tdimll(file, number, ARRAY_MAX_RANK, &rank, axes, &status);
    if (status || type <= TBIT || type == TSTRING || type == TCOMPLEX || type == TDBLCOMPLEX ||
        rows < 1 || repeat < 1 || rank + (rows > 1) > ARRAY_MAX_RANK)
        return column;
    struct array *array = &column.array;
    if (rows > 1 || rank == 0) /* IDL saves a whole array in the one row of a table */
        array->shape[array->rank++] = rows;
    while (rank > 0)
        array->shape[array->rank++] = axes[--rank];
    array->format = type == TBYTE || type == TLOGICAL  ? PIXEL_U8
                    : type == TUSHORT                  ? PIXEL_U16
                    : type == TSHORT || type == TSBYTE ? PIXEL_I16
                                                       : PIXEL_F32;
    return column;
}

static int count_columns(fitsfile *file)
{
    int count = 0;
    return fits_get_num_cols(file, &count, &(int){0}) ? 0 : count;
}

int fits_table_list(fitsfile *file, int number, struct member_list *list)
{
    int listed = 0;
    for (int i = 1, count = count_columns(file); i <= count; i++) {
        struct column column = describe(file, i);
        char name[FLEN_VALUE + 16];
        snprintf(name, sizeof name, "[%d:%s]", number, column.name);
        if (column.array.rank > 0)
            member_list_add(list, -1, name, &column.array);
        listed += column.array.rank > 0;
    }
    return listed;
}

/* The number of the first column of numbers whose name is the first in `names`, or 0. Given "",
 * any will do. */
static int find(fitsfile *file, const char *names)
{
    names += strspn(names, " ");
    size_t length = strcspn(names, ",");
    int found = 0;
    for (int i = count_columns(file); i >= 1; i--) {
        struct column column = describe(file, i);
        bool fits = strlen(column.name) == length && strncasecmp(column.name, names, length) == 0;
        if (column.array.rank > 0 && fits && strncmp(column.name, names, length) == 0)
            return i; /* columns may differ in case alone */
        if (column.array.rank > 0 && (fits || !*names))
            found = i;
    }
    return found;
}

bool fits_table_has(fitsfile *file, const char *names)
{
    return *names && find(file, names) > 0;
}

static bool refuse(fitsfile *file, const char *cause, struct error *error)
{
    struct member_list list = {0};
    int number = 0;
    fits_table_list(file, fits_get_hdu_num(file, &number) - 1, &list);
    return error_input(error,
                       "%s. Its table has the columns %s; put one in brackets after the file's "
                       "name, or several of one number a row, as in [x,y]",
                       cause, list.text);
}

bool fits_table_pick(struct fits_table *table, fitsfile *file, const char *names,
                     struct array *array, struct error *error)
{
    if (!*names && fits_table_list(file, 0, &(struct member_list){0}) > 1)
        return refuse(file, "it holds several arrays", error);
    for (const char *name = names; name; name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL) {
        int number = *name || name == names ? find(file, name) : 0;
        if (number == 0)
            return refuse(file, "a column that is named is not there", error);
        struct array next = describe(file, number).array;
        if (table->count == FITS_TABLE_COLUMNS ||
            (table->count > 0 &&
             (next.rank > 1 || array->rank > 1 || next.shape[0] != table->each)))
            return refuse(file, "those columns cannot stand side by side", error);
        table->columns[table->count++] = number;
        table->each = array_count(&next);
        *array = next;
    }
    if (table->count > 1)
        *array = (struct array){2, {table->each, table->count}, NULL, PIXEL_F32};
    return true;
}

/* cfitsio makes no numbers of true and false. */
static void read_logicals(fitsfile *file, int column, LONGLONG row, LONGLONG element, size_t count,
                          double *values, int *status)
{
    char *truths = (char *)values;
    fits_read_col_log(file, column, row, element, count, 0, truths, &(int){0}, status);
    for (size_t i = count; i-- > 0;)
        values[i] = truths[i] == 1;
}

int fits_table_read(const struct fits_table *table, fitsfile *file, size_t first, size_t count,
                    double *values, int *any_blank)
{
    int status = 0, kind = BINARY_TBL;
    fits_get_hdu_type(file, &kind, &status);
    for (size_t done = 0, part; done < count; done += part) {
        size_t at = (first + done) % table->each;
        int column = table->columns[(first + done) / table->each], type = 0, blanks = 0;
        LONGLONG repeat = 1, width; /* which an ASCII table writes even to NULL */
        part = LESSER(count - done, table->each - at);
        fits_get_coltypell(file, column, &type, &repeat, &width, &status);
        /* As in an image, cfitsio must not look for blanks among binary floats. */
        double blank = kind == BINARY_TBL && (type == TFLOAT || type == TDOUBLE) ? 0 : NAN;
        if (type == TLOGICAL)
            read_logicals(file, column, at / repeat + 1, at % repeat + 1, part, values + done,
                          &status);
        else
            fits_read_col_dbl(file, column, at / repeat + 1, at % repeat + 1, part, blank,
                              values + done, &blanks, &status);
        *any_blank |= blanks;
    }
    return status;
}
