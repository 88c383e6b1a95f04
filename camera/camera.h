/* The host's side of the camera interface. */
#pragma once

#include "base/core/error.h"
#include "base/os/clock.h"
#include "camera/aortc_camera.h"
#include "camera/pixel_map.h"

#define CAMERA_READ_TIMEOUT_NS (20 * NS_PER_MS)
#define CAMERA_RETRY_PAUSE_NS (20 * NS_PER_MS) /* after the device is lost */
#define CAMERA_LONGEST_GAP (UINT64_C(1) << 24) /* in its numbers: hours, at any rate */
#define CAMERA_LONGEST_WAIT_NS (60 * NS_PER_S) /* of a frame, to be read */

static inline bool camera_time_is_recent(int64_t time_ns, int64_t now_ns, int64_t oldest_ns)
{
    return time_ns > 0 && time_ns <= now_ns && now_ns - time_ns <= oldest_ns;
}

/* When the last pixel came. A time that cannot be one of CLOCK_MONOTONIC counts as none. */
static inline int64_t camera_frame_ns(const struct aortc_frame *frame, int64_t now_ns)
{
    return camera_time_is_recent(frame->time_ns, now_ns, CAMERA_LONGEST_WAIT_NS) ? frame->time_ns
                                                                                 : now_ns;
}

/* An open camera. */
struct camera {
    const struct aortc_camera_driver *driver;
    void *device;
    struct pixel_map *map; /* or NULL, if it sends the true image */
};

/* Through `lend` where there is one. `held` is the memory of its latest loan, or NULL. */
enum aortc_read_result camera_take_frame(const struct camera *camera, struct aortc_frame *frame,
                                         struct aortc_loan *loan, const struct aortc_memory *held);

extern const struct aortc_camera_driver camera_aravis_driver, camera_file_driver,
    camera_gentl_driver, camera_shm_driver, camera_udp_driver;

/* Loads a plugin, for the life of the process, and checks its descriptor. */
const struct aortc_camera_driver *camera_load_plugin(const char *path, struct error *error);
