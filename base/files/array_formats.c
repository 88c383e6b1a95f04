/* The table of formats. To add one, give it a file that defines its row, and name that here. */
#include "base/files/array_formats.h"

#include "base/core/common.h"
#include "base/files/atomic_file.h"

#include <string.h>
#include <strings.h>

extern const struct array_format array_fits, array_npy, array_csv, array_text;

static const struct array_format *const formats[] = {&array_fits, &array_npy, &array_csv,
                                                     &array_text, NULL};

/* What people try, and would otherwise hear called damaged text. */
static const char *const refused[][2] = {
    {"PK\3\4", "a zip archive (.npz or a spreadsheet)"},
    {"MATLAB 5", "a MATLAB file"},
    {"MATLAB 7", "a MATLAB file"},
    {"\x89HDF", "an HDF5 file"},
};

bool array_read_any(struct array *array, struct array_source *source, struct error *error)
{
    const struct array_format *format = &array_text;
    for (size_t i = 0; formats[i]; i++)
        for (const char *const *magic = formats[i]->magics; *magic; magic++)
            if (array_source_begins_with(source, *magic))
                format = formats[i];
    for (size_t i = 0; format == &array_text && i < COUNT_OF(refused); i++)
        if (array_source_begins_with(source, refused[i][0]))
            return error_input(error, "this is %s; save the one array as FITS, .npy or text",
                               refused[i][1]);
    if (*source->member && !format->has_members)
        return error_input(error, "the file has one array; leave out the brackets");
    return format->read(array, source, error);
}

static const struct array_format *find_by_ending(const char *path)
{
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && formats[i]; i++)
        for (const char *const *known = formats[i]->endings; *known; known++)
            if (strcasecmp(ending, *known) == 0)
                return formats[i];
    return NULL;
}

enum array_file_kind array_file_kind(const char *path)
{
    const struct array_format *format = find_by_ending(path);
    return !format                 ? ARRAY_FILE_OTHER
           : format == &array_fits ? ARRAY_FILE_FITS
                                   : ARRAY_FILE_NOT_FITS;
}

bool array_save(const struct array *array, const char *path, const char *comment,
                struct error *error)
{
    const struct array_format *format = find_by_ending(path);
    return (format ? format : &array_text)->write(array, path, comment, error);
}

static bool print_into(int fd, array_printer *print, const struct array *array, const char *comment)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    FILE *stream = fopen(self, "wbe");
    if (!stream)
        return false;
    print(array, comment, stream);
    bool written = !ferror(stream);
    return fclose(stream) == 0 && written;
}

bool array_print(const struct array *array, const char *path, const char *comment,
                 array_printer *print, struct error *error)
{
    struct atomic_file output;
    if (!atomic_file_open(&output, path, error))
        return false;
    if (print_into(output.fd, print, array, comment))
        return atomic_file_commit(&output, error);
    error_format(error, ERROR_RUNTIME, "%s: cannot be written: %m", path);
    atomic_file_discard(&output);
    return false;
}
