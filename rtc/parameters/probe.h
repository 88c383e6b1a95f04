/* Finds each camera's size and each mirror's count, and with them its place in the loop. */
#pragma once

#include "rtc/parameters/setup.h"

/* Where the frames come from, which decides what is done with the devices. */
enum purpose {
    FRAMES_SUPPLIED,
    DEVICES_DESCRIBED,
    DEVICES_CHECKED, /* described, and a size that only the camera could tell is guessed */
    DEVICES_OPENED,
};

/* Once the calibration set's files are named. With supplied frames, the geometry has their size
 * already. */
bool probe_cameras(struct setup *setup, enum purpose purpose, struct error *error);

/* Once the arrays are read, since a matrix may tell a count, or for want of the device a flat. */
bool probe_mirrors(struct setup *setup, enum purpose purpose, struct error *error);

/* Even when it is open, so that the count must come from the file. */
bool probe_cannot_ask_count(const struct aortc_mirror_driver *driver);
