/* Puts a law's matrices into the engine's spare banks, redoing only what a change calls for.
 * For one ordinary thread at a time. */
#pragma once

#include "base/core/array.h"
#include "rtc/laws/design.h"

/* Which of the large arrays differ from the last time. */
enum law_news {
    NEW_MATRIX = 1,
    NEW_MODES = 2,
    NEW_INTERACTION = 4,
    NEW_PREDICTION = 8,
    ALL_NEW = 15
};

/* A law as the engine has it. */
struct law_upload {
    struct law_design *design;

    /* While modes are in use, so that new gains cost one product. Each may be resident. */
    struct array inverse;      /* (modes, actuators) */
    struct array modes_room;   /* see floats_at_hand() */
    struct array modal_matrix; /* (modes, slopes), once it has been needed */

    int matrix_bank;
    bool has_matrix;
};

struct law_target {
    struct engine *engine;
    int actuators, slopes;
    bool consumes_matrices;
};

/* Makes `next` from `now`, which stays usable and whose design is NULL at first. The control matrix
 * may be NULL if it is not new, and neither law uses it (law_uses_matrix()). */
bool upload_law(struct law_upload *next, const struct law_upload *now,
                const struct law_target *target, const struct law_spec *spec, const float *matrix,
                unsigned news, struct error *error);

/* Once the output thread has done with it: frees what `kept` does not share, in the engine too. */
void upload_retire(struct law_upload *upload, const struct law_upload *kept, struct engine *engine);

/* Frees what `kept`, which may be NULL, does not share with it. */
void upload_free(struct law_upload *upload, const struct law_upload *kept);
