/* A camera from another ABI, and a mirror whose descriptor stops short. */
#include <stdint.h>

const uint32_t aortc_camera_driver[] = {99, 8};
const uint32_t aortc_mirror_driver[] = {1, 8};
