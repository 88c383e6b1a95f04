/* For a client that has the texts of the law's keys, and needs the law. */
#include "rtc/parameters/law_lists.h"
#include "rtc/rtc.h"

#include <stdio.h>

bool rtc_read_law_list(struct law_spec *spec, const char *key, const char *text,
                       struct error *error)
{
    char override[CONFIG_NAME_BYTES + PATH_MAX];
    snprintf(override, sizeof override, "%s=%s", key, text);
    const char *const overrides[] = {"camera.driver=sim", override}; /* the first is required */
    struct config *config = config_read("/dev/null", overrides, *text ? 2 : 1, error);
    bool read = config && law_lists_read(spec, config, &key, error);
    config_free(config);
    return read;
}
