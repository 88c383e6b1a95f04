/* aortc bench --gige: the two GigE Vision receivers, fed packets at the pace of 1 GbE. */
#pragma once

#include "bench/plan.h"

/* Measures and prints, in a child process with a network of its own. */
bool gige_bench(const struct plan *plan, struct error *error);
