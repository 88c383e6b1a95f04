#include "ao/linalg/call.h"

const char *const operation_names[OPERATIONS] = {"product", "gram", "cholesky", "substitute",
                                                 "eigen"};

static struct matrix stored(int rows, int columns, enum matrix_view view)
{
    return view == AS_IS ? (struct matrix){rows, columns, NULL}
                         : (struct matrix){columns, rows, NULL};
}

void call_shapes(const struct solver_call *call, struct matrix matrices[CALL_MATRICES])
{
    enum operation operation = call->operation;
    bool wide = operation == OPERATION_PRODUCT || operation == OPERATION_SUBSTITUTE;
    matrices[CALL_RESULT] = stored(call->rows, wide ? call->columns : call->rows, AS_IS);
    matrices[CALL_A] = matrices[CALL_B] = (struct matrix){0};
    if (operation == OPERATION_PRODUCT || operation == OPERATION_GRAM)
        matrices[CALL_A] = stored(call->rows, call->inner, call->views[0]);
    if (operation == OPERATION_PRODUCT)
        matrices[CALL_B] = stored(call->inner, call->columns, call->views[1]);
    if (operation == OPERATION_SUBSTITUTE)
        matrices[CALL_A] = stored(call->rows, call->rows, AS_IS);
}

int call_first_input(const struct solver_call *call)
{
    bool fresh = call->operation == OPERATION_GRAM ||
                 (call->operation == OPERATION_PRODUCT && call->keep == 0);
    return fresh ? CALL_A : CALL_RESULT;
}
