/* What the FITS readers and writers share. cfitsio never sees a user's file name, in which it
 * would take brackets, "!", "-", "~" or "http://" for instructions. */
#pragma once

#include "base/files/atomic_file.h"

#include <fitsio.h>

#define FITS_BLOCK 2880

/* The descriptor stays the caller's. `mode` is READONLY or READWRITE. */
fitsfile *fits_from_descriptor(int fd, int mode, int *status);

struct fits_output {
    struct atomic_file draft;
    fitsfile *file;
    int status; /* for every cfitsio call: after a failure, they all do nothing */
};

/* Begins a file with an empty primary HDU that names the program and the date. */
bool fits_output_open(struct fits_output *output, const char *path, struct error *error);

/* Percent-encodes what FITS cannot hold, into up to three times the room; and back, in place. */
void fits_encode_text(char *encoded, const char *text);
void fits_decode_text(char *text);

/* A header card for any text: of any length, and percent-encoded where FITS cannot hold it. */
void fits_output_text(struct fits_output *output, const char *name, const char *text,
                      const char *comment);

/* Fails if a call so far has. */
bool fits_output_check(const struct fits_output *output, struct error *error);

/* Ends cfitsio's part and leaves the draft open. Returns the size of the file. */
off_t fits_output_close(struct fits_output *output);

/* Each ends the output. */
bool fits_output_commit(struct fits_output *output, struct error *error);
void fits_output_discard(struct fits_output *output);
