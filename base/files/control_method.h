/* The ways to make a control matrix, by the names that its file, `control.method` and `--method`
 * give them. */
#pragma once

/* Its constant, its name, and its function in tools/calibrate/. */
#define CONTROL_METHOD_ROWS(ROW)                                                                   \
    ROW(CONTROL_LEAST_SQUARES, "least-squares", control_least_squares_run)                         \
    ROW(CONTROL_MINIMUM_VARIANCE, "minimum-variance", control_minimum_variance_run)

#define CONTROL_METHOD_CONSTANT(constant, name, function) constant,
enum control_method { CONTROL_METHOD_ROWS(CONTROL_METHOD_CONSTANT) CONTROL_METHODS };

/* "one|two" */
#define CONTROL_METHOD_CHOICE(constant, name, function) "|" name
#define CONTROL_METHOD_CHOICES (&CONTROL_METHOD_ROWS(CONTROL_METHOD_CHOICE)[1])

extern const char *const control_methods[CONTROL_METHODS];
