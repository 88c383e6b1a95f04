#include "ao/control/law_spec.h"
