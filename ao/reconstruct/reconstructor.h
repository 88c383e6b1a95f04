/* From an interaction matrix to a control matrix and its modes. docs/how-to/reconstructor.md has
 * the arithmetic. */
#pragma once

#include "ao/linalg/matrix.h"
#include "ao/modes/optics.h"

/* Singular values under this fraction of the largest are lost in a file's 32-bit rounding. */
#define RECONSTRUCTOR_MIN_CUTOFF 1e-5
#define RECONSTRUCTOR_DEFAULT_SLAVING 0.25

enum reconstructor_basis { BASIS_AUTO, BASIS_SVD, BASIS_ZERNIKE, BASIS_KARHUNEN_LOEVE, BASIS_OWN };
enum unseen_shape { UNSEEN_WAFFLE, UNSEEN_PISTON, UNSEEN_SHAPES };
enum removal { REMOVE_IF_UNSEEN, REMOVE_ALWAYS, REMOVE_NEVER };

struct reconstructor_request {
    const struct array *interaction; /* (slopes, actuators), finite */
    const struct optics *optics;
    enum reconstructor_basis basis;
    const struct array *own_modes; /* (actuators, modes), for BASIS_OWN */
    int modes;                     /* so many of the basis, or singular values; 0 to choose */
    double cutoff;                 /* of the largest singular value; 0 to choose */
    double tikhonov;               /* likewise; 0 for none */
    enum removal removal[UNSEEN_SHAPES];
    double slaving;             /* actuators weaker than this part of the median are slaves */
    const bool *masked;         /* (actuators), or NULL */
    const struct array *slaves; /* (N, 3) as mirror.slaves, or NULL */
    const double *weights;      /* of each sensor, or NULL to balance them */
    bool joint;                 /* several mirrors are inverted as one */
    bool modes_unwanted;        /* so they need not be ordered, which is a fifth of the work */

    /* NULL, or comes between the stages, and may end the work. */
    bool (*progress)(void *context, double fraction, struct error *error);
    void *context;
};

enum actuator_role { ROLE_FREE, ROLE_SLAVED, ROLE_MASKED };

/* What became of one mirror, or of all where they were inverted as one. */
struct reconstructor_part {
    const char *name;
    int first, actuators;
    struct matrix singular; /* one row, the largest first */
    int kept;               /* of those */
    int left_to_others;     /* above the cutoff, but a smaller mirror makes them */
    int modes, dependent;   /* in the result; of the basis, left out */
    double cutoff, condition;
    const char *basis; /* of its modes */
    bool removed[UNSEEN_SHAPES];
};

struct reconstructor {
    struct array control;      /* (actuators, slopes) */
    struct array modes;        /* (actuators, modes) */
    enum actuator_role *roles; /* (actuators) */
    double weights[MAX_SENSORS];
    struct reconstructor_part parts[MAX_MIRRORS]; /* the smallest mirror first, as in `modes` */
    int part_count;
};

/* Refuses a system whose inversion would hold more than so many bytes at once. */
bool reconstructor_check_memory(const struct system_layout *layout, double bytes,
                                struct error *error);

/* The caller frees the result, whether it failed or not. */
bool reconstructor_make(struct reconstructor *reconstructor,
                        const struct reconstructor_request *request, struct error *error);
void reconstructor_free(struct reconstructor *reconstructor);
