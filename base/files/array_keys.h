/* The one table of the keys that name arrays. With a row here an array is read, checked,
 * documented, changed live and dropped with its boxes.
 *
 *     ROW(ID, section, key, (shape), the key's other fields)
 *     SAVED(ID, section, key, file, whether it suits only the boxes that it was made for)
 *
 * ROW makes the key in config/keys.c and PARAMETER_ID; its shape is the rest of a struct parameter,
 * in the terms of rtc/parameters/parameter.c. SAVED lets calibration sets hold it, as
 * CALIBRATION_ID. After a change, `make reference` brings docs/reference/configuration.md up to
 * date. */
#pragma once

#define NOT_NEEDED(...)

// clang-format off
/* The boxes come first, since they give the others their sizes. */
#define SENSOR_ARRAYS(ROW, SAVED) \
    ROW(BOXES, sensor, boxes, ({SIDE_ANY, 4}, "x, y, width, height", MAX_BOX_VALUES), \
        .unit = "px", .live = true, \
        .help = "(N, 4): x, y, width and height of each box. Not while the loop is closed") \
    SAVED(BOXES, sensor, boxes, "boxes", false) \
    ROW(DARK, sensor, dark, (OF_PIXELS), .unit = "counts", .live = true, \
        .help = "(height, width): subtracted from each frame") \
    SAVED(DARK, sensor, dark, "dark", false) \
    ROW(FLAT_FIELD, sensor, flat_field, (OF_PIXELS), .live = true, \
        .help = "(height, width): multiplies each frame, after the dark") \
    SAVED(FLAT_FIELD, sensor, flat_field, "flat_field", false) \
    ROW(BAD_PIXELS, sensor, bad_pixels, (OF_PIXELS), .live = true, \
        .help = "(height, width): a pixel has no light where this is not 0") \
    SAVED(BAD_PIXELS, sensor, bad_pixels, "bad_pixels", false) \
    ROW(WEIGHTS, sensor, weights, (OF_PIXELS, .check = check_weights), .live = true, \
        .help = "(height, width): the weight of each pixel in a centroid; none is negative") \
    ROW(CORRELATION_IMAGE, sensor, correlation_image, (OF_PIXELS), \
        .unit = "counts", .live = true, \
        .help = "(height, width): the calibrated image that correlation looks for in each box") \
    SAVED(CORRELATION_IMAGE, sensor, correlation_image, "correlation_image", true) \
    ROW(REFERENCE, sensor, reference, (OF_SLOPES), .unit = "px", .live = true, \
        .help = "(slopes): subtracted from the slopes; every x, then every y") \
    SAVED(REFERENCE, sensor, reference, "reference", true) \
    ROW(SLOPE_OFFSETS, sensor, slope_offsets, (OF_SLOPES), .unit = "px", .live = true, \
        .help = "(slopes): added to the reference, as for non-common-path errors") \
    SAVED(SLOPE_OFFSETS, sensor, slope_offsets, "slope_offsets", true)

/* Each goes into the field of its name in struct law_spec. */
#define LAW_ARRAYS(ROW, SAVED) \
    ROW(INTERACTION, control, interaction, \
        ({SIDE_SLOPES, SIDE_ACTUATORS}, "(slopes, actuators)"), .live = true, \
        .help = \
            "(slopes, actuators): the interaction matrix, for the `pol` law, offloading and tuning") \
    SAVED(INTERACTION, control, interaction, "interaction", true) \
    ROW(MODES, control, modes, \
        ({SIDE_ACTUATORS, SIDE_ANY}, "(actuators, modes)", MAX_MODE_VALUES), \
        .unit = "command units", .live = true, \
        .help = "(actuators, modes): the command for each mode") \
    SAVED(MODES, control, modes, "modes", true) \
    ROW(MODE_GAINS, control, mode_gains, (OF_MODES), .live = true, \
        .help = "(modes): multiplies `gain` for each, under every law") \
    SAVED(MODE_GAINS, control, mode_gains, "mode_gains", true) \
    ROW(OPTICAL_GAINS, control, optical_gains, (OF_MODES), .live = true, \
        .help = "(modes): the sensor's gain for each, relative to `interaction`. The loop and " \
                "the slope offsets allow for it") \
    ROW(MODE_LEAKS, control, mode_leaks, (OF_MODES), .live = true, \
        .help = "(modes): the leak of each, from 0 to 1, under every law") \
    SAVED(MODE_LEAKS, control, mode_leaks, "mode_leaks", true) \
    ROW(MODE_LIMITS, control, mode_limits, (OF_MODES), .live = true, \
        .help = "(modes): the most of each that is kept from frame to frame, under the `modal` law") \
    ROW(ACTUATOR_GAINS, control, actuator_gains, (OF_ACTUATORS), .live = true, \
        .help = "(actuators): multiplies `gain` for each") \
    ROW(ACTUATOR_LEAKS, control, actuator_leaks, (OF_ACTUATORS), .live = true, \
        .help = "(actuators): the leak of each, from 0 to 1") \
    ROW(ACTUATOR_LIMITS, control, actuator_limits, (OF_ACTUATORS), \
        .unit = "command units", .live = true, \
        .help = "(actuators): the largest correction that each keeps from frame to frame")

#define CONTROL_ARRAYS(ROW, SAVED) \
    ROW(MATRIX, control, matrix, ({SIDE_ACTUATORS, SIDE_SLOPES}, "(actuators, slopes)"), \
        .live = true, \
        .help = "(actuators, slopes): the control matrix") \
    SAVED(CONTROL, control, matrix, "control", true) \
    ROW(FILTER, control, filter, (.most_values = MAX_FILTER_VALUES, .check = law_check_filter), \
        .live = true, \
        .help = "(sections, b and a), or (modes, sections, b and a): the filter of `iir` or `pol`") \
    SAVED(FILTER, control, filter, "filter", true) \
    ROW(PREDICTION, control, prediction, \
        (.most_values = PREDICTION_MOST_FRAMES * MAX_MODE_VALUES, .check = law_check_prediction), \
        .live = true, \
        .help = "(frames, actuators, actuators): what `pol` adds from [past frames](../how-to/tomography.md)") \
    SAVED(PREDICTION, control, prediction, "prediction", true) \
    ROW(VIBRATIONS, control, vibrations, \
        (.most_values = (size_t)LAW_MAX_VIBRATIONS * (1 + MAX_ACTUATORS), \
         .check = law_check_vibrations), .unit = "cycles/frame", .live = true, \
        .help = "(lines, 1 + modes): a frequency, then the width of each mode's notch there, " \
                "under every law") \
    LAW_ARRAYS(ROW, SAVED)

#define MIRROR_ARRAYS(ROW, SAVED) \
    ROW(FLAT, mirror, flat, (OF_ACTUATORS), .unit = "command units", .live = true, \
        .help = "(actuators): the flat. Left out: zeros, but a driver of real hardware needs it") \
    SAVED(FLAT, mirror, flat, "flat", false) \
    ROW(PARK, mirror, park, (OF_ACTUATORS), .unit = "command units", .live = true, \
        .help = "(actuators): the safe shape. Left out: the flat") \
    ROW(ACTUATOR_MIN, mirror, actuator_min, (OF_ACTUATORS), .unit = "command units", \
        .help = "(actuators): the lowest command of each, where that is above `min`") \
    ROW(ACTUATOR_MAX, mirror, actuator_max, (OF_ACTUATORS), .unit = "command units", \
        .help = "(actuators): the highest command of each, where that is below `max`") \
    ROW(MAP, mirror, map, (.most_values = MAX_MAP_VALUES, .check = check_map), \
        .help = "(rows, columns): where the actuators lie, as a mask or as their numbers") \
    ROW(SLAVES, mirror, slaves, ({SIDE_ANY, 3}, "slave, master, weight", MAX_MAP_VALUES), \
        .help = "(N, 3): slave, master and weight; a slave follows the weighted sum of its masters") \
    ROW(OFFLOAD_MATRIX, mirror, offload_matrix, \
        ({SIDE_ANY, SIDE_ACTUATORS}, "(the receiver's actuators, this mirror's)", \
         MAX_MODE_VALUES / 4), .live = true, \
        .help = "(its actuators, this one's). Left out: made from the interaction matrix, or " \
                "measured for a mount") \
    SAVED(OFFLOAD_MATRIX, mirror, offload_matrix, "offload", false) \
    ROW(DISTURBANCE, mirror, disturbance, \
        ({SIDE_ANY, SIDE_ACTUATORS}, "(steps, actuators)", MAX_DISTURBANCE_VALUES, \
         .joint = true), .unit = "command units", .live = true, .joint = true, \
        .help = "(steps, actuators): shapes added to the flat, one for each frame, over and over")

#define TARGET_ARRAYS(ROW, SAVED) \
    ROW(DIRECTIONS, target, directions, \
        ({SIDE_ANY, 2}, "(N, 2): x and y in arcseconds", 2 * MAX_DIRECTIONS), \
        .unit = "arcsec", .live = true, \
        .help = "(N, 2): x and y of what is to be corrected. Left out: the axis")

#define ATMOSPHERE_ARRAYS(ROW, SAVED) \
    ROW(LAYERS, atmosphere, layers, (.most_values = 4 * MAX_LAYERS, .check = check_layers), \
        .live = true, \
        .help = "(N, 2): height in m and fraction; or (N, 4), with the wind's x and y in m/s")

#define ALL_ARRAYS(ROW, SAVED) \
    SENSOR_ARRAYS(ROW, SAVED) CONTROL_ARRAYS(ROW, SAVED) MIRROR_ARRAYS(ROW, SAVED) \
    TARGET_ARRAYS(ROW, SAVED) ATMOSPHERE_ARRAYS(ROW, SAVED)
// clang-format on
