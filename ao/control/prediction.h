/* control.prediction has a matrix for each of some past frames, which lie ever further apart. */
#pragma once

#define PREDICTION_MOST_FRAMES 15
#define PREDICTION_USUAL_FRAMES 12

/* How many frames before the newest, which is number 0. */
static inline int prediction_age(int number)
{
    static const int ages[PREDICTION_MOST_FRAMES + 1] = {0,  1,  2,  3,  4,  6,  8,  11,
                                                         15, 20, 26, 34, 44, 56, 72, 92};
    return ages[number];
}
