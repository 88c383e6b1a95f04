/* BMP, through gdk-pixbuf, which knows its many headers, its palettes and its run lengths. */
#include "base/files/readers/reader.h"

#include <endian.h>
#include <gdk-pixbuf/gdk-pixbuf.h>
#include <stdio.h>
#include <unistd.h>

static const struct number_type byte = {'u', 1, false};

static void tell_shape(GdkPixbufLoader *loader, int width, int height, void *reader)
{
    (void)loader;
    reader_tell_shape(reader, reader_picture_shape(1, height, width, byte), false);
}

/* The loader would leave the missing rows black. */
static bool is_whole(const struct reader *reader)
{
    uint32_t bytes = 0;
    return pread(STDIN_FILENO, &bytes, sizeof bytes, 2) == sizeof bytes &&
           le32toh(bytes) <= reader->bytes;
}

bool read_bmp(struct reader *reader)
{
    if (!is_whole(reader))
        return reader_refuse(reader, "it is shorter than its header says");
    GError *failure = NULL;
    GdkPixbufLoader *loader = gdk_pixbuf_loader_new_with_type("bmp", &failure);
    if (!loader)
        return error_runtime(&reader->error, "gdk-pixbuf: %s", failure->message);
    g_signal_connect(loader, "size-prepared", G_CALLBACK(tell_shape), reader);
    guchar chunk[32768];
    while (!failure && !feof(stdin) && !ferror(stdin))
        gdk_pixbuf_loader_write(loader, chunk, fread(chunk, 1, sizeof chunk, stdin), &failure);
    if (failure || !gdk_pixbuf_loader_close(loader, &failure))
        return reader_refuse(reader, failure->message);
    const GdkPixbuf *picture = gdk_pixbuf_loader_get_pixbuf(loader);
    bool done = picture || reader_refuse(reader, "it has no pixels");
    for (size_t row = 0; done && row < reader->array.shape[0]; row++)
        done = reader_tell_pixels(
            reader, gdk_pixbuf_read_pixels(picture) + row * gdk_pixbuf_get_rowstride(picture), byte,
            reader->array.shape[1], gdk_pixbuf_get_n_channels(picture));
    return done;
}
