#include "ao/tomography/rays.h"

#include <stdlib.h>

#define FEWEST_ACROSS 7   /* a coarser sensor's lenslets are far from square, so they are divided */
#define SQUARES_ACROSS 12 /* into about so many over the pupil */
#define SAMPLES 8         /* across a square, to find its lit part */
#define LEAST_LIT 0.1     /* a lenslet with less, yet in use, shows that the pupil is another */
#define SAME_WIDTH 0.03
#define LEAST_TURN 0.005 /* radians; less is not worth a second ray */

static bool make_room(struct ray_bundle *bundle, int count, size_t rays, struct error *error)
{
    *bundle = (struct ray_bundle){0, calloc(count + 1, sizeof(int)),
                                  calloc(rays + 1, sizeof(struct ray))};
    return (bundle->starts && bundle->rays) || error_no_memory(error);
}

void rays_free(struct ray_bundle *bundle)
{
    free(bundle->starts);
    free(bundle->rays);
    *bundle = (struct ray_bundle){0};
}

double rays_slope_scale(const struct model_sensor *sensor)
{
    struct place slopes = model_slopes_of_gradient(sensor, (struct place){1, 0});
    return hypot(slopes.x, slopes.y);
}

static int count_divisions(const struct system_model *model, const struct model_sensor *sensor)
{
    double part = model_point_width(sensor) / model->diameter_m;
    return part * FEWEST_ACROSS > 1 ? (int)lround(fmin(part, 2) * SQUARES_ACROSS) : 1;
}

/* That along x; the next is along y. Sensors that are alike share their kinds, and so tables. */
static int find_kind(struct slope_rays *rays, double width_m, double star_height_m)
{
    int kind = 1;
    while (kind < rays->kind_count && (rays->kinds[kind].star_height_m != star_height_m ||
                                       fabs(rays->kinds[kind].width_m / width_m - 1) > SAME_WIDTH))
        kind += 2;
    for (int axis = 0; rays->kind_count < kind + 2; axis++)
        rays->kinds[rays->kind_count++] = (struct ray_kind){width_m, star_height_m, {!axis, axis}};
    return kind;
}

/* Returns the part of a square that is in the pupil, and moves its place to the middle of that. */
static double find_lit(const struct system_model *model, const struct model_sensor *sensor,
                       struct place *pixel, double width, struct place *place)
{
    struct place sum = {0, 0};
    int lit = 0;
    for (int row = 0; row < SAMPLES; row++)
        for (int column = 0; column < SAMPLES; column++) {
            struct place at =
                affine_apply(sensor->to_pupil,
                             (struct place){pixel->x + ((column + 0.5) / SAMPLES - 0.5) * width,
                                            pixel->y + ((row + 0.5) / SAMPLES - 0.5) * width});
            double radius = 2 * hypot(at.x, at.y) / model->diameter_m;
            if (radius > 1 || radius < model->obscuration)
                continue;
            sum = place_step(sum, 1, at);
            lit++;
        }
    *place =
        lit ? (struct place){sum.x / lit, sum.y / lit} : affine_apply(sensor->to_pupil, *pixel);
    return (double)lit / (SAMPLES * SAMPLES);
}

/* A lenslet's squares, as rays with no kind whose weights add up to 1. Returns their count. */
static int divide_lenslet(struct ray *squares, const struct system_model *model,
                          const struct model_sensor *sensor, int point)
{
    int across = count_divisions(model, sensor), count = 0;
    double width = sensor->width / across, total = 0;
    struct place middle = sensor->pixels[point], place;
    for (int row = 0; row < across; row++)
        for (int column = 0; column < across; column++) {
            struct place pixel = {middle.x + (column - (across - 1) / 2.0) * width,
                                  middle.y + (row - (across - 1) / 2.0) * width};
            double lit = find_lit(model, sensor, &pixel, width, &place);
            total += lit;
            if (lit > 0)
                squares[count++] = (struct ray){place.x, place.y, .weight = lit};
        }
    if (total < LEAST_LIT) {
        place = model_point(sensor, point);
        squares[0] = (struct ray){place.x, place.y, .weight = total = 1};
        count = 1;
    }
    double slant = sensor->height_m ? 1 / sensor->height_m : 0;
    for (struct ray *ray = squares; ray < squares + count; ray++) {
        ray->weight /= total;
        ray->dx = sensor->star.x - slant * ray->x;
        ray->dy = sensor->star.y - slant * ray->y;
    }
    return count;
}

/* One slope, which is `of_x` times the gradient along x and `of_y` times that along y. */
static void add_slope(struct ray_bundle *bundle, const struct ray *squares, int count, int kind,
                      double of_x, double of_y)
{
    int end = bundle->starts[bundle->count];
    for (int axis = 0; axis < 2; axis++) {
        double weight = axis ? of_y : of_x;
        for (int i = 0; i < count && fabs(weight) > LEAST_TURN * hypot(of_x, of_y); i++, end++) {
            bundle->rays[end] = squares[i];
            bundle->rays[end].weight *= weight;
            bundle->rays[end].kind = kind + axis;
        }
    }
    bundle->starts[++bundle->count] = end;
}

static void add_sensor(struct slope_rays *rays, const struct system_model *model,
                       const struct model_sensor *sensor)
{
    struct ray squares[4 * SQUARES_ACROSS * SQUARES_ACROSS];
    int kind = find_kind(rays, model_point_width(sensor) / count_divisions(model, sensor),
                         sensor->height_m);
    struct place of_x = model_slopes_of_gradient(sensor, (struct place){1, 0});
    struct place of_y = model_slopes_of_gradient(sensor, (struct place){0, 1});
    for (int part = 0; part < 2; part++)
        for (int point = 0; point < sensor->points; point++)
            add_slope(&rays->slopes, squares, divide_lenslet(squares, model, sensor, point), kind,
                      part ? of_x.y : of_x.x, part ? of_y.y : of_y.x);
}

bool rays_check_sensors(const struct system_model *model, struct error *error)
{
    for (int i = 0; i < model->sensor_count; i++)
        if (sensor_is_pyramid(model->sensors[i].method))
            return error_input(error, "the model of the slopes is for Shack-Hartmann sensors, and "
                                      "sensor.type is pyramid");
    return true;
}

bool rays_of_slopes(struct slope_rays *rays, const struct system_model *model, struct error *error)
{
    *rays = (struct slope_rays){.kind_count = 1};
    size_t most = 0;
    for (int i = 0; i < model->sensor_count; i++) {
        const struct model_sensor *sensor = &model->sensors[i];
        size_t across = count_divisions(model, sensor);
        most += 4 * across * across * sensor->points;
    }
    if (!rays_check_sensors(model, error) || !make_room(&rays->slopes, model->slopes, most, error))
        return false;
    for (int i = 0; i < model->sensor_count; i++)
        add_sensor(rays, model, &model->sensors[i]);
    return true;
}

bool rays_of_points(struct ray_bundle *bundle, const struct place *points, int count,
                    struct place direction, struct error *error)
{
    if (!make_room(bundle, count, count, error))
        return false;
    for (; bundle->count < count; bundle->count++) {
        struct place point = points[bundle->count];
        bundle->rays[bundle->count] =
            (struct ray){point.x, point.y, direction.x, direction.y, 1, 0};
        bundle->starts[bundle->count + 1] = bundle->count + 1;
    }
    return true;
}

bool rays_pick(struct ray_bundle *bundle, struct ray_bundle all, const int *picks, int count,
               struct error *error)
{
    if (!make_room(bundle, count, all.starts[all.count] - all.starts[0], error))
        return false;
    for (int end = 0; bundle->count < count; bundle->starts[++bundle->count] = end)
        for (int i = all.starts[picks[bundle->count]]; i < all.starts[picks[bundle->count] + 1];
             i++)
            bundle->rays[end++] = all.rays[i];
    return true;
}
