/* A section is N = 1 + q (1 - q) (h0 + h1 q) / resonance(q), with q = 1 / z. Its b0 is 1, so a new
 * design needs no new matrix, and it passes a constant unchanged. h0 and h1 give it any complex
 * value at its own frequency, and so make up for the phase of the rest of the loop. */
#include "ao/control/notch.h"

#include <complex.h>
#include <math.h>

/* Each notch is designed for the others as they stand, which settles in a few rounds. */
#define ROUNDS 6

/* A loop with less gain than this is switched off, and its notches with it. */
#define LEAST_GAIN 1e-6

/* N - 1, for a rejection lower by `depth`: 1 / (1 + rest N), or in open loop 1 - rest N. */
static double complex wanted_peak(const struct filter *filter, double complex rest, double depth)
{
    if (cabs(rest) < LEAST_GAIN)
        return 0;
    return (filter->open_loop ? (1 - rest) * (1 - 1 / depth) : (1 + rest) * (depth - 1)) / rest;
}

/* With a gain of 0 the section passes everything. */
static void design_section(struct filter *filter, const struct filter_section *section, int column,
                           double gain)
{
    struct law_notch notch = filter->notches[section->slot - SLOT_NOTCH];
    notch.width_hz = filter_row(filter, section->width)[column];
    double angle = filter_notch_angle(filter, section);
    double depth = pow(10, notch.depth_db / 20);
    /* Feedback widens a resonance by the depth. */
    double radius =
        exp(-M_PI * notch.width_hz / filter->frame_rate_hz / (filter->open_loop ? 1 : depth));
    double a[] = {1, -2 * radius * cos(angle), radius * radius};
    double complex q = cexp(-I * angle);
    double complex rest =
        gain ? filter_delay(filter, angle) * filter_response(filter, section, column, gain, angle)
             : 0;
    double complex h = wanted_peak(filter, rest, depth) * (1 + q * (a[1] + q * a[2])) / q / (1 - q);
    double h1 = cimag(h) / cimag(q), h0 = creal(h) - h1 * creal(q);
    double b[] = {1, a[1] + h0, a[2] + h1 - h0, -h1};
    for (int tap = 0; tap <= NOTCH_ZEROS; tap++)
        filter_row(filter, section->b + tap)[column] = b[tap];
    for (int tap = 0; tap <= NOTCH_POLES; tap++)
        filter_row(filter, section->a + tap)[column] = a[tap];
}

void notch_design(struct filter *filter, int column, double gain)
{
    const struct filter_section *notches[FILTER_SLOTS];
    int count = 0;
    for (int i = 0; i < filter->section_count; i++)
        if (filter->sections[i].slot >= SLOT_NOTCH &&
            filter_row(filter, filter->sections[i].width)[column])
            notches[count++] = &filter->sections[i];
    for (int round = 0; round <= (count > 1 ? ROUNDS : 1); round++)
        for (int i = 0; i < count; i++)
            design_section(filter, notches[i], column, round ? gain : 0);
}
