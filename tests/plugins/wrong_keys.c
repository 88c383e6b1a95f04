/* A camera with a live key but no `set`, and a mirror that counts one key too many. */
#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

static const struct aortc_key keys[2] = {{"gain", AORTC_KEY_NUMBER, .live = 1}};

const struct aortc_camera_driver aortc_camera_driver = {
    AORTC_CAMERA_ABI, sizeof aortc_camera_driver, "fixed", .keys = keys, .key_count = 1};

const struct aortc_mirror_driver aortc_mirror_driver = {
    AORTC_MIRROR_ABI, sizeof aortc_mirror_driver, "miscounted", .keys = keys, .key_count = 2};
