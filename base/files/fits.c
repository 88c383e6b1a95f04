#include "base/files/fits.h"

#include "base/core/common.h"
#include "base/core/date.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Left to its first use, cfitsio makes its own lock with nothing to guard that. */
static void start_cfitsio(void)
{
    fits_init_cfitsio();
}

fitsfile *fits_from_descriptor(int fd, int mode, int *status)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_cfitsio);
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    fitsfile *file = NULL;
    fits_open_diskfile(&file, self, mode, status);
    return file;
}

bool fits_output_open(struct fits_output *output, const char *path, struct error *error)
{
    output->file = NULL;
    output->status = 0;
    if (!atomic_file_open(&output->draft, path, error))
        return false;
    /* cfitsio creates a file only by name, but it will continue one that has a header. */
    if (dprintf(output->draft.fd, "%-80s%-80s%-80s%-*s", "SIMPLE  =                    T",
                "BITPIX  =                    8", "NAXIS   =                    0",
                FITS_BLOCK - 3 * 80, "END") != FITS_BLOCK)
        output->status = WRITE_ERROR;
    output->file = fits_from_descriptor(output->draft.fd, READWRITE, &output->status);
    if (!fits_output_check(output, error)) {
        fits_output_discard(output);
        return false;
    }
    fits_write_key_log(output->file, "EXTEND", 1, "", &output->status);
    fits_output_text(output, "CREATOR", "aortc " AORTC_VERSION, "");
    /* Not fits_write_date, which two threads cannot call at once. */
    fits_output_text(output, "DATE", date_text(DATE_ISO, time(NULL)).text,
                     "when the file was made (UTC)");
    return true;
}

/* FITS has only printable ASCII, and drops a final space. It could hold quotes and ampersands, but
 * readers disagree about them where a text continues on the next card. */
void fits_encode_text(char *encoded, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || strchr("%'&", *c) || (*c == ' ' && !c[1]))
            encoded += sprintf(encoded, "%%%02X", *c);
        else
            *encoded++ = *c;
    }
    *encoded = '\0';
}

void fits_decode_text(char *text)
{
    char *end = text;
    for (const char *c = text; *c; c++) {
        bool coded = *c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]);
        *end++ = coded ? (char)strtol((char[]){c[1], c[2], '\0'}, NULL, 16) : *c;
        c += coded ? 2 : 0;
    }
    *end = '\0';
}

void fits_output_text(struct fits_output *output, const char *name, const char *text,
                      const char *comment)
{
    char *encoded = malloc(3 * strlen(text) + 1);
    if (!encoded) {
        output->status = MEMORY_ALLOCATION;
        return;
    }
    fits_encode_text(encoded, text);
    fits_write_key_longstr(output->file, name, encoded, comment, &output->status);
    if (strlen(name) + strlen(encoded) > 60)
        fits_write_key_longwarn(output->file, &output->status);
    free(encoded);
}

bool fits_output_check(const struct fits_output *output, struct error *error)
{
    if (!output->status)
        return true;
    bool no_room =
        errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == ENOMEM || errno == EMFILE;
    char cause[FLEN_STATUS];
    fits_get_errstatus(output->status == ARRAY_TOO_BIG ? MEMORY_ALLOCATION : output->status, cause);
    return error_runtime(error, "%s: cannot be written: %s", output->draft.path,
                         no_room ? strerror(errno) : cause);
}

static void close_file(struct fits_output *output)
{
    if (output->file)
        fits_close_file(output->file, &output->status);
    output->file = NULL;
}

static LONGLONG planned_bytes(struct fits_output *output)
{
    int hdus = 1;
    LONGLONG end = 0;
    fits_flush_file(output->file, &output->status);
    fits_get_num_hdus(output->file, &hdus, &output->status);
    fits_movabs_hdu(output->file, hdus, NULL, &output->status);
    fits_get_hduaddrll(output->file, NULL, NULL, &end, &output->status);
    return end;
}

off_t fits_output_close(struct fits_output *output)
{
    LONGLONG bytes = planned_bytes(output);
    close_file(output);
    /* cfitsio reports success when the disk fills during its last buffered writes. */
    if (!output->status && lseek(output->draft.fd, 0, SEEK_END) < bytes)
        output->status = WRITE_ERROR;
    return bytes;
}

bool fits_output_commit(struct fits_output *output, struct error *error)
{
    fits_output_close(output);
    if (fits_output_check(output, error))
        return atomic_file_commit(&output->draft, error);
    atomic_file_discard(&output->draft);
    return false;
}

void fits_output_discard(struct fits_output *output)
{
    close_file(output);
    atomic_file_discard(&output->draft);
}
