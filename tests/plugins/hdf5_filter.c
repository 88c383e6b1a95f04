/* A filter plugin of HDF5 that inverts every byte. It is built without HDF5 too, so it declares
 * H5Z_class2_t itself. */
#include <stddef.h>

#define FILTER_FOR_TESTS 300

int H5PLget_plugin_type(void);
const void *H5PLget_plugin_info(void);

static size_t invert(unsigned flags, size_t count, const unsigned *options, size_t bytes,
                     const size_t *room, void **chunk)
{
    (void)flags, (void)count, (void)options, (void)room;
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)*chunk)[i] ^= 0xff;
    return bytes;
}

int H5PLget_plugin_type(void)
{
    return 0; /* H5PL_TYPE_FILTER */
}

const void *H5PLget_plugin_info(void)
{
    static const struct {
        int version, id;
        unsigned encodes, decodes;
        const char *name;
        void *can_apply, *set_local;
        __typeof__(invert) *filter;
    } class = {1, FILTER_FOR_TESTS, 1, 1, "inversion", NULL, NULL, invert};
    return &class;
}
