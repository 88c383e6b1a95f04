/* The sub-pixel peak of a correlation, for the CPU and the GPU alike. */
#pragma once

#include "kernels/both.h"

/* The furthest whole shift, each way, that a box's side tells from its opposite. */
CPU_AND_GPU int peak_reach(int search, int side)
{
    return search < (side - 1) / 2 ? search : (side - 1) / 2;
}

/* The shifts along a side that are needed: those, and one more each way for the step. */
CPU_AND_GPU int peak_span(int search, int side)
{
    return 2 * peak_reach(search, side) + 3;
}

/* Three values averaged 1 : 2 : 1, less the peak so that nothing large cancels. */
CPU_AND_GPU float peak_line(const float *centre, int apart, float peak)
{
    return ((centre[apart] - peak) + (centre[-apart] - peak)) / 4 + (*centre - peak) / 2;
}

/* The step along one axis from the middle of 3 x 3 values, whose neighbours on that axis lie
 * `along` apart and on the other `across`. Each difference is averaged across its axis, which makes
 * it err as the twist does: a diagonal spot's bias is then a tenth as large. */
CPU_AND_GPU float peak_step(const float *middle, int along, int across)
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
    float step = -slope / bend;
    return step > 1 ? 1 : step > -1 ? step : -1;
}
