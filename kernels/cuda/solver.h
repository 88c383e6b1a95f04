/* The solver on a GPU, with cuBLAS and cuSOLVER. */
#pragma once

#include "base/core/error.h"

/* A persistent kernel leaves it these. With fewer it is slower in proportion. */
#define SOLVER_MULTIPROCESSORS 16

/* Makes it the solver in use, for the rest of the process. A later call changes nothing. It waits
 * for any kernel that is running, so it comes before an engine. */
bool solver_cuda_start(int device, struct error *error);
