#pragma once

#include "ao/control/stability.h"

#define integrator_largest_gain stability_integrator_limit
