/* PNG, through libpng. The stored numbers are given, without gamma or scaling. */
#include "base/files/readers/reader.h"

#include <png.h>

static void give_up(png_structp png, png_const_charp cause)
{
    reader_give_up(png_get_error_ptr(png), cause);
}

bool read_png(struct reader *reader)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, reader, give_up, NULL);
    png_infop info = png_create_info_struct(png);
    if (!info)
        return error_no_memory(&reader->error);
    png_init_io(png, stdin);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "acTL", 1);
    png_read_info(png, info);
    if (png_get_unknown_chunks(png, info, &(png_unknown_chunkp){NULL}) > 0)
        return error_input(&reader->error, "this is an animated PNG; save a stack as TIFF or FITS");
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE)
        png_set_palette_to_rgb(png);
    png_set_packing(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    size_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    size_t row_bytes = png_get_rowbytes(png, info);
    struct number_type type = {'u', png_get_bit_depth(png, info) / 8, !HOST_IS_BIG_ENDIAN};
    reader_tell_shape(reader, reader_picture_shape(1, height, width, type), false);
    png_bytep picture = reader_allocate(reader, height, row_bytes);
    child_allow_time(height * row_bytes);
    for (size_t row = 0; row < passes * height; row++)
        png_read_row(png, picture + row % height * row_bytes, NULL);
    png_read_end(png, NULL);
    return reader_tell_pixels(reader, picture, type, height * width, png_get_channels(png, info));
}
