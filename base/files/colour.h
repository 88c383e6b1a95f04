/* Colour pictures: one that is grey is its grey, and of any other the user chooses a channel. */
#pragma once

#include "base/core/array.h"

enum channel { CHANNEL_NONE = -1, CHANNEL_RED, CHANNEL_GREEN, CHANNEL_BLUE };

/* Cuts a last word that names a channel off what stood in the brackets: "frame,green". */
enum channel colour_cut_channel(char *member, bool may_stand_alone);

/* Leaves one value of each pixel, in place. A pixel has grey or red, green and blue, and then
 * perhaps alpha, which is ignored. False if it would need a channel; nothing is changed then. */
bool colour_reduce(float *values, size_t pixels, size_t samples, enum channel channel);

/* Yields false. `member` is what must stand before the channel's name, or "". */
bool colour_refuse(const char *member, struct error *error);

/* Whether it is shaped like pictures of red, green, blue and perhaps alpha. */
bool colour_is_possible(const struct array *array);

/* The same, and its fourth values could be alpha. */
bool colour_is_likely(const struct array *array);
