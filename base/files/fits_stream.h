/* A FITS file whose extensions all grow at once, to a length that is known only at the end.
 *
 * The first grows in place and the others in unnamed files beside it. The room that the finished
 * file needs is reserved as they grow, so it can be finished even when the disk has filled. */
#pragma once

#include "base/files/fits.h"

#include <stdint.h>
#include <sys/uio.h>

#define FITS_STREAM_PARTS 6
#define FITS_CARD 80

struct fits_stream {
    struct fits_output output; /* open for the primary header before begin() and after join() */
    size_t parts, spools_open;
    size_t optional; /* so many at the end are left out if they stay empty */
    struct atomic_file spools[FITS_STREAM_PARTS - 1];
    off_t bytes[FITS_STREAM_PARTS]; /* of each extension's data */
    off_t primary_bytes, reserved_bytes;
};

/* An extension's header. Zeros are an empty one. */
struct fits_cards {
    size_t count;
    char text[2 * FITS_BLOCK];
};

/* For short names and texts of our own, which need no quoting. */
void fits_card_number(struct fits_cards *cards, const char *name, long long number);
void fits_card_text(struct fits_cards *cards, const char *name, const char *text);

/* The first cards. The axes are in FITS order, which is the reverse of numpy's. */
void fits_cards_describe(struct fits_cards *cards, const char *kind, int bitpix, int rank,
                         const uint64_t *axes);

/* Takes a stream, zeroed but for `optional`, whose output has its whole primary header. */
bool fits_stream_begin(struct fits_stream *stream, size_t parts, struct error *error);

/* Adds big-endian data to each extension, or after a failure to none. */
bool fits_stream_append(struct fits_stream *stream, const struct iovec *data, struct error *error);

/* Puts the extensions in place under these headers. Cards of
 * the primary header may then change their values, before fits_output_commit(). */
bool fits_stream_join(struct fits_stream *stream, const struct fits_cards *headers,
                      struct error *error);

void fits_stream_discard(struct fits_stream *stream);
