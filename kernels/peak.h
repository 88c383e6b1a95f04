/* The sub-pixel peak of a correlation, for the CPU and the GPU alike. */
#pragma once

#include <math.h>

#ifdef __CUDACC__
#define PEAK_FUNCTION __device__ inline
#else
#define PEAK_FUNCTION static inline
#endif

/* The furthest whole shift, each way, that a box's side tells from its opposite. */
PEAK_FUNCTION int peak_reach(int search, int side)
{
    return search < (side - 1) / 2 ? search : (side - 1) / 2;
}

/* Three values averaged 1 : 2 : 1, less the peak so that nothing large cancels. */
PEAK_FUNCTION float peak_line(const float *centre, int apart, float peak)
{
    return ((centre[apart] - peak) + (centre[-apart] - peak)) / 4 + (*centre - peak) / 2;
}

/* The step along one axis from the middle of 3 x 3 values, whose neighbours on that axis lie
 * `along` apart and on the other `across`. Each difference is averaged across its axis, which makes
 * it err as the twist does: a diagonal spot's bias is then a tenth as large. */
PEAK_FUNCTION float peak_step(const float *middle, int along, int across)
{
    float after = peak_line(middle + along, across, *middle),
          before = peak_line(middle - along, across, *middle);
    float over = peak_line(middle + across, along, *middle),
          under = peak_line(middle - across, along, *middle);
    float slope = (after - before) / 2,
          bend = after + before - 2 * peak_line(middle, across, *middle);
    float other_slope = (over - under) / 2,
          other_bend = over + under - 2 * peak_line(middle, along, *middle);
    float twist = ((middle[along + across] - middle[along - across]) -
                   (middle[across - along] - middle[-along - across])) /
                  4;
    if (!(bend < 0))
        return 0;
    /* As ratios, since a product of two bends may overflow. */
    float lean = twist / other_bend;
    if (other_bend < 0 && lean * (twist / bend) <= 0.99F) {
        slope -= lean * other_slope;
        bend -= lean * twist;
    }
    return fminf(fmaxf(-slope / bend, -1), 1);
}
