#include "base/files/colour.h"

#include "base/core/common.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define SMALLEST_PICTURE 16 /* pixels a side; less may be a cube of narrow frames */

enum channel colour_cut_channel(char *member, bool may_stand_alone)
{
    static const char *const names[] = {"red", "green", "blue"};
    char *comma = strrchr(member, ',');
    const char *word = comma ? comma + 1 + strspn(comma + 1, " ") : member;
    for (size_t channel = 0; channel < COUNT_OF(names) && (comma || may_stand_alone); channel++)
        if (strcasecmp(word, names[channel]) == 0) {
            *(comma ? comma : member) = '\0';
            return channel;
        }
    return CHANNEL_NONE;
}

static bool same(float a, float b)
{
    return a == b || (isnan(a) && isnan(b));
}

bool colour_reduce(float *values, size_t pixels, size_t samples, enum channel channel)
{
    for (size_t i = 0; samples >= 3 && channel == CHANNEL_NONE && i < pixels * samples;
         i += samples)
        if (!same(values[i], values[i + 1]) || !same(values[i], values[i + 2]))
            return false;
    size_t first = samples >= 3 && channel != CHANNEL_NONE ? channel : 0;
    for (size_t i = 0; samples > 1 && i < pixels; i++)
        values[i] = values[i * samples + first];
    return true;
}

bool colour_refuse(const char *member, struct error *error)
{
    return error_input(error,
                       "it is in colour, and its channels differ; choose red, green or blue by "
                       "putting it in brackets after the file's name, as in [%s%sgreen]",
                       member, *member ? "," : "");
}

bool colour_is_possible(const struct array *array)
{
    if (array->rank < 3)
        return false;
    const size_t *sides = array->shape + array->rank - 3;
    return (sides[2] == 3 || sides[2] == 4) && LESSER(sides[0], sides[1]) >= SMALLEST_PICTURE;
}

bool colour_is_likely(const struct array *array)
{
    bool likely = colour_is_possible(array);
    if (likely && array->shape[array->rank - 1] == 4)
        for (size_t i = 3, count = array_count(array); likely && i < count; i += 4)
            likely = array->values[i] == array->values[3];
    return likely;
}
