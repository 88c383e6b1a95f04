#include "kernels/cpu/routines.h"

#include <string.h>

static const struct routines *const best_first[] = {
#if defined(__x86_64__)
    &routines_avx512,
    &routines_avx2,
#endif
    &routines_portable,
    NULL,
};

const struct routines *routines_choose(const char *name, struct error *error)
{
    for (size_t i = 0; best_first[i]; i++)
        if ((!name || strcmp(name, best_first[i]->name) == 0) && best_first[i]->available())
            return best_first[i];
    error_input(error, "this processor has no instruction set '%s'; 'portable' runs on any", name);
    return NULL;
}
