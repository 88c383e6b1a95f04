#include "ao/control/filter.h"
