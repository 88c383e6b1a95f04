/* How far a sensor's light stands out of the noise, whatever even level lies beneath it. It looks
 * at a few patches spread over the pupil: whole boxes, in which a spot or a scene has contrast; or,
 * where the boxes are too small for that, runs of them, against the pixels between the boxes. */
#pragma once

#include "kernels/engine.h"

#define SNR_MAX_PATCHES 32
#define SNR_PIXELS 2048 /* about so many are looked at, unless the boxes are large */
#define SNR_TOWERING 4  /* times the variance of the darker pixels: no noise has such power */
#define SNR_LANES 8     /* values that are read at once */

struct snr_sample {
    bool by_contrast, is_pyramid;
    int place_count, run; /* the sensor's, and those of a patch */
    int patch_count;
    int starts[SNR_MAX_PATCHES + 1]; /* in `pixels`; after the last come those between boxes */
    int count;
    int *pixels;                /* in the frame */
    float *darks[ENGINE_BANKS]; /* NaN at a bad pixel */
    bool has_dark[ENGINE_BANKS];
    struct sensor_levels levels[ENGINE_BANKS];
    uint32_t referenced[ENGINE_BANKS]; /* a bit for each box that had light at its reference */
    int first_slopes[SNR_MAX_PATCHES]; /* of each patch, among all sensors' */

    /* The output thread's. */
    float *values;
    float *memory; /* their mean over the latest looks */
};

/* One for each sensor of the spec. They start as zeros, and are freed also after a failure. */
bool snr_create(struct snr_sample *samples, const struct engine_spec *spec, struct error *error);
void snr_free(struct snr_sample *sample);

/* While the output thread does not use that bank. */
void snr_load(struct snr_sample *sample, int bank, const struct engine_sensor *sensor, int index);

/* Powers are scaled so that a patch of noise alone hardly ever has more than that noise's variance.
 */
struct snr {
    float power;    /* that a quarter of the patches reach */
    float level;    /* their mean pixel */
    float variance; /* of the darker pixels: their noise, with any fixed pattern; or infinite */
    float noise;    /* the variance of a pixel without light; 0 where it is not known */
    uint32_t clear; /* a bit for each patch that is far above the noise */
    uint32_t noisy; /* and for each that holds only noise, but still gives slopes */
    uint32_t referenced; /* and for each that calibration saw lit */

    /* Whether the boxes show what they showed before, as noise of any size does not. */
    bool by_contrast;
    float likeness;   /* their mean correlation with the memory */
    float smoothness; /* the same with its next pixel, which a fixed pattern fails; in sigmas */
    int patch_count;
};

/* Output thread. */
struct snr snr_measure(const struct snr_sample *sample, int bank, const void *pixels,
                       enum pixel_format format);
