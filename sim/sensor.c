#include "sim/sensor.h"

#include "base/core/common.h"
#include "sim/noise.h"

#include <math.h>
#include <string.h>

#define SPOT_SIGMA 0.85F /* pixels: a full width of 2 at half maximum */
#define SPOT_PIXELS 9    /* a side; they hold all but a millionth or so of the light */

#define WANDER_PX 0.15   /* rms, of a laser */
#define WANDER_KEPT 0.99 /* from frame to frame */

struct spot {
    double x, y; /* in pixels, from the box's centre */
    double lit;  /* the fraction of the lenslet */
};

/* The cell at which a lenslet begins. */
static int first_cell(const struct sensor *sensor, int lenslet)
{
    int cells = pupil_nodes(&sensor->pupil) - 1;
    return (lenslet * cells + sensor->lenslets / 2) / sensor->lenslets;
}

/* The mean gradient over the cells that have light. */
static struct spot find_spot(const struct sensor *sensor, const float *path_nm, int column, int row)
{
    int nodes = pupil_nodes(&sensor->pupil), lit = 0;
    int upper = first_cell(sensor, row), lower = first_cell(sensor, row + 1);
    int left = first_cell(sensor, column), right = first_cell(sensor, column + 1);
    double rise_x_nm = 0, rise_y_nm = 0;
    for (int y = upper; y < lower; y++)
        for (int x = left; x < right; x++) {
            if (!pupil_passes(&sensor->pupil, x + 0.5, y + 0.5))
                continue;
            const float *top = &path_nm[y * nodes + x], *bottom = top + nodes;
            rise_x_nm += (top[1] - top[0] + bottom[1] - bottom[0]) / 2;
            rise_y_nm += (bottom[0] - top[0] + bottom[1] - top[1]) / 2;
            lit++;
        }
    if (lit == 0)
        return (struct spot){0};
    double pixels_per_nm = 1e-9 / (lit * pupil_spacing_m(&sensor->pupil)) /
                           (sensor->pixel_scale_arcsec * RADIANS_PER_ARCSEC);
    return (struct spot){rise_x_nm * pixels_per_nm, rise_y_nm * pixels_per_nm,
                         (double)lit / ((lower - upper) * (right - left))};
}

/* A spot along one axis: the share of its light in each pixel from `first` to before `end`. */
struct profile {
    int first, end;
    float shares[SPOT_PIXELS];
};

static float share_before(double edge)
{
    return erff(edge / (SPOT_SIGMA * M_SQRT2)) / 2;
}

static int first_pixel(const struct sensor *sensor, int frame_pixels, int lenslet)
{
    int box = sensor->lenslet_pixels;
    return (frame_pixels - sensor->lenslets * box) / 2 + lenslet * box;
}

static struct profile spot_profile(const struct sensor *sensor, int frame_pixels, int lenslet,
                                   double shift)
{
    double centre =
        first_pixel(sensor, frame_pixels, lenslet) + (sensor->lenslet_pixels - 1) / 2.0 + shift;
    if (!(centre > -SPOT_PIXELS && centre < frame_pixels + SPOT_PIXELS))
        return (struct profile){0};
    int first = (int)lround(centre) - SPOT_PIXELS / 2;
    struct profile profile = {.first = GREATER(first, 0),
                              .end = LESSER(first + SPOT_PIXELS, frame_pixels)};
    float before = share_before(profile.first - 0.5 - centre);
    for (int i = profile.first; i < profile.end; i++) {
        float through = share_before(i + 0.5 - centre);
        profile.shares[i - profile.first] = through - before;
        before = through;
    }
    return profile;
}

/* There is no field stop: a spot that strays lights its neighbour's box. */
static void add_spot(struct sensor *sensor, int column, int row, struct spot spot, float flux)
{
    struct profile along = spot_profile(sensor, sensor->width, column, spot.x);
    struct profile down = spot_profile(sensor, sensor->height, row, spot.y);
    for (int y = down.first; y < down.end; y++) {
        float photons = flux * spot.lit * down.shares[y - down.first];
        for (int x = along.first; x < along.end; x++)
            sensor->photons[y * sensor->width + x] += photons * along.shares[x - along.first];
    }
}

static void add_scene(struct sensor *sensor, int column, int row, struct spot spot, float flux)
{
    size_t x = first_pixel(sensor, sensor->width, column),
           y = first_pixel(sensor, sensor->height, row);
    scene_show(&sensor->scene, spot.x, spot.y, flux * spot.lit,
               sensor->photons + y * sensor->width + x, sensor->width);
}

/* What moves a laser's spots from the wavefront's tilt to a slow random one. */
static struct spot lose_tilt(struct sensor *sensor, const float *path_nm)
{
    struct spot sum = {0};
    for (int row = 0; row < sensor->lenslets; row++)
        for (int column = 0; column < sensor->lenslets; column++) {
            struct spot spot = find_spot(sensor, path_nm, column, row);
            sum = (struct spot){sum.x + spot.lit * spot.x, sum.y + spot.lit * spot.y,
                                sum.lit + spot.lit};
        }
    double step = WANDER_PX * sqrt(1 - WANDER_KEPT * WANDER_KEPT);
    sensor->wander_x = WANDER_KEPT * sensor->wander_x + step * noise_normal(&sensor->random);
    sensor->wander_y = WANDER_KEPT * sensor->wander_y + step * noise_normal(&sensor->random);
    return (struct spot){sensor->wander_x - sum.x / sum.lit, sensor->wander_y - sum.y / sum.lit, 0};
}

void sensor_expose(struct sensor *sensor, const float *path_nm, double flux)
{
    memset(sensor->photons, 0, sizeof(float) * sensor->width * sensor->height);
    struct spot move = sensor->laser ? lose_tilt(sensor, path_nm) : (struct spot){0};
    for (int row = 0; row < sensor->lenslets; row++)
        for (int column = 0; column < sensor->lenslets; column++) {
            struct spot spot = find_spot(sensor, path_nm, column, row);
            spot.x += move.x;
            spot.y += move.y;
            if (spot.lit > 0 && sensor->extended)
                add_scene(sensor, column, row, spot, flux);
            else if (spot.lit > 0)
                add_spot(sensor, column, row, spot, flux);
        }
}

void sensor_read_out(struct sensor *sensor, int first_row, int end_row, uint16_t *pixels)
{
    for (int i = first_row * sensor->width; i < end_row * sensor->width; i++) {
        float counts = sensor->bias + sensor->read_noise * noise_normal(&sensor->random);
        if (sensor->photons[i] > 0)
            counts += noise_poisson(&sensor->random, sensor->photons[i]);
        pixels[i] = (uint16_t)LESSER(GREATER(counts + 0.5F, 0), UINT16_MAX);
    }
}
