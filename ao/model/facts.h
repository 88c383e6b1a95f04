/* The model's facts from their keys, wherever those are kept. */
#pragma once

#include "ao/model/model.h"

/* `number` gives a key's value, such as that of "sensor.lgs.height_m", or NaN if it has none. */
void model_facts_read(struct model_facts *facts, const struct system_layout *layout,
                      double (*number)(void *context, const char *key), void *context);

bool model_facts_equal(const struct model_facts *a, const struct model_facts *b);
