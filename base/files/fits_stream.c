#include "base/files/fits_stream.h"

#include "base/core/common.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define HEADER_BYTES ((off_t)sizeof((struct fits_cards){0}.text))
#define MOST_AHEAD_BYTES ((off_t)16 << 20)

static char *next_card(struct fits_cards *cards)
{
    assert((off_t)(cards->count + 2) * FITS_CARD <= HEADER_BYTES);
    return cards->text + cards->count++ * FITS_CARD;
}

void fits_card_number(struct fits_cards *cards, const char *name, long long number)
{
    sprintf(next_card(cards), "%-8.8s= %20lld%50s", name, number, "");
}

void fits_card_text(struct fits_cards *cards, const char *name, const char *text)
{
    char quoted[FITS_CARD];
    snprintf(quoted, sizeof quoted, "'%-8.60s'", text);
    sprintf(next_card(cards), "%-8.8s= %-70.70s", name, quoted);
}

void fits_cards_describe(struct fits_cards *cards, const char *kind, int bitpix, int rank,
                         const uint64_t *axes)
{
    static const char *const names[] = {"NAXIS1", "NAXIS2", "NAXIS3"};
    assert(rank <= (int)COUNT_OF(names));
    fits_card_text(cards, "XTENSION", kind);
    fits_card_number(cards, "BITPIX", bitpix);
    fits_card_number(cards, "NAXIS", rank);
    for (int axis = 0; axis < rank; axis++)
        fits_card_number(cards, names[axis], axes[axis]);
    fits_card_number(cards, "PCOUNT", 0);
    fits_card_number(cards, "GCOUNT", 1);
}

static bool fail(const struct fits_stream *stream, struct error *error)
{
    return error_runtime(error, "%s: cannot be written: %m", stream->output.draft.path);
}

static bool is_left_out(const struct fits_stream *stream, size_t part, off_t bytes)
{
    return bytes == 0 && part >= stream->parts - stream->optional;
}

/* Of the finished file, were `data` added. */
static off_t final_bytes(const struct fits_stream *stream, const struct iovec *data)
{
    off_t bytes = stream->primary_bytes;
    for (size_t i = 0; i < stream->parts; i++)
        if (!is_left_out(stream, i, stream->bytes[i] + (off_t)data[i].iov_len))
            bytes += HEADER_BYTES + ROUND_UP(stream->bytes[i] + (off_t)data[i].iov_len, FITS_BLOCK);
    return bytes;
}

static bool reserve_exactly(struct fits_stream *stream, off_t bytes)
{
    while ((errno = posix_fallocate(stream->output.draft.fd, stream->reserved_bytes,
                                    bytes - stream->reserved_bytes)) == EINTR)
        continue;
    if (errno)
        return false;
    stream->reserved_bytes = bytes;
    return true;
}

/* A little ahead where there is room, since each call may be a journey to a file server. */
static bool reserve(struct fits_stream *stream, off_t bytes)
{
    return bytes <= stream->reserved_bytes ||
           reserve_exactly(stream, bytes + LESSER(bytes / 64, MOST_AHEAD_BYTES)) ||
           reserve_exactly(stream, bytes);
}

bool fits_stream_begin(struct fits_stream *stream, size_t parts, struct error *error)
{
    stream->parts = parts;
    stream->primary_bytes = stream->reserved_bytes = fits_output_close(&stream->output);
    if (!fits_output_check(&stream->output, error))
        return false;
    for (; stream->spools_open < parts - 1; stream->spools_open++)
        if (!atomic_file_open(&stream->spools[stream->spools_open], stream->output.draft.path,
                              error))
            return false;
    return fits_stream_append(stream, (struct iovec[FITS_STREAM_PARTS]){0}, error);
}

static bool write_part(const struct fits_stream *stream, size_t part, struct iovec data)
{
    const struct atomic_file *file = part ? &stream->spools[part - 1] : &stream->output.draft;
    off_t start = part ? 0 : stream->primary_bytes + HEADER_BYTES;
    return atomic_file_write(file, data.iov_base, data.iov_len, start + stream->bytes[part]);
}

bool fits_stream_append(struct fits_stream *stream, const struct iovec *data, struct error *error)
{
    if (!reserve(stream, final_bytes(stream, data)))
        return fail(stream, error);
    for (size_t i = 0; i < stream->parts; i++)
        if (!write_part(stream, i, data[i]))
            return fail(stream, error);
    for (size_t i = 0; i < stream->parts; i++)
        stream->bytes[i] += (off_t)data[i].iov_len;
    return true;
}

/* END has to lie in a header's last block, and blank cards may come before it. */
static bool write_header(const struct atomic_file *file, struct fits_cards cards, off_t at)
{
    size_t used = cards.count * FITS_CARD;
    memset(cards.text + used, ' ', sizeof cards.text - used);
    memcpy(cards.text + GREATER(used, FITS_BLOCK), (char[]){'E', 'N', 'D'}, 3);
    return atomic_file_write(file, cards.text, sizeof cards.text, at);
}

static bool copy_spool(const struct atomic_file *file, const struct atomic_file *spool, off_t bytes,
                       off_t at)
{
    if (lseek(file->fd, at, SEEK_SET) < 0)
        return false;
    for (off_t done = 0; done < bytes;)
        if (sendfile(file->fd, spool->fd, &done, bytes - done) <= 0)
            return false;
    return true;
}

static void close_spools(struct fits_stream *stream)
{
    while (stream->spools_open > 0)
        atomic_file_discard(&stream->spools[--stream->spools_open]);
}

bool fits_stream_join(struct fits_stream *stream, const struct fits_cards *headers,
                      struct error *error)
{
    static const char zeros[FITS_BLOCK];
    struct fits_output *output = &stream->output;
    const struct atomic_file *file = &output->draft;
    off_t end = stream->primary_bytes;
    for (size_t i = 0; i < stream->parts; i++) {
        if (is_left_out(stream, i, stream->bytes[i]))
            continue;
        off_t data = end + HEADER_BYTES, bytes = stream->bytes[i];
        end = data + ROUND_UP(bytes, FITS_BLOCK);
        if (!write_header(file, headers[i], data - HEADER_BYTES) ||
            (i > 0 && !copy_spool(file, &stream->spools[i - 1], bytes, data)) ||
            !atomic_file_write(file, zeros, end - data - bytes, data + bytes))
            return fail(stream, error);
    }
    close_spools(stream);
    if (ftruncate(file->fd, end) != 0)
        return fail(stream, error);
    output->file = fits_from_descriptor(file->fd, READWRITE, &output->status);
    return fits_output_check(output, error);
}

void fits_stream_discard(struct fits_stream *stream)
{
    close_spools(stream);
    fits_output_discard(&stream->output);
}
