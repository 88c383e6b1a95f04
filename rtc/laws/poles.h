#include "ao/control/poles.h"
