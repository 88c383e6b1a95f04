/* numpy's .npz: a zip archive of .npy files, through libzip. */
#include "base/files/npy_header.h"
#include "base/files/readers/reader.h"

#include <string.h>
#include <zip.h>

#define ENDING ".npy"

static ssize_t read_entry(void *entry, char *bytes, size_t room)
{
    return zip_fread(entry, bytes, room);
}

static int close_entry(void *entry)
{
    return zip_fclose(entry);
}

static FILE *open_entry(struct reader *reader, zip_t *archive, zip_uint64_t index)
{
    zip_file_t *entry = zip_fopen_index(archive, index, 0);
    cookie_io_functions_t functions = {.read = read_entry, .close = close_entry};
    FILE *stream = entry ? fopencookie(entry, "r", functions) : NULL;
    if (!stream)
        reader_give_up(reader, zip_strerror(archive));
    return stream;
}

/* Notes in words beside the arrays are passed over. Any other that cannot be read still counts,
 * or its neighbour would be taken for it. */
static bool offer(struct reader *reader, zip_t *archive, zip_uint64_t index)
{
    const char *file = zip_get_name(archive, index, 0), *ending = file ? strrchr(file, '.') : NULL;
    if (!ending || strcmp(ending, ENDING) != 0 || strncmp(file, "__MACOSX/", 9) == 0)
        return false;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)(ending - file), file);
    struct npy_header header;
    FILE *stream = open_entry(reader, archive, index);
    bool sound = npy_header_read(&header, stream, &(struct error){0});
    fclose(stream);
    child_allow_time(0);
    if (!sound && header.type.kind && strchr("SUMm", header.type.kind))
        return false;
    if (!sound && array_count(&header.array) == 0)
        header.array = (struct array){1, {2}, NULL, PIXEL_F32};
    return members_offer(&reader->members, name, header.array, NULL);
}

static bool tell_entry(struct reader *reader, FILE *stream)
{
    struct npy_header header;
    if (!npy_header_read(&header, stream, &reader->error))
        return false;
    reader_tell_shape(reader, header.array, header.by_columns);
    void *chunk = reader_allocate(reader, CHILD_CHUNK, header.type.bytes);
    for (size_t left = array_count(&header.array), part; left > 0; left -= part) {
        part = LESSER(CHILD_CHUNK, left);
        if (fread(chunk, header.type.bytes, part, stream) != part)
            return reader_refuse(reader, "values are missing, or its checksum is wrong");
        child_tell_values(chunk, header.type, part);
    }
    /* Only at the end does libzip compare the checksum. */
    return (getc(stream) == EOF && !ferror(stream)) ||
           reader_refuse(reader, "its length or its checksum is wrong");
}

bool read_npz(struct reader *reader)
{
    int failure = 0;
    zip_t *archive = zip_open(READER_INPUT, ZIP_RDONLY, &failure);
    if (!archive) {
        zip_error_t cause;
        zip_error_init_with_code(&cause, failure);
        return reader_refuse(reader, zip_error_strerror(&cause));
    }
    zip_int64_t chosen = 0;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); index++)
        if (offer(reader, archive, index))
            chosen = index;
    if (reader->members.count == 0 && (zip_name_locate(archive, "xl/workbook.xml", 0) >= 0 ||
                                       zip_name_locate(archive, "content.xml", 0) >= 0))
        return error_input(&reader->error,
                           "this is an Excel or OpenDocument spreadsheet; save it as CSV");
    if (reader->members.count == 0)
        return error_input(&reader->error,
                           "this is a zip archive with no .npy of numbers; unpack it");
    return members_settle(&reader->members, &reader->error) &&
           tell_entry(reader, open_entry(reader, archive, chosen));
}
