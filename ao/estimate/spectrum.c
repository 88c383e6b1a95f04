#include "ao/estimate/spectrum.h"

#include <kissfft/kiss_fft.h>
#include <math.h>

double spectrum_remove_mean(const struct spectrum_frames *frames, float *values)
{
    double sum = 0, squares = 0;
    for (int i = 0; i < frames->count; i++)
        sum += values[i];
    for (int i = 0; i < frames->count; i++) {
        values[i] = frames->present[i] ? values[i] - (float)(sum / frames->present_count) : 0;
        squares += (double)values[i] * values[i];
    }
    return sqrt(squares / frames->present_count);
}

int spectrum_power_density(double *power, const struct spectrum_frames *frames, const float *values)
{
    int count = frames->count, bins = (count - 1) / 2;
    kiss_fft_cfg forward = kiss_fft_alloc(count, false, NULL, NULL);
    if (!forward)
        return -1;
    kiss_fft_cpx tapered[SPECTRUM_MOST_FRAMES], spectrum[SPECTRUM_MOST_FRAMES];
    double weight = 0;
    for (int i = 0; i < count; i++) {
        double taper = frames->present[i] ? 1 - cos(2 * M_PI * i / count) : 0;
        tapered[i] = (kiss_fft_cpx){.r = (float)(taper * values[i])};
        weight += taper * taper;
    }
    kiss_fft(forward, tapered, spectrum);
    kiss_fft_free(forward);
    for (int k = 1; k <= bins; k++) {
        double size = hypotf(spectrum[k].r, spectrum[k].i);
        power[k - 1] = 2 * size * size / (weight * frames->rate_hz);
    }
    return bins;
}
