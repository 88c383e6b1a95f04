#include "ao/reconstruct/method.h"

extern const struct reconstructor_method reconstructor_least_squares;

const struct reconstructor_method *const reconstructor_methods[] = {
    &reconstructor_least_squares,
    NULL,
};
