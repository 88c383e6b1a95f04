/* HDF5, and so NetCDF 4 and MATLAB 7.3. An array is a dataset of numbers, or one field of a table:
 * "log:time". */
#include "base/core/text.h"
#include "base/files/readers/reader.h"

#define H5_USE_110_API /* of the calls that later versions changed */
#include <hdf5.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MAX_NAME 1024
#define SLAB_VALUES ((hsize_t)1 << 20)

enum { WHOLE = -1, SPARSE = -2 }; /* in place of a field's number */

struct search {
    struct reader *reader;
    bool is_matlab;
    char chosen[MAX_NAME];
    int field;
};

static herr_t note_cause(unsigned depth, const H5E_error2_t *entry, void *reader)
{
    if (depth == 0 && entry->desc)
        reader_complain(reader, entry->desc);
    return 0;
}

/* Must follow the call that failed at once. */
static bool refuse(struct reader *reader)
{
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, reader);
    if (strstr(reader->complaint, "version"))
        return error_input(&reader->error,
                           "damaged, or saved for a later HDF5 than " H5_PACKAGE_VERSION
                           " (%s); save it without asking for the latest format",
                           reader->complaint);
    return reader_refuse(reader, "it cannot be decoded");
}

/* h5py saves booleans as an enumeration. */
static bool is_number(hid_t type)
{
    H5T_class_t class = H5Tget_class(type);
    return class == H5T_INTEGER || class == H5T_FLOAT || class == H5T_ENUM;
}

static bool is_complex(hid_t type)
{
    return H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2 &&
           (H5Tget_member_index(type, "r") == 0 || H5Tget_member_index(type, "real") == 0);
}

static struct array shape_of(hid_t dataset, hid_t type)
{
    hsize_t sides[H5S_MAX_RANK] = {1};
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, sides, NULL);
    bool is_empty = H5Sget_simple_extent_npoints(space) == 0;
    H5Sclose(space);
    char kind = H5Tget_class(type) == H5T_FLOAT                                       ? 'f'
                : H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2 ? 'i'
                                                                                      : 'u';
    struct array array = {.rank = is_empty ? 0 : GREATER(rank, 1),
                          .format =
                              number_format((struct number_type){kind, H5Tget_size(type), false})};
    for (int axis = 0; axis < LESSER(array.rank, ARRAY_MAX_RANK); axis++)
        array.shape[axis] = sides[axis];
    return array;
}

/* MATLAB and Octave store the axes in reverse. Octave makes a group of each variable. */
static bool is_by_columns(const struct search *search, hid_t file, const char *path)
{
    char group[MAX_NAME];
    const char *slash = strrchr(path, '/');
    snprintf(group, sizeof group, "/%.*s", slash ? (int)(slash - path) : 0, path);
    return search->is_matlab ||
           H5Aexists_by_name(file, group, "OCTAVE_NEW_FORMAT", H5P_DEFAULT) > 0;
}

static void offer_array(struct search *search, const char *path, int field, const char *name,
                        struct array array, const char *flaw)
{
    char shown[MAX_NAME];
    snprintf(shown, sizeof shown, "%s", name);
    for (char *slash; search->is_matlab && (slash = strchr(shown, '/'));)
        *slash = '.';
    if (members_offer(&search->reader->members, shown, array, flaw)) {
        snprintf(search->chosen, MAX_NAME, "%s", field == SPARSE ? shown : path);
        search->field = field;
    }
}

static void offer(struct search *search, const char *path, hid_t dataset, hid_t type, int field,
                  const char *name)
{
    if (!is_number(type) && !is_complex(type))
        return;
    struct array stored = shape_of(dataset, type), array = stored;
    if (array.rank <= ARRAY_MAX_RANK && is_by_columns(search, dataset, path))
        for (int axis = 0; axis < array.rank; axis++)
            array.shape[axis] = stored.shape[array.rank - 1 - axis];
    offer_array(search, path, field, name, array, is_number(type) ? NULL : "complex numbers");
}

/* Its text and its objects are stored as integers too. */
static bool is_matlab_array(hid_t dataset, const char *path)
{
    return H5Aexists(dataset, "MATLAB_class") > 0 && H5Aexists(dataset, "MATLAB_empty") == 0 &&
           H5Aexists(dataset, "MATLAB_object_decode") == 0 &&
           strncmp(path, "#subsystem#", 11) != 0 &&
           !(H5Aexists(dataset, "MATLAB_int_decode") > 0 && H5Tget_size(H5Dget_type(dataset)) > 1);
}

/* NetCDF gives each dimension a dataset, which has no values unless it is a variable too. */
static bool is_bare_dimension(hid_t dataset)
{
    return H5Aexists(dataset, "_Netcdf4Dimid") > 0 && H5Aexists(dataset, "CLASS") > 0 &&
           H5Dget_storage_size(dataset) == 0;
}

/* A group, whose attribute has the rows. */
static void offer_sparse(struct search *search, hid_t file, const char *path)
{
    hid_t group = H5Gopen2(file, path, H5P_DEFAULT);
    uint64_t rows = 0;
    if (H5Aexists(group, "MATLAB_sparse") > 0 &&
        H5Aread(H5Aopen(group, "MATLAB_sparse", H5P_DEFAULT), H5T_NATIVE_UINT64, &rows) >= 0) {
        size_t ends =
            H5Sget_simple_extent_npoints(H5Dget_space(H5Dopen2(group, "jc", H5P_DEFAULT)));
        offer_array(search, path, SPARSE, path,
                    (struct array){2, {rows, ends - 1}, NULL, PIXEL_F32}, NULL);
    }
    H5Gclose(group);
}

static void offer_fields(struct search *search, const char *path, hid_t dataset, hid_t table)
{
    for (int field = 0; field < H5Tget_nmembers(table); field++) {
        char name[MAX_NAME], *column = H5Tget_member_name(table, field);
        snprintf(name, sizeof name, "%s:%s", path, column ? column : "");
        H5free_memory(column);
        hid_t type = H5Tget_member_type(table, field);
        offer(search, path, dataset, type, field, name);
        H5Tclose(type);
    }
}

/* Links to other files are never followed. */
static herr_t visit(hid_t file, const char *path, const H5O_info_t *object, void *context)
{
    struct search *search = context;
    if (object->type == H5O_TYPE_GROUP && search->is_matlab)
        offer_sparse(search, file, path);
    if (object->type != H5O_TYPE_DATASET)
        return 0;
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    if (dataset < 0)
        return -1;
    hid_t type = H5Dget_type(dataset);
    if (H5Tget_class(type) == H5T_COMPOUND && !is_complex(type) && !search->is_matlab)
        offer_fields(search, path, dataset, type);
    else if (search->is_matlab ? is_matlab_array(dataset, path) : !is_bare_dimension(dataset))
        offer(search, path, dataset, type, WHOLE, path);
    H5Tclose(type);
    child_allow_time(0);
    return H5Dclose(dataset);
}

/* What lies in other files would pass for zeros if they were missing, and they could be any. */
static bool check_storage(struct reader *reader, hid_t storage)
{
    if (H5Pget_layout(storage) == H5D_VIRTUAL || H5Pget_external_count(storage) > 0)
        return error_input(&reader->error, "its values lie in other files; name the one that has "
                                           "them, or save the array itself");
    for (int i = 0; i < H5Pget_nfilters(storage); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(storage, i, NULL, NULL, NULL, sizeof name - 1, name, NULL);
        text_make_ascii(name, '?');
        if (H5Zfilter_avail(filter) <= 0)
            return error_input(&reader->error,
                               "it is compressed by HDF5's filter %d (%s), whose plugin is not "
                               "found; install that and name its folder in HDF5_PLUGIN_PATH, or "
                               "save it with gzip",
                               filter, name);
    }
    return true;
}

/* The library's own conversion between kinds of number is slow, so the usual ones are left as
 * they are. */
static hid_t choose_type(hid_t dataset, int field, struct number_type *read_as)
{
    hid_t whole = H5Dget_type(dataset);
    hid_t stored = field == WHOLE ? whole : H5Tget_member_type(whole, field);
    const struct {
        hid_t id;
        char kind;
    } usual[] = {{H5T_NATIVE_UINT8, 'u'}, {H5T_NATIVE_UINT16, 'u'}, {H5T_NATIVE_INT16, 'i'},
                 {H5T_NATIVE_INT32, 'i'}, {H5T_NATIVE_FLOAT, 'f'},  {H5T_NATIVE_DOUBLE, 'f'}};
    hid_t native = H5Tget_native_type(stored, H5T_DIR_DEFAULT);
    size_t k = 0;
    while (k < COUNT_OF(usual) - 1 && H5Tequal(native, usual[k].id) <= 0)
        k++;
    *read_as = (struct number_type){usual[k].kind, H5Tget_size(usual[k].id), false};
    if (field == WHOLE)
        return usual[k].id;
    hid_t row = H5Tcreate(H5T_COMPOUND, read_as->bytes);
    H5Tinsert(row, H5Tget_member_name(whole, field), 0, usual[k].id);
    return row;
}

/* NetCDF's way to store floats as integers, and to mark those that are missing. */
struct packing {
    double scale, offset, fill;
};

static double read_attribute(hid_t dataset, const char *name, double absent)
{
    hid_t attribute = H5Aexists(dataset, name) > 0 ? H5Aopen(dataset, name, H5P_DEFAULT) : -1;
    double value;
    return attribute >= 0 && H5Sget_simple_extent_npoints(H5Aget_space(attribute)) == 1 &&
                   H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) >= 0
               ? value
               : absent;
}

static bool read_packing(hid_t dataset, struct packing *packing)
{
    *packing = (struct packing){read_attribute(dataset, "scale_factor", 1),
                                read_attribute(dataset, "add_offset", 0),
                                read_attribute(dataset, "_FillValue", NAN)};
    return packing->scale != 1 || packing->offset != 0 || !isnan(packing->fill);
}

static void unpack(double *values, size_t count, struct packing packing)
{
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] == packing.fill ? NAN : values[i] * packing.scale + packing.offset;
}

/* In slabs of whole chunks, so that none is unpacked twice. */
static bool tell_values(struct reader *reader, hid_t dataset, hid_t storage, int field,
                        const struct packing *packing)
{
    hsize_t start[H5S_MAX_RANK] = {0}, slab[H5S_MAX_RANK] = {1}, chunk[H5S_MAX_RANK] = {1};
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, slab, NULL);
    if (H5Pget_layout(storage) == H5D_CHUNKED)
        H5Pget_chunk(storage, H5S_MAX_RANK, chunk);
    hsize_t rows = slab[0], row_size = array_count(&reader->array) / rows;
    hsize_t step = LESSER(rows, chunk[0] * GREATER(SLAB_VALUES / row_size / chunk[0], 1));
    struct number_type type = {'f', sizeof(double), false};
    hid_t type_id = packing ? H5T_NATIVE_DOUBLE : choose_type(dataset, field, &type);
    void *values = reader_allocate(reader, step * row_size, type.bytes);
    for (; start[0] < rows; start[0] += step) {
        slab[0] = LESSER(step, rows - start[0]);
        hid_t memory = H5Screate_simple(rank, slab, NULL);
        if (rank > 0)
            H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, slab, NULL);
        child_allow_time(slab[0] * row_size);
        if (H5Dread(dataset, type_id, memory, space, H5P_DEFAULT, values) < 0)
            return refuse(reader);
        H5Sclose(memory);
        if (packing)
            unpack(values, slab[0] * row_size, *packing);
        child_tell_values(values, type, slab[0] * row_size);
    }
    return true;
}

bool read_hdf5(struct reader *reader)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    /* The default driver wants the file's real name, and what was gzipped has none. */
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_stdio(access);
    hid_t file = H5Fopen(READER_INPUT, H5F_ACC_RDONLY, access);
    static struct search search;
    search = (struct search){.reader = reader, .is_matlab = strcmp(reader->format, "MATLAB") == 0};
    if (file < 0 || H5Ovisit2(file, H5_INDEX_NAME, H5_ITER_INC, visit, &search, H5O_INFO_BASIC) < 0)
        return refuse(reader);
    if (!members_settle(&reader->members, &reader->error))
        return false;
    if (search.field == SPARSE) {
        reader->members = (struct members){.wanted = search.chosen};
        return read_by_matio(reader);
    }
    hid_t dataset = H5Dopen2(file, search.chosen, H5P_DEFAULT);
    hid_t storage = H5Dget_create_plist(dataset);
    if (!check_storage(reader, storage))
        return false;
    struct packing packing;
    /* In other files these attributes are only notes, which h5py and MATLAB do not apply. */
    bool is_netcdf =
        H5Aexists(file, "_NCProperties") > 0 || H5Aexists(dataset, "DIMENSION_LIST") > 0;
    bool packed = search.field == WHOLE && is_netcdf && read_packing(dataset, &packing);
    if (packed)
        reader->members.array.format = PIXEL_F32;
    reader_tell_shape(reader, reader->members.array, is_by_columns(&search, file, search.chosen));
    return tell_values(reader, dataset, storage, search.field, packed ? &packing : NULL);
}
