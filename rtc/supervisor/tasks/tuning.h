/* What the tasks that tune the law share. */
#pragma once

#include "ao/control/tuning.h"
#include "rtc/supervisor/task.h"

/* All that the law's transfer function depends on. */
extern const char *const tuning_keys[];

/* For the law as it runs, with nothing yet asked for. */
struct tuning_request tuning_request_of(const struct snapshot *snapshot);

/* Not for a gain that is within chance, since each change folds the matrix anew. */
bool tuning_is_worth_using(const struct tuning *tuning);

/* Whether the probe is about to tell how linear the sensor is. A low leak or a predictor can make a
 * saturated one lose its hold before then. */
bool tuning_awaits_optical_gain(const struct task_input *input);
