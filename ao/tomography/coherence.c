#include "ao/tomography/coherence.h"

#define LEAST_CYCLES 1.2 /* across the pupil: slower waves went with the tilt and the focus */
#define LEAST_SHARE 0.25 /* of the frames, for a lag to count */
#define FADED 8.0        /* e-folds */

/* Without its noise. */
static double find_signal(const struct survey *survey, int star, int wave)
{
    return creal(survey_spectrum(survey, star, 0)[wave]) - matrix_row(&survey->floors, star)[wave];
}

static bool is_alike(const struct survey *survey, int star)
{
    return survey->stars[star].height_m == survey->stars[0].height_m;
}

/* The spectrum falls as frequency^(-5/3), and by the lenslet's own response. So a wave holds more
 * of the frequencies below its own than of those above. */
static void add_wave(struct coherence *coherence, const struct survey *survey, int wave)
{
    struct place at = survey->waves[wave];
    double square = place_dot(at, at);
    double lowered =
        1 - coherence->bandwidth * (5.0 / 3 / square + 2.0 / 3 * pow(M_PI * survey->lenslet_m, 2));
    int index = coherence->wave_count++;
    matrix_row(&coherence->waves, 0)[index] = lowered * at.x;
    matrix_row(&coherence->waves, 1)[index] = lowered * at.y;
    matrix_row(&coherence->waves, 2)[index] =
        find_signal(survey, 0, wave) / creal(survey_spectrum(survey, 0, 0)[wave]);
}

static bool counts(const struct survey *survey, int wave, double cycles)
{
    double frequency = hypot(survey->waves[wave].x, survey->waves[wave].y);
    return frequency * survey->diameter_m >= LEAST_CYCLES &&
           frequency * survey->lenslet_m <= cycles && find_signal(survey, 0, wave) > 0;
}

/* The mean over the pairs from `first` up to `end`. */
static void add_term(struct coherence *coherence, const struct survey *survey, int first, int end,
                     int lag, double cycles)
{
    struct place a = survey->stars[survey->pairs[first].a].direction;
    struct place b = survey->stars[survey->pairs[first].b].direction;
    double weight = sqrt(survey->lag_frames[lag] / survey->count);
    double *data =
        coherence->data.values + 2 * (size_t)coherence->term_count * coherence->wave_count;
    coherence->terms[coherence->term_count++] =
        (struct coherence_term){place_step(a, -1, b), survey_lags[lag], weight};
    for (int wave = 0, index = 0; wave < survey->wave_count; wave++) {
        if (!counts(survey, wave, cycles))
            continue;
        double complex sum = 0;
        double signal = 0;
        for (int pair = first; pair < end; pair++)
            if (is_alike(survey, survey->pairs[pair].a)) {
                sum += survey_spectrum(survey, pair, lag)[wave];
                signal += sqrt(fmax(find_signal(survey, survey->pairs[pair].a, wave), 0) *
                               fmax(find_signal(survey, survey->pairs[pair].b, wave), 0));
            }
        sum *= signal > 0 ? weight * matrix_row(&coherence->waves, 2)[index] / signal : 0;
        *data++ = creal(sum);
        *data++ = cimag(sum);
        index++;
    }
}

bool coherence_make(struct coherence *coherence, const struct survey *survey, bool between,
                    int lags, double cycles, struct error *error)
{
    *coherence = (struct coherence){.bandwidth = survey_bandwidth(survey),
                                    .star_height_m = survey->stars[0].height_m};
    if (!matrix_zeros(&coherence->waves, 3, survey->wave_count, error) ||
        !matrix_zeros(&coherence->data, 1, 2 * survey->pair_count * lags * survey->wave_count,
                      error))
        return false;
    for (int wave = 0; wave < survey->wave_count; wave++)
        if (counts(survey, wave, cycles))
            add_wave(coherence, survey, wave);
    for (int lag = 0; lag < lags && survey->lag_frames[lag] > LEAST_SHARE * survey->count; lag++) {
        if (!between && lag > 0) /* within a frame, the noise is there too */
            add_term(coherence, survey, 0, survey->star_count, lag, cycles);
        for (int pair = survey->star_count; between && pair < survey->pair_count; pair++)
            if (is_alike(survey, survey->pairs[pair].a) && is_alike(survey, survey->pairs[pair].b))
                add_term(coherence, survey, pair, pair + 1, lag, cycles);
    }
    coherence->data.columns = 2 * coherence->term_count * coherence->wave_count;
    return true;
}

void coherence_free(struct coherence *coherence)
{
    matrix_free(&coherence->waves);
    matrix_free(&coherence->data);
}

void coherence_of_layer(double *values, const struct coherence *coherence,
                        const struct turbulence_layer *layer)
{
    const double *xs = matrix_row(&coherence->waves, 0), *ys = matrix_row(&coherence->waves, 1);
    const double *weights = matrix_row(&coherence->waves, 2);
    double turn = 2 * M_PI / fmax(turbulence_cone(layer->height_m, coherence->star_height_m), 0.1);
    for (const struct coherence_term *term = coherence->terms;
         term < coherence->terms + coherence->term_count; term++) {
        double x = turn * (layer->wind.x * term->lag - layer->height_m * term->apart.x);
        double y = turn * (layer->wind.y * term->lag - layer->height_m * term->apart.y);
        double parted = 0.5 * coherence->bandwidth * (x * x + y * y);
        double blur = 0.5 * pow(turn * layer->spread * term->lag, 2);
        for (int k = 0; k < coherence->wave_count; k++) {
            double lost = parted + blur * (xs[k] * xs[k] + ys[k] * ys[k]);
            float phase = (float)(xs[k] * x + ys[k] * y);
            double size = lost < FADED ? term->weight * weights[k] * expf((float)-lost) : 0;
            *values++ = size ? size * cosf(phase) : 0;
            *values++ = size ? -size * sinf(phase) : 0;
        }
    }
}
