#include "rtc/parameters/method.h"

#include "ao/control/law_spec.h"
#include "base/core/log.h"
#include "base/files/calibration.h"
#include "base/files/control_method.h"

#include <stdlib.h>
#include <string.h>

static bool is_modelled(const struct config *config)
{
    return config_integer(config, "control.method") == CONTROL_MINIMUM_VARIANCE;
}

bool method_uses_the_model(const struct config *config)
{
    return is_modelled(config) && config_integer(config, "control.law") == LAW_POL;
}

bool method_is_plain(const struct config *config)
{
    return !method_uses_the_model(config);
}

static bool impose(struct config *config, const char *key, const char *text, struct error *error)
{
    struct config_change change;
    if (!config_propose(config, key, text, &change, error))
        return false;
    if (config_written(config, key) && config_number(config, key) != change.value.number)
        log_info("%s is %s, as the minimum-variance matrix needs", key, text);
    config_commit(config, &change);
    return true;
}

bool method_bring_law(struct config *config, struct error *error)
{
    if (is_modelled(config))
        return impose(config, "control.law", law_names[LAW_POL], error) &&
               impose(config, "control.leak", "0", error);
    return config_revert(config, "control.law", error) &&
           config_revert(config, "control.leak", error) &&
           config_revert(config, "control.gain", error);
}

bool method_follow_matrix(struct config *config, struct error *error)
{
    const char *path = config_text(config, "control.matrix");
    char *card = path ? calibration_card(path, CARD_METHOD) : NULL;
    bool modelled = card && strcmp(card, control_methods[CONTROL_MINIMUM_VARIANCE]) == 0;
    free(card);
    if (!modelled && !is_modelled(config))
        return true;
    return (modelled
                ? impose(config, "control.method", control_methods[CONTROL_MINIMUM_VARIANCE], error)
                : config_revert(config, "control.method", error)) &&
           method_bring_law(config, error);
}
