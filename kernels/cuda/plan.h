/* Fits the persistent kernel to a system and a GPU. */
#pragma once

#include "kernels/cuda/launcher.h"

/* Shares out the blocks, allocates all that they need, and fills in the launcher's arguments. */
bool plan_kernel(struct launcher *launcher, struct error *error);
