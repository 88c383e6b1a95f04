#include "base/files/control_method.h"

#define NAME(constant, name, function) name,
const char *const control_methods[CONTROL_METHODS] = {CONTROL_METHOD_ROWS(NAME)};
