#include "ao/estimate/seeing.h"

#include "ao/tomography/turbulence.h"
#include "base/core/common.h"

#include <stdlib.h>
#include <string.h>

#define CELLS (SEEING_ACROSS * SEEING_ACROSS)
#define STRIDE (SEEING_ACROSS + WIND_MARGIN)
#define PICTURE (SEEING_ACROSS * STRIDE)
#define NOISE_ORDER 3   /* of the difference in time that leaves only noise, */
#define NOISE_FACTOR 20 /* and multiplies its variance by this */
#define BEND_LOSS                                                                                  \
    8 /* fitting errors: 6 by its weights, and more as its points' errors are related */
#define FITTING 0.26 /* rad^2 for a pitch of r0 */

/* Mean squares over the pupil, in m^2. A bend is a second difference along x or y: tilt, and so
 * vibration and the outer scale, hardly enter it. */
struct frame_powers {
    double residual, noise, bend, bend_noise;
};

struct seeing {
    struct seeing_spec spec;
    int bend_step;
    int cells[CELLS]; /* of the points */
    bool lit[CELLS];
    double differences[NOISE_ORDER][CELLS]; /* of the open-loop wavefront, from order 0 on */
    int in_a_row;                           /* frames, up to NOISE_ORDER + 1 */

    int frames, next;
    struct frame_powers powers[SEEING_FRAMES];
    float open[SEEING_FRAMES][CELLS];
    double sum[CELLS]; /* of those, whose mean is the optics' and not the air's */
    struct curvatures curvatures;
    int pictures_made;
    float pictures[SEEING_FRAMES][PICTURE], known[PICTURE];
};

static bool is_lit(const struct seeing *seeing, int x, int y)
{
    return LESSER(x, y) >= 0 && GREATER(x, y) < SEEING_ACROSS && seeing->lit[y * SEEING_ACROSS + x];
}

static bool can_bend(const struct seeing *seeing, int cell, int along, int down)
{
    int x = cell % SEEING_ACROSS, y = cell / SEEING_ACROSS;
    return seeing->lit[cell] && is_lit(seeing, x - along, y - down) &&
           is_lit(seeing, x + along, y + down);
}

static double bend_at(const double *field, int cell, int apart)
{
    return field[cell - apart] - 2 * field[cell] + field[cell + apart];
}

static double cell_m(const struct seeing_spec *spec)
{
    return spec->diameter_m / SEEING_ACROSS;
}

/* What the modes leave, in rad^2 at an r0 of 1 m. Noll's law holds until the pitch sets the limit.
 */
static double fitting(const struct seeing_spec *spec)
{
    return fmax(0.2944 * pow(spec->modes, -sqrt(3) / 2) * pow(spec->diameter_m, 5.0 / 3),
                FITTING * pow(spec->pitch_m, 5.0 / 3));
}

static int spot_of(int cell)
{
    return cell / SEEING_ACROSS * STRIDE + cell % SEEING_ACROSS;
}

static int line_of(const struct seeing_spec *spec, double place_m)
{
    return (int)fmin(fmax(place_m / cell_m(spec) + SEEING_ACROSS / 2.0, 0), SEEING_ACROSS - 1);
}

struct seeing *seeing_create(const struct seeing_spec *spec, struct error *error)
{
    double resolution = pow(fitting(spec) / FITTING, 3.0 / 5) / cell_m(spec);
    struct seeing *seeing = calloc(1, sizeof *seeing);
    if (!seeing) {
        error_no_memory(error);
        return NULL;
    }
    seeing->spec = *spec;
    seeing->spec.places = NULL;
    seeing->bend_step = (int)fmin(fmax(round(2 * resolution), 1), SEEING_ACROSS / 4.0);
    for (int i = 0; i < spec->points; i++) {
        struct place place = spec->places[i];
        seeing->cells[i] = line_of(spec, place.y) * SEEING_ACROSS + line_of(spec, place.x);
        seeing->lit[seeing->cells[i]] = true;
    }
    for (int cell = 0; cell < CELLS; cell++)
        seeing->known[spot_of(cell)] =
            can_bend(seeing, cell, WIND_STEP, 0) && can_bend(seeing, cell, 0, WIND_STEP);
    seeing->curvatures = (struct curvatures){
        .across = SEEING_ACROSS, .known = seeing->known, .pictures = (float *)seeing->pictures};
    return seeing;
}

void seeing_destroy(struct seeing *seeing)
{
    free(seeing);
}

static double bend_power(const struct seeing *seeing, const double *field)
{
    int step = seeing->bend_step, count = 0;
    double sum = 0;
    for (int cell = 0; cell < CELLS; cell++)
        for (int down = 0; down <= step; down += step)
            if (can_bend(seeing, cell, step - down, down)) {
                double bend = bend_at(field, cell, down ? step * SEEING_ACROSS : step);
                sum += bend * bend;
                count++;
            }
    return sum / GREATER(count, 1);
}

static void add_picture(struct seeing *seeing, const double *air)
{
    struct curvatures *all = &seeing->curvatures;
    float *picture = seeing->pictures[seeing->pictures_made];
    for (int cell = 0; cell < CELLS; cell++)
        if (all->known[spot_of(cell)] != 0)
            picture[spot_of(cell)] = /* in nm, whose products a float holds well */
                (float)(1e9 * (bend_at(air, cell, WIND_STEP) +
                               bend_at(air, cell, WIND_STEP * SEEING_ACROSS)));
    seeing->pictures_made = (seeing->pictures_made + 1) % SEEING_FRAMES;
    all->frames = LESSER(all->frames + 1, SEEING_FRAMES);
    all->oldest = seeing->pictures_made % all->frames;
}

static void keep(struct seeing *seeing, struct frame_powers powers)
{
    float *kept = seeing->open[seeing->next];
    for (int cell = 0; cell < CELLS; cell++) {
        seeing->sum[cell] -= seeing->frames == SEEING_FRAMES ? kept[cell] : 0;
        kept[cell] = (float)seeing->differences[0][cell];
        seeing->sum[cell] += kept[cell];
    }
    seeing->powers[seeing->next] = powers;
    seeing->next = (seeing->next + 1) % SEEING_FRAMES;
    seeing->frames = LESSER(seeing->frames + 1, SEEING_FRAMES);
}

void seeing_add(struct seeing *seeing, const float *measured_m, const float *mirrors_m,
                bool follows)
{
    struct frame_powers powers = {0};
    double air[CELLS] = {0}, noise[CELLS] = {0};
    int points = seeing->spec.points;
    for (int i = 0; i < points; i++) {
        int cell = seeing->cells[i];
        double value = (double)measured_m[i] - mirrors_m[i];
        air[cell] = value - (seeing->sum[cell] + value) / (seeing->frames + 1);
        for (int order = 0; order < NOISE_ORDER; order++) {
            double before = seeing->differences[order][cell];
            seeing->differences[order][cell] = value;
            value -= before;
        }
        noise[cell] = value;
        powers.noise += value * value / NOISE_FACTOR / points;
        powers.residual += (double)measured_m[i] * measured_m[i] / points;
    }
    if (!follows) /* most gaps are one frame, and after a longer one pictures are unlike anyway */
        add_picture(seeing, air);
    add_picture(seeing, air);
    seeing->in_a_row = follows ? LESSER(seeing->in_a_row, NOISE_ORDER) + 1 : 1;
    powers.bend = bend_power(seeing, seeing->differences[0]);
    powers.bend_noise = bend_power(seeing, noise) / NOISE_FACTOR;
    if (seeing->in_a_row > NOISE_ORDER)
        keep(seeing, powers);
}

void seeing_forget(struct seeing *seeing)
{
    seeing->frames = seeing->next = seeing->in_a_row = 0;
    seeing->curvatures.frames = seeing->pictures_made = 0;
    memset(seeing->sum, 0, sizeof seeing->sum);
}

int seeing_frames(const struct seeing *seeing)
{
    return seeing->frames;
}

/* A bend's variance in rad^2 at an r0 of 1 m: von Karman's spectrum times the bend's response,
 * which over all directions is 6 - 8 J0(x) + 2 J0(2 x). */
static double bend_variance(double apart_m, double outer_scale_m)
{
    const int steps = 2000;
    const double first = 1e-3, log_step = log(1e6) / steps;
    double sum = 0;
    for (int i = 0; i < steps; i++) {
        double x = first * exp(i * log_step), per_m = x / (2 * M_PI * apart_m);
        sum += (6 - 8 * j0(x) + 2 * j0(2 * x)) * per_m * per_m *
               pow(hypot(per_m, 1 / outer_scale_m), -11.0 / 3);
    }
    return 0.022896 * 2 * M_PI * log_step * sum;
}

/* r0^(-5/3). What the modes leave is missing from the bends. */
static double find_strength(const struct seeing *seeing, struct frame_powers mean)
{
    const struct seeing_spec *spec = &seeing->spec;
    double whole = bend_variance(seeing->bend_step * cell_m(spec), spec->outer_scale_m);
    double expected = fmax(whole - BEND_LOSS * fitting(spec), whole / 2);
    double optics = bend_power(seeing, seeing->sum) / pow(seeing->frames, 2);
    double turbulence = mean.bend - optics - mean.bend_noise;
    bool is_still = turbulence <= mean.bend_noise / 2;
    return is_still ? 0 : turbulence * pow(2 * M_PI / TURBULENCE_WAVELENGTH_M, 2) / expected;
}

struct seeing_figures seeing_estimate(const struct seeing *seeing)
{
    const struct seeing_spec *spec = &seeing->spec;
    struct frame_powers mean = {0};
    for (int i = 0; i < seeing->frames; i++) {
        mean.residual += seeing->powers[i].residual / seeing->frames;
        mean.noise += seeing->powers[i].noise / seeing->frames;
        mean.bend += seeing->powers[i].bend / seeing->frames;
        mean.bend_noise += seeing->powers[i].bend_noise / seeing->frames;
    }
    double strength = find_strength(seeing, mean);
    double unseen = (fitting(spec) + spec->aliasing * FITTING * pow(spec->pitch_m, 5.0 / 3)) *
                    strength * pow(TURBULENCE_WAVELENGTH_M / (2 * M_PI), 2);
    double beyond = unseen - fmin(mean.noise, mean.residual), strehl = 0;
    double to_radians = pow(2 * M_PI / spec->wavelength_m, 2);
    for (int i = 0; i < seeing->frames; i++) /* frame by frame, as a long exposure is */
        strehl += exp(-to_radians * (seeing->powers[i].residual + beyond)) / seeing->frames;
    struct place wind = strength > 0 ? wind_find(&seeing->curvatures) : PLACE_UNKNOWN;
    return (struct seeing_figures){pow(strength, -3.0 / 5),
                                   {wind.x * cell_m(spec), wind.y * cell_m(spec)},
                                   sqrt(mean.residual + beyond),
                                   fmin(strehl, 1)};
}

double seeing_arcsec(double r0_m)
{
    return 0.98 * TURBULENCE_WAVELENGTH_M / r0_m * 648000 / M_PI;
}
