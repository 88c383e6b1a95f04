/* Frames from the running service, and their averages. */
#pragma once

#include "ao/estimate/pixel_statistics.h"
#include "ao/estimate/wander.h"
#include "tools/calibrate/calibrate.h"

/* measure.c */

/* Waits for the next frame; fails if its state is not among run->states. `pixels` is NULL or
 * receives the joined frame. The record lasts until the next call. */
const struct telemetry_record *calibrate_next_frame(struct calibration *run, float *pixels,
                                                    struct error *error);

struct average {
    struct running_stats *stats; /* for each pixel of the joined frame, or each slope */
    struct wander *wanders;      /* for each slope */
    float *command;              /* that the mirror held throughout */
    int frames;
};

/* Each first waits until the mirror has stood still for the loop's delay, and gives an average for
 * the caller to release. A box's slopes count only in the frames where it has light. */
bool calibrate_average_slopes(struct calibration *run, int frames, bool show_progress,
                              struct average *average, struct error *error);
bool calibrate_average_pixels(struct calibration *run, int frames, bool show_progress,
                              struct average *average, struct error *error);
void calibrate_free_average(struct average *average); /* also a zeroed one */

/* still_air.c */

/* Averages run->frames, which it may raise, and doubts them if the air moves. */
bool calibrate_average_still_slopes(struct calibration *run, struct average *slopes,
                                    struct error *error);

/* pixels.c */

typedef bool calibrate_sensor_work(struct calibration *run, const struct layout_sensor *sensor,
                                   const struct pixel_statistics *pixels, struct error *error);

/* Averages run->frames raw frames, and gives them to `work` for each chosen sensor, once `check`
 * has passed them all. */
bool calibrate_each_sensor(struct calibration *run, calibrate_sensor_work *check,
                           calibrate_sensor_work *work, struct error *error);

/* A view of a sensor's part of an average of the joined frame. */
struct pixel_statistics calibrate_pixels(const struct calibration *run,
                                         const struct average *average,
                                         const struct layout_sensor *sensor);

/* Makes (height, width) by pixels_clean(), with the files in use. */
bool calibrate_clean_frame(struct calibration *run, const struct pixel_statistics *pixels,
                           const struct layout_sensor *sensor, struct array *frame,
                           struct error *error);

/* camera.saturation, or a lower level at which the pixels stick; or infinity. */
bool calibrate_saturation(struct calibration *run, const struct pixel_statistics *pixels,
                          const struct layout_sensor *sensor, double *level, struct error *error);
