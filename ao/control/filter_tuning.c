/* The part of a filter that depends on the gain and the leak, and its response with them. */
#include "ao/control/delay.h"
#include "ao/control/filter.h"
#include "ao/control/notch.h"

#include <math.h>

static double sum_taps(const struct filter *filter, int first_row, int last, int column)
{
    double sum = 0;
    for (int tap = 0; tap <= last; tap++)
        sum += filter_row(filter, first_row + tap)[column];
    return sum;
}

static double complex polynomial_at(const struct filter *filter, int first_row, int last,
                                    int column, double complex q)
{
    double complex sum = 0;
    for (int tap = last; tap >= 0; tap--)
        sum = sum * q + filter_row(filter, first_row + tap)[column];
    return sum;
}

static double complex section_at(const struct filter *filter, const struct filter_section *section,
                                 int column, double complex q)
{
    return polynomial_at(filter, section->b, section->zeros, column, q) /
           polynomial_at(filter, section->a, section->poles, column, q);
}

static void note_swing(struct filter *filter, const struct filter_section *notch, int column)
{
    double complex q = cexp(-I * filter_notch_angle(filter, notch));
    double complex swing = section_at(filter, notch, column, q) - 1;
    for (const struct filter_section *section = filter->sections; section < notch; section++)
        swing *= section_at(filter, section, column, q);
    filter_row(filter, notch->swing)[column] = creal(swing);
    filter_row(filter, notch->swing + 1)[column] = cimag(swing);
}

static void tune_column(struct filter *filter, int column, double gain, double leak)
{
    const struct filter_section *first = filter->sections, *end = first + filter->section_count;
    if (!filter->has_own_pole)
        filter_row(filter, FILTER_FORGET)[column] = leak;
    for (const struct filter_section *section = first; section < end; section++)
        if (section->slot == SLOT_PROPORTIONAL)
            filter_row(filter, section->b + 1)[column] = -filter->proportional * (1 - leak);
    notch_design(filter, column, gain * filter_row(filter, FILTER_GAINS)[column]);
    for (const struct filter_section *section = first; section < end; section++)
        filter_row(filter, section->steady)[column] =
            section->slot >= SLOT_NOTCH ? 1
                                        : sum_taps(filter, section->b, section->zeros, column) /
                                              sum_taps(filter, section->a, section->poles, column);
    for (const struct filter_section *section = first; filter->open_loop && section < end;
         section++)
        if (section->slot >= SLOT_NOTCH && filter_row(filter, section->width)[column])
            note_swing(filter, section, column);
}

void filter_tune(struct filter *filter, double gain, double leak)
{
    for (int column = 0; column < filter->columns; column++)
        tune_column(filter, column, gain,
                    filter->has_leaks ? filter_row(filter, FILTER_LEAKS)[column] : leak);
}

double complex filter_response(const struct filter *filter, const struct filter_section *left_out,
                               int column, double gain, double angle)
{
    double complex q = cexp(-I * angle);
    double complex response = gain / (1 - filter_pole(filter, column, gain) * q);
    for (int i = 0; i < filter->section_count; i++) {
        const struct filter_section *section = &filter->sections[i];
        if (section != left_out)
            response *= section_at(filter, section, column, q);
    }
    return response;
}

double complex filter_delay(const struct filter *filter, double angle)
{
    return delay_response(filter->delay, angle / (2 * M_PI));
}
