/* The udp camera and the udp and null mirrors, over real sockets on loopback. */
#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/os/clock.h"
#include "base/os/udp.h"
#include "tests/support/datagram.h"
#include "tests/support/drivers.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <unistd.h>

#define SIDE 96
#define BYTES ((size_t)SIDE * SIDE * 2)

static const struct host {
    const char *written, *numeric;
} hosts[] = {{"127.0.0.1", "127.0.0.1"}, {"localhost", "127.0.0.1"}, {"[::1]", "::1"}};

static struct datagram datagram;
static uint16_t image[SIDE * SIDE];

struct link {
    struct test_camera camera;
    char settings[64];
    int socket;
    struct udp_address destination;
};

static void link_open(struct link *link, const struct host *host)
{
    int port;
    close(test_udp_socket(host->numeric, &port));
    snprintf(link->settings, sizeof link->settings, "listen=%s:%d", host->written, port);
    assert_succeeds(test_camera_open(&link->camera, &camera_udp_driver, SIDE, SIDE, link->settings),
                    link->camera.error);
    struct error error;
    link->socket = udp_open_sender(strchr(link->settings, '=') + 1, &link->destination, &error);
    assert_succeeds(link->socket >= 0, error);
}

static void link_close(struct link *link)
{
    close(link->socket);
    test_camera_close(&link->camera);
}

static void link_send(const struct link *link, uint64_t number, size_t frame_bytes, size_t begin,
                      size_t end)
{
    for (size_t i = 0; i < COUNT_OF(image); i++)
        image[i] = i + number;
    datagram_of_pixels(&datagram, PIXEL_U16, number, image, frame_bytes, begin, end);
    assert_int_equal(sendto(link->socket, datagram.bytes, datagram.size, 0,
                            (const struct sockaddr *)&link->destination.storage,
                            link->destination.size),
                     datagram.size);
}

static void expect_frame(struct link *link, uint64_t number)
{
    assert_int_equal(test_camera_read(&link->camera), AORTC_READ_FRAME);
    assert_int_equal(link->camera.frame.number, number);
    assert_int_equal(link->camera.frame.format, AORTC_PIXEL_U16);
    for (size_t i = 0; i < COUNT_OF(image); i++)
        assert_int_equal(((uint16_t *)link->camera.frame.pixels)[i], i + number);
}

static void test_queued_frames_arrive_around_a_damaged_one(void **state)
{
    struct link link;
    link_open(&link, *state);
    for (int spin = 0; spin < 2; spin++) {
        uint64_t first = 1 + 10 * spin;
        link.camera.frame.spin = spin;
        assert_int_equal(test_camera_poll(&link.camera), AORTC_READ_TIMEOUT);
        int64_t before_ns = clock_now_ns();
        for (size_t end = BYTES; end > 0; end -= BYTES / 36) /* more than one batch, backwards */
            link_send(&link, first, BYTES, end - BYTES / 36, end);
        link_send(&link, first + 1, BYTES, 0, 1000);
        link_send(&link, first + 2, BYTES, 0, BYTES);
        expect_frame(&link, first);
        assert_in_range(link.camera.frame.time_ns, before_ns, clock_now_ns());
        assert_int_equal(test_camera_read(&link.camera), AORTC_READ_DAMAGED);
        expect_frame(&link, first + 2);
    }
    link_close(&link);
}

static void test_a_frame_outlives_timeouts_and_a_sender_may_restart(void **state)
{
    (void)state;
    struct link link;
    link_open(&link, hosts);
    link_send(&link, 70, BYTES, 0, 1001);
    assert_int_equal(test_camera_poll(&link.camera), AORTC_READ_TIMEOUT);
    link_send(&link, 70, BYTES, 1001, BYTES);
    expect_frame(&link, 70);
    clock_sleep_until(clock_now_ns() + 110 * NS_PER_MS);
    link_send(&link, 1, BYTES, 0, BYTES);
    expect_frame(&link, 1);
    link_close(&link);
}

static void test_readings_show_a_wrong_frame_size(void **state)
{
    (void)state;
    struct link link;
    link_open(&link, hosts);
    link_send(&link, 1, 8192, 0, 4096);
    link_send(&link, 1, 8192, 4096, 8192);
    link_send(&link, 2, BYTES, 0, BYTES);
    expect_frame(&link, 2);
    assert_near(test_camera_reading(&link.camera, "ignored_wrong_size"), 2, 0);
    assert_near(test_camera_reading(&link.camera, "wrong_size_bytes"), 8192, 0);
    assert_near(test_camera_reading(&link.camera, "datagrams_used"), 1, 0);
    link_close(&link);
}

static void test_a_port_in_use_fails_open_but_not_describe(void **state)
{
    (void)state;
    struct link link;
    link_open(&link, hosts);
    struct test_camera second;
    assert_true(test_camera_describe(&second, &camera_udp_driver, SIDE, SIDE, link.settings));
    assert_false(test_camera_open(&second, &camera_udp_driver, SIDE, SIDE, link.settings));
    assert_contains(second.error.text, "the port is in use");
    assert_int_equal(second.error.key, 0);
    assert_false(test_camera_describe(&second, &camera_udp_driver, SIDE, 0, link.settings));
    assert_contains(second.error.text, "camera.height");
    link_close(&link);
}

static void test_bad_addresses_are_explained(void **state)
{
    (void)state;
    static const char *const bad_hosts[] = {
        "",         "50001",   ":50001",        "localhost",      "::1:50001", "[::1]",
        "[::g]:50", "[]:5000", "127.0.0.256:5", "127.0.0.010:50", "127.1:500", "udp://localhost:5"};
    static const char *const bad_ports[] = {"localhost:",   "localhost:0",  "localhost:65536",
                                            "localhost:-1", "localhost:5x", "[::1]:4294967297"};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(bad_hosts); i++) {
        require(!udp_check_address(bad_hosts[i], &error), "%s passed", bad_hosts[i]);
        assert_contains(error.text, "write it like 127.0.0.1:50001");
    }
    for (size_t i = 0; i < COUNT_OF(bad_ports); i++) {
        require(!udp_check_address(bad_ports[i], &error), "%s passed", bad_ports[i]);
        assert_contains(error.text, "from 1 to 65535");
    }
}

static void *open_mirror(const struct host *host, int port, int actuators)
{
    char address[64];
    snprintf(address, sizeof address, "%s:%d", host->written, port);
    struct aortc_mirror_setup setup = {(struct aortc_value[]){{0, address}, {0, "0"}}, actuators};
    struct aortc_error error;
    assert_succeeds(mirror_udp_driver.describe(&setup, &error) == 0, error);
    void *mirror = mirror_udp_driver.open(&setup, &error);
    assert_succeeds(mirror, error);
    return mirror;
}

static void expect_command(int fd, const struct aortc_command *command, size_t actuators)
{
    for (size_t first = 0; first < actuators;) {
        ssize_t size = recv(fd, datagram.bytes, sizeof datagram.bytes, MSG_TRUNC);
        assert_in_range(size, 36, LESSER(64999, 32 + 4 * (actuators - first)));
        assert_memory_equal(datagram.bytes, "AODM\1\0\0\0", 8);
        assert_int_equal(datagram_get(&datagram, 8, 8), command->frame);
        assert_int_equal(datagram_get(&datagram, 16, 8), command->count);
        assert_int_equal(datagram_get(&datagram, 24, 4), first);
        assert_int_equal(datagram_get(&datagram, 28, 4), actuators);
        assert_memory_equal(datagram.bytes + 32, command->values + first, size - 32);
        first += (size - 32) / 4;
    }
}

static void test_commands_of_any_size_are_sent_whole(void **state)
{
    const struct host *host = *state;
    static float values[MAX_ACTUATORS];
    for (int i = 0; i < MAX_ACTUATORS; i++)
        values[i] = sinf(i);
    int port, fd = test_udp_socket(host->numeric, &port);
    const int sizes[] = {1, 16000, 16001, MAX_ACTUATORS, 97};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *mirror = open_mirror(host, port, sizes[i]);
        struct aortc_command command = {values, (UINT64_C(1) << 40) + i, i + 1};
        assert_int_equal(mirror_udp_driver.send(mirror, &command), 0);
        expect_command(fd, &command, sizes[i]);
        mirror_udp_driver.close(mirror);
    }
    close(fd);
}

static void test_a_deaf_or_absent_listener_is_no_failure(void **state)
{
    (void)state;
    static const float values[4000];
    int port, fd = test_udp_socket("127.0.0.1", &port);
    void *mirror = open_mirror(hosts, port, COUNT_OF(values));
    for (int i = 0; i < 1000; i++) {
        if (i == 900)
            close(fd);
        assert_int_equal(mirror_udp_driver.send(mirror, &(struct aortc_command){values, i, i}), 0);
    }
    mirror_udp_driver.close(mirror);
}

static void test_the_null_mirror_takes_any_count(void **state)
{
    (void)state;
    struct aortc_mirror_setup setup = {.actuators = 2};
    struct aortc_error error;
    assert_int_equal(mirror_null_driver.describe(&setup, &error), 0);
    void *mirror = mirror_null_driver.open(&setup, &error);
    assert_non_null(mirror);
    assert_int_equal(setup.actuators, 2);
    assert_int_equal(mirror_null_driver.send(mirror, &(struct aortc_command){(float[2]){0}, 1, 1}),
                     0);
    mirror_null_driver.close(mirror);
}

#define ON_HOST(name, i) cmocka_unit_test_prestate(name, (void *)&hosts[i])

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_HOST(test_queued_frames_arrive_around_a_damaged_one, 0),
        ON_HOST(test_queued_frames_arrive_around_a_damaged_one, 1),
        ON_HOST(test_queued_frames_arrive_around_a_damaged_one, 2),
        cmocka_unit_test(test_a_frame_outlives_timeouts_and_a_sender_may_restart),
        cmocka_unit_test(test_readings_show_a_wrong_frame_size),
        cmocka_unit_test(test_a_port_in_use_fails_open_but_not_describe),
        cmocka_unit_test(test_bad_addresses_are_explained),
        ON_HOST(test_commands_of_any_size_are_sent_whole, 0),
        ON_HOST(test_commands_of_any_size_are_sent_whole, 1),
        ON_HOST(test_commands_of_any_size_are_sent_whole, 2),
        cmocka_unit_test(test_a_deaf_or_absent_listener_is_no_failure),
        cmocka_unit_test(test_the_null_mirror_takes_any_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
