#include "bench/sky.h"

#include "ao/reconstruct/reconstructor.h"

static bool go_on(void *context, double fraction, struct error *error)
{
    (void)context, (void)fraction, (void)error;
    return true;
}

bool sky_invert(const struct system_layout *layout, const struct array *interaction,
                struct array *control, struct array *modes, struct error *error)
{
    struct optics optics;
    struct reconstructor made = {0};
    const struct reconstructor_request request = {.interaction = interaction,
                                                  .optics = &optics,
                                                  .slaving = RECONSTRUCTOR_DEFAULT_SLAVING,
                                                  .progress = go_on};
    bool done = optics_begin(&optics, layout, error) && reconstructor_make(&made, &request, error);
    *control = made.control;
    *modes = made.modes;
    made.control = made.modes = (struct array){0};
    reconstructor_free(&made);
    optics_free(&optics);
    return done;
}
