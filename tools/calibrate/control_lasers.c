#include "tools/calibrate/control_lasers.h"

#include "ao/linalg/floats.h"
#include "ao/reconstruct/lasers.h"
#include "base/core/log.h"

#include <string.h>

bool control_lasers_read(struct lasers *lasers, const struct calibration *run, struct error *error)
{
    bool sees_tilt = false, sees_focus = false;
    for (int i = 0; i < run->layout.sensor_count; i++) {
        const struct layout_sensor *sensor = &run->layout.sensors[i];
        double height_m = 0;
        json_t *believed = calibrate_get(run, "sensor", sensor->name, "believe_focus", error);
        bool known = believed, doubted = json_is_false(believed);
        json_decref(believed);
        if (!known ||
            !calibrate_get_number(run, "sensor", sensor->name, "height_m", &height_m, error))
            return false;
        lasers->is_one[i] = height_m > 0;
        lasers->ignores_focus[i] = height_m > 0 && doubted;
        sees_tilt |= !lasers->is_one[i];
        sees_focus |= lasers->is_one[i] ? !doubted : layout_points(sensor) > 1;
    }
    if (!sees_tilt)
        log_warning("every sensor has a height_m, so tilt is not measured; add a natural star");
    if (!sees_focus && memchr(lasers->ignores_focus, true, run->layout.sensor_count))
        log_warning("sensor.believe_focus is off, and no natural star's sensor sees focus");
    return true;
}

bool control_lasers_remove(struct array *believed, const struct calibration *run,
                           const struct array *interaction, struct error *error)
{
    struct lasers lasers = {0};
    bool done = control_lasers_read(&lasers, run, error);
    for (int i = 0; done && i < run->layout.sensor_count; i++)
        done =
            !lasers.is_one[i] || ((believed->values || floats_copy(believed, interaction, error)) &&
                                  lasers_remove_patterns(believed, &run->layout.sensors[i],
                                                         lasers.ignores_focus[i], error));
    return done;
}
