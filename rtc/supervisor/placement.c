#include "rtc/supervisor/placement.h"

struct placement placement_of_calibration(const struct setup *setup)
{
    (void)setup;
    struct placement placement = {0};
    for (int i = 0; i < MAX_MIRRORS; i++)
        placement.registrations[i] = REGISTRATION_NONE;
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
