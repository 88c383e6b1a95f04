#include "tests/support/drivers.h"

#include "base/core/pixel.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "tests/support/test.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#define GENEROUS_S 30

static size_t find_key(const struct aortc_key *keys, size_t key_count, const char *name)
{
    size_t key = 0;
    while (key < key_count && strcmp(keys[key].name, name) != 0)
        key++;
    require(key < key_count, "the driver has no key %s", name);
    return key;
}

static struct aortc_value parse_value(const char *text)
{
    return (struct aortc_value){!text ? 0 : strcmp(text, "on") == 0 ? 1 : strtod(text, NULL), text};
}

const struct aortc_value *driver_parse(struct driver_values *parsed, const struct aortc_key *keys,
                                       size_t key_count, const char *settings)
{
    require(key_count <= DRIVER_MAX_KEYS, "too many keys");
    for (size_t key = 0; key < key_count; key++)
        parsed->values[key] = parse_value(keys[key].fallback);
    snprintf(parsed->words, sizeof parsed->words, "%s", settings);
    for (char *rest = parsed->words; rest && *rest;) {
        size_t key = find_key(keys, key_count, strsep(&rest, "="));
        parsed->values[key] = parse_value(strsep(&rest, " "));
    }
    return parsed->values;
}

static bool start(struct test_camera *camera, const struct aortc_camera_driver *driver, int width,
                  int height, const char *settings, bool open)
{
    struct driver_values parsed;
    struct aortc_camera_setup setup = {
        driver_parse(&parsed, driver->keys, driver->key_count, settings), width, height};
    *camera = (struct test_camera){.camera.driver = driver, .error.key = -1};
    if (open)
        camera->camera.device = driver->open(&setup, &camera->error);
    bool done =
        open ? camera->camera.device != NULL : driver->describe(&setup, &camera->error) == 0;
    camera->width = setup.width;
    camera->height = setup.height;
    return done;
}

bool test_camera_describe(struct test_camera *camera, const struct aortc_camera_driver *driver,
                          int width, int height, const char *settings)
{
    return start(camera, driver, width, height, settings, false);
}

bool test_camera_open(struct test_camera *camera, const struct aortc_camera_driver *driver,
                      int width, int height, const char *settings)
{
    if (!start(camera, driver, width, height, settings, true))
        return false;
    camera->frame.pixels = memory_zeroed((size_t)camera->width * camera->height, PIXEL_MAX_BYTES);
    require(camera->frame.pixels, "out of memory");
    return true;
}

void test_camera_close(struct test_camera *camera)
{
    camera->camera.driver->close(camera->camera.device);
    free(camera->frame.pixels);
}

enum aortc_read_result test_camera_poll(struct test_camera *camera)
{
    return camera->camera.driver->read(camera->camera.device, &camera->frame, 20 * NS_PER_MS);
}

enum aortc_read_result test_camera_read(struct test_camera *camera)
{
    int64_t deadline_ns = clock_now_ns() + GENEROUS_S * NS_PER_S;
    enum aortc_read_result result;
    while ((result = test_camera_poll(camera)) == AORTC_READ_TIMEOUT)
        require(clock_now_ns() < deadline_ns, "no frame came");
    return result;
}

double test_camera_reading(const struct test_camera *camera, const char *name)
{
    struct aortc_reading readings[16];
    size_t count = camera->camera.driver->report(camera->camera.device, readings, 16), i = 0;
    while (i < count && strcmp(readings[i].name, name) != 0)
        i++;
    require(i < count, "the driver has no reading %s", name);
    return readings[i].value;
}

void test_camera_set(struct test_camera *camera, const char *name, double number)
{
    const struct aortc_camera_driver *driver = camera->camera.driver;
    size_t key = find_key(driver->keys, driver->key_count, name);
    struct aortc_value value = {.number = number};
    assert_succeeds(driver->set(camera->camera.device, key, &value, &camera->error) == 0,
                    camera->error);
}

int test_udp_socket(const char *host, int *port)
{
    struct addrinfo *found, hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICHOST};
    require(getaddrinfo(host, "0", &hints, &found) == 0, "%s is no address", host);
    int fd = socket(found->ai_family, SOCK_DGRAM, 0);
    bool bound = fd >= 0 && bind(fd, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    if (!bound) {
        require(strchr(host, ':'), "cannot bind %s", host);
        close(fd);
        skip(); /* this machine has no IPv6 */
    }
    struct sockaddr_in6 address = {0}; /* the port lies at the same place in both families */
    require(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0,
            "no port");
    *port = ntohs(address.sin6_port);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = GENEROUS_S},
               sizeof(struct timeval));
    return fd;
}
