#include "ao/tomography/survey.h"

#include "ao/linalg/vector.h"
#include "ao/reconstruct/lasers.h"
#include "ao/tomography/rays.h"

#include <stdlib.h>
#include <string.h>

#define COARSEST 1.5 /* times the finest lenslet: another sensor shows too few of the waves */
#define FEWEST_WAVES 16
#define MOST_WAVES 600
#define WAVES_TO_A_POINT 1.1
#define FINEST 0.7 /* cycles to a lenslet: aliased waves tell a layer from its two neighbours */
#define CHUNK 128  /* frames at a time */
#define MOST_TERMS 1000     /* of a mean over frames; neighbours are much alike */
#define NOISE_FRAMES 1000   /* in which the noise's sums fade e-fold */
#define THIRD_DIFFERENCE 20 /* its variance, for white noise of 1 */

const int survey_lags[SURVEY_LAGS] = {0,  1,  2,  4,  6,   8,   12,  16, 24,
                                      32, 48, 64, 96, 128, 192, 256, 384};

/* A sunflower's seeds over half the plane, so that no shift looks like another. */
static void choose_waves(struct survey *survey)
{
    double least = 0.5 / survey->diameter_m, most = FINEST / survey->lenslet_m;
    for (int i = 0; i < survey->wave_count; i++) {
        double share = (i + 0.5) / survey->wave_count, angle = M_PI * i * (sqrt(5) - 1) / 2;
        double radius = sqrt(least * least + share * (most * most - least * least));
        survey->waves[i] = (struct place){radius * cos(angle), radius * sin(angle)};
    }
}

double survey_bandwidth(const struct survey *survey)
{
    return 3 / pow(M_PI * survey->diameter_m, 2); /* of the taper 1 - r^2 */
}

/* The gradient along each wave, under a taper. Tilt and focus are left out, since lasers, vibration
 * and the telescope have their own. */
static bool make_basis(struct survey_star *star, const struct survey *survey,
                       const struct model_sensor *sensor, struct error *error)
{
    int waves = survey->wave_count, points = sensor->points;
    double scale = rays_slope_scale(sensor);
    struct matrix left_out = {0};
    bool done = matrix_zeros(&star->basis, 2 * waves, 2 * points, error) &&
                matrix_zeros(&left_out, 0, 2 * points, error) &&
                lasers_add_patterns(&left_out, 0, sensor->pixels, points, true, error);
    for (int k = 0; done && k < waves; k++) {
        struct place wave = survey->waves[k], along = model_slopes_of_gradient(sensor, wave);
        double *real = matrix_row(&star->basis, k),
               *imaginary = matrix_row(&star->basis, waves + k);
        for (int i = 0; i < points; i++) {
            struct place at = model_point(sensor, i);
            double taper = fmax(1 - 4 * place_dot(at, at) / pow(survey->diameter_m, 2), 0);
            double complex value = taper / (points * scale * hypot(along.x, along.y)) *
                                   cexp(-2 * M_PI * I * place_dot(wave, at));
            real[i] = along.x * creal(value), real[points + i] = along.y * creal(value);
            imaginary[i] = along.x * cimag(value), imaginary[points + i] = along.y * cimag(value);
        }
    }
    done = done && matrix_remove(&star->basis, AS_IS, &left_out, error);
    matrix_free(&left_out);
    return done;
}

static bool add_stars(struct survey *survey, const struct system_model *model, struct error *error)
{
    for (int i = 0; i < model->sensor_count; i++) {
        int index = (model->main_sensor + i) % model->sensor_count;
        const struct model_sensor *sensor = &model->sensors[index];
        if (!sensor->gain || model_point_width(sensor) > COARSEST * survey->lenslet_m)
            continue;
        struct survey_star *star = &survey->stars[survey->star_count++];
        *star = (struct survey_star){index, sensor->first_slope, 2 * sensor->points, sensor->star,
                                     .height_m = sensor->height_m};
        if (!make_basis(star, survey, sensor, error))
            return false;
    }
    for (int apart = 0; apart < survey->star_count; apart++)
        for (int a = 0; a + apart < survey->star_count; a++, survey->pair_count++) {
            survey->pairs[survey->pair_count].a = a;
            survey->pairs[survey->pair_count].b = a + apart;
        }
    return true;
}

bool survey_begin(struct survey *survey, const struct system_model *model, struct error *error)
{
    const struct model_sensor *finest = &model->sensors[model->main_sensor];
    size_t waves = (size_t)fmin(fmax(WAVES_TO_A_POINT * finest->points, FEWEST_WAVES), MOST_WAVES);
    *survey = (struct survey){.wave_count = (int)waves,
                              .slope_count = model->slopes,
                              .waves = calloc(waves, sizeof(struct place)),
                              .diameter_m = model->diameter_m,
                              .lenslet_m = model_point_width(finest)};
    if (!survey->waves)
        return error_no_memory(error);
    choose_waves(survey);
    if (!rays_check_sensors(model, error) || !add_stars(survey, model, error))
        return false;
    survey->amplitudes = calloc(2 * waves * survey->star_count * SURVEY_FRAMES + 1, sizeof(float));
    survey->runs = calloc(SURVEY_FRAMES, sizeof(int));
    survey->spectra = calloc(waves * SURVEY_LAGS * survey->pair_count + 1, sizeof(double complex));
    return ((survey->amplitudes && survey->runs && survey->spectra) || error_no_memory(error)) &&
           matrix_zeros(&survey->recent, 3, model->slopes, error) &&
           matrix_zeros(&survey->sums, 2, model->slopes, error) &&
           matrix_zeros(&survey->noise, 1, model->slopes, error) &&
           matrix_zeros(&survey->floors, survey->star_count, (int)waves, error);
}

void survey_free(struct survey *survey)
{
    for (int i = 0; i < survey->star_count; i++)
        matrix_free(&survey->stars[i].basis);
    free(survey->waves);
    free(survey->amplitudes);
    free(survey->runs);
    free(survey->spectra);
    matrix_free(&survey->recent);
    matrix_free(&survey->sums);
    matrix_free(&survey->noise);
    matrix_free(&survey->floors);
    *survey = (struct survey){0};
}

/* Age 0 is the newest. */
static int row_at(const struct survey *survey, int age)
{
    return (survey->next - 1 - age + 2 * SURVEY_FRAMES) % SURVEY_FRAMES;
}

static float *amplitudes_at(const struct survey *survey, int age, int star)
{
    return survey->amplitudes +
           ((size_t)row_at(survey, age) * survey->star_count + star) * 2 * survey->wave_count;
}

/* Turns what the sensors saw of the command into the open-loop slopes. Turbulence is smooth from
 * frame to frame, so little but noise is left in their third difference. */
static void add_frame(struct survey *survey, float *open, const float *slopes, bool follows)
{
    int run = follows && survey->count ? survey->runs[row_at(survey, 0)] + 1 : 0;
    survey->runs[survey->next] = LESSER(run, SURVEY_FRAMES);
    survey->next = (survey->next + 1) % SURVEY_FRAMES;
    survey->count = LESSER(survey->count + 1, SURVEY_FRAMES);
    double kept = 1 - 1.0 / NOISE_FRAMES, *squares = survey->sums.values;
    double *zeros = matrix_row(&survey->sums, 1);
    for (int i = 0; i < survey->slope_count; i++) {
        double value = open[i] = isfinite(slopes[i]) ? slopes[i] - open[i] : 0;
        for (int order = 0; order < 3; order++) {
            double before = matrix_row(&survey->recent, order)[i];
            matrix_row(&survey->recent, order)[i] = value;
            value -= before;
        }
        squares[i] = kept * squares[i] + (run >= 3) * value * value;
        zeros[i] = kept * zeros[i] + (slopes[i] == 0);
    }
    survey->differences = kept * survey->differences + (run >= 3);
    survey->frames = kept * survey->frames + 1;
}

/* Of the newest `count` frames. */
static bool add_waves(const struct survey *survey, int index, const float *open, int count,
                      struct error *error)
{
    const struct survey_star *star = &survey->stars[index];
    struct matrix slopes = {0}, waves = {0};
    bool done = matrix_zeros(&slopes, count, star->slopes, error);
    for (int row = 0; done && row < count; row++)
        for (int i = 0; i < star->slopes; i++)
            matrix_row(&slopes, row)[i] =
                open[(size_t)row * survey->slope_count + star->first_slope + i];
    done = done && matrix_product(&waves, &slopes, AS_IS, &star->basis, TRANSPOSED, error);
    for (int row = 0; done && row < count; row++) {
        struct matrix one = matrix_rows(&waves, row, 1);
        matrix_to_floats(amplitudes_at(survey, count - 1 - row, index), &one, AS_IS);
    }
    matrix_free(&slopes);
    matrix_free(&waves);
    return done;
}

bool survey_add(struct survey *survey, const struct frames *frames, const struct array *interaction,
                struct error *error)
{
    size_t slopes = survey->slope_count, actuators = frames->actuators;
    float *open = malloc((size_t)frames->fresh * slopes * sizeof *open + 1);
    if (!open)
        return error_no_memory(error);
    int first = frames->count - frames->fresh;
    matrix_float_product(
        open, (struct float_factor){frames->seen + first * actuators, (int)actuators, AS_IS},
        (struct float_factor){interaction->values, (int)actuators, TRANSPOSED}, frames->fresh,
        (int)actuators, (int)slopes);
    bool done = true;
    for (int row = 0; done && row < frames->fresh; row += CHUNK) {
        int count = LESSER(CHUNK, frames->fresh - row);
        for (int i = row; i < row + count; i++) /* rows may have been lost before the very first */
            add_frame(survey, open + i * slopes, frames->slopes + (first + i) * slopes,
                      first + i > 0 && frames->follows[first + i]);
        for (int star = 0; done && star < survey->star_count; star++)
            done = add_waves(survey, star, open + row * slopes, count, error);
    }
    free(open);
    return done;
}

/* A box without light gives exactly 0. So does every box of a still bench without noise. */
static void find_noise(const struct survey *survey)
{
    const double *zeros = matrix_row(&survey->sums, 1);
    double *noise = survey->noise.values;
    int dark = 0;
    for (int i = 0; i < survey->slope_count; i++) {
        noise[i] = survey->sums.values[i] / (THIRD_DIFFERENCE * fmax(survey->differences, 1));
        dark += zeros[i] > survey->frames / 2;
    }
    for (int index = 0; index < survey->star_count; index++) {
        const struct survey_star *star = &survey->stars[index];
        for (int k = 0; k < survey->wave_count; k++) {
            const double *real = matrix_row(&star->basis, k);
            const double *imaginary = matrix_row(&star->basis, survey->wave_count + k);
            double power = 0;
            for (int i = 0; i < star->slopes; i++)
                power += noise[star->first_slope + i] *
                         (real[i] * real[i] + imaginary[i] * imaginary[i]);
            matrix_row(&survey->floors, index)[k] = power;
        }
    }
    for (int i = 0; 2 * dark < survey->slope_count && i < survey->slope_count; i++)
        noise[i] = zeros[i] > survey->frames / 2 ? INFINITY : noise[i];
}

VECTORISED static void add_products(float *restrict sums, const float *a, const float *b, int waves)
{
    for (int k = 0; k < waves; k++) {
        sums[k] += a[k] * b[k] + a[waves + k] * b[waves + k];
        sums[waves + k] += a[waves + k] * b[k] - a[k] * b[waves + k];
    }
}

static void find_spectrum(struct survey *survey, int pair, int index)
{
    int lag = survey_lags[index], waves = survey->wave_count, terms = 0;
    int stride = DIVIDE_UP(GREATER(survey->count, 1), MOST_TERMS);
    float sums[2 * MOST_WAVES] = {0};
    for (int age = 0; age + lag < survey->count; age += stride)
        if (survey->runs[row_at(survey, age)] >= lag) {
            add_products(sums, amplitudes_at(survey, age, survey->pairs[pair].a),
                         amplitudes_at(survey, age + lag, survey->pairs[pair].b), waves);
            terms++;
        }
    for (int k = 0; k < waves; k++)
        survey_spectrum(survey, pair, index)[k] =
            (sums[k] + I * sums[waves + k]) / GREATER(terms, 1);
    survey->lag_frames[index] = terms * stride;
}

void survey_finish(struct survey *survey)
{
    find_noise(survey);
    for (int pair = 0; pair < survey->pair_count; pair++)
        for (int lag = 0; lag < SURVEY_LAGS; lag++)
            find_spectrum(survey, pair, lag);
}
