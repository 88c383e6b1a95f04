/* Slopes, and points of the target's wavefront, as rays through the layers. */
#pragma once

#include "ao/linalg/gather.h"
#include "ao/model/model.h"

#define RAYS_MOST_KINDS (1 + 2 * MAX_SENSORS)

/* What a ray takes from a layer: the mean gradient over a square, or else the path itself. */
struct ray_kind {
    double width_m, star_height_m;
    bool along[2]; /* the gradient's axis */
};

struct slope_rays {
    struct ray_bundle slopes;
    struct ray_kind kinds[RAYS_MOST_KINDS]; /* the first is the path at a point */
    int kind_count;
};

/* Refuses a sensor that is not a Shack-Hartmann. */
bool rays_check_sensors(const struct system_model *model, struct error *error);

/* The caller frees the bundle, whether this failed or not. */
bool rays_of_slopes(struct slope_rays *rays, const struct system_model *model, struct error *error);

/* Towards a direction in radians. Likewise. */
bool rays_of_points(struct ray_bundle *bundle, const struct place *points, int count,
                    struct place direction, struct error *error);

/* Some of another bundle's entries. Likewise. */
bool rays_pick(struct ray_bundle *bundle, struct ray_bundle all, const int *picks, int count,
               struct error *error);

void rays_free(struct ray_bundle *bundle); /* leaves it zeroed */

/* A view of one sensor's. */
static inline struct ray_bundle rays_of_sensor(const struct slope_rays *rays,
                                               const struct model_sensor *sensor)
{
    return (struct ray_bundle){2 * sensor->points, rays->slopes.starts + sensor->first_slope,
                               rays->slopes.rays};
}

/* The size of a slope for a gradient of one radian. */
double rays_slope_scale(const struct model_sensor *sensor);
