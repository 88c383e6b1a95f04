#include "ao/reconstruct/method.h"

const char *const control_methods[CONTROL_METHODS] = {"least-squares", "minimum-variance"};
