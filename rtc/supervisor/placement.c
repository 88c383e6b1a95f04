#include "rtc/supervisor/placement.h"

#include "base/files/calibration.h"

struct placement placement_of_calibration(const struct setup *setup)
{
    struct placement placement = {0};
    for (int i = 0; i < MAX_MIRRORS; i++) {
        char card[CARD_NAME_BYTES];
        snprintf(card, sizeof card, CARD_ANGLE, i + 1);
        double degrees =
            calibration_card_number(config_text(setup->config, "control.interaction"), card);
        placement.registrations[i] = REGISTRATION_NONE;
        placement.angles[i] = isfinite(degrees) ? degrees * M_PI / 180 : 0;
    }
    return placement;
}

struct system_model placement_apply(const struct placement *placement,
                                    const struct system_model *model)
{
    struct system_model placed = *model;
    for (int i = 0; i < model->mirror_count; i++)
        placed.mirrors[i].registration = placement->registrations[i];
    return placed;
}
