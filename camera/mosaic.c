#include "camera/mosaic.h"

#include "camera/loan.h"

#include <string.h>

/* The engine works on one band while the next is copied, and has a cost for each. */
#define MOST_BANDS 16
#define LEAST_BAND_PIXELS 16384

#define CACHED_BYTES (1 << 20) /* that a core can be trusted to keep */

void mosaic_add(struct mosaic *mosaic, const struct pixel_map *map, int raw_width, int raw_height)
{
    struct mosaic_camera *camera = &mosaic->cameras[mosaic->count++];
    *camera = (struct mosaic_camera){map,
                                     raw_width,
                                     raw_height,
                                     .x = mosaic->width,
                                     .width = map ? map->width : raw_width,
                                     .height = map ? map->height : raw_height,
                                     .band = GREATER(DIVIDE_UP(raw_height, MOST_BANDS),
                                                     DIVIDE_UP(LEAST_BAND_PIXELS, raw_width))};
    mosaic->width += camera->width;
    mosaic->height = GREATER(mosaic->height, camera->height);
    mosaic->rows = GREATER(mosaic->rows, raw_height);
    mosaic->scrambled |= map != NULL;
}

void mosaic_end_rows(const struct mosaic *mosaic, uint16_t *end_rows)
{
    for (int i = 0; i < mosaic->count; i++) {
        const struct mosaic_camera *camera = &mosaic->cameras[i];
        for (int y = 0; y < mosaic->height; y++)
            for (int x = 0; x < camera->width; x++)
                end_rows[y * mosaic->width + camera->x + x] =
                    camera->map && y < camera->height ? camera->map->end_rows[y * camera->width + x]
                                                      : LESSER(y + 1, camera->raw_height);
    }
}

static char *place_of(const struct mosaic *mosaic, const struct mosaic_camera *camera, int row)
{
    return (char *)mosaic->image +
           ((size_t)row * mosaic->width + camera->x) * pixel_bytes(mosaic->format);
}

void mosaic_begin(struct mosaic *mosaic, void *image, enum pixel_format format)
{
    mosaic->image = image;
    mosaic->format = format;
    for (int i = 0; i < mosaic->count; i++) {
        struct mosaic_camera *camera = &mosaic->cameras[i];
        camera->copied = 0;
        for (int row = camera->height; row < mosaic->height; row++)
            memset(place_of(mosaic, camera, row), 0, camera->width * pixel_bytes(format));
    }
}

static struct pixel_transfer next_band(const struct mosaic *mosaic,
                                       const struct mosaic_camera *camera, int rows)
{
    return (struct pixel_transfer){.image = place_of(mosaic, camera, 0),
                                   .pitch = mosaic->width,
                                   .format = mosaic->format,
                                   .first = camera->copied,
                                   .end = LESSER(camera->copied + camera->band, rows)};
}

static void copy_plain(const struct mosaic *mosaic, const struct mosaic_camera *camera,
                       const struct pixel_transfer *band)
{
    int together = mosaic->count == 1 ? band->end - band->first : 1;
    size_t width = camera->width;
    for (int row = band->first; row < band->end; row += together)
        pixels_widen(place_of(mosaic, camera, row), band->format,
                     (const char *)band->raw + row * width * pixel_bytes(band->raw_format),
                     band->raw_format, together * width);
}

bool mosaic_copy_band(struct mosaic *mosaic, const struct delivery *deliveries)
{
    bool more = false;
    for (int i = 0; i < mosaic->count; i++) {
        struct mosaic_camera *camera = &mosaic->cameras[i];
        const struct delivery *delivery = &deliveries[i];
        struct pixel_transfer band = next_band(mosaic, camera, delivery->rows);
        if (band.end <= band.first)
            continue;
        band.raw = delivery->loan.pixels;
        band.raw_format = delivery->format;
        loan_enter(delivery->loan.memory);
        if (camera->map)
            pixel_map_copy(camera->map, &band);
        else
            copy_plain(mosaic, camera, &band);
        mapping_leave();
        camera->copied = band.end;
        more |= band.end < delivery->rows;
    }
    return more;
}

int mosaic_rows_copied(const struct mosaic *mosaic)
{
    int rows = mosaic->rows;
    for (int i = 0; i < mosaic->count; i++)
        if (mosaic->cameras[i].copied < mosaic->cameras[i].raw_height)
            rows = LESSER(rows, mosaic->cameras[i].copied);
    return rows;
}

/* The image's lines were last read by another core, and a store would wait for each. */
void mosaic_prefetch(const struct mosaic *mosaic)
{
    const struct mosaic_camera *camera = mosaic->cameras;
    struct pixel_transfer band = next_band(mosaic, camera, camera->raw_height);
    if (mosaic->count == 1 && camera->map)
        pixel_map_prefetch(camera->map, &band);
}

void mosaic_expect(const struct mosaic *mosaic, void *image)
{
    const struct mosaic_camera *camera = mosaic->cameras;
    if (mosaic->count > 1 || !camera->map || !mosaic->format)
        return;
    int rows = CACHED_BYTES / (camera->raw_width * (int)pixel_bytes(mosaic->format));
    pixel_map_prefetch(camera->map, &(struct pixel_transfer){.image = image,
                                                             .pitch = mosaic->width,
                                                             .format = mosaic->format,
                                                             .end = LESSER(rows, mosaic->rows)});
}
