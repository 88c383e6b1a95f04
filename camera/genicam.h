/* The keys of the `aravis` and `gentl` cameras, and what they ask for. This much is built without
 * Aravis too. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "camera/byte_order.h"
#include "camera/unpack.h"

#include <limits.h>

#define ARAVIS_ABSENT                                                                              \
    "this aortc was built without Aravis; run `make setup` (or install libaravis-dev, "            \
    "libusb-1.0-0-dev and pkg-config), then `make`"

#define GENTL_PATH_VARIABLE "GENICAM_GENTL64_PATH"

/* The two drivers differ in their first two keys. */
enum genicam_key {
    GENICAM_ADDRESS,
    GENICAM_RECEIVER,
    GENICAM_DEVICE = GENICAM_ADDRESS,
    GENICAM_PRODUCER = GENICAM_RECEIVER,
    GENICAM_PIXEL_FORMAT,
    GENICAM_OFFSET_X,
    GENICAM_OFFSET_Y,
    GENICAM_BINNING,
    GENICAM_EXPOSURE,
    GENICAM_GAIN,
    GENICAM_FRAME_RATE,
    GENICAM_TRIGGER,
    GENICAM_PACKET_SIZE,
    GENICAM_LINK_MBPS,
    GENICAM_FEATURES,
    GENICAM_BYTE_ORDER,
    GENICAM_KEYS,
};

extern const struct aortc_key aravis_keys[GENICAM_KEYS], gentl_keys[GENICAM_KEYS];

#define GENICAM_NAME_BYTES 128
#define GENICAM_ID_BYTES 512
#define GENICAM_MAX_FEATURES 64

/* Whose feature it is. All but the camera are parts of a GenTL producer. */
enum genicam_module {
    MODULE_CAMERA,
    MODULE_SYSTEM,
    MODULE_INTERFACE,
    MODULE_DEVICE,
    MODULE_STREAM,
    MODULES,
};

extern const char *const genicam_module_prefixes[MODULES]; /* "", "System.", ... */

struct genicam_feature {
    enum genicam_module module;
    char name[GENICAM_NAME_BYTES];
    char value[GENICAM_NAME_BYTES];
    bool valued; /* a command is not */
};

enum genicam_kind { KIND_UNKNOWN, KIND_GIGE, KIND_USB, KIND_GENTL };

/* What is left out is NaN, 0, NULL or "". The first connection fills in what it has found, so that
 * later ones reach the same camera. */
struct genicam_settings {
    enum genicam_kind kind;
    char address[GENICAM_ID_BYTES]; /* or `device` */
    char producer[PATH_MAX];
    bool identified;
    char serial[GENICAM_ID_BYTES]; /* of a GenTL device that is */
    char trigger[GENICAM_NAME_BYTES];
    bool direct;
    enum byte_order byte_order;
    struct wire_layout layout;
    double numbers[GENICAM_KEYS];
    int feature_count;
    struct genicam_feature features[GENICAM_MAX_FEATURES];
};

/* These return 0 on success, like a driver. */
int aravis_read_settings(struct genicam_settings *settings, const struct aortc_camera_setup *setup,
                         struct aortc_error *error);
int gentl_read_settings(struct genicam_settings *settings, const struct aortc_camera_setup *setup,
                        struct aortc_error *error);

/* Whether a USB3 Vision camera of that name or serial number is plugged in. It sends nothing on
 * the network. */
bool aravis_is_on_usb(const char *address);

/* These add an object to the list for each camera, and take control of none. The manual has the
 * members. Aravis asks on every interface, for a second. `producer` is as the key. */
bool aravis_discover(json_t *cameras, struct error *error);
bool gentl_discover(json_t *cameras, const char *producer, struct error *error);
