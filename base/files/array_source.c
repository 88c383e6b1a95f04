/* Opens an array's file, and takes off gzip into a scratch file. */
#include "base/core/common.h"
#include "base/files/array_formats.h"
#include "base/os/user.h"

#include <endian.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define CHUNK 32768

/* No array within the limit needs more: a number in text takes up to 26 bytes. */
#define MOST_BYTES(max_count) ((max_count)*32 + ((size_t)64 << 20))

bool array_source_begins_with(const struct array_source *source, const char *magic)
{
    char head[64], *pattern = (char *)magic;
    off_t place = *magic == '@' ? strtol(magic + 1, &pattern, 10) : 0;
    pattern += *magic == '@';
    ssize_t length = strnlen(pattern, sizeof head);
    bool same = pread(fileno(source->file), head, length, place) == length;
    for (ssize_t i = 0; same && i < length; i++)
        same = pattern[i] == '?' || head[i] == (pattern[i] == '~' ? '\0' : pattern[i]);
    return same;
}

static bool refuse_inflated(const struct array_source *source, struct error *error)
{
    return error_input(error, "truncated gzip data, or more than the limit here of %zu values",
                       source->max_count);
}

/* A gzip file ends with its content's size modulo 4 GiB, which saves unpacking one that is too
 * large. A damaged one is stopped at the same size. */
static bool copy_inflated(const struct array_source *source, FILE *copy, struct error *error)
{
    uint32_t claimed = 0;
    size_t most = MOST_BYTES(source->max_count), done = 0;
    if (pread(fileno(source->file), &claimed, 4, (off_t)source->bytes - 4) != 4 ||
        le32toh(claimed) > most)
        return refuse_inflated(source, error);
    char chunk[CHUNK];
    snprintf(chunk, sizeof chunk, "/proc/self/fd/%d", fileno(source->file));
    gzFile packed = gzopen(chunk, "rbe");
    if (!packed)
        return error_runtime(error, "cannot be unpacked: %m");
    int got, status;
    while (done <= most && !ferror(copy) && (got = gzread(packed, chunk, sizeof chunk)) > 0)
        done += fwrite(chunk, 1, got, copy);
    gzerror(packed, &status);
    gzclose(packed);
    if (done > most)
        return refuse_inflated(source, error);
    if (status == Z_MEM_ERROR)
        return error_no_memory(error);
    return status == Z_OK ||
           error_input(error, "truncated or damaged gzip data; copy or save it again");
}

static bool copy_unchanged(const struct array_source *source, FILE *copy, struct error *error)
{
    char chunk[CHUNK];
    for (size_t got = 1; got > 0 && !feof(source->file) && !ferror(source->file);)
        got = fwrite(chunk, 1, fread(chunk, 1, sizeof chunk, source->file), copy);
    return !ferror(source->file) || error_runtime(error, "cannot be read: %m");
}

static bool replace_by_copy(struct array_source *source,
                            bool (*fill)(const struct array_source *, FILE *, struct error *),
                            struct error *error)
{
    FILE *copy = tmpfile();
    if (!copy)
        return error_runtime(error, "cannot be unpacked in " P_tmpdir ": %m");
    bool done = fill(source, copy, error);
    if (done && (fflush(copy) != 0 || ferror(copy)))
        done = error_runtime(error, "cannot be unpacked in " P_tmpdir ": %m");
    fclose(source->file);
    source->file = copy;
    source->bytes = ftello(copy);
    rewind(copy);
    return done;
}

bool array_source_pad(struct array_source *source, size_t block_bytes, struct error *error)
{
    if (source->bytes % block_bytes == 0)
        return true;
    return replace_by_copy(source, copy_unchanged, error) &&
           (ftruncate(fileno(source->file), ROUND_UP(source->bytes, block_bytes)) == 0 ||
            error_runtime(error, "cannot be unpacked in " P_tmpdir ": %m"));
}

static bool unpack(struct array_source *source, struct error *error)
{
    if (array_source_begins_with(source, "\x1f\x8b") &&
        !replace_by_copy(source, copy_inflated, error))
        return false;
    return source->bytes > 0 || error_input(error, "the file is empty");
}

/* A client's file is read by the service, which may be another user. */
static bool refuse_to_open(struct error *error)
{
    if (errno != EACCES)
        return error_input(error, "%m");
    return error_input(error, "%s; let %s read it and enter its folders", strerror(EACCES),
                       user_name_of(geteuid()).text);
}

bool array_source_open(struct array_source *source, const char *path, size_t max_count,
                       struct error *error)
{
    /* Looked at first: opening a FIFO would wait, and opening a device may act on it. */
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse_to_open(error);
    if (!S_ISREG(status.st_mode))
        return error_input(error, "this is a %s; give the file of an array",
                           S_ISDIR(status.st_mode) ? "directory" : "pipe, socket or device");
    *source = (struct array_source){.file = fopen(path, "rbe"), .max_count = max_count};
    if (!source->file)
        return refuse_to_open(error);
    /* Asked again, since a newer file may have taken the name in between. */
    source->bytes = fstat(fileno(source->file), &status) == 0 ? status.st_size : 0;
    if (unpack(source, error))
        return true;
    fclose(source->file);
    return false;
}
