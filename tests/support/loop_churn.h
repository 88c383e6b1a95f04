/* No frame mixes two generations, on any engine. */
#pragma once

#include "tests/support/loop_rig.h"

/* Runs a closed loop flat out while another thread swaps the matrix, the sensor, the gain and the
 * offset as fast as it can. Every record must be the float64 result of the generation that it
 * names. Goes on until that many generations have been seen in records. */
void loop_churn_assert(struct loop_rig *rig, const char *size, int generations);
