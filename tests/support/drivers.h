/* Opens cameras and mirrors as the host does. Settings are "key=value key=value", over defaults. */
#pragma once

#include "camera/camera.h"
#include "mirror/mirror.h"

#define DRIVER_MAX_KEYS 64

struct driver_values {
    struct aortc_value values[DRIVER_MAX_KEYS];
    char words[1024]; /* the texts point into this */
};

const struct aortc_value *driver_parse(struct driver_values *parsed, const struct aortc_key *keys,
                                       size_t key_count, const char *settings);

/* A camera with one frame to read into. */
struct test_camera {
    struct aortc_frame frame; /* first, so that rows_ready finds the rest */
    struct camera camera;
    int width, height;
    struct aortc_error error;
};

/* The size is that of the INI file, 0 if left out. */
bool test_camera_describe(struct test_camera *camera, const struct aortc_camera_driver *driver,
                          int width, int height, const char *settings);
bool test_camera_open(struct test_camera *camera, const struct aortc_camera_driver *driver,
                      int width, int height, const char *settings);
void test_camera_close(struct test_camera *camera);

/* One read, with the host's timeout. */
enum aortc_read_result test_camera_poll(struct test_camera *camera);

/* Reads until the result is not a timeout. */
enum aortc_read_result test_camera_read(struct test_camera *camera);

double test_camera_reading(const struct test_camera *camera, const char *name);
void test_camera_set(struct test_camera *camera, const char *name, double number);

/* A UDP socket on a free port of this loopback address, which blocks for a generous time. */
int test_udp_socket(const char *host, int *port);
