/* TIFF, through libtiff. Pages that follow each other and are alike are a stack, which is one of
 * the file's arrays. Thumbnails are passed over. */
#include "base/files/readers/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

struct page {
    uint32_t height, width, depth;
    uint16_t bits, samples, kind, colours;
};

struct stack {
    struct page page;
    toff_t first;
    size_t pages;
};

static struct reader *current; /* its handler of errors is given no context */

static void complain(const char *module, const char *format, va_list arguments)
{
    (void)module;
    char text[sizeof current->complaint];
    vsnprintf(text, sizeof text, format, arguments);
    reader_complain(current, text);
}

static struct page describe(TIFF *tiff)
{
    struct page page = {.colours = PHOTOMETRIC_MINISBLACK};
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.width);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_IMAGEDEPTH, &page.depth);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &page.colours);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &page.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &page.samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &page.kind);
    return page;
}

static bool is_thumbnail(TIFF *tiff)
{
    uint32_t type = 0;
    return TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &type) && (type & FILETYPE_REDUCEDIMAGE);
}

static struct number_type type_of(const struct page *page)
{
    char kind = page->kind == SAMPLEFORMAT_IEEEFP ? 'f'
                : page->kind == SAMPLEFORMAT_INT  ? 'i'
                                                  : 'u';
    return (struct number_type){kind, (page->bits + 7) / 8, false};
}

static const char *find_flaw(const struct page *page)
{
    bool whole_bytes = page->bits == 16 || page->bits == 32 || page->bits == 64 ||
                       (page->bits == 8 && page->kind != SAMPLEFORMAT_IEEEFP);
    if (page->depth > 1)
        return "a volume within one page, rather than a stack of pages";
    if (page->kind > SAMPLEFORMAT_VOID)
        return "complex numbers";
    if (!whole_bytes && (page->bits > 16 || type_of(page).kind != 'u'))
        return "numbers of an unusual width";
    if (page->colours > PHOTOMETRIC_PALETTE)
        return "colours that are neither grey nor red, green and blue";
    return page->samples > (page->colours == PHOTOMETRIC_RGB ? 4 : 2) ? "several values a pixel"
                                                                      : NULL;
}

static void offer(struct reader *reader, const struct stack *stack, struct stack *chosen)
{
    const struct page *page = &stack->page;
    if (members_offer(&reader->members, "",
                      reader_picture_shape(stack->pages, page->height, page->width, type_of(page)),
                      find_flaw(page)))
        *chosen = *stack;
}

static bool choose(struct reader *reader, TIFF *tiff, struct stack *chosen)
{
    struct stack stack = {0};
    for (bool more = true; more; child_allow_time(0)) {
        struct page page = describe(tiff);
        if (!is_thumbnail(tiff) && memcmp(&page, &stack.page, sizeof page) != 0) {
            offer(reader, &stack, chosen);
            stack = (struct stack){page, TIFFCurrentDirOffset(tiff), 0};
        }
        stack.pages += !is_thumbnail(tiff);
        more = !TIFFLastDirectory(tiff);
        if (more && !TIFFReadDirectory(tiff))
            return reader_refuse(reader, "a page cannot be read");
    }
    offer(reader, &stack, chosen);
    *reader->complaint = '\0'; /* about tags that it could do without */
    return members_settle(&reader->members, &reader->error);
}

static void unpack(float *values, const uint8_t *from, const struct page *page, size_t count)
{
    if (page->bits % 8 == 0) {
        numbers_to_float(values, from, type_of(page), count);
        return;
    }
    uint32_t held = 0;
    for (size_t i = 0, bits = 0; i < count; i++) {
        for (; bits < page->bits; bits += 8)
            held = held << 8 | *from++;
        bits -= page->bits;
        values[i] = held >> bits & ((1U << page->bits) - 1);
    }
}

/* A page is stored in strips or tiles, each with all the samples of its pixels or with one. */
static bool read_page(struct reader *reader, TIFF *tiff, const struct page *page, float *values)
{
    uint32_t width = page->width, height = page->height;
    uint16_t planar = PLANARCONFIG_CONTIG;
    bool tiled = TIFFIsTiled(tiff);
    TIFFGetField(tiff, TIFFTAG_PLANARCONFIG, &planar);
    TIFFGetField(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &height);
    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    size_t together = planar == PLANARCONFIG_CONTIG ? page->samples : 1;
    size_t row_bytes = tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    uint8_t *block = reader_allocate(reader, tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff), 1);
    float *line = reader_allocate(reader, width * together, sizeof *line);
    bool done = true;
    for (size_t sample = 0, number = 0; sample < page->samples; sample += together)
        for (size_t top = 0; top < page->height; top += height)
            for (size_t left = 0; done && left < page->width; left += width, number++) {
                size_t rows = LESSER(height, page->height - top);
                size_t count = LESSER(width, page->width - left) * together;
                done = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                           tiff, number, block, -1) >= (tmsize_t)(rows * row_bytes);
                for (size_t y = 0; done && y < rows; y++) {
                    float *to = values + ((top + y) * page->width + left) * page->samples + sample;
                    bool direct = together == page->samples;
                    unpack(direct ? to : line, block + y * row_bytes, page, count);
                    for (size_t i = 0; !direct && i < count; i++)
                        to[i * page->samples] = line[i];
                }
            }
    free(line);
    free(block);
    return (done && !*reader->complaint) || reader_refuse(reader, "pixels are missing");
}

/* A palette has 16 bits, of which programs fill the upper 8. */
static bool tell_palette(struct reader *reader, TIFF *tiff, const struct page *page,
                         const float *indexes)
{
    uint16_t *red, *green, *blue;
    bool done =
        (TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue) && type_of(page).kind == 'u') ||
        reader_refuse(reader, "its palette is missing");
    int shift = page->bits > 8 ? 0 : 8;
    for (size_t i = 0; done && i < (size_t)page->height * page->width; i++) {
        size_t at = indexes[i * page->samples];
        const float colour[] = {red[at] >> shift, green[at] >> shift, blue[at] >> shift};
        done = reader_tell_pixels(reader, colour, NUMBER_FLOAT, 1, COUNT_OF(colour));
    }
    return done;
}

static bool tell_pages(struct reader *reader, TIFF *tiff, const struct stack *stack)
{
    const struct page *page = &stack->page;
    size_t pixels = (size_t)page->height * page->width;
    float *values = reader_allocate(reader, pixels, page->samples * sizeof *values);
    for (size_t told = 0; told < stack->pages; told += !is_thumbnail(tiff)) {
        if (told > 0 && !TIFFReadDirectory(tiff))
            return reader_refuse(reader, "a page cannot be read");
        *reader->complaint = '\0';
        child_allow_time(pixels);
        if (!is_thumbnail(tiff) &&
            !(read_page(reader, tiff, page, values) &&
              (page->colours == PHOTOMETRIC_PALETTE
                   ? tell_palette(reader, tiff, page, values)
                   : reader_tell_pixels(reader, values, NUMBER_FLOAT, pixels, page->samples))))
            return false;
    }
    return true;
}

/* Past 4 GB, ImageJ describes only the first page, and lays the others' pixels right behind it.
 * tifffile can do the same. */
static size_t count_bare_pages(TIFF *tiff, const struct page *page)
{
    char *text = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    const char *count = strstr(text, "\nimages=");
    if (count && strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0)
        return strtoul(count + strlen("\nimages="), NULL, 10);
    if (!strstr(text, "\"truncated\": true") || !(text = strchr(text, '[')))
        return 1;
    size_t values = 1;
    while (*text == '[' || *text == ',')
        values *= strtoul(text + 1, &text, 10);
    return values / GREATER((size_t)page->height * page->width * page->samples, 1);
}

static bool tell_bare_pages(struct reader *reader, TIFF *tiff, const struct page *page,
                            size_t pages)
{
    struct number_type type = type_of(page);
    type.swapped = TIFFIsByteSwapped(tiff);
    reader_tell_shape(reader, reader_picture_shape(pages, page->height, page->width, type), false);
    size_t pixels = (size_t)page->height * page->width, pixel_bytes = page->samples * type.bytes;
    void *samples = reader_allocate(reader, pixels, pixel_bytes);
    bool done = fseeko(stdin, TIFFGetStrileOffset(tiff, 0), SEEK_SET) == 0;
    for (size_t told = 0; done && told < pages; told++)
        done = (fread(samples, pixel_bytes, pixels, stdin) == pixels ||
                reader_refuse(reader, "pages are missing")) &&
               reader_tell_pixels(reader, samples, type, pixels, page->samples);
    return done;
}

bool read_tiff(struct reader *reader)
{
    current = reader;
    TIFFSetErrorHandler(complain);
    TIFFSetWarningHandler(NULL);
    TIFF *tiff = TIFFOpen(READER_INPUT, "rm");
    struct stack stack = {0};
    if (!tiff)
        return reader_refuse(reader, "its first page cannot be read");
    if (!choose(reader, tiff, &stack))
        return false;
    if (!TIFFSetSubDirectory(tiff, stack.first))
        return reader_refuse(reader, "a page cannot be read");
    uint16_t compression = COMPRESSION_NONE;
    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    if (!TIFFIsCODECConfigured(compression))
        return error_input(&reader->error,
                           "libtiff lacks its compression, number %d; save it with another",
                           compression);
    size_t bare_pages = count_bare_pages(tiff, &stack.page);
    if (stack.pages == 1 && compression == COMPRESSION_NONE && bare_pages > 1)
        return tell_bare_pages(reader, tiff, &stack.page, bare_pages);
    reader_tell_shape(reader, reader->members.array, false);
    return tell_pages(reader, tiff, &stack);
}
