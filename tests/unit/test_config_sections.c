/* The named sections of cameras, sensors and mirrors, and copies of a configuration. */
#include "tests/support/configs.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <stdio.h>

#define SECOND_CAMERA "[camera.B]\ndriver = udp\n"

static void assert_sections(const char *text, enum config_kind kind, const char *expected)
{
    struct config *config = configs_accept(text, NULL);
    char list[512] = "";
    for (int i = 0; i < config_device_count(config, kind); i++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "[%s]",
                 config_section(config, kind, i));
    assert_string_equal(list, expected);
    config_free(config);
}

static void test_devices_are_in_the_order_of_the_file(void **state)
{
    (void)state;
    assert_sections(CAMERA, CONFIG_SENSOR, "[sensor]");
    assert_sections(CAMERA "[sensor.z]\n[Sensor]\n[SENSOR.A]\n[sensor]\n", CONFIG_SENSOR,
                    "[sensor.z][sensor][sensor.a]");
    assert_sections(SECOND_CAMERA CAMERA, CONFIG_CAMERA, "[camera.b][camera]");
    assert_sections(SECOND_CAMERA CAMERA, CONFIG_SENSOR, "[sensor.b][sensor]");
}

static void test_a_key_for_all_mirrors_adds_none(void **state)
{
    (void)state;
    struct error error;
    const char *overrides[] = {"mirror.disturbance=/d.npy"};
    FILE *file = fopen("bench.ini", "w");
    require(file, "cannot write bench.ini");
    fputs("[camera]\ndriver = sim\n[mirror.a]\n[mirror.b]\n", file);
    fclose(file);
    struct config *config = config_read("bench.ini", overrides, 1, &error);
    require(config, "%s", error.text);
    assert_int_equal(config_device_count(config, CONFIG_MIRROR), 2);
    assert_string_equal(config_text(config, "mirror.disturbance"), "/d.npy");
    assert_null(config_find(config, "mirror.a.disturbance", &error));
    assert_contains(error.text, "did you mean mirror.disturbance?");
    config_free(config);
}

static void test_each_has_its_own_keys(void **state)
{
    (void)state;
    struct config *config =
        configs_accept(CAMERA "[sensor.a]\nthreshold = 3\n[sensor.b]\n", "Sensor.B.min_flux=5");
    assert_near(config_number(config, CONFIG_KEY("sensor.a", "threshold")), 3, 0);
    assert_near(config_number(config, "sensor.b.threshold"), 0, 0);
    assert_near(config_number(config, "sensor.b.min_flux"), 5, 0);
    struct error error;
    assert_null(config_find(config, "sensor.threshold", &error));
    assert_contains(error.text, "did you mean sensor.a.threshold?");
    config_free(config);
}

static void test_bad_sections_are_named(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {CAMERA "[sensor.a b]\n", NULL, ":4: name a sensor with 1 to 32 letters"},
        {CAMERA "[sensor.a.b]\n", NULL, ":4: name a sensor with"},
        {CAMERA "[sensor.]\n", NULL, ":4: name a sensor with"},
        {CAMERA "[sensor.a]\n[sensor.A]\n", NULL, ":5: [sensor.a] is repeated from line 4"},
        {CAMERA "[sensr.a]\n", NULL, "did you mean [sensor.a]?"},
        {CAMERA "[mirror tt]\n", NULL, "did you mean [mirror.tt]?"},
        {CAMERA "[control.a]\n", NULL, "did you mean [control]?"},
        {CAMERA "[camera.b]\n", NULL, "camera.b.driver: missing"},
        {CAMERA "[sensor.a]\nthreshold = x\n", NULL, ":5: sensor.a.threshold: \"x\" is not"},
        {CAMERA "[sensor.a]\n", "sensor.threshold=1", "the file has no [sensor]; name one"},
        {CAMERA "[sensor.1]\n[sensor.2]\n[sensor.3]\n[sensor.4]\n[sensor.5]\n[sensor.6]\n"
                "[sensor.7]\n[sensor.8]\n[sensor.9]\n",
         NULL, ":12: [sensor.9] is one too many: aortc takes 8 sensors"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        configs_refuse(cases[i][0], cases[i][1], cases[i][2]);
}

static void test_a_sensor_finds_its_camera(void **state)
{
    (void)state;
    struct config *config =
        configs_accept(CAMERA SECOND_CAMERA "[sensor.b]\n[sensor]\n[sensor.c]\ncamera = B\n"
                                            "[sensor.d]\ncamera = camera\n[sensor.e]\n"
                                            "[sensor.f]\ncamera = g\n",
                       NULL);
    struct error error;
    const int cameras[] = {1, 0, 1, 0, -1};
    for (int sensor = 0; sensor < (int)COUNT_OF(cameras); sensor++)
        assert_int_equal(config_sensor_camera(config, sensor, &error), cameras[sensor]);
    assert_contains(error.text, "sensor.e.camera: missing; add \"camera = NAME\"");
    assert_int_equal(config_sensor_camera(config, 5, &error), -1);
    assert_contains(error.text, "no camera \"g\"; the sections are [camera], [camera.b]");
    config_free(config);
}

static void change(struct config *config, const char *key, const char *text)
{
    struct config_change proposal;
    struct error error;
    require(config_propose(config, key, text, &proposal, &error), "%s", error.text);
    config_commit(config, &proposal);
}

static void test_a_copy_changes_apart_until_it_is_merged(void **state)
{
    (void)state;
    struct error error;
    struct config *original = configs_accept(CAMERA "[sensor.a]\nthreshold = 3\n", NULL);
    struct config *copy = config_copy(original, &error);
    change(copy, "sensor.a.threshold", "4");
    change(original, "control.gain", "0.1");
    config_catch_up(copy, original);
    assert_near(config_number(copy, "control.gain"), 0.1, 0);
    assert_near(config_number(original, "sensor.a.threshold"), 3, 0);
    change(original, "control.gain", "0.2");
    config_merge(original, copy, (struct config_stamp){.revision = 7});
    assert_int_equal(config_stamp(original, "sensor.a.threshold").revision, 7);
    assert_int_equal(config_stamp(original, "control.gain").revision, 0);
    assert_near(config_number(original, "control.gain"), 0.2, 0);
    assert_near(config_number(original, "sensor.a.threshold"), 4, 0);
    config_free(original);
    assert_true(config_revert(copy, "sensor.a.threshold", &error));
    assert_near(config_number(copy, "sensor.a.threshold"), 3, 0);
    config_free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_devices_are_in_the_order_of_the_file),
        scratch_test(test_a_key_for_all_mirrors_adds_none),
        scratch_test(test_each_has_its_own_keys),
        scratch_test(test_bad_sections_are_named),
        scratch_test(test_a_sensor_finds_its_camera),
        scratch_test(test_a_copy_changes_apart_until_it_is_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
