#include "base/files/decoder.h"

#include "base/core/common.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>

#define EVERY_BYTE "ISO-8859-1" /* from it and to it, nothing changes */

struct decoder {
    FILE *file;
    UConverter *from, *to;
    bool at_start;
    const char *next, *end; /* of the bytes not yet decoded */
    UChar *pivot_next, *pivot_end, pivot[1024];
    char bytes[16384];
};

static bool refill(struct decoder *decoder)
{
    decoder->next = decoder->bytes;
    decoder->end = decoder->bytes + fread(decoder->bytes, 1, sizeof decoder->bytes, decoder->file);
    return !ferror(decoder->file);
}

static ssize_t read_text(void *cookie, char *text, size_t room)
{
    struct decoder *decoder = cookie;
    char *filled = text;
    do {
        if (decoder->next == decoder->end && !refill(decoder))
            return -1;
        UErrorCode status = U_ZERO_ERROR;
        ucnv_convertEx(decoder->to, decoder->from, &filled, text + room, &decoder->next,
                       decoder->end, decoder->pivot, &decoder->pivot_next, &decoder->pivot_end,
                       decoder->pivot + COUNT_OF(decoder->pivot), decoder->at_start,
                       feof(decoder->file) != 0, &status);
        decoder->at_start = false;
        if (U_FAILURE(status) && status != U_BUFFER_OVERFLOW_ERROR) {
            errno = EILSEQ;
            return -1;
        }
    } while (filled == text && !feof(decoder->file));
    return filled - text;
}

static int rewind_text(void *cookie, off64_t *offset, int whence)
{
    struct decoder *decoder = cookie;
    if (*offset != 0 || whence != SEEK_SET)
        return -1;
    decoder->at_start = true;
    decoder->next = decoder->end;
    return fseek(decoder->file, 0, SEEK_SET);
}

static int close_text(void *cookie)
{
    struct decoder *decoder = cookie;
    ucnv_close(decoder->from);
    ucnv_close(decoder->to);
    free(decoder);
    return 0;
}

static bool open_converters(struct decoder *decoder)
{
    UErrorCode status = U_ZERO_ERROR;
    const char *encoding = ucnv_detectUnicodeSignature(
        decoder->bytes, (int32_t)(decoder->end - decoder->bytes), NULL, &status);
    bool converts = encoding && strcmp(encoding, "UTF-8") != 0;
    decoder->from = ucnv_open(converts ? encoding : EVERY_BYTE, &status);
    decoder->to = ucnv_open(converts ? "UTF-8" : EVERY_BYTE, &status);
    errno = status == U_MEMORY_ALLOCATION_ERROR ? ENOMEM : EILSEQ;
    return U_SUCCESS(status);
}

FILE *decoder_open(FILE *file)
{
    struct decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    *decoder = (struct decoder){.file = file, .at_start = true};
    decoder->pivot_next = decoder->pivot_end = decoder->pivot;
    cookie_io_functions_t functions = {.read = read_text, .seek = rewind_text, .close = close_text};
    FILE *text =
        refill(decoder) && open_converters(decoder) ? fopencookie(decoder, "r", functions) : NULL;
    if (!text)
        close_text(decoder);
    return text;
}
