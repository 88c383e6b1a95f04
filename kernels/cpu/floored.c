/* The centre of gravity above a floor that follows the box, with weights. */
#include "base/core/quantile.h"
#include "kernels/cpu/methods.h"

#include <string.h>

static float floor_of(const struct sensor_levels *levels, const struct spot *spot)
{
    int count = spot->box.width * spot->box.height;
    float floor = levels->relative * spot->most;
    if (levels->brightest == 0 || levels->brightest >= count)
        return floor;
    float *copy = memcpy(spot->light + count, spot->light, count * sizeof(float));
    return fmaxf(floor, quantile_at_rank(copy, count, count - 1 - levels->brightest));
}

bool floored_centroid(const struct exposure *exposure, const struct spot *spot, float place[2])
{
    const struct box *box = &spot->box;
    const float *weights = exposure->sensor->weights;
    float floor = floor_of(&exposure->levels, spot);
    double sum = 0, moment_x = 0, moment_y = 0;
    for (int y = 0; y < box->height; y++)
        for (int x = 0; x < box->width; x++) {
            float light = GREATER(spot->light[y * spot->pitch + x] - floor, 0);
            if (weights)
                light *= weights[(size_t)(box->y + y) * exposure->width + box->x + x];
            sum += light;
            moment_x += (double)light * x;
            moment_y += (double)light * y;
        }
    if (sum <= 0)
        return false;
    place[0] = (float)(moment_x / sum - (box->width - 1) / 2.0);
    place[1] = (float)(moment_y / sum - (box->height - 1) / 2.0);
    return true;
}
