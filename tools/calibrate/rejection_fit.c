/* The delay, the loop's true gain and the bandwidth that a measured rejection shows. */
#include "ao/control/delay.h"
#include "tools/calibrate/rejection.h"

#define LONGEST_DELAY 200
#define DELAY_STEP 0.01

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

void rejection_fit(struct rejection *rejection)
{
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
