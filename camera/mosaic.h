/* Makes the loop's one image from what its cameras deliver: each descrambled, side by side, with
 * their tops aligned. Rows are counted in the raw frames. All but creating is real-time safe. */
#pragma once

#include "base/core/common.h"
#include "camera/camera.h"

/* What one camera has of the frame in hand. */
struct delivery {
    struct aortc_loan loan; /* without memory, the pixels are the host's own */
    enum pixel_format format;
    int rows; /* that are final */
};

struct mosaic_camera {
    const struct pixel_map *map; /* or NULL */
    int raw_width, raw_height;
    int x, width, height; /* in the image */
    int band;             /* rows that are copied at a time */
    int copied;           /* rows */
};

struct mosaic {
    int count, width, height;
    int rows; /* of the tallest raw frame */
    bool scrambled;
    struct mosaic_camera cameras[MAX_CAMERAS];

    void *image;
    enum pixel_format format;
};

/* To a mosaic that starts as zeros, on its right. */
void mosaic_add(struct mosaic *mosaic, const struct pixel_map *map, int raw_width, int raw_height);

/* Fills (height, width) with the count of rows at which each pixel is final. */
void mosaic_end_rows(const struct mosaic *mosaic, uint16_t *end_rows);

/* Starts an image, in a format that holds every camera's. Below a shorter camera lie zeros. */
void mosaic_begin(struct mosaic *mosaic, void *image, enum pixel_format format);

/* Copies a band of each camera that has more. Returns whether any then still has. */
bool mosaic_copy_band(struct mosaic *mosaic, const struct delivery *deliveries);

/* The count that every camera has reached in the image, if it is not whole there. */
int mosaic_rows_copied(const struct mosaic *mosaic);

/* While the cameras read on: makes the next copy quicker. */
void mosaic_prefetch(const struct mosaic *mosaic);

/* The same between frames, for the next image, which may come all at once. */
void mosaic_expect(const struct mosaic *mosaic, void *image);
