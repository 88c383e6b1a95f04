#include "sim/pupil.h"

#include <math.h>

void pupil_tilt(const struct pupil *pupil, float x_nm, float y_nm, float *path_nm)
{
    int nodes = pupil_nodes(pupil);
    float radius = (nodes - 1) / 2.0F;
    for (int y = 0; y < nodes; y++)
        for (int x = 0; x < nodes; x++)
            *path_nm++ += (x_nm * (x - radius) + y_nm * (y - radius)) / radius;
}

struct quality pupil_quality(const struct pupil *pupil, const float *path_nm)
{
    int nodes = pupil_nodes(pupil);
    double count = 0, sum = 0, squares = 0, real = 0, imaginary = 0;
    for (int y = 0; y < nodes; y++)
        for (int x = 0; x < nodes; x++) {
            if (!pupil_passes(pupil, x, y))
                continue;
            double path = path_nm[y * nodes + x];
            float phase = path * (2 * M_PI / H_BAND_NM);
            count++;
            sum += path;
            squares += path * path;
            real += cosf(phase);
            imaginary += sinf(phase);
        }
    return (struct quality){
        .strehl = (real * real + imaginary * imaginary) / (count * count),
        .residual_nm = sqrt(fmax(0, squares / count - pow(sum / count, 2))),
    };
}
