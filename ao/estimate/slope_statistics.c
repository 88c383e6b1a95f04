#include "ao/estimate/slope_statistics.h"

#define STILL_SPOTS 0.006  /* of a box's width */
#define LEAST_WIDTH 8      /* px; a smaller box has no smaller spot */
#define STILL_PYRAMID 0.02 /* in its normalised slopes */

static bool any_slope(const float *slopes, int count)
{
    for (int i = 0; i < count; i++)
        if (slopes[i] != 0)
            return true;
    return false;
}

/* Without light, a box gives 0 in x and y, and a pyramid gives 0 everywhere. */
void slopes_add(const struct system_layout *layout, const float *slopes,
                struct running_stats *stats, struct wander *wanders, int frame, int frames)
{
    for (const struct layout_sensor *sensor = layout->sensors;
         sensor < layout->sensors + layout->sensor_count; sensor++) {
        const float *own = slopes + sensor->first_slope;
        bool pyramid = sensor_is_pyramid(sensor->method), any = any_slope(own, sensor->slopes);
        for (int i = 0, half = sensor->slopes / 2; any && i < sensor->slopes; i++) {
            if (!pyramid && own[i] == 0 && own[i < half ? i + half : i - half] == 0)
                continue;
            running_stats_add(&stats[sensor->first_slope + i], own[i]);
            if (wanders)
                wander_add(&wanders[sensor->first_slope + i], frame, frames, own[i]);
        }
    }
}

double slopes_still_limit(const struct layout_sensor *sensor)
{
    return sensor_is_pyramid(sensor->method)
               ? STILL_PYRAMID
               : STILL_SPOTS * fmax(sensor->boxes[0].width, LEAST_WIDTH);
}

/* Slopes of exactly 0 mean no light, unless the camera has no noise and the spot is on its mark. */
void slopes_update_reference(const struct layout_sensor *sensor, struct reference_update *update)
{
    for (int i = 0; i < sensor->slopes; i++) {
        const struct running_stats *slope = &update->stats[sensor->first_slope + i];
        bool lit = 2 * slope->count >= update->frames ||
                   (update->light && update->light[i % sensor->box_count] > update->min_flux);
        if (i < sensor->box_count)
            update->unlit[i] = !lit;
        if (!lit)
            continue;
        double change = slope->mean + update->offsets[i];
        update->reference[i] += (float)change;
        running_stats_add(&update->variance, running_stats_variance(slope));
        running_stats_add(&update->change, change * change);
    }
}
