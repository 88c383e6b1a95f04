/* A mirror that writes a milk stream of floats, such as one channel of a DM. */
#include "stream.h"

#include <aortc_mirror.h>

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct mirror {
    IMAGE *stream;
    size_t command_bytes;
};

static void *open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    IMAGE *stream = milk_open(setup->values[0].text, error);
    if (!stream)
        return NULL;
    const IMAGE_METADATA *about = stream->md;
    bool usable = about->datatype == _DATATYPE_FLOAT && (about->naxis < 3 || about->size[2] == 1);
    struct mirror *mirror = usable ? malloc(sizeof *mirror) : NULL;
    if (!mirror) {
        milk_close(stream);
        return milk_refuse(error,
                           usable ? "out of memory" : "must be one vector or image of float");
    }
    setup->actuators = (int)about->nelement;
    *mirror = (struct mirror){stream, about->nelement * sizeof(float)};
    return mirror;
}

static int send_command(void *device, const struct aortc_command *command)
{
    struct mirror *mirror = device;
    IMAGE *stream = mirror->stream;
    stream->md->write = 1;
    atomic_thread_fence(memory_order_seq_cst);
    memcpy(stream->array.F, command->values, mirror->command_bytes);
    atomic_thread_fence(memory_order_release);
    ImageStreamIO_UpdateIm(stream);
    return milk_removed(stream) ? ENODEV : 0; /* afterwards, so that it delays no command */
}

static const char *explain(void *device)
{
    (void)device;
    return "the stream was removed; reset once it is back";
}

static int identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                    struct aortc_error *error)
{
    if (ImageStreamIO_filename(name, size, setup->values[0].text) == IMAGESTREAMIO_SUCCESS)
        return 0;
    milk_refuse(error, "the name is too long");
    return -1;
}

static void close_mirror(void *device)
{
    milk_close(((struct mirror *)device)->stream);
    free(device);
}

const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof aortc_mirror_driver,
    .name = "milk",
    .keys = milk_keys,
    .key_count = 1,
    .open = open_mirror,
    .send = send_command,
    .close = close_mirror,
    .identify = identify,
    .explain = explain,
};
