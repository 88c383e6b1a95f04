/* The one model of the sensors, the mirrors and the pupil, fitted to an interaction matrix.
 * docs/how-to/registration.md has the method.
 *
 * Places are in metres from the pupil's centre. The axes are those of the main mirror's map, or
 * without one those of the finest sensor's image. Wavefronts are optical path in metres. */
#pragma once

#include "ao/linalg/matrix.h"
#include "ao/model/affine.h"
#include "ao/modes/actuator_positions.h"

#define ARCSEC (M_PI / 648000)
#define MODEL_SHAPES 3 /* that a mirror without bumps can make: Noll's tilts and focus */
#define MODEL_FIRST_NOLL 2
#define MODEL_FINE_POINTS 12 /* a coarser sensor shows no single bump */

/* What the user has said. A number that is not known is 0, but the obscuration NaN. */
struct model_facts {
    double diameter_m, obscuration;
    struct {
        double pixel_arcsec, height_m;
        struct place star_arcsec;
    } sensors[MAX_SENSORS];
    struct {
        double stroke_m, height_m;
    } mirrors[MAX_MIRRORS];
};

/* How a mirror has moved on the pupil since the calibration. */
struct registration {
    struct place shift;   /* of its centre, in pitches */
    double rotation;      /* about its centre, in radians from x towards y */
    double magnification; /* 1 for none */
};

#define REGISTRATION_NONE ((struct registration){.magnification = 1})

struct model_sensor {
    enum sensor_method method;
    int first_slope, points;
    struct place *pixels;   /* the middle of each point's box; a pyramid's in its first pupil */
    struct place centre;    /* of the pupil, in those pixels */
    double radius, width;   /* of the pupil and of a point's square, likewise */
    double obscuration;     /* as a fraction of that radius */
    int samples;            /* across a Shack-Hartmann box, enough for the finest bump */
    double modulation;      /* a pyramid's radius, in lambda / D */
    struct affine to_pupil; /* from pixels to metres */

    /* A Shack-Hartmann slope for a gradient of one metre for each pixel, along the image's axes. A
     * pyramid's for a step of one metre. It has a sign, and is 0 if the sensor sees nothing. */
    double gain;

    struct place star; /* in radians */
    double height_m;   /* of a laser, or 0 */
};

struct model_mirror {
    int first_actuator, actuators;

    /* With bumps, an actuator adds command x stroke x coupling^(r^2), at r pitches from its place.
     * A mirror without them, such as a tip-tilt mirror, has `shapes`. */
    bool has_bumps;
    struct place *grid; /* of each actuator, in pitches from the mirror's centre; NaN if unknown */
    double *strengths;  /* of each: 1 unless it is plainly weaker or stronger, and 0 if dead */
    double coupling, stroke_m, pitch_m, height_m;
    struct affine to_plane;           /* from the grid to metres at its height, as calibrated */
    struct registration registration; /* since then; every function allows for it */

    double (*shapes)[MODEL_SHAPES]; /* of each actuator: rms metres for a command of 1 */
};

/* How one sensor sees one mirror's bumps. */
struct model_view {
    struct affine to_grid; /* from its pixels, as calibrated */
    double gain;           /* the sensor's gain times the stroke; 0 if it does not see them */
    double scatter;        /* the rms of a slope that is not explained */
    double misfit; /* the part of the response's rms that is not explained, noise included */
};

/* A plain copy shares the tables, and may be given other registrations. */
struct system_model {
    struct model_sensor sensors[MAX_SENSORS];
    struct model_mirror mirrors[MAX_MIRRORS];
    struct model_view views[MAX_SENSORS][MAX_MIRRORS];
    int sensor_count, mirror_count, slopes, actuators;
    int main_sensor; /* the one with the most points */
    int main_mirror; /* of those with bumps the nearest to the ground, and then the largest */
    double diameter_m, obscuration;

    /* Without the first the diameter is taken as 1 m, and without the second the main mirror's
     * stroke. Ratios are right all the same. */
    bool knows_diameter, knows_stroke;
};

/* `interaction` is (slopes, actuators). Fails with ERROR_INPUT unless some sensor shows some
 * mirror's bumps. The caller frees the model, whether this failed or not. */
bool model_fit(struct system_model *model, const struct system_layout *layout,
               const struct array *interaction, const struct model_facts *facts,
               struct error *error);
void model_free(struct system_model *model);

enum model_need { MODEL_NEEDS_STROKE = 1, MODEL_NEEDS_DIAMETER = 2 };

/* Fails with ERROR_INPUT, and names the key that is missing. */
bool model_check(const struct system_model *model, unsigned needs, struct error *error);

/* From a mirror's grid to metres at its height, as it lies now. */
struct affine model_grid_to_plane(const struct model_mirror *mirror);

/* From a sensor's pixels to a mirror's grid, likewise. */
struct affine model_pixels_to_grid(const struct system_model *model, int sensor, int mirror);

/* One of `shapes`, as a mirror without bumps is turned now. */
double model_shape(const struct model_mirror *mirror, int actuator, int shape);

/* Enough of a layout for layout_slope_along(). */
struct layout_sensor model_sensor_layout(const struct model_sensor *sensor);

/* A point of a sensor on the pupil, and the side of its square. */
struct place model_point(const struct model_sensor *sensor, int point);
double model_point_width(const struct model_sensor *sensor);

/* A Shack-Hartmann sensor's x and y slopes for a gradient along the pupil's axes, in radians. */
struct place model_slopes_of_gradient(const struct model_sensor *sensor, struct place gradient);

/* interaction.c. Makes the (slopes, actuators) matrix of the model alone, which has no noise. */
bool model_interaction(struct array *interaction, const struct system_model *model,
                       struct error *error);
