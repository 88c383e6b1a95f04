/* The ways to make a control matrix: reconstructor.h, and ao/tomography/minimum_variance.h. */
#pragma once

enum control_method { CONTROL_LEAST_SQUARES, CONTROL_MINIMUM_VARIANCE, CONTROL_METHODS };

extern const char *const control_methods[CONTROL_METHODS];
