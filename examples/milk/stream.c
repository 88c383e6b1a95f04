#include "stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

const struct aortc_key milk_keys[1] = {
    {"stream", AORTC_KEY_TEXT, .help = "The stream's name in $MILK_SHM_DIR, without .im.shm"},
};

void *milk_refuse(struct aortc_error *error, const char *why)
{
    error->key = 0;
    snprintf(error->text, sizeof error->text, "%s", why);
    return NULL;
}

IMAGE *milk_open(const char *name, struct aortc_error *error)
{
    IMAGE *stream = calloc(1, sizeof *stream);
    if (!stream || ImageStreamIO_openIm(stream, name) != IMAGESTREAMIO_SUCCESS) {
        free(stream);
        return milk_refuse(
            error, "cannot open it; start the program that makes it, check "
                   "$MILK_SHM_DIR, and build this plugin with that program's ImageStreamIO");
    }
    if (stream->md->location < 0)
        return stream;
    milk_close(stream);
    return milk_refuse(error, "it is in a GPU's memory; name one in the host's");
}

void milk_close(IMAGE *stream)
{
    ImageStreamIO_closeIm(stream);
    free(stream);
}

bool milk_removed(const IMAGE *stream)
{
    struct stat about;
    return fstat(stream->shmfd, &about) != 0 || about.st_nlink == 0;
}
