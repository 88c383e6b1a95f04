/* Keys and their values. */
#include "base/core/common.h"
#include "tests/support/configs.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>

static const char *file_with(const char *key, const char *value)
{
    static char text[512];
    int dot = (int)strcspn(key, ".");
    snprintf(text, sizeof text, CAMERA "[%.*s]\n%s = %s\n", dot, key, key + dot + 1, value);
    return text;
}

static void test_defaults(void **state)
{
    (void)state;
    struct config *config = configs_accept(CAMERA "[control]\nleak = 0.01\nmatrix = ; none", NULL);
    assert_near(config_number(config, "control.gain"), 0.4, 0);
    assert_false(config_given(config, "control.gain"));
    assert_true(config_given(config, "Control.LEAK"));
    assert_false(config_given(config, "control.matrix"));
    assert_null(config_text(config, "control.matrix"));
    assert_null(config_text(config, "mirror.max_step"));
    assert_null(config_text(config, "mirror.serial"));
    assert_string_equal(config_text(config, "mirror.driver"), "null");
    assert_int_equal(config_integer(config, "mirror.delay"), 2);
    assert_false(config_switch(config, "realtime.lock_memory"));
    config_free(config);
}

static void test_spellings(void **state)
{
    (void)state;
    static const struct {
        const char *key, *typed, *text;
        double number;
    } cases[] = {
        {"camera.width", "024", "24", 24},
        {"camera.width", "1e3", "1000", 1000},
        {"camera.width", "+96.0", "96", 96},
        {"camera.width", "4096", "4096", 4096},
        {"control.gain", "4E-1", "0.4", 0.4},
        {"control.gain", ".5", "0.5", 0.5},
        {"control.gain", "0,125", "0.125", 0.125},
        {"control.gain", "0.30000000000000004", "0.30000000000000004", 0.1 + 0.2},
        {"mirror.min", "\u22121,5", "-1.5", -1.5},
        {"realtime.lock_memory", "On", "on", 1},
        {"realtime.lock_memory", "TRUE", "on", 1},
        {"realtime.lock_memory", "1", "on", 1},
        {"realtime.lock_memory", "no", "off", 0},
        {"compute.device", "Auto", "auto", -1},
        {"compute.device", "0", "0", 0},
        {"compute.engine", "CUDA-launch", "cuda-launch", 2},
        {"compute.engine", "cuda", "cuda", 1},
        {"mirror.driver", "UDP", "udp", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *config = configs_accept(file_with(cases[i].key, cases[i].typed), NULL);
        assert_string_equal(config_text(config, cases[i].key), cases[i].text);
        assert_near(config_number(config, cases[i].key), cases[i].number, 0);
        config_free(config);
    }
}

static void test_bad_values_and_keys(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"camera.width", "abc", "\"abc\" is not a plain number; give 1 to 4096, in px"},
        {"camera.width", "96 px", "\"96 px\" is not a plain number"},
        {"camera.width", "96,96", "\"96,96\" is not a plain number"},
        {"camera.width", "9.5", "\"9.5\" is not a whole number"},
        {"camera.width", "4097", "\"4097\" is out of range"},
        {"camera.width", "4294967392", "\"4294967392\" is out of range"},
        {"camera.timeout_ms", "2,000", "the comma in \"2,000\" is ambiguous"},
        {"control.gain", "-0.1", "\"-0.1\" is out of range; give 0 to 2"},
        {"control.gain", "nan", "\"nan\" is not a plain number"},
        {"control.gain", "0;4", "\"0;4\" is not a plain number"},
        {"mirror.max", "1e999", "\"1e999\" is not a plain number"},
        {"mirror.max", "1e39", "\"1e39\" is out of range"},
        {"mirror.max_step", "0", "\"0\" is out of range; give a number above 0"},
        {"mirror.max_step", "", "\"\" is empty"},
        {"mirror.delay", "9", "\"9\" is out of range; give 0 to 8"},
        {"sensor.min_flux", "-1", "\"-1\" is out of range; give 0 or more, in counts"},
        {"realtime.lock_memory", "tomato", "\"tomato\" is not a choice; give on or off"},
        {"compute.engine", "gpu", "\"gpu\" is not a choice; give auto, cuda, cuda-launch or cpu"},
        {"compute.device", "-1", "\"-1\" is out of range; give auto, or 0 to 31"},
        {"realtime.worker_cores", "7-4", "\"7-4\" is not a list of cores"},
        {"realtime.worker_cores", "4;5", "\"4;5\" is not a list of cores"},
        {"realtime.worker_cores", "1024", "\"1024\" is not a list of cores"},
        {"realtime.worker_cores", "1-4,3", "core 3 is listed twice"},
        {"realtime.worker_cores", "0-63", "too many cores"},
        {"control.gian", "1", "unknown key; did you mean gain?"},
        {"control.loop_gain", "1", "unknown key; did you mean gain?"},
        {"camera.timeout", "1", "unknown key; did you mean timeout_ms?"},
        {"mirror.max step", "1", "unknown key; did you mean max_step?"},
        {"mirror.seriel", "1", "unknown key; did you mean serial?"},
        {"sensor.gain", "1", "unknown key; did you mean control.gain? It belongs in [control]"},
        {"control.listen", "1", "unknown key; did you mean camera.listen?"},
        {"control.tomato", "1", "unknown key; [control] takes law, method, gain, leak"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char message[256];
        snprintf(message, sizeof message, "bench.ini:5: %s: %s", cases[i][0], cases[i][2]);
        configs_refuse(file_with(cases[i][0], cases[i][1]), NULL, message);
    }
}

static void test_the_first_cause_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[camrea]\ndriver = udp\n", ":1: unknown section [camrea]; did you mean [camera]?"},
        {CAMERA "[dm]\n", ":4: unknown section [dm]; the sections are service, camera, sensor"},
        {"[camera]\nlisten = a\ndrvier = udp\n",
         ":3: camera.drvier: unknown key; did you mean driver?"},
        {CAMERA "[mirror]\naddress = a\ndrivr = udp\n", ":6: mirror.drivr: unknown key"},
        {"[camera]\nlisten = a\n",
         "bench.ini: camera.driver: missing; add \"driver = ...\" to [camera]"},
        {"[camera]\ndriver = udp\n", "bench.ini: camera.listen: missing"},
        {"[camera]\ndriver = udp\nlisten =\n", ":3: camera.listen: \"\" is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        configs_refuse(cases[i][0], NULL, cases[i][1]);
}

static void test_a_driver_cannot_take_a_key_over(void **state)
{
    (void)state;
    struct error error;
    struct config *config = configs_accept(CAMERA, NULL);
    struct config_key key = {"mirror", "Max", .type = CONFIG_NUMBER};
    assert_false(config_add_keys(config, &key, 1, &error));
    assert_contains(error.text, "declares mirror.Max, which exists");
    config_free(config);
}

static void test_a_driver_keeps_a_name_that_the_table_took_later(void **state)
{
    (void)state;
    static const char text[] = "[camera]\ndriver = udp\n[mirror]\nstroke_m = long\n";
    scratch_write("bench.ini", text, strlen(text));
    struct error error;
    struct config *config = config_read("bench.ini", NULL, 0, &error);
    assert_succeeds(config, error);
    assert_false(config_finish(config, &error));
    assert_contains(error.text, "bench.ini:4: mirror.stroke_m");
    struct config_key key = {"mirror", "stroke_m", .type = CONFIG_TEXT};
    assert_succeeds(config_add_keys(config, &key, 1, &error), error);
    assert_succeeds(config_finish(config, &error), error);
    assert_string_equal(
        config_value_of(config, config_find(config, "mirror.stroke_m", &error))->text, "long");
    assert_null(config_text(config, "mirror.stroke_m"));
    assert_false(config_add_keys(config, &key, 1, &error));
    config_free(config);
}

static void test_a_drivers_key_may_have_capitals_but_no_dot(void **state)
{
    (void)state;
    static const char text[] = "[camera]\ndriver = udp\nExposureTime = 7\n";
    scratch_write("bench.ini", text, strlen(text));
    struct error error;
    struct config *config = config_read("bench.ini", NULL, 0, &error);
    assert_succeeds(config, error);
    struct config_key key = {"camera", "exposureTime", CONFIG_NUMBER, "1", .max = 9};
    assert_succeeds(config_add_keys(config, &key, 1, &error), error);
    assert_succeeds(config_finish(config, &error), error);
    assert_int_equal(config_integer(config, "camera.exposureTime"), 7);
    key.name = "roi.x";
    assert_false(config_add_keys(config, &key, 1, &error));
    assert_contains(error.text, "declares the key \"roi.x\"");
    config_free(config);
}

static void test_a_list_of_cores(void **state)
{
    (void)state;
    int cores[CONFIG_MAX_CORES], expected[] = {10, 4, 5, 6, 7, 0};
    struct config *config =
        configs_accept(file_with("realtime.worker_cores", "010, 4 - 7,0"), NULL);
    assert_int_equal(config_cores(config, "realtime.worker_cores", cores), COUNT_OF(expected));
    assert_memory_equal(cores, expected, sizeof expected);
    config_free(config);
}

static void test_paths_start_from_the_file_or_the_user(void **state)
{
    (void)state;
    static const char text[] = CAMERA "[sensor]\ndark = ./My Darks/a#1.npy\nboxes = /b.npy\n"
                                      "reference = ~/r.npy\n[mirror]\ndriver = Dm.so\n";
    assert_int_equal(mkdir("lab", 0700) || setenv("HOME", "/tmp", 1), 0);
    scratch_write("lab/a.ini", text, strlen(text));
    struct error error;
    struct config *config =
        config_read("lab/a.ini", (const char *[]){"mirror.flat=f.npy"}, 1, &error);
    assert_succeeds(config, error);
    assert_string_equal(config_text(config, "sensor.dark"), configs_path("lab/My Darks/a#1.npy"));
    assert_string_equal(config_text(config, "mirror.driver"), configs_path("lab/Dm.so"));
    assert_string_equal(config_text(config, "service.calibration"),
                        configs_path("lab/calibration"));
    assert_string_equal(config_text(config, "mirror.flat"), configs_path("f.npy"));
    assert_string_equal(config_text(config, "sensor.boxes"), "/b.npy");
    assert_string_equal(config_text(config, "sensor.reference"), "/tmp/r.npy");
    config_free(config);
}

static void test_overrides(void **state)
{
    (void)state;
    configs_assert_value(file_with("control.gain", "9"), "Control.Gain = 1", "control.gain", "1");
    configs_assert_value(CAMERA, "mirror.serial=a=b ;c", "mirror.serial", "a=b ;c");
    configs_assert_value("[camera]\nlisten = a\n", "camera.driver=sim", "camera.driver", "sim");
    configs_refuse(CAMERA, "control.gain=3", "--set control.gain: \"3\" is out of range");
    configs_refuse(CAMERA, "control.gian=1", "--set control.gian: unknown key; did you mean gain?");
    configs_refuse(CAMERA, "contrl.gain=1", "did you mean [control]?");
    configs_refuse(CAMERA, "gain=0.5", "--set gain=0.5: write it as section.key=value");
    configs_refuse(CAMERA, "control.gain", "write it as section.key=value");
    configs_refuse(CAMERA, "mirror.serial=a\nb", "control character 10");
}

static void assert_blamed(const struct config *config, const char *key, const char *expected)
{
    struct error error = {ERROR_INPUT, "bad"};
    assert_false(config_blame(config, key, &error));
    assert_string_equal(error.text, expected);
}

static void test_blame_says_where_a_value_came_from(void **state)
{
    (void)state;
    struct config *config = configs_accept(file_with("control.matrix", "m.npy"), "mirror.flat=f");
    assert_blamed(config, "control.matrix", "bench.ini:5: control.matrix: bad");
    assert_blamed(config, "mirror.flat", "--set mirror.flat: bad");
    assert_blamed(config, "mirror.park", "bench.ini: mirror.park: bad");
    struct error error;
    struct config_change change;
    assert_succeeds(config_propose(config, "control.matrix", "", &change, &error), error);
    config_commit(config, &change);
    assert_null(config_text(config, "control.matrix"));
    assert_blamed(config, "control.matrix", "control.matrix: bad");
    config_free(config);
}

static void test_a_change_counts_once_committed(void **state)
{
    (void)state;
    static const char *const refused[][3] = {
        {"control.gain", "7", "control.gain: \"7\" is out of range"},
        {"camera.width", "7", "camera.width: cannot change while running; edit bench.ini"},
        {"gain", "1", "did you mean control.gain?"},
        {"compte.timeout_ms", "1", "did you mean compute.timeout_ms?"},
        {"", "1", "name one as in control.gain"},
    };
    struct error error;
    struct config_change change;
    struct config *config = configs_accept(CAMERA, NULL);
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_false(config_propose(config, refused[i][0], refused[i][1], &change, &error));
        assert_contains(error.text, refused[i][2]);
    }
    assert_succeeds(config_propose(config, "CONTROL.gain", "7e-1", &change, &error), error);
    assert_near(config_number(config, "control.gain"), 0.4, 0);
    config_commit(config, &change);
    assert_near(config_number(config, "control.gain"), 0.7, 0);
    assert_true(config_given(config, "control.gain"));
    config_free(config);
}

/* The locale is made here, since few machines have a German one installed. */
static void test_numbers_ignore_the_locale(void **state)
{
    (void)state;
    static const char map[] =
        "<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n";
    static const char source[] =
        "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n";
    scratch_write("map", map, strlen(map));
    scratch_write("source", source, strlen(source));
    assert_int_not_equal(system("localedef -c --quiet -f ./map -i ./source ./comma"), -1);
    assert_int_equal(setenv("LOCPATH", configs_path(""), 1), 0);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    assert_near(strtod("0.5", NULL), 0, 0);
    configs_assert_value(file_with("control.gain", "0.5"), NULL, "control.gain", "0.5");
    assert_near(strtod("0,5", NULL), 0.5, 0);
    assert_non_null(setlocale(LC_NUMERIC, "C"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_defaults),
        scratch_test(test_spellings),
        scratch_test(test_bad_values_and_keys),
        scratch_test(test_the_first_cause_is_named),
        scratch_test(test_a_driver_cannot_take_a_key_over),
        scratch_test(test_a_driver_keeps_a_name_that_the_table_took_later),
        scratch_test(test_a_drivers_key_may_have_capitals_but_no_dot),
        scratch_test(test_a_list_of_cores),
        scratch_test(test_paths_start_from_the_file_or_the_user),
        scratch_test(test_overrides),
        scratch_test(test_blame_says_where_a_value_came_from),
        scratch_test(test_a_change_counts_once_committed),
        scratch_test(test_numbers_ignore_the_locale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
