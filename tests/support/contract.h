/* What every engine must do, as cmocka tests that use kernels/engine.h alone. */
#pragma once

#include "kernels/engine.h"

/* Each takes in those before it. */
enum contract_extent {
    CONTRACT_QUICK, /* small cases, for slow checking tools */
    CONTRACT_USUAL,
    CONTRACT_LARGE, /* matrices of hundreds of megabytes */
};

/* The function's state is a `struct rig`. */
struct contract_case {
    const char *name;
    void (*run)(void **state);
    enum contract_extent extent;
};

/* Each list ends with a case that has no name. */
extern const struct contract_case contract_shapes[], contract_jobs[], contract_values[],
    contract_sensors[], contract_sides[];

/* Runs the cases on engines made, one at a time, from `spec` with each case's own geometry.
 * `own_cases` may be NULL. Returns how many failed. */
int contract_run(const char *title, const struct engine_spec *spec, enum contract_extent extent,
                 const struct contract_case *own_cases);

#define CONTRACT_CASE(function, extent)                                                            \
    {                                                                                              \
#function, function, CONTRACT_##extent                                                     \
    }
