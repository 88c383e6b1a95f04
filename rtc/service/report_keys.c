/* The table of keys with their values, from which a client can make its controls. */
#include "rtc/parameters/sensors.h"
#include "rtc/service/report.h"

#include <float.h>
#include <math.h>
#include <string.h>

json_t *report_value(const struct config *config, const struct config_key *key)
{
    const struct config_value *value = config_value_of(config, key);
    const char *text = *value->text ? value->text : NULL;
    double number = value->number;
    if (text && key->type == CONFIG_SWITCH)
        return json_boolean(number != 0);
    if (text && key->type == CONFIG_NUMBER)
        return json_from_number(number);
    if (text && key->type == CONFIG_INTEGER && !(key->choices && number < 0))
        return json_integer((json_int_t)number);
    return json_from_text(text);
}

static json_t *report_bound(const struct config_key *key, double bound)
{
    if ((key->type != CONFIG_INTEGER && key->type != CONFIG_NUMBER) || fabs(bound) >= FLT_MAX)
        return json_null();
    return key->type == CONFIG_INTEGER && fabs(bound) < 1e18 ? json_integer((json_int_t)bound)
                                                             : json_from_number(bound);
}

static json_t *report_choices(const char *choices)
{
    json_t *list = choices ? json_array() : json_null();
    for (; choices && *choices; choices += *choices == '|') {
        size_t length = strcspn(choices, "|");
        json_array_append_new(list, json_stringn(choices, length));
        choices += length;
    }
    return list;
}

static json_t *text_or_null(const char *text)
{
    return json_from_text(text && *text ? text : NULL);
}

static json_t *report_key(const struct setup *setup, const struct config_key *key)
{
    static const char *const types[] = {
        [CONFIG_INTEGER] = "integer",    [CONFIG_NUMBER] = "number", [CONFIG_SWITCH] = "switch",
        [CONFIG_TEXT] = "text",          [CONFIG_PATH] = "path",     [CONFIG_ARRAY] = "array",
        [CONFIG_CHOICE] = "choice",      [CONFIG_DRIVER] = "driver", [CONFIG_CORES] = "cores",
        [CONFIG_ACTUATORS] = "actuators"};
    struct error unused;
    return json_pack("{sosssososososbsbsososo}", "key",
                     json_from_text(CONFIG_KEY(key->section, key->name)), "type", types[key->type],
                     "unit", text_or_null(key->unit), "min", report_bound(key, key->min), "max",
                     report_bound(key, key->max), "choices", report_choices(key->choices), "live",
                     key->live, "applies", sensors_check_key(setup, key, &unused), "help",
                     text_or_null(key->help), "default", text_or_null(key->fallback), "value",
                     report_value(setup->config, key));
}

json_t *report_keys(const struct setup *setup)
{
    size_t count;
    const struct config_key *keys = config_all_keys(setup->config, &count);
    json_t *list = json_array();
    for (const struct config_key *key = keys; key < keys + count; key++)
        if (!key->hidden &&
            (strcmp(key->section, "offset") != 0 || *config_value_of(setup->config, key)->text))
            json_array_append_new(list, report_key(setup, key));
    return json_pack("{so}", "keys", list);
}
