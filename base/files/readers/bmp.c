/* BMP, through gdk-pixbuf, which knows its many headers, its palettes and its run lengths. */
#include "base/files/readers/reader.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <stdio.h>

static const struct number_type byte = {'u', 1, false};

static void tell_shape(GdkPixbufLoader *loader, int width, int height, void *reader)
{
    (void)loader;
    reader_tell_shape(reader, reader_picture_shape(1, height, width, byte), false);
}

/* The loader leaves missing rows black, without a word. */
static void count_rows(GdkPixbufLoader *loader, int x, int y, int width, int height, size_t *rows)
{
    (void)loader, (void)x, (void)y, (void)width;
    *rows += height;
}

bool read_bmp(struct reader *reader)
{
    static size_t rows;
    GError *failure = NULL;
    GdkPixbufLoader *loader = gdk_pixbuf_loader_new_with_type("bmp", &failure);
    if (!loader)
        return error_runtime(&reader->error, "gdk-pixbuf: %s", failure->message);
    g_signal_connect(loader, "size-prepared", G_CALLBACK(tell_shape), reader);
    g_signal_connect(loader, "area-updated", G_CALLBACK(count_rows), &rows);
    guchar chunk[32768];
    while (!failure && !feof(stdin) && !ferror(stdin))
        gdk_pixbuf_loader_write(loader, chunk, fread(chunk, 1, sizeof chunk, stdin), &failure);
    if (failure || !gdk_pixbuf_loader_close(loader, &failure))
        return reader_refuse(reader, failure->message);
    const GdkPixbuf *picture = gdk_pixbuf_loader_get_pixbuf(loader);
    bool done =
        (picture && rows >= reader->array.shape[0]) || reader_refuse(reader, "rows are missing");
    for (size_t row = 0; done && row < reader->array.shape[0]; row++)
        done = reader_tell_pixels(
            reader, gdk_pixbuf_read_pixels(picture) + row * gdk_pixbuf_get_rowstride(picture), byte,
            reader->array.shape[1], gdk_pixbuf_get_n_channels(picture));
    return done;
}
