/* The `aravis` camera's keys, and what they ask for. This much is built without Aravis too. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "camera/byte_order.h"
#include "camera/unpack.h"

#define ARAVIS_ABSENT                                                                              \
    "this aortc was built without Aravis; run `make setup` (or install libaravis-dev, "            \
    "libusb-1.0-0-dev and pkg-config), then `make`"

enum aravis_key {
    ARAVIS_ADDRESS,
    ARAVIS_RECEIVER,
    ARAVIS_PIXEL_FORMAT,
    ARAVIS_OFFSET_X,
    ARAVIS_OFFSET_Y,
    ARAVIS_BINNING,
    ARAVIS_EXPOSURE,
    ARAVIS_GAIN,
    ARAVIS_FRAME_RATE,
    ARAVIS_TRIGGER,
    ARAVIS_PACKET_SIZE,
    ARAVIS_LINK_MBPS,
    ARAVIS_FEATURES,
    ARAVIS_BYTE_ORDER,
    ARAVIS_KEYS,
};

extern const struct aortc_key aravis_keys[ARAVIS_KEYS];

#define ARAVIS_NAME_BYTES 128
#define ARAVIS_MAX_FEATURES 64

struct aravis_feature {
    char name[ARAVIS_NAME_BYTES];
    char value[ARAVIS_NAME_BYTES];
    bool valued; /* a command is not */
};

/* What is left out is NaN, 0, NULL or "". */
struct aravis_settings {
    char address[ARAVIS_NAME_BYTES], trigger[ARAVIS_NAME_BYTES];
    bool direct;
    enum byte_order byte_order;
    struct wire_layout layout;
    double numbers[ARAVIS_KEYS];
    int feature_count;
    struct aravis_feature features[ARAVIS_MAX_FEATURES];
};

/* Returns 0 on success, like a driver. */
int aravis_read_settings(struct aravis_settings *settings, const struct aortc_camera_setup *setup,
                         struct aortc_error *error);

/* Asks on every interface, for a second. A list of objects; docs/reference/cameras.md has their
 * members. */
json_t *aravis_discover(struct error *error);
