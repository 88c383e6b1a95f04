#include "ao/estimate/rejection.h"

#include "ao/control/delay.h"
#include "base/core/common.h"
#include "base/core/random.h"

#define MOST_BOOST 8 /* of a sine that the loop will mostly take away */
#define USUAL_DELAY 2
#define SEED 6
#define LONGEST_DELAY 200
#define DELAY_STEP 0.01
#define MOST_UNEXPLAINED 0.1
#define WORST_GAIN_ERROR 0.1
#define WORST_DELAY_ERROR 0.25 /* frames, or a tenth of a long delay */

int rejection_make_shape(float *shape, const struct array *modes, size_t first, size_t end)
{
    size_t actuators = modes->shape[0], largest = 0;
    for (size_t i = 0; i < actuators; i++) {
        for (size_t column = first; column < end; column++)
            shape[i] += modes->values[i * modes->shape[1] + column];
        largest = fabsf(shape[i]) > fabsf(shape[largest]) ? i : largest;
    }
    float peak = fabsf(shape[largest]);
    if (peak == 0)
        return -1;
    for (size_t i = 0; i < actuators; i++)
        shape[i] /= peak;
    return (int)largest;
}

double rejection_along_shape(const float *shape, const float *command, size_t actuators)
{
    double product = 0, square = 0;
    for (size_t i = 0; i < actuators; i++) {
        product += (double)shape[i] * command[i];
        square += (double)shape[i] * shape[i];
    }
    return product / square;
}

/* Whole cycles in the period, evenly spread on a logarithmic axis. */
void rejection_choose_tones(struct rejection *rejection, int period)
{
    int highest = period / 2 - 1;
    for (int i = 0, cycles = 0; i < REJECTION_TONES && cycles < highest; i++) {
        int even = (int)lround(pow(highest, (double)i / (REJECTION_TONES - 1)));
        cycles = GREATER(cycles + 1, even);
        rejection->tones[rejection->tone_count++].frequency = (double)cycles / period;
    }
    for (int i = 0; i < REJECTION_POINTS; i++)
        rejection->curve[i].frequency = 0.5 * pow(1.6 / period, 1 - i / (REJECTION_POINTS - 1.0));
}

/* Sized so that what the loop leaves is even, and has the amplitude as its rms. Sines alone begin
 * and end at 0, so the loop gets no kick. */
void rejection_make_wave(const struct rejection *rejection, double amplitude, float *wave,
                         int period)
{
    double delay = rejection->stated_delay < 0 ? USUAL_DELAY : rejection->stated_delay;
    struct random random = {SEED};
    for (int i = 0; i < rejection->tone_count; i++) {
        const struct tone *tone = &rejection->tones[i];
        double left = cabs(rejection_of(tone, delay_response(delay, tone->frequency)));
        double size = amplitude * sqrt(2.0 / rejection->tone_count) * fmin(1 / left, MOST_BOOST);
        size *= random_below(&random, 2) ? 1 : -1;
        for (int step = 0; step < period; step++)
            wave[step] += (float)(size * sin(2 * M_PI * tone->frequency * step));
    }
}

static void measure_tones(struct rejection *rejection, const float *wave,
                          const struct running_stats *echoes, int period)
{
    for (int i = 0; i < rejection->tone_count; i++) {
        struct tone *tone = &rejection->tones[i];
        double complex sent = 0, asked = 0;
        for (int step = 0; step < period; step++) {
            double complex phasor = delay_response(step, tone->frequency);
            sent += echoes[step].mean * phasor;
            asked += wave[step] * phasor;
        }
        tone->measured = sent / asked;
    }
}

double complex rejection_in_theory(const struct rejection *rejection, const struct tone *tone)
{
    return rejection_of(tone, delay_response(rejection->stated_delay, tone->frequency));
}

double complex rejection_as_fitted(const struct rejection *rejection, const struct tone *tone)
{
    return rejection_of(tone,
                        rejection->loop_gain * delay_response(rejection->delay, tone->frequency));
}

/* R (1 + gain D C) = 1 is linear in the gain, and its misfit is R's relative error. */
static double misfit_at(const struct rejection *rejection, double delay, double *gain)
{
    double product = 0, square = 0, left = 0;
    for (const struct tone *tone = rejection->tones;
         tone < rejection->tones + rejection->tone_count; tone++) {
        double complex term = tone->measured * tone->law * delay_response(delay, tone->frequency);
        product += creal(conj(term) * (1 - tone->measured));
        square += pow(cabs(term), 2);
        left += pow(cabs(1 - tone->measured), 2);
    }
    *gain = square ? fmax(product / square, 0) : 0;
    return left - *gain * product;
}

static void fit_plant(struct rejection *rejection)
{
    /* Longer ones would look the same as shorter ones. */
    double least = INFINITY, longest = fmin(LONGEST_DELAY, 0.5 / rejection->tones[0].frequency);
    for (int step = 0; step <= longest / DELAY_STEP; step++) {
        double gain, misfit = misfit_at(rejection, step * DELAY_STEP, &gain);
        if (misfit >= least)
            continue;
        least = misfit;
        rejection->delay = step * DELAY_STEP;
        rejection->loop_gain = gain;
    }
}

static void find_errors(struct rejection *rejection)
{
    double gain, misfit = fmax(misfit_at(rejection, rejection->delay, &gain), 0);
    double square = 0, turning = 0, left = 0;
    for (const struct tone *tone = rejection->tones;
         tone < rejection->tones + rejection->tone_count; tone++) {
        double power = pow(gain * cabs(tone->measured * tone->law), 2);
        square += power;
        turning += power * pow(2 * M_PI * tone->frequency, 2);
        left += pow(cabs(1 - tone->measured), 2);
    }
    double variance = misfit / (2 * rejection->tone_count - 2);
    rejection->gain_error = sqrt(variance / square);
    rejection->delay_error = sqrt(variance / turning);
    rejection->unexplained = misfit / left;
}

/* From the fitted curve, since the tones are too far apart to show either. */
static void find_bandwidth(struct rejection *rejection)
{
    double before = NAN;
    rejection->bandwidth = NAN;
    for (int i = 0; i < REJECTION_POINTS; i++) {
        const struct tone *point = &rejection->curve[i];
        double size = cabs(rejection_as_fitted(rejection, point));
        if (isnan(rejection->bandwidth) && before < 1 && size >= 1)
            rejection->bandwidth = point->frequency - (point->frequency - point[-1].frequency) *
                                                          (size - 1) / (size - before);
        rejection->peak = fmax(rejection->peak, size);
        before = size;
    }
}

void rejection_fit(struct rejection *rejection, const float *wave,
                   const struct running_stats *echoes, int period)
{
    measure_tones(rejection, wave, echoes, period);
    fit_plant(rejection);
    find_errors(rejection);
    if (rejection->stated_delay < 0)
        rejection->stated_delay = rejection->delay;
    find_bandwidth(rejection);
    double squares = 0;
    for (int i = 0; i < rejection->tone_count; i++) {
        const struct tone *tone = &rejection->tones[i];
        double off = fabs(cabs(tone->measured / rejection_in_theory(rejection, tone)) - 1);
        squares += off * off;
        rejection->worst = fmax(rejection->worst, off);
    }
    rejection->error = sqrt(squares / rejection->tone_count);
}

bool rejection_is_sound(const struct rejection *rejection)
{
    return rejection->unexplained <= MOST_UNEXPLAINED &&
           rejection->gain_error <= WORST_GAIN_ERROR &&
           rejection->delay_error <= fmax(WORST_DELAY_ERROR, rejection->delay / 10);
}
