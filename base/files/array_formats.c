/* The table of formats. To add one, give it a file that defines its row, and name that here. Those
 * on a library are in library_formats.h. */
#include "base/files/array_formats.h"

#include "base/core/common.h"
#include "base/files/atomic_file.h"
#include "base/files/library_formats.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* "P2" alone could be a column's name. A width, a height and more must follow it. */
static bool is_netpbm(const struct array_source *source)
{
    char head[1024] = "", *at = head + 2;
    bool is = pread(fileno(source->file), head, sizeof head - 1, 0) > 2 && head[0] == 'P' &&
              head[1] >= '1' && head[1] <= '6' && isspace((unsigned char)*at);
    for (int side = 0; is && side < 2; side++) {
        for (at += strspn(at, " \t\r\n"); *at == '#'; at += strspn(at, " \t\r\n"))
            at += strcspn(at, "\r\n");
        is = strtol(at, &at, 10) > 0 && isspace((unsigned char)*at);
    }
    return is;
}

#define AS_FORMAT(format_name, function, ...)                                                      \
    &(const struct array_format){.name = (format_name), .read = array_read_by_reader, __VA_ARGS__},

extern const struct array_format array_fits, array_npy, array_csv;

static const struct array_format *const formats[] = {&array_fits, &array_npy, &array_csv,
                                                     &array_text, LIBRARY_FORMATS(AS_FORMAT) NULL};

/* What people try, and would otherwise hear called damaged text. */
static const char *const refused[][2] = {
    {"\xff\xd8\xff", "JPEG, which alters the pixels"},
    {"~~~\fjP  ", "JPEG 2000"},
    {"GIF8?a", "GIF"},
    {"RIFF????WEBP", "WebP"},
    {"RIFF????AVI ", "an AVI video"},
    {"~~??ftyp", "an MP4 or QuickTime video, or HEIF"},
    {"\x1a\x45\xdf\xa3", "a Matroska video"},
    {"LUCAM-RECORDER", "a SER video"},
    {"v/1\1", "OpenEXR"},
    {"@128 DICM\2~", "DICOM"},
    {"%PDF-", "PDF"},
    {"\xd0\xcf\x11\xe0", "an old Excel or Word file"},
    {"#ASDF ", "ASDF"},
    {"SR~\4", "an IDL save file"},
    {"SR~\6", "an IDL save file"},
    {"TDSm", "LabVIEW's TDMS"},
    {"CDF\1", "NetCDF 3"},
    {"CDF\2", "NetCDF 3"},
    {"\x0e\3\x13\1", "HDF4"},
    {"Octave-1-", "Octave's own binary format"},
    {"?~~~??~~??~~~~~~?~~~", "MATLAB 4"},
    {"~~\3?~~??~~??~~~?~~~", "MATLAB 4"},
    {"\x80\2", "a Python pickle"},
    {"\x80\3", "a Python pickle"},
    {"\x80\4", "a Python pickle"},
    {"\x80\5", "a Python pickle"},
    {"PAR1\x15", "Parquet"},
    {"ARROW1~", "Feather"},
    {"SQLite format 3~", "an SQLite database"},
    {"BZh?1AY&SY", "packed with bzip2"},
    {"\375\067zXZ", "packed with xz"},
    {"\x28\xb5\x2f\xfd", "packed with zstd"},
    {"7z\xbc\xaf", "a 7-Zip archive"},
    {"Rar!\x1a", "a RAR archive"},
    {"@257 ustar~", "a tar archive"},
    {"@257 ustar  ~", "a tar archive"},
};

static bool is_of_format(const struct array_source *source, const struct array_format *format)
{
    for (const char *const *magic = format->magics; *magic; magic++)
        if (array_source_begins_with(source, *magic))
            return true;
    return format->recognises && format->recognises(source);
}

bool array_recognise(struct array_source *source, struct error *error)
{
    for (size_t i = 0; formats[i]; i++)
        if (is_of_format(source, formats[i])) {
            source->format = formats[i];
            return true;
        }
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (array_source_begins_with(source, refused[i][0]))
            return error_input(error,
                               "this is %s; give the array as FITS, .npy, .npz, MATLAB 5 or "
                               "later, HDF5, TIFF, PNG, BMP, PGM or text",
                               refused[i][1]);
    source->format = &array_text;
    return true;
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
