#include "tools/calibrate/optics.h"

bool calibrate_read_interaction(const struct calibration *run, bool needed,
                                struct array *interaction, struct error *error)
{
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "control", "", "interaction", path, error) ||
        (!*path && !calibrate_find(run, CALIBRATION_INTERACTION, "", path, error)))
        return false;
    if (!*path)
        return !needed ||
               error_input(error, "the set has no interaction.fits; run `aortc calibrate "
                                  "interaction` first");
    return optics_read_matrix(interaction, path, run->size.slopes, run->size.actuators,
                              "(slopes, actuators)", error);
}
