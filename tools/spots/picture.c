/* The boxes drawn on the frame, with row 0 at the top. */
#include "base/core/common.h"
#include "base/files/atomic_file.h"
#include "tools/spots/report.h"

#include <png.h>
#include <stdlib.h>

#define WANTED_SIDE 1024 /* px: a smaller frame is magnified up to this */

/* After the greys in the palette. Blue and orange stay apart for the colour-blind. */
enum { GREYS = 253, BOX = GREYS, MARK, LEFT_OUT, COLOURS };

struct canvas {
    int width, height, zoom;
    unsigned char *pixels;
};

static void plot(const struct canvas *canvas, long x, long y, int colour)
{
    if (x >= 0 && y >= 0 && x < canvas->width && y < canvas->height)
        canvas->pixels[y * canvas->width + x] = colour;
}

/* By the square root, which shows faint spots beside bright ones. */
static void draw_frame(const struct canvas *canvas, const struct image *frame)
{
    double black = image_quantile(frame, 0.02), white = image_quantile(frame, 0.998);
    for (int y = 0; y < canvas->height; y++)
        for (int x = 0; x < canvas->width; x++) {
            double above = image_at(frame, x / canvas->zoom, y / canvas->zoom) - black;
            double part = !(above > 0) ? 0 : above < white - black ? above / (white - black) : 1;
            plot(canvas, x, y, (int)(sqrt(part) * (GREYS - 1)));
        }
}

static void draw_box(const struct canvas *canvas, struct box box)
{
    int left = box.x * canvas->zoom, right = left + box.width * canvas->zoom - 1;
    int top = box.y * canvas->zoom, bottom = top + box.height * canvas->zoom - 1;
    for (int x = left; x <= right; x++) {
        plot(canvas, x, top, BOX);
        plot(canvas, x, bottom, BOX);
    }
    for (int y = top; y <= bottom; y++) {
        plot(canvas, left, y, BOX);
        plot(canvas, right, y, BOX);
    }
}

/* Two strokes, the first along `arm`. */
static void draw_cross(const struct canvas *canvas, point at, point arm, int reach, int colour)
{
    at = (at + 0.5 + 0.5 * I) * canvas->zoom - 0.5 - 0.5 * I;
    for (int stroke = 0; stroke < 2; stroke++, arm *= I)
        for (int k = -reach; k <= reach; k++)
            plot(canvas, lround(creal(at + k * arm)), lround(cimag(at + k * arm)), colour);
}

static void draw_spots(const struct canvas *canvas, const struct spot_map *map)
{
    int reach = basis_pitch(&map->basis) * canvas->zoom / 12;
    for (int k = 0; k < map->box_count; k++)
        draw_box(canvas, map->boxes[k]);
    for (const struct spot *spot = map->spots; spot < map->spots + map->spot_count; spot++)
        if (spot->boxed)
            draw_cross(canvas, spot->at, 1, reach, MARK);
        else
            draw_cross(canvas, spot->at, 1 + I, 2 * reach + 1, LEFT_OUT);
}

/* A dot on each valid pixel; on every second if dots would hide the frame. */
static void draw_pupils(const struct canvas *canvas, const struct spot_map *map)
{
    for (const struct box *box = map->boxes; box < map->boxes + map->box_count; box++)
        if (canvas->zoom > 1 || (box->x + box->y) % 2)
            draw_cross(canvas, box->x + I * box->y, 1, canvas->zoom / 5, BOX);
    for (int k = 0; k < PYRAMID_PUPILS; k++)
        draw_cross(canvas, map->pupils[k], 1, map->diameter_px * canvas->zoom / 12, MARK);
}

static bool save(const struct canvas *canvas, const char *path, struct error *error)
{
    unsigned char palette[COLOURS][3] = {
        [BOX] = {40, 150, 255}, [MARK] = {220, 30, 90}, [LEFT_OUT] = {255, 170, 0}};
    for (int grey = 0; grey < GREYS; grey++)
        palette[grey][0] = palette[grey][1] = palette[grey][2] = grey * 255 / (GREYS - 1);
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = canvas->width,
                     .height = canvas->height,
                     .format = PNG_FORMAT_RGB_COLORMAP,
                     .flags = PNG_IMAGE_FLAG_FAST,
                     .colormap_entries = COLOURS};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(png);
    void *file = malloc(bytes);
    bool done = file && png_image_write_to_memory(&png, file, &bytes, 0, canvas->pixels, 0, palette)
                    ? atomic_file_save(path, file, bytes, error)
                    : error_no_memory(error);
    free(file);
    return done;
}

bool spot_map_write_picture(const struct spot_map *map, const struct image *frame, const char *path,
                            struct error *error)
{
    int zoom = GREATER(1, WANTED_SIDE / GREATER(frame->width, frame->height));
    struct canvas canvas = {frame->width * zoom, frame->height * zoom, zoom,
                            malloc(image_size(frame) * zoom * zoom)};
    if (!canvas.pixels)
        return error_no_memory(error);
    draw_frame(&canvas, frame);
    (map->pyramid ? draw_pupils : draw_spots)(&canvas, map);
    bool done = save(&canvas, path, error);
    free(canvas.pixels);
    return done;
}
