#include "tests/support/configs.h"

#include "base/core/common.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <unistd.h>

struct config *configs_load(const char *override, struct error *error)
{
    static const struct config_key driver_keys[] = {
        {"camera", "listen", CONFIG_TEXT, .required = true, .help = "Where pixels arrive"},
        {"mirror", "serial", CONFIG_TEXT, .fallback = ""},
        {"mirror", "delay", CONFIG_INTEGER, "2", 0, 8, .live = true},
    };
    struct config *config = config_read("bench.ini", &override, override != NULL, error);
    if (config && config_add_keys(config, driver_keys, COUNT_OF(driver_keys), error) &&
        config_finish(config, error))
        return config;
    config_free(config);
    return NULL;
}

struct config *configs_accept(const char *text, const char *override)
{
    struct error error;
    if (text)
        scratch_write("bench.ini", text, strlen(text));
    struct config *config = configs_load(override, &error);
    assert_succeeds(config, error);
    return config;
}

void configs_refuse(const char *text, const char *override, const char *message)
{
    struct error error;
    if (text)
        scratch_write("bench.ini", text, strlen(text));
    require(!configs_load(override, &error), "accepted, in place of \"%s\"", message);
    assert_contains(error.text, message);
    assert_int_equal(error.kind, ERROR_INPUT);
}

void configs_assert_value(const char *text, const char *override, const char *key,
                          const char *expected)
{
    struct config *config = configs_accept(text, override);
    const char *value = config_text(config, key);
    require(value, "%s has no value", key);
    assert_string_equal(value, expected);
    config_free(config);
}

const char *configs_path(const char *name)
{
    static char path[2 * PATH_MAX];
    char folder[PATH_MAX];
    assert_non_null(getcwd(folder, sizeof folder));
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}
