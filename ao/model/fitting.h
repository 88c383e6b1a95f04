/* What the files of model_fit() share. */
#pragma once

#include "ao/model/response.h"
#include "ao/model/sites.h"

struct fitting {
    struct system_model *model;
    const struct system_layout *layout;
    const struct array *interaction;
    const struct model_facts *facts;
    bool knows_pupil[MAX_SENSORS]; /* it has been fitted */
};

static inline bool fitting_sees(const struct fitting *fitting, int sensor, int mirror)
{
    return fitting->model->views[sensor][mirror].gain != 0;
}

/* The measured response to an actuator of the joined command. */
static inline struct place fitting_measured(const struct fitting *fitting, int sensor, int actuator,
                                            int point)
{
    return actuator_response_at(fitting->interaction, actuator, &fitting->layout->sensors[sensor],
                                point);
}

/* fit_pupil.c: a sensor's points, and the pupil that its boxes outline. */
bool fit_pupil(const struct fitting *fitting, int sensor, struct error *error);

/* fit_view.c */

enum { FREE_PLACE = 1, FREE_SCALE = 2, FREE_COUPLING = 4, FREE_PUPIL = 8 };

/* Improves a view's `to_grid` and what else is free, and finds its gain, which is 0 if the model
 * explains next to nothing. */
bool fit_view(const struct fitting *fitting, int sensor, int mirror, unsigned free,
              struct error *error);

/* fit_grid.c */

/* A mirror's grid, its coupling, and the views of the sensors that show its bumps. */
bool fit_grid(struct fitting *fitting, int mirror, struct error *error);

/* fit_actuators.c */

/* Gives the actuators that have no place, or a wrong one, the vacant site that suits them. */
bool fit_sites(const struct fitting *fitting, int mirror, const struct lattice_steps *lattice,
               struct error *error);
bool fit_strengths(const struct fitting *fitting, int mirror, struct error *error);

/* fit_shapes.c: of a mirror without bumps. */
bool fit_shapes(const struct fitting *fitting, int mirror, struct error *error);
