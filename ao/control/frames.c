#include "ao/control/frames.h"

#include "ao/control/delay.h"
#include "base/core/common.h"

#include <stdlib.h>
#include <string.h>

bool frames_create(struct frames *frames, int slopes, int actuators, double delay, int capacity,
                   struct error *error)
{
    size_t rows = GREATER(capacity, 1);
    int depth = delay_split(delay_of_loop(delay)).whole + 2;
    *frames = (struct frames){.slope_count = slopes,
                              .actuators = actuators,
                              .slopes = malloc(rows * slopes * sizeof(float)),
                              .seen = malloc(rows * actuators * sizeof(float)),
                              .probe = malloc(rows * actuators * sizeof(float)),
                              .follows = calloc(rows, sizeof(bool)),
                              .probed = calloc(rows, sizeof(bool)),
                              .capacity = capacity,
                              .depth = depth,
                              .delay = delay_of_loop(delay),
                              .recent = calloc((size_t)depth * 2 * actuators, sizeof(float))};
    return (frames->slopes && frames->seen && frames->probe && frames->follows && frames->probed &&
            frames->recent) ||
           error_no_memory(error);
}

void frames_free(struct frames *frames)
{
    free(frames->slopes);
    free(frames->seen);
    free(frames->probe);
    free(frames->follows);
    free(frames->probed);
    free(frames->recent);
    *frames = (struct frames){0};
}

static float *recent_row(const struct frames *frames, int frames_ago)
{
    size_t row = (frames->age - frames_ago + frames->depth) % frames->depth;
    return frames->recent + row * 2 * frames->actuators;
}

static void store_row(struct frames *frames, const float *slopes, bool follows)
{
    struct delay_split delay = delay_split(frames->delay);
    const float *newer = recent_row(frames, delay.whole);
    const float *older = recent_row(frames, delay.whole + 1);
    size_t row = frames->count++;
    int actuators = frames->actuators;
    memcpy(frames->slopes + row * frames->slope_count, slopes, frames->slope_count * sizeof(float));
    delay_blend_all(frames->seen + row * actuators, delay, newer, older, actuators);
    frames->probed[row] = delay_blend_all(frames->probe + row * actuators, delay, newer + actuators,
                                          older + actuators, actuators);
    frames->follows[row] = follows;
}

/* Through frames that the loop missed, the mirror stood. Across a gap in the indices the commands
 * are not known. */
bool frames_add(struct frames *frames, uint64_t index, uint64_t number, const float *values,
                const float *probe)
{
    size_t bytes = frames->actuators * sizeof(float);
    if (index != frames->next_index || number < frames->next_number)
        frames->age = 0;
    uint64_t missed = frames->age ? number - frames->next_number : 0;
    bool follows = frames->age >= frames->depth && !missed;
    for (uint64_t i = 0; i < LESSER(missed, (uint64_t)frames->depth); i++, frames->age++)
        memcpy(recent_row(frames, 0), recent_row(frames, 1), 2 * bytes);
    memcpy(recent_row(frames, 0), values + frames->slope_count, bytes);
    memcpy(recent_row(frames, 0) + frames->actuators, probe, bytes);
    bool stored = frames->age >= frames->depth - 1 && frames->count < frames->capacity;
    if (stored)
        store_row(frames, values, follows);
    frames->age++;
    frames->next_index = index + 1;
    frames->next_number = number + 1;
    return stored;
}
