/* One of the solver's dense operations as plain data, so that another process can do it. */
#pragma once

#include "ao/linalg/solver.h"

enum operation {
    OPERATION_PRODUCT,
    OPERATION_GRAM,
    OPERATION_CHOLESKY,
    OPERATION_SUBSTITUTE,
    OPERATION_EIGEN,
    OPERATIONS
};

extern const char *const operation_names[OPERATIONS];

struct solver_call {
    enum operation operation;
    int rows, inner, columns;  /* as of a product; an operation reads those that it needs */
    enum matrix_view views[2]; /* of the factors */
    double keep, scale;        /* of a product */
};

enum { CALL_RESULT, CALL_A, CALL_B, CALL_MATRICES };

/* Gives each matrix its shape as stored, and no values. One that the call lacks is empty. */
void call_shapes(const struct solver_call *call, struct matrix matrices[CALL_MATRICES]);

/* The first of the matrices that it reads; it reads all later ones too. */
int call_first_input(const struct solver_call *call);
