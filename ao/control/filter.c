/* From a law's spec to the table of its filter. */
#include "ao/control/filter.h"

#include "ao/control/delay.h"
#include "ao/control/notch.h"
#include "ao/control/poles.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A mode's input is had by dividing the product by b0, which magnifies its rounding. */
#define LEAST_B0 1e-3

/* One column of the sections that the user gave as coefficients. */
struct raw {
    int count;
    int taps[LAW_MAX_SECTIONS + 1];
    double b[LAW_MAX_SECTIONS + 1][LAW_MAX_TAPS], a[LAW_MAX_SECTIONS + 1][LAW_MAX_TAPS];
};

static int typed_taps(const struct law_spec *spec)
{
    return GREATER(spec->numerator.taps, spec->denominator.taps);
}

static void add_section(struct filter *filter, int slot, int zeros, int poles)
{
    int b = filter->rows, a = b + zeros + 1, steady = a + poles + 1;
    filter->sections[filter->section_count++] = (struct filter_section){
        slot, zeros, poles, b, a, steady, .width = steady + 1, .swing = steady + 2};
    filter->rows = steady + (slot >= SLOT_NOTCH ? 4 : 1);
}

static void lay_out(struct filter *filter, const struct law_spec *spec)
{
    for (int i = 0; i < spec->filter.sections; i++)
        add_section(filter, SLOT_FILE + i, spec->filter.taps - 1, spec->filter.taps - 1);
    if (typed_taps(spec))
        add_section(filter, SLOT_TYPED, typed_taps(spec) - 1, typed_taps(spec) - 1);
    filter->has_own_pole = law_has_own_pole(spec);
    if (spec->proportional != 0)
        add_section(filter, SLOT_PROPORTIONAL, 1, 0);
    if (spec->lead_zero_hz != 0)
        add_section(filter, SLOT_LEAD, 1, 1);
    for (int i = 0; i < spec->notch_count; i++)
        add_section(filter, SLOT_NOTCH + i, NOTCH_ZEROS, NOTCH_POLES);
    for (int row = 0; row < spec->vibrations.rows; row++) {
        struct law_notch *notch = &filter->notches[SLOT_VIBRATION - SLOT_NOTCH + row];
        *notch = law_vibration_notch(spec, row, 0);
        if (notch->frequency_hz)
            add_section(filter, SLOT_VIBRATION + row, NOTCH_ZEROS, NOTCH_POLES);
    }
}

static bool read_file_section(struct raw *raw, const struct law_filter *file, int column,
                              struct error *error)
{
    int index = raw->count++, taps = raw->taps[index] = file->taps;
    size_t row = (size_t)(file->count > 1 ? column : 0) * file->sections + index;
    double *b = raw->b[index], *a = raw->a[index], largest = 0;
    for (int i = 0; i < taps; i++) {
        b[i] = file->values[row * 2 * taps + i];
        a[i] = file->values[row * 2 * taps + taps + i];
        largest = fmax(largest, fabs(b[i]));
    }
    if (a[0] != 1)
        return error_input(error,
                           "a0, which is value %d of the row, is %g and not 1; a row is the "
                           "numerator, then the denominator, of equal length",
                           taps, a[0]);
    return file->count == 1 || fabs(b[0]) >= LEAST_B0 * largest ||
           error_input(error, "b0 is %g; in a filter for each mode it must be at least %g", b[0],
                       LEAST_B0 * largest);
}

static bool read_typed_section(struct raw *raw, const struct law_spec *spec, struct error *error)
{
    const struct law_polynomial *b = &spec->numerator, *a = &spec->denominator;
    int index = raw->count++;
    double a0 = a->taps ? a->values[0] : 1;
    raw->taps[index] = typed_taps(spec);
    for (int i = 0; i < raw->taps[index]; i++) {
        raw->b[index][i] = (i < b->taps ? b->values[i] : i == 0) / a0;
        raw->a[index][i] = (i < a->taps ? a->values[i] : i == 0) / a0;
        if (!isfinite((float)raw->b[index][i]) || !isfinite((float)raw->a[index][i]))
            return error_input(error, "the coefficients cannot be divided by a0, which is %g", a0);
    }
    return true;
}

static bool read_column(struct raw *raw, const struct law_spec *spec, int column,
                        struct slow_pole *slowest, const char **key, struct error *error)
{
    bool integrates = spec->kind == LAW_IIR;
    *key = "control.filter";
    for (int i = 0; i < spec->filter.sections; i++)
        if (!read_file_section(raw, &spec->filter, column, error) ||
            !poles_check(raw->a[i], raw->taps[i], i, integrates, slowest, error))
            return law_filters_each_mode(spec)
                       ? error_prefix(error, "mode %d, section %d (counting from 0): ", column, i)
                       : error_prefix(error, "section %d (counting from 0): ", i);
    *key = "control.denominator";
    int last = raw->count;
    return !typed_taps(spec) ||
           (read_typed_section(raw, spec, error) &&
            poles_check(raw->a[last], raw->taps[last], last, integrates, slowest, error));
}

static void store(const struct filter *filter, int first_row, int column, const double *values,
                  int count)
{
    for (int i = 0; i < count; i++)
        filter_row(filter, first_row + i)[column] = values[i];
}

static bool fill_raw(struct filter *filter, const struct law_spec *spec, int column,
                     const char **key, struct error *error)
{
    struct raw raw = {0};
    struct slow_pole slowest = {0};
    if (!read_column(&raw, spec, column, &slowest, key, error))
        return false;
    if (filter->has_own_pole && slowest.value > 0)
        poles_take_out(raw.a[slowest.section], raw.taps[slowest.section], slowest.value);
    double folded = 1;
    for (int i = 0; i < raw.count; i++) {
        store(filter, filter->sections[i].b, column, raw.b[i], raw.taps[i]);
        store(filter, filter->sections[i].a, column, raw.a[i], raw.taps[i]);
        folded *= law_filters_each_mode(spec) && i < spec->filter.sections ? raw.b[i][0] : 1;
    }
    filter_row(filter, FILTER_FORGET)[column] = 1 - slowest.value;
    filter_row(filter, FILTER_FOLDED)[column] = folded;
    return true;
}

static double notch_width(const struct law_spec *spec, int slot, int column)
{
    return slot < SLOT_NOTCH + spec->notch_count
               ? spec->notches[slot - SLOT_NOTCH].width_hz
               : law_vibration_notch(spec, slot - SLOT_VIBRATION, column).width_hz;
}

/* The rest of a PI section and of a notch is filter_tune()'s. */
static void fill_built_in(const struct filter *filter, const struct filter_section *section,
                          const struct law_spec *spec, int column)
{
    double b[2] = {1}, a[2] = {1};
    if (section->slot == SLOT_PROPORTIONAL)
        b[0] += spec->proportional;
    if (section->slot == SLOT_LEAD) {
        double zero = exp(-2 * M_PI * spec->lead_zero_hz / spec->frame_rate_hz);
        double pole = exp(-2 * M_PI * spec->lead_pole_hz / spec->frame_rate_hz);
        b[0] = (1 - pole) / (1 - zero);
        b[1] = -zero * b[0];
        a[1] = -pole;
    }
    if (section->slot >= SLOT_NOTCH)
        filter_row(filter, section->width)[column] = notch_width(spec, section->slot, column);
    store(filter, section->b, column, b, 2);
    store(filter, section->a, column, a, LESSER(section->poles + 1, 2));
}

/* Padding, and the pole that was taken out, would each cost a pass over the lanes. */
static int last_tap(const struct filter *filter, int first_row, int tap)
{
    for (; tap > 0; tap--)
        for (int column = 0; column < filter->columns; column++)
            if (filter_row(filter, first_row + tap)[column] != 0)
                return tap;
    return 0;
}

static void complete_section(struct filter *filter, struct filter_section *section,
                             const struct law_spec *spec)
{
    if (section->slot <= SLOT_TYPED) {
        section->zeros = last_tap(filter, section->b, section->zeros);
        section->poles = last_tap(filter, section->a, section->poles);
    } else {
        for (int column = 0; column < filter->columns; column++)
            fill_built_in(filter, section, spec, column);
    }
    if (section->slot >= SLOT_TYPED || !law_filters_each_mode(spec))
        filter->direct *= filter_row(filter, section->b)[0];
}

bool filter_create(struct filter *filter, const struct law_spec *spec, const char **key,
                   struct error *error)
{
    bool open_loop = spec->kind == LAW_POL;
    bool each = law_filters_each_mode(spec) || law_leaks_each_mode(spec) ||
                spec->vibrations.values || (open_loop && spec->mode_gains && spec->notch_count);
    *filter = (struct filter){.columns = each ? spec->mode_count : 1,
                              .rows = FILTER_FIRST_FREE_ROW,
                              .direct = 1,
                              .open_loop = open_loop,
                              .has_leaks = law_leaks_each_mode(spec),
                              .proportional = spec->proportional,
                              .frame_rate_hz = law_rate(spec),
                              .delay = open_loop ? delay_of_loop(spec->delay) : spec->delay};
    memcpy(filter->notches, spec->notches, sizeof filter->notches);
    lay_out(filter, spec);
    filter->table = calloc((size_t)filter->rows * filter->columns, sizeof(double));
    if (!filter->table)
        return error_no_memory(error);
    for (int column = 0; column < filter->columns; column++) {
        filter_row(filter, FILTER_GAINS)[column] =
            each && spec->mode_gains ? spec->mode_gains[column] : 1;
        filter_row(filter, FILTER_LEAKS)[column] = filter->has_leaks ? spec->mode_leaks[column] : 0;
        if (!fill_raw(filter, spec, column, key, error))
            return false;
    }
    for (int i = 0; i < filter->section_count; i++)
        complete_section(filter, &filter->sections[i], spec);
    return true;
}

bool filter_copy(struct filter *copy, const struct filter *filter, filter_allocator *allocate,
                 struct error *error)
{
    size_t count = (size_t)filter->rows * filter->columns;
    *copy = *filter;
    copy->table = allocate(count, sizeof(double));
    return copy->table ? memcpy(copy->table, filter->table, count * sizeof(double)) != NULL
                       : error_no_memory(error);
}

void filter_free(struct filter *filter)
{
    free(filter->table);
}
