/* MATLAB's files, through matio. An array keeps the shape that MATLAB shows,
 * and may lie in a struct or a cell, under the name that MATLAB gives it there. */
#include "base/files/readers/reader.h"

#include <matio.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_DEPTH 16
#define MAX_NAME 512

/* The way from a variable down to an array. */
struct place {
    char variable[MAX_NAME], name[MAX_NAME];
    int depth;
    size_t steps[MAX_DEPTH];
};

static struct reader *current; /* its handler of errors is given no context */

/* It goes on after most errors, with values that it has not read. */
static void complain(int level, char *text)
{
    if (level == MATIO_LOG_LEVEL_ERROR || level == MATIO_LOG_LEVEL_CRITICAL)
        reader_complain(current, text);
}

static size_t count_elements(const matvar_t *variable)
{
    size_t count = variable->dims != NULL;
    for (int axis = 0; count && axis < variable->rank; axis++)
        count *= variable->dims[axis];
    return count;
}

static size_t count_parts(matvar_t *variable)
{
    size_t each = variable->class_type == MAT_C_STRUCT ? Mat_VarGetNumberOfFields(variable)
                                                       : variable->class_type == MAT_C_CELL;
    return variable->data ? each * count_elements(variable) : 0;
}

static matvar_t *get_part(matvar_t *variable, size_t step)
{
    return variable && step < count_parts(variable) ? ((matvar_t **)variable->data)[step] : NULL;
}

static void step_down(struct place *place, matvar_t *variable, size_t step)
{
    size_t used = strlen(place->name), fields = Mat_VarGetNumberOfFields(variable);
    char *end = place->name + used;
    char *const *names = Mat_VarGetStructFieldnames(variable);
    const char *field = fields && names && names[step % fields] ? names[step % fields] : "";
    if (fields == 0)
        snprintf(end, MAX_NAME - used, "{%zu}", step + 1);
    else if (count_elements(variable) > 1)
        snprintf(end, MAX_NAME - used, "(%zu).%s", step / fields + 1, field);
    else
        snprintf(end, MAX_NAME - used, ".%s", field);
    place->steps[place->depth++] = step;
}

static struct array shape_of(const matvar_t *variable)
{
    enum matio_classes class = variable->class_type;
    struct array array = {.rank = variable->rank,
                          .format = variable->isLogical || class == MAT_C_UINT8   ? PIXEL_U8
                                    : class == MAT_C_UINT16                       ? PIXEL_U16
                                    : class == MAT_C_INT8 || class == MAT_C_INT16 ? PIXEL_I16
                                                                                  : PIXEL_F32};
    for (int axis = 0; axis < LESSER(array.rank, ARRAY_MAX_RANK); axis++)
        array.shape[axis] = variable->dims[axis];
    return array;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static void offer(struct reader *reader, matvar_t *variable, const struct place *place,
                  struct place *chosen)
{
    if (!variable || count_elements(variable) == 0)
        return;
    if (variable->class_type >= MAT_C_SPARSE && variable->class_type <= MAT_C_UINT64 &&
        members_offer(&reader->members, place->name, shape_of(variable),
                      variable->isComplex ? "complex numbers" : NULL))
        *chosen = *place;
    for (size_t step = 0; place->depth < MAX_DEPTH && step < count_parts(variable); step++) {
        struct place below = *place;
        step_down(&below, variable, step);
        offer(reader, get_part(variable, step), &below, chosen);
    }
}

static struct number_type type_of(enum matio_types type)
{
    bool has_sign =
        type == MAT_T_INT8 || type == MAT_T_INT16 || type == MAT_T_INT32 || type == MAT_T_INT64;
    char kind = type == MAT_T_SINGLE || type == MAT_T_DOUBLE ? 'f' : has_sign ? 'i' : 'u';
    return (struct number_type){kind, Mat_SizeOf(type), false};
}

static bool tell_sparse(struct reader *reader, const mat_sparse_t *sparse, struct number_type type)
{
    size_t rows = reader->array.shape[0], columns = reader->array.shape[1];
    if (sparse->njc != columns + 1)
        return reader_refuse(reader, "a sparse matrix lacks columns");
    float *values = reader_allocate(reader, rows, sizeof *values);
    for (size_t column = 0; column < columns; column++) {
        memset(values, 0, rows * sizeof *values);
        for (size_t k = sparse->jc[column]; k < sparse->jc[column + 1]; k++) {
            if (k >= sparse->nir || k >= sparse->ndata || sparse->ir[k] >= rows)
                return reader_refuse(reader, "a sparse matrix has a value outside itself");
            numbers_to_float(values + sparse->ir[k], (char *)sparse->data + k * type.bytes, type,
                             1);
        }
        child_tell_values(values, NUMBER_FLOAT, rows);
    }
    return true;
}

static bool tell_values(struct reader *reader, mat_t *file, const struct place *place)
{
    child_allow_time(reader->bytes + array_count(&reader->array));
    matvar_t *variable = Mat_VarRead(file, place->variable);
    for (int level = 0; level < place->depth; level++)
        variable = get_part(variable, place->steps[level]);
    if (*reader->complaint || !variable || !variable->data ||
        count_elements(variable) != array_count(&reader->array))
        return reader_refuse(reader, "its values cannot be read");
    if (variable->class_type == MAT_C_SPARSE)
        return tell_sparse(reader, variable->data, type_of(variable->data_type));
    child_tell_values(variable->data, type_of(variable->data_type), count_elements(variable));
    return true;
}

/* matio reads past the end of a file of version 5 without a word. Its variables each begin with
 * their type and length. */
static bool is_whole(const struct reader *reader)
{
    char order[2] = "";
    size_t at = 128;
    fseeko(stdin, 126, SEEK_SET);
    bool swapped = fread(order, 2, 1, stdin) == 1 && (*order == 'M') != HOST_IS_BIG_ENDIAN;
    for (uint32_t tag[2]; at < reader->bytes;
         at += sizeof tag + (swapped ? __builtin_bswap32(tag[1]) : tag[1]))
        if (fseeko(stdin, at, SEEK_SET) != 0 || fread(tag, sizeof tag, 1, stdin) != 1)
            return false;
    return at == reader->bytes;
}

bool read_by_matio(struct reader *reader)
{
    current = reader;
    Mat_LogInitFunc("", complain);
    mat_t *file = Mat_Open(READER_INPUT, MAT_ACC_RDONLY);
    if (!file || (Mat_GetVersion(file) == MAT_FT_MAT5 && !is_whole(reader)))
        return reader_refuse(reader, "it is not as its header says");
    struct place chosen = {0};
    child_allow_time(reader->bytes); /* a compressed struct is unpacked to find its fields */
    for (matvar_t *variable; (variable = Mat_VarReadNextInfo(file)); Mat_VarFree(variable)) {
        struct place place = {0};
        snprintf(place.variable, MAX_NAME, "%s", variable->name ? variable->name : "");
        memcpy(place.name, place.variable, MAX_NAME);
        if (*place.name) /* the one without a name holds the insides of objects */
            offer(reader, variable, &place, &chosen);
    }
    if (*reader->complaint)
        return reader_refuse(reader, "");
    if (!members_settle(&reader->members, &reader->error))
        return false;
    reader_tell_shape(reader, reader->members.array, true);
    return tell_values(reader, file, &chosen);
}

/* Version 7.3 is HDF5. matio would hold all of an array twice, and cannot read those of
 * hdf5storage. */
bool read_matlab(struct reader *reader)
{
    char magic[4] = "";
    bool is_hdf5 =
        pread(STDIN_FILENO, magic, sizeof magic, 512) > 0 && memcmp(magic, "\x89HDF", 4) == 0;
    return is_hdf5 ? read_hdf5(reader) : read_by_matio(reader);
}
