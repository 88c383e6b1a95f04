/* Values of the INI file that a calibration has replaced.
 *
 * When a step or `use` takes the place of such a value, its client leaves a note beside the sets
 * with the value's mark. At a later start the set wins over a value that still has that mark. One
 * that has been edited since, or whose file has, is the user's choice again. */
#pragma once

#include "rtc/parameters/setup.h"

/* Whether the set is to give this key, which the configuration has too. At start, it enters the
 * value in setup->configured. `drawn` says that boxes are given as a grid or as pupils. */
bool replaced_by_set(struct setup *setup, const char *key, bool drawn);

/* For a key that the configuration leaves out, so that putting it back will count as a choice. */
void replaced_forget(const struct setup *setup, const char *key);

/* Whether the key's file was last changed before this file of a set, or before a set was chosen. */
bool replaced_is_older(const struct setup *setup, const char *key, const char *in_set);
