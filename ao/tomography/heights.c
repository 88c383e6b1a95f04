#include "ao/tomography/heights.h"

#include "ao/linalg/nonnegative.h"
#include "ao/linalg/vector.h"
#include "ao/tomography/covariance.h"

#define TOP_M 20000
#define WIDEST_BIN_M 2000
#define NARROWEST_BIN_M 500
#define LEAST_PARALLAX 1.0 /* lenslets, at the top: with less, heights cannot be told */
#define BELOW_A_LASER 0.75 /* of its height: above, its beam is too narrow */
#define LEAST_FRACTION 0.005
#define DOUBTFUL_FRACTION 0.06 /* a weaker layer may be chance, and a high one costs the most */
#define MOST_SAMPLED 256

/* A bin spans at most a lenslet between any two stars. */
void heights_choose_bins(struct height_bins *bins, const struct survey *survey)
{
    double apart = 0, top = 0, step = WIDEST_BIN_M;
    for (int i = 0; i < survey->pair_count; i++) {
        const struct survey_star *a = &survey->stars[survey->pairs[i].a];
        apart =
            fmax(apart, place_distance(a->direction, survey->stars[survey->pairs[i].b].direction));
        top = fmax(top, a->height_m ? fmin(BELOW_A_LASER * a->height_m, TOP_M) : TOP_M);
    }
    if (!(bins->resolved = apart * top >= LEAST_PARALLAX * survey->lenslet_m))
        return;
    while (step > NARROWEST_BIN_M && step * apart > survey->lenslet_m)
        step /= 2;
    bins->layers.count = (int)(top / step) + 1;
    for (int i = 0; i < bins->layers.count; i++)
        bins->layers.layers[i] = (struct turbulence_layer){i * step, .fraction = 1};
}

/* A wave's share of a cross-spectrum varies slowly over the pupil. So some of a large sensor's
 * lenslets stand for all, on one side of its covariance. */
struct sample {
    struct ray_bundle rays;
    struct matrix basis; /* their columns, scaled up to the whole */
};

static bool take_sample(struct sample *sample, const struct survey_star *star,
                        struct ray_bundle all, struct error *error)
{
    int points = star->slopes / 2, count = LESSER(points, MOST_SAMPLED);
    int picks[2 * MOST_SAMPLED] = {0};
    for (int i = 0; i < count; i++) { /* unevenly, or they might all lie in a few columns */
        int first = i * points / count, span = (i + 1) * points / count - first;
        picks[i] = first + (int)(span * fmod(i * (sqrt(5) - 1) / 2, 1));
        picks[count + i] = points + picks[i];
    }
    if (!rays_pick(&sample->rays, all, picks, 2 * count, error) ||
        !matrix_zeros(&sample->basis, star->basis.rows, 2 * count, error))
        return false;
    for (int row = 0; row < star->basis.rows; row++)
        for (int i = 0; i < 2 * count; i++)
            matrix_row(&sample->basis, row)[i] = matrix_row(&star->basis, row)[picks[i]];
    int whole = (int)matrix_count(&star->basis), part = (int)matrix_count(&sample->basis);
    vector_scale(
        sample->basis.values, part,
        pow(vector_norm(star->basis.values, whole) / vector_norm(sample->basis.values, part), 2));
    return true;
}

/* `spectrum` receives each wave's real and imaginary part. */
static bool model_pair(double *spectrum, struct covariance *covariance,
                       const struct turbulence *turbulence, const struct sample *a,
                       const struct matrix *b_basis, struct ray_bundle b_rays, struct error *error)
{
    int waves = b_basis->rows / 2;
    struct matrix slopes = {0}, half = {0}, dots = {0};
    bool done = resident_zeros(&slopes, b_rays.count, a->rays.count, error) &&
                covariance_add(&slopes, covariance, turbulence, b_rays, a->rays, 0, false, error) &&
                matrix_product(&half, b_basis, AS_IS, &slopes, AS_IS, error) &&
                matrix_zeros(&dots, 1, waves, error);
    for (int of_a = 0; done && of_a < 2; of_a++)
        for (int of_b = 0; of_b < 2; of_b++) {
            struct matrix left = matrix_rows(&a->basis, of_a * waves, waves);
            struct matrix right = matrix_rows(&half, of_b * waves, waves);
            resident_row_dots(dots.values, &left, &right);
            for (int k = 0; k < waves; k++)
                spectrum[2 * k + (of_a != of_b)] += of_b > of_a ? -dots.values[k] : dots.values[k];
        }
    matrix_free(&slopes);
    matrix_free(&half);
    matrix_free(&dots);
    return done;
}

/* Fills a pair's columns of every row. */
static bool model_bins(const struct height_bins *bins, struct covariance *covariance,
                       const struct survey *survey, const struct system_model *model, int pair,
                       struct error *error)
{
    const struct survey_star *a = &survey->stars[survey->pairs[pair].a];
    const struct survey_star *b = &survey->stars[survey->pairs[pair].b];
    struct turbulence part = bins->layers;
    struct sample sample = {0};
    bool done = take_sample(&sample, a,
                            rays_of_sensor(&covariance->rays, &model->sensors[a->sensor]), error);
    part.count = bins->resolved ? 1 : part.count;
    for (int row = 0; done && row < bins->spectra.rows; row++) {
        part.layers[0] = bins->layers.layers[row];
        done = model_pair(matrix_row(&bins->spectra, row) + 2 * (size_t)pair * survey->wave_count,
                          covariance, &part, &sample, &b->basis,
                          rays_of_sensor(&covariance->rays, &model->sensors[b->sensor]), error);
    }
    rays_free(&sample.rays);
    matrix_free(&sample.basis);
    return done;
}

bool heights_begin(struct height_bins *bins, const struct survey *survey,
                   const struct system_model *model, const struct turbulence *prior, bool wanted,
                   struct error *error)
{
    *bins = (struct height_bins){.layers = *prior};
    bins->layers.r0_m = 1;
    if (wanted)
        heights_choose_bins(bins, survey);
    int rows = bins->resolved ? bins->layers.count : 1, size = 2 * survey->wave_count;
    int pairs = bins->resolved ? survey->pair_count : 1;
    struct covariance covariance = {0};
    bool done = covariance_begin(&covariance, model, &bins->layers, 0, 0, error) &&
                matrix_zeros(&bins->spectra, rows, pairs * size, error);
    for (int pair = 0; done && pair < pairs; pair++)
        done = model_bins(bins, &covariance, survey, model, pair, error);
    covariance_free(&covariance);
    return done;
}

/* Of a star's wave, noise included, if the bins had these strengths. */
static double find_power(const struct height_bins *bins, const struct survey *survey,
                         const double *strengths, int star, int wave)
{
    double power = matrix_row(&survey->floors, star)[wave];
    for (int row = 0; row < bins->spectra.rows; row++)
        power += strengths[row] *
                 matrix_row(&bins->spectra, row)[2 * ((size_t)star * survey->wave_count + wave)];
    return power;
}

/* Each value counts by the inverse of its scatter, or the slow, large waves would decide. That
 * comes from `strengths` as they are at first. */
static bool refit(double *strengths, const struct height_bins *bins, const struct survey *survey,
                  double doubtful, struct error *error)
{
    struct matrix shapes = {0}, data = {0};
    bool done = matrix_copy(&shapes, &bins->spectra, error) &&
                matrix_zeros(&data, 1, shapes.columns, error);
    for (int at = 0; done && at < data.columns; at++) {
        int pair = at / 2 / survey->wave_count, wave = at / 2 % survey->wave_count;
        int a = survey->pairs[pair].a, b = survey->pairs[pair].b;
        double weight = sqrt((a == b ? 1 : 2) / (find_power(bins, survey, strengths, a, wave) *
                                                 find_power(bins, survey, strengths, b, wave)));
        double complex value = survey_spectrum(survey, pair, 0)[wave] -
                               (a == b ? matrix_row(&survey->floors, a)[wave] : 0);
        weight = isfinite(weight) ? weight : 0;
        data.values[at] = weight * (at % 2 ? cimag(value) : creal(value));
        for (int row = 0; row < shapes.rows; row++)
            matrix_row(&shapes, row)[at] *= weight;
    }
    done = done && nonnegative_fit_sparingly(strengths, &(double){0}, &shapes, data.values,
                                             doubtful, error);
    matrix_free(&shapes);
    matrix_free(&data);
    return done;
}

bool heights_fit(struct turbulence *found, const struct height_bins *bins,
                 const struct survey *survey, struct error *error)
{
    double strengths[TURBULENCE_MOST_LAYERS] = {pow(survey->lenslet_m, -5.0 / 3)}, total = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (!refit(strengths, bins, survey, DOUBTFUL_FRACTION * total, error))
            return false;
        total = 0;
        for (int row = 0; row < bins->spectra.rows; row++)
            total += strengths[row];
    }
    *found = bins->layers;
    found->r0_m = pow(total, -3.0 / 5);
    for (int row = 0; bins->resolved && row < found->count; row++)
        found->layers[row].fraction = strengths[row] > LEAST_FRACTION * total ? strengths[row] : 0;
    turbulence_normalise(found);
    return true;
}
