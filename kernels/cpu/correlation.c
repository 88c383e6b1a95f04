/* The shift of a spot against its pattern. Both are laid out with the same pitch, the spot padded
 * with zeros and the pattern wrapped round, so each shift is a single run of products. */
#include "base/core/dot.h"
#include "kernels/cpu/methods.h"
#include "kernels/peak.h"

#include <string.h>

struct comparison {
    const float *light, *pattern; /* the second at no shift */
    size_t count;
    ptrdiff_t pitch;
};

/* Without its mean, so that a bright background costs no precision. */
static size_t centre_light(const struct spot *spot)
{
    const struct box *box = &spot->box;
    float mean = (float)(spot->flux / ((double)box->width * box->height));
    float *light = spot->light;
    for (int y = 0; y < box->height; y++)
        for (int x = 0; x < spot->pitch; x++, light++)
            *light = x < box->width ? *light - mean : 0;
    memset(light, 0, DOT_LANES * sizeof *light);
    return ROUND_UP((size_t)(light - spot->light), DOT_LANES);
}

static inline int wrap(int place, int side)
{
    return (place % side + side) % side;
}

static void wrap_pattern(const struct exposure *exposure, const struct spot *spot, int border,
                         float *wrapped)
{
    const struct box *box = &spot->box;
    int first_column = wrap(-border, box->width), row = wrap(-border, box->height);
    for (int y = 0; y <= box->height + 2 * border; y++) {
        const float *pattern =
            exposure->sensor->pattern + (size_t)(box->y + row) * exposure->width + box->x;
        for (int x = 0, column = first_column; x < spot->pitch; x++) {
            *wrapped++ = pattern[column];
            column = column + 1 < box->width ? column + 1 : 0;
        }
        row = row + 1 < box->height ? row + 1 : 0;
    }
    memset(wrapped, 0, DOT_LANES * sizeof *wrapped);
}

SPECIALISED float correlate(const struct comparison *with, int dx, int dy)
{
    return dot_padded(with->light, with->pattern - dy * with->pitch - dx, with->count);
}

VECTORISED static void find_peak(const struct comparison *with, int reach_x, int reach_y,
                                 float place[2])
{
    int peak_x = 0, peak_y = 0;
    float best = correlate(with, 0, 0), about[9];
    for (int dy = -reach_y; dy <= reach_y; dy++)
        for (int dx = -reach_x; dx <= reach_x; dx++) {
            float value = correlate(with, dx, dy);
            if (value > best) {
                best = value;
                peak_x = dx;
                peak_y = dy;
            }
        }
    for (int i = 0; i < 9; i++)
        about[i] = correlate(with, peak_x + i % 3 - 1, peak_y + i / 3 - 1);
    place[0] = (float)peak_x + peak_step(&about[4], 1, 3);
    place[1] = (float)peak_y + peak_step(&about[4], 3, 1);
}

bool correlation_shift(const struct exposure *exposure, const struct spot *spot, float place[2])
{
    if (spot->least == spot->most)
        return false;
    int search = exposure->levels.search, border = correlation_margin(search) / 2;
    size_t count = centre_light(spot);
    float *wrapped = spot->light + count;
    wrap_pattern(exposure, spot, border, wrapped);
    struct comparison with = {spot->light, wrapped + (ptrdiff_t)border * (spot->pitch + 1), count,
                              spot->pitch};
    find_peak(&with, peak_reach(search, spot->box.width), peak_reach(search, spot->box.height),
              place);
    return true;
}
