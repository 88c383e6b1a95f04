#include "rtc/supervisor/tasks/profile_request.h"

#include "ao/control/delay.h"
#include "ao/linalg/floats.h"
#include "base/files/calibration.h"
#include "base/os/free_memory.h"
#include "config/value.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/sources.h"

#include <stdlib.h>
#include <string.h>

static struct config_name focus_key(const struct config *config, int sensor)
{
    return config_name(config_section(config, CONFIG_SENSOR, sensor), "believe_focus");
}

/* What `calibrate control --mask` left alone stays so. */
static bool read_mask(bool *masked, const struct config *config, struct error *error)
{
    static const struct config_key key = {.type = CONFIG_ACTUATORS, .max = MAX_ACTUATORS - 1};
    char set[PATH_MAX], path[PATH_MAX];
    sources_current_set(config, set);
    char *list = *set && calibration_path(path, set, CALIBRATION_CONTROL, "")
                     ? calibration_card(path, CARD_MASK)
                     : NULL;
    bool done = !list || !*list || value_actuators(&key, list, masked, error);
    free(list);
    return done;
}

static bool read_limits(struct profile_request *parts, const struct geometry *geometry,
                        struct error *error)
{
    const struct guard_limits *limits = &geometry->limits;
    for (int i = 0; i < geometry->actuators; i++)
        parts->masked[i] |= limits->kinds[i] == ACTUATOR_DISABLED;
    if (!floats_zeros(&parts->slaves, limits->slave_row_count, 3, error))
        return false;
    for (int i = 0, mirror = 0; i < limits->slave_row_count; i++) {
        while (mirror + 1 < limits->part_count && i >= limits->parts[mirror + 1].first_slave_row)
            mirror++;
        float *row = floats_row(&parts->slaves, i);
        row[0] = (float)(geometry->mirrors[mirror].first + limits->slave_rows[i].slave);
        row[1] = (float)(geometry->mirrors[mirror].first + limits->slave_rows[i].master);
        row[2] = limits->slave_rows[i].weight;
    }
    return true;
}

bool profile_request_fill(struct minimum_variance_request *request, struct profile_request *parts,
                          struct snapshot *snapshot, struct error *error)
{
    const struct config *config = snapshot->setup.config;
    request->masked = parts->masked;
    request->slaves = &parts->slaves;
    request->delay = delay_of_loop(config_number(config, "control.delay"));
    request->memory_bytes = free_memory();
    for (int i = 0; i < request->model->sensor_count; i++)
        request->ignores_focus[i] = !config_switch(config, focus_key(config, i).text);
    const struct law_spec law = laws_spec(&snapshot->setup);
    for (int i = 0; i < MAX_MIRRORS; i++)
        memset(parts->masked + law.mounts[i].first, true, law.mounts[i].count);
    request->past_frames = law.prediction.frames;
    return (request->directions = snapshot_array(snapshot, "target.directions", error)) &&
           read_mask(parts->masked, config, error) &&
           read_limits(parts, &snapshot->setup.geometry, error);
}

bool profile_request_changed(const struct snapshot *snapshot, uint64_t revision)
{
    const struct config *config = snapshot->setup.config;
    uint64_t latest = GREATER(snapshot_changed_at(snapshot, "target.directions"),
                              snapshot_changed_at(snapshot, "control.delay"));
    for (int i = 0; i < config_device_count(config, CONFIG_SENSOR); i++)
        latest = GREATER(latest, snapshot_changed_at(snapshot, focus_key(config, i).text));
    if (config_text(config, "control.prediction")) /* which does not move with the mirrors */
        latest = GREATER(latest, snapshot_changed_at(snapshot, "control.interaction"));
    return latest > revision || (snapshot_set_by_user(snapshot, "control.matrix") &&
                                 snapshot_changed_at(snapshot, "control.matrix") > revision);
}
