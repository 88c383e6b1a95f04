/* INI files as people save them: each gives the clean file's result, or a message. */
#include "base/core/common.h"
#include "config/ini.h"
#include "tests/support/configs.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <sys/stat.h>

#define CONTROL "[control]\ngain = 0.3\nleak = 0.2\n"

/* With NULL, the file as it is. */
static void assert_as_clean(const char *text)
{
    struct config *saved = configs_accept(text, NULL),
                  *clean = configs_accept(CAMERA CONTROL, NULL);
    char *found = config_dump(saved), *expected = config_dump(clean);
    assert_contains(expected, "control.gain = 0.3\ncontrol.leak = 0.2\n");
    assert_string_equal(found, expected);
    free(found);
    free(expected);
    config_free(saved);
    config_free(clean);
}

static void test_untidy_files_read_as_the_clean_one(void **state)
{
    (void)state;
    static const char *const files[] = {
        "\ufeff" CAMERA CONTROL,
        "\ufeff; a comment first\n" CAMERA "\ufeff" CONTROL,
        "[camera]\r\ndriver = udp\r\nlisten = here\r\n[control]\r\ngain = 0.3\r\nleak = 0.2\r\n",
        "[camera]\rdriver = udp\rlisten = here\r[control]\rgain = 0.3\rleak = 0.2",
        CAMERA "[control] ; the law\ngain = 0.3\nleak = 0.2\n",
        CAMERA "[control] ; g=1\ngain = 0.3\nleak = 0.2\n",
        CAMERA "[control]# [old]\ngain = 0.3\nleak = 0.2\n",
        CAMERA "[control]\n; from C:\\data\\\ngain = 0.3\nleak = 0.2\n",
        CAMERA "[control]\ngain = 0.3 # see \\\nleak = 0.2\n",
        CAMERA "[control]\ngain=0.3;Bob's best\nleak=0.2#as before\n",
        CAMERA "[control]\ngain = 0.3 ; 20 \xb0 in Latin-1\nleak = 0.2\n",
        CAMERA "[ CONTROL ]\nGain = 0.3\nLEAK = 0.2\n",
        CAMERA "  [control]\n \t\n\tgain\t=\t0.3\t\n    leak = 0.2  \n\n\n",
        CAMERA "[control]\ngain: 0.3\nleak : 0.2\n",
        CAMERA "[control]\ngain = \"0.3\" ; quoted\nleak = '0.2'\n",
        CAMERA "[control]\u00a0\n\u00a0gain\u00a0=\u202f0.3\u00a0; pasted\nleak = 0.2\u200b\n",
        CAMERA "[control]\ngain = 3e-1\nleak = 0,2\n",
        "[control]\ngain = 0.3\n" CAMERA "[control]\nleak = 0.2\n[sensor]\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_as_clean(files[i]);
}

static void test_utf16_from_notepad(void **state)
{
    (void)state;
    static const char text[] = CAMERA CONTROL;
    for (size_t big = 0; big < 2; big++) {
        char wide[2 * sizeof text] = {0};
        wide[big] = '\xff';
        wide[!big] = '\xfe';
        for (size_t i = 0; text[i]; i++)
            wide[2 + 2 * i + big] = text[i];
        scratch_write("bench.ini", wide, sizeof wide);
        assert_as_clean(NULL);
        scratch_write("bench.ini", wide, sizeof wide - 1);
        configs_refuse(NULL, NULL, "bench.ini:6: control.leak");
        scratch_write("bench.ini", wide + 2, sizeof wide - 2);
        configs_refuse(NULL, NULL, "bench.ini: this is not plain text");
    }
}

static void test_text_stays_whole(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"25CW012#060", "25CW012#060"},
        {"25CW012#060 # the spare", "25CW012#060"},
        {"\"25CW012#060\" ; the \"spare\"", "25CW012#060"},
        {"a;b", "a;b"},
        {"'a ; b'", "a ; b"},
        {"\" padded \"", " padded "},
        {"Bob's#2", "Bob's#2"},
        {"12\"#2", "12\"#2"},
        {"'say \"x\"'", "say \"x\""},
        {"[::1]:50001", "[::1]:50001"},
        {"a=b", "a=b"},
        {"Åsa\u00a0望遠鏡 %s", "Åsa\u00a0望遠鏡 %s"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, CAMERA "[mirror]\nserial = %s\n", cases[i][0]);
        configs_assert_value(text, NULL, "mirror.serial", cases[i][1]);
    }
}

static void test_bad_lines_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"gain = 1\n" CAMERA, "bench.ini:1: gain comes before any section"},
        {CAMERA "[control\n", "bench.ini:4: the ] that ends"},
        {CAMERA "[control] gain = 1\n", "bench.ini:4: text follows the ]"},
        {CAMERA "[]\n", "bench.ini:4: a name is missing"},
        {CAMERA " = 3\n", "bench.ini:4: a name is missing"},
        {CAMERA "width 96 ; w=1\n", "bench.ini:4: \"width 96 ; w=1\" is not \"key = value\""},
        {"[camera]\nlisten 127.0.0.1:5\n", "bench.ini:2: \"listen 127.0.0.1:5\" is not"},
        {CAMERA "Listen = there\n", "bench.ini:4: camera.listen: repeated from line 3"},
        {CAMERA CONTROL CAMERA, "bench.ini:8: camera.driver: repeated from line 2"},
        {CAMERA "width = \"96\n", "bench.ini:4: camera.width: the closing \" is missing"},
        {CAMERA "width = '9'6\n", "bench.ini:4: camera.width: text follows the closing '"},
        {CAMERA "[sensor]\ndark = \u201ca\u201d\n",
         ":5: sensor.dark: these are typographic quotes"},
        {CAMERA "width = 9\\\n6\n", "bench.ini:4: camera.width: a value cannot hold a backslash"},
        {CAMERA "[sensor]\ndark = \"data\\a.npy\"\n", "write paths with /"},
        {CAMERA "[mirror]\nserial = a'\"#\n", "both kinds of quote"},
        {CAMERA "[mirror]\nserial = a\033b\n", ":5: mirror.serial: the value holds control"},
        {"; a \\\r\n\r\n[camera]\r\r\n\r\rwidth = x\n", "bench.ini:6: camera.width"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        configs_refuse(cases[i][0], NULL, cases[i][1]);
}

static void test_long_lines(void **state)
{
    (void)state;
    char text[16384], value[INI_MAX_VALUE + 1];
    snprintf(text, sizeof text, CAMERA "; %05000d\n[control]\ngain = 0.3 ; %05000d\nleak = 0.2", 0,
             0);
    assert_as_clean(text);
    snprintf(value, sizeof value, "a#%0*d", INI_MAX_VALUE - 2, 7);
    snprintf(text, sizeof text, CAMERA "[mirror]\nserial = %s\n", value);
    configs_assert_value(text, NULL, "mirror.serial", value);
    snprintf(text, sizeof text, CAMERA "[mirror]\nserial = %s8\n", value);
    configs_refuse(text, NULL, "bench.ini:5: mirror.serial: the value is over 900 bytes");
    snprintf(text, sizeof text, CAMERA "%0*d = %s\n", INI_MAX_NAME, 0, value);
    configs_refuse(text, NULL, "unknown key");
    snprintf(text, sizeof text, CAMERA "%0*d = 1\n", INI_MAX_NAME + 1, 0);
    configs_refuse(text, NULL, "too long for a name");
}

static void test_what_is_no_ini_file(void **state)
{
    (void)state;
    configs_refuse(NULL, NULL, "bench.ini: cannot open it: No such file");
    assert_int_equal(mkdir("bench.ini", 0700), 0);
    configs_refuse(NULL, NULL, "bench.ini: this is a directory");
    assert_int_equal(remove("bench.ini"), 0);
    configs_refuse("", NULL, "bench.ini: camera.driver: missing");

    static char text[INI_MAX_BYTES + 2];
    memset(text, '\n', INI_MAX_BYTES + 1);
    configs_refuse(text, NULL, "too large for an INI file");
    for (size_t i = 0; i <= INI_MAX_ENTRIES; i++)
        snprintf(text + 4 * i, 5, "[a]\n");
    configs_refuse(text, NULL, "bench.ini:513: more than 512 keys and sections");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_untidy_files_read_as_the_clean_one),
        scratch_test(test_utf16_from_notepad),
        scratch_test(test_text_stays_whole),
        scratch_test(test_bad_lines_are_named),
        scratch_test(test_long_lines),
        scratch_test(test_what_is_no_ini_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
