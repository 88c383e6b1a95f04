#include "tests/support/drivers.h"
#include "tests/support/test.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

static void test_a_camera_plugin_gives_frames(void **state)
{
    (void)state;
    struct error error;
    const struct aortc_camera_driver *driver = camera_load_plugin("flat_camera.so", &error);
    assert_succeeds(driver, error);
    struct test_camera camera;
    assert_succeeds(test_camera_open(&camera, driver, 0, 0, "level=42"), camera.error);
    assert_int_equal(camera.width, 16);
    assert_int_equal(test_camera_read(&camera), AORTC_READ_FRAME);
    assert_int_equal(((uint8_t *)camera.frame.pixels)[255], 42);
    test_camera_close(&camera);
}

static void test_a_mirror_plugin_takes_commands(void **state)
{
    (void)state;
    struct error error;
    const struct aortc_mirror_driver *driver = mirror_load_plugin("./memory_mirror.so", &error);
    assert_succeeds(driver, error);
    assert_false(driver->has_default_limits);
    struct aortc_mirror_setup setup = {0};
    void *registers = driver->open(&setup, &(struct aortc_error){.key = -1});
    assert_int_equal(setup.actuators, 3);
    const float values[] = {0.25F, -0.5F, 1};
    assert_int_equal(driver->send(registers, &(struct aortc_command){.values = values}), 0);
    assert_memory_equal(registers, values, sizeof values);
    driver->close(registers);
}

static void test_faulty_plugins_are_explained(void **state)
{
    (void)state;
    static const struct {
        const char *path, *as_camera, *as_mirror;
    } cases[] = {
        {"absent.so", "No such file", "No such file"},
        {"libm.so.6", "No such file", "No such file"}, /* never the system's library */
        {".", "cannot be loaded as a shared library", "cannot be loaded"},
        {"flat_camera.so", NULL, "does not export the symbol aortc_mirror_driver"},
        {"memory_mirror.so", "does not export the symbol aortc_camera_driver", NULL},
        {"wrong_version.so", "ABI 99, but this aortc has ABI 1", "has 8 bytes, but needs at least"},
        {"incomplete.so", "lacks `read`", "lacks `send`"},
        {"wrong_keys.so", "lacks `set`", "key 2 of its 2 has no name"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (int mirror = 0; mirror < 2; mirror++) {
            const char *path = cases[i].path;
            const char *expected = mirror ? cases[i].as_mirror : cases[i].as_camera;
            if (!expected)
                continue;
            struct error error = {0};
            assert_false(mirror ? !!mirror_load_plugin(path, &error)
                                : !!camera_load_plugin(path, &error));
            assert_int_equal(error.kind, ERROR_INPUT);
            assert_memory_equal(error.text, path, strlen(path));
            assert_contains(error.text, expected);
        }
}

int main(int argc, char **argv)
{
    (void)argc;
    if (chdir(dirname(argv[0])) != 0 || chdir("../plugins") != 0) {
        perror("the test plugins are not built");
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_camera_plugin_gives_frames),
        cmocka_unit_test(test_a_mirror_plugin_takes_commands),
        cmocka_unit_test(test_faulty_plugins_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
