/* The layer is a periodic screen, made by a Fourier transform, plus a few plane waves for the
 * scales that are too large for the screen. */
#include "sim/atmosphere.h"

#include "base/core/common.h"
#include "base/os/memory.h"
#include "sim/noise.h"

#include <complex.h>
#include <kissfft/kiss_fftnd.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#define R0_WAVELENGTH_NM 500
#define SCREEN_PUPILS 8 /* the screen's side, at least, until it reaches the limit */
#define SCREEN_MAX_SIDE 2048
#define WAVES 16
#define TAPS 4 /* of the interpolation between the screen's samples */

struct wave {
    double x_per_m, y_per_m; /* radians */
    double amplitude_nm, phase;
};

struct taps {
    size_t first; /* modulo the screen's side */
    float weights[TAPS];
};

struct atmosphere {
    struct atmosphere_spec spec;
    int side; /* of the screen; a power of two */
    float *screen_nm;
    struct wave waves[WAVES];

    /* Scratch, along x. */
    float *line; /* nodes + TAPS */
    struct taps *taps;
    float *cosines, *sines;
};

/* The spectrum is strength * (f^2 + 1 / L0^2)^(-11/6), in nm^2 m^2. */
static double strength(const struct atmosphere_spec *spec)
{
    return 0.022896 * pow(spec->r0_m, -5.0 / 3) * pow(R0_WAVELENGTH_NM / (2 * M_PI), 2);
}

/* Its integral over every frequency beyond this one. */
static double variance_beyond_nm2(const struct atmosphere_spec *spec, double per_m)
{
    return 1.2 * M_PI * strength(spec) * pow(hypot(per_m, 1 / spec->outer_scale_m), -5.0 / 3);
}

/* The nine lowest frequencies stay empty: the plane waves stand for them. */
static void draw_spectrum(const struct atmosphere *atmosphere, kiss_fft_cpx *spectrum,
                          struct random *random)
{
    const struct atmosphere_spec *spec = &atmosphere->spec;
    int side = atmosphere->side;
    double side_m = side * spec->spacing_m;
    float scale = sqrt(strength(spec)) * pow(side_m, 5.0 / 6);
    float outer = pow(side_m / spec->outer_scale_m, 2);
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            int x = LESSER(column, side - column), y = LESSER(row, side - row);
            float size = x > 1 || y > 1 ? scale * powf(x * x + y * y + outer, -11.0F / 12) : 0;
            float real = noise_normal(random), imaginary = noise_normal(random);
            *spectrum++ = (kiss_fft_cpx){size * real, size * imaginary};
        }
}

static bool draw_screen(struct atmosphere *atmosphere, struct random *random)
{
    int side = atmosphere->side;
    size_t area = (size_t)side * side;
    kiss_fft_cpx *values = malloc(area * sizeof *values);
    kiss_fftnd_cfg inverse = kiss_fftnd_alloc((int[]){side, side}, 2, true, NULL, NULL);
    bool allocated = values && inverse;
    if (allocated) {
        draw_spectrum(atmosphere, values, random);
        kiss_fftnd(inverse, values, values);
        for (size_t y = 0; y < (size_t)side; y++) /* transposed, as each seed's screen is known */
            for (size_t x = 0; x < (size_t)side; x++)
                atmosphere->screen_nm[y * side + x] = values[x * side + y].r;
    }
    kiss_fft_free(inverse);
    free(values);
    return allocated;
}

/* Two waves at right angles, which favour no direction of tilt, carry the power of each ring of
 * frequencies. The rings fill a disc as large as the nine empty frequencies. */
static void draw_waves(struct atmosphere *atmosphere, struct random *random)
{
    const struct atmosphere_spec *spec = &atmosphere->spec;
    double outer = sqrt(9 / M_PI) / (atmosphere->side * spec->spacing_m);
    double ratio = pow(fmin(0.1, 0.1 / (spec->outer_scale_m * outer)), 2.0 / WAVES);
    for (int w = 0; w < WAVES; w += 2) {
        double inner = outer * ratio, direction = random_uniform(random, 0, M_PI);
        double per_m = 2 * M_PI * sqrt(inner * outer);
        double x = per_m * cos(direction), y = per_m * sin(direction);
        double size = sqrt(variance_beyond_nm2(spec, inner) - variance_beyond_nm2(spec, outer));
        atmosphere->waves[w] = (struct wave){x, y, size, random_uniform(random, 0, 2 * M_PI)};
        atmosphere->waves[w + 1] = (struct wave){-y, x, size, random_uniform(random, 0, 2 * M_PI)};
        outer = inner;
    }
}

struct atmosphere *atmosphere_create(const struct atmosphere_spec *spec)
{
    struct atmosphere *atmosphere = memory_zeroed(1, sizeof *atmosphere);
    if (!atmosphere)
        return NULL;
    size_t side = 2, nodes = spec->nodes;
    while (side < SCREEN_PUPILS * nodes && side < SCREEN_MAX_SIDE)
        side *= 2;
    atmosphere->spec = *spec;
    atmosphere->side = side;
    atmosphere->screen_nm = memory_zeroed(side * side, sizeof(float));
    atmosphere->line = memory_zeroed(nodes + TAPS, sizeof(float));
    atmosphere->taps = memory_zeroed(nodes, sizeof(struct taps));
    atmosphere->cosines = memory_zeroed(nodes, sizeof(float));
    atmosphere->sines = memory_zeroed(nodes, sizeof(float));
    struct random random = {spec->seed};
    if (!atmosphere->screen_nm || !atmosphere->line || !atmosphere->taps || !atmosphere->cosines ||
        !atmosphere->sines || !draw_screen(atmosphere, &random)) {
        atmosphere_destroy(atmosphere);
        return NULL;
    }
    draw_waves(atmosphere, &random);
    return atmosphere;
}

void atmosphere_destroy(struct atmosphere *atmosphere)
{
    if (!atmosphere)
        return;
    free(atmosphere->screen_nm);
    free(atmosphere->line);
    free(atmosphere->taps);
    free(atmosphere->cosines);
    free(atmosphere->sines);
    free(atmosphere);
}

/* Catmull-Rom: straight lines would smooth the layer by an amount that flickers with the shift. */
static struct taps taps_at(double position)
{
    float t = position - floor(position), u = 1 - t;
    return (struct taps){
        .first = (size_t)((int64_t)floor(position) - 1),
        .weights = {-t * u * u / 2, 1 + t * t * (3 * t - 5) / 2, 1 + u * u * (3 * u - 5) / 2,
                    -u * t * t / 2},
    };
}

static void add_screen(struct atmosphere *atmosphere, struct footprint at, float strength,
                       float *path_nm)
{
    size_t nodes = atmosphere->spec.nodes, side = atmosphere->side, wrap = side - 1;
    float *line = atmosphere->line;
    struct taps *along = atmosphere->taps;
    for (size_t x = 0; x < nodes; x++)
        along[x] = taps_at(at.x_m / atmosphere->spec.spacing_m + at.scale * x);
    for (size_t y = 0; y < nodes; y++) {
        struct taps down = taps_at(at.y_m / atmosphere->spec.spacing_m + at.scale * y);
        for (size_t x = 0; x < nodes + TAPS; x++) {
            const float *column = atmosphere->screen_nm + ((along->first + x) & wrap);
            float sum = 0;
            for (size_t k = 0; k < TAPS; k++)
                sum += down.weights[k] * column[((down.first + k) & wrap) * side];
            line[x] = strength * sum;
        }
        for (size_t x = 0; x < nodes; x++) {
            float sum = 0;
            for (size_t k = 0; k < TAPS; k++)
                sum += along[x].weights[k] * line[along[x].first - along->first + k];
            *path_nm++ += sum;
        }
    }
}

VECTORISED static void add_wave(const struct atmosphere *atmosphere, const struct wave *wave,
                                struct footprint at, float strength, float *restrict path_nm)
{
    size_t nodes = atmosphere->spec.nodes;
    float *restrict cosines = atmosphere->cosines, *restrict sines = atmosphere->sines;
    double spacing_m = atmosphere->spec.spacing_m * at.scale;
    double complex along = cexp(I * wave->x_per_m * spacing_m), column = strength;
    for (size_t x = 0; x < nodes; x++, column *= along) {
        cosines[x] = creal(column);
        sines[x] = cimag(column);
    }
    double complex down = cexp(I * wave->y_per_m * spacing_m);
    double complex row = wave->amplitude_nm *
                         cexp(I * (wave->phase + wave->x_per_m * at.x_m + wave->y_per_m * at.y_m));
    for (size_t y = 0; y < nodes; y++, row *= down) {
        float real = creal(row), imaginary = cimag(row);
        for (size_t x = 0; x < nodes; x++)
            *path_nm++ += real * cosines[x] - imaginary * sines[x];
    }
}

void atmosphere_add(struct atmosphere *atmosphere, struct footprint footprint, float strength,
                    float *path_nm)
{
    add_screen(atmosphere, footprint, strength, path_nm);
    for (size_t w = 0; w < WAVES; w++)
        add_wave(atmosphere, &atmosphere->waves[w], footprint, strength, path_nm);
}
