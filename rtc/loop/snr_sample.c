/* Chooses the pixels that snr.c looks at. */
#include "base/os/memory.h"
#include "rtc/loop/snr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FEWEST_PATCHES 8
#define CONTRAST_PIXELS 9 /* a spot on the middle of a quad cell lights all of it evenly */
#define RUN_PIXELS 64
#define BETWEEN_PIXELS 256

/* A sensor's boxes. A place is one box, or for a pyramid one in each pupil. */
struct places {
    const struct box *boxes;
    int count, boxes_each, width, first_slope;
};

static int add_box(int *pixels, int count, const struct box *box, int width)
{
    for (int y = box->y; pixels && y < box->y + box->height; y++)
        for (int x = 0; x < box->width; x++)
            pixels[count + (y - box->y) * box->width + x] = y * width + box->x + x;
    return count + box->width * box->height;
}

/* With `pixels` NULL it only counts them. */
static int add_patches(struct snr_sample *sample, int *pixels, struct places places)
{
    int count = 0, run = sample->run;
    for (int patch = 0; patch < sample->patch_count; patch++) {
        int first = (2 * patch + 1) * (places.count - run + 1) / (2 * sample->patch_count);
        sample->starts[patch] = count;
        sample->first_slopes[patch] = places.first_slope + first;
        for (int i = 0; i < run * places.boxes_each; i++)
            count = add_box(pixels, count, &places.boxes[i / run * places.count + first + i % run],
                            places.width);
    }
    return sample->starts[sample->patch_count] = count;
}

/* Within the sensor's own bounds, since beyond them may lie another camera. */
static void add_between(struct snr_sample *sample, struct places places, const bool *boxed)
{
    int left = places.width, top = MAX_FRAME_SIDE, right = 0, bottom = 0;
    for (const struct box *box = places.boxes;
         box < places.boxes + (size_t)places.count * places.boxes_each; box++) {
        left = LESSER(left, box->x), right = GREATER(right, box->x + box->width);
        top = LESSER(top, box->y), bottom = GREATER(bottom, box->y + box->height);
    }
    int64_t unboxed = 0, seen = 0;
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++)
            unboxed += !boxed[y * places.width + x];
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++)
            if (!boxed[y * places.width + x] && ++seen * BETWEEN_PIXELS % unboxed < BETWEEN_PIXELS)
                sample->pixels[sample->count++] = y * places.width + x;
}

static bool choose(struct snr_sample *sample, struct places places, const bool *boxed)
{
    int area = 0;
    for (int i = 0; i < places.count; i++)
        area = GREATER(area, places.boxes[i].width * places.boxes[i].height * places.boxes_each);
    if (!area)
        return true;
    sample->by_contrast = !sample->is_pyramid && area >= CONTRAST_PIXELS;
    int run = sample->run =
        sample->by_contrast ? 1 : LESSER(DIVIDE_UP(RUN_PIXELS, area), places.count);
    int wanted = LESSER(GREATER(SNR_PIXELS / (area * run), FEWEST_PATCHES), SNR_MAX_PATCHES);
    sample->patch_count = LESSER(wanted, places.count / run);
    size_t room = (size_t)add_patches(sample, NULL, places) + BETWEEN_PIXELS + SNR_LANES;
    sample->pixels = memory_zeroed(room, sizeof *sample->pixels);
    sample->values = memory_zeroed(room, sizeof(float));
    sample->memory = memory_zeroed(room + 1, sizeof(float));
    bool allocated = sample->pixels && sample->values && sample->memory;
    for (int bank = 0; bank < ENGINE_BANKS; bank++)
        allocated = (sample->darks[bank] = memory_zeroed(room, sizeof(float))) && allocated;
    if (!allocated)
        return false;
    sample->count = add_patches(sample, sample->pixels, places);
    if (!sample->by_contrast)
        add_between(sample, places, boxed);
    return true;
}

bool snr_create(struct snr_sample *samples, const struct engine_spec *spec, struct error *error)
{
    bool *boxed = calloc((size_t)spec->width * spec->height, sizeof *boxed), made = boxed;
    for (int i = 0; made && i < spec->box_count; i++) {
        struct box box = spec->boxes[i];
        for (int y = box.y; y < box.y + box.height; y++)
            memset(boxed + (size_t)y * spec->width + box.x, true, box.width);
    }
    for (int i = 0, first = 0, slopes = 0; made && spec->box_count && i < engine_sensor_count(spec);
         i++) {
        struct sensor_layout layout = engine_sensor_layout(spec, i);
        samples[i].place_count = sensor_place_count(layout);
        samples[i].is_pyramid = sensor_is_pyramid(layout.method);
        struct places places = {spec->boxes + first, samples[i].place_count,
                                samples[i].is_pyramid ? PYRAMID_PUPILS : 1, spec->width, slopes};
        made = choose(&samples[i], places, boxed);
        first += layout.box_count;
        slopes += sensor_slope_count(layout);
    }
    free(boxed);
    return made || error_no_memory(error);
}

void snr_free(struct snr_sample *sample)
{
    free(sample->pixels);
    free(sample->values);
    free(sample->memory);
    for (int bank = 0; bank < ENGINE_BANKS; bank++)
        free(sample->darks[bank]);
}

/* The flat field is left out: it would give contrast to a bias that has drifted. */
void snr_load(struct snr_sample *sample, int bank, const struct engine_sensor *sensor, int index)
{
    sample->has_dark[bank] = sensor->dark;
    sample->levels[bank] = sensor->levels[index];
    sample->referenced[bank] = 0;
    /* A box without light keeps a reference of 0, unless a bias passed for light. */
    for (int i = 0;
         sample->by_contrast && sensor->dark && sensor->reference && i < sample->patch_count; i++)
        sample->referenced[bank] |= (uint32_t)(sensor->reference[sample->first_slopes[i]] != 0)
                                    << i;
    for (int i = 0; i < sample->count; i++) {
        int place = sample->pixels[i];
        bool bad = (sensor->bad_pixels && sensor->bad_pixels[place] != 0) ||
                   (sensor->flat_field && sensor->flat_field[place] == 0);
        sample->darks[bank][i] = bad ? NAN : sensor->dark ? sensor->dark[place] : 0;
    }
}
