#include "ao/control/cascade.h"

#include "base/core/common.h"

#include <stdlib.h>
#include <string.h>

/* After more missed frames than this, a resonator's phase is not worth the time to keep. */
#define LONGEST_COAST 8
#define RUN_LANES 8
#define LEAST_SWING 1e-6 /* with less, a resonator knows nothing of its line */

bool cascade_create(struct cascade *cascade, const struct filter *filter, int lanes,
                    filter_allocator *allocate, struct error *error)
{
    int sections = filter->section_count;
    size_t stride = ROUND_UP((size_t)lanes, CACHE_LINE / sizeof(double)), rows = 1 + sections;
    *cascade = (struct cascade){.lanes = lanes, .node_count = sections + 1, .stride = stride};
    for (int i = 0; i <= sections; i++) {
        int poles = i > 0 ? filter->sections[i - 1].poles : 0;
        int zeros = i < sections ? filter->sections[i].zeros : 0;
        cascade->nodes[i].slot = i > 0 ? filter->sections[i - 1].slot : FILTER_SLOTS;
        cascade->nodes[i].depth = GREATER(GREATER(poles, zeros), 1);
        rows += cascade->nodes[i].depth;
    }
    cascade->count = rows * stride;
    cascade->unprompted = allocate(cascade->count, sizeof(double));
    if (!cascade->unprompted)
        return error_no_memory(error);
    cascade->owed = cascade->unprompted + stride;
    double *next = cascade->owed + sections * stride;
    for (int i = 0; i <= sections; next += cascade->nodes[i++].depth * stride)
        cascade->nodes[i].rows = next;
    return true;
}

void cascade_free(struct cascade *cascade)
{
    free(cascade->unprompted);
}

void cascade_empty(struct cascade *cascade)
{
    memset(cascade->unprompted, 0, cascade->count * sizeof(double));
}

/* Age 0 is the newest. Beyond the oldest, it is the oldest again. */
static double *past(const struct cascade *cascade, int index, int age)
{
    const struct cascade_node *node = &cascade->nodes[index];
    int row = node->newest + LESSER(age, node->depth - 1);
    return node->rows + (row < node->depth ? row : row - node->depth) * cascade->stride;
}

/* Returns the row for the signal's next value, in place of its oldest. */
static double *push(struct cascade *cascade, int index)
{
    struct cascade_node *node = &cascade->nodes[index];
    node->newest = (node->newest ? node->newest : node->depth) - 1;
    return past(cascade, index, 0);
}

/* result = base + sign * factors * values, where a NULL base is 0. It may work in place. */
VECTORISED static void multiply_add(double *result, const double *base, double sign,
                                    const double *factors, int columns, const double *values,
                                    int lanes)
{
    double factor = sign * factors[0];
    if (columns == 1 && base)
        for (int i = 0; i < lanes; i++)
            result[i] = base[i] + factor * values[i];
    else if (columns == 1)
        for (int i = 0; i < lanes; i++)
            result[i] = factor * values[i];
    else if (base)
        for (int i = 0; i < lanes; i++)
            result[i] = base[i] + sign * factors[i] * values[i];
    else
        for (int i = 0; i < lanes; i++)
            result[i] = sign * factors[i] * values[i];
}

/* Adds the past of a notch's input to that of its output, or takes it off. */
static void add_input(struct cascade *cascade, int index, double sign)
{
    for (int age = 0; age < cascade->nodes[index].depth; age++)
        multiply_add(past(cascade, index, age), past(cascade, index, age), sign, &(double){1}, 1,
                     past(cascade, index - 1, age), cascade->lanes);
}

/* Gives the line in a resonator's past, which this node holds, the size and phase of its new
 * design. */
static void retune(struct cascade *cascade, int index, const struct filter *filter,
                   const struct filter *before, const struct filter_section *was)
{
    const struct filter_section *notch = &filter->sections[index - 1];
    double complex q = cexp(-I * filter_notch_angle(filter, notch));
    double *newest = past(cascade, index, 0), *older = past(cascade, index, 1);
    for (int i = 0; i < cascade->lanes; i++) {
        double complex old_swing = filter_swing(before, was, i % before->columns);
        double complex swing = filter_swing(filter, notch, i % filter->columns);
        if (swing == old_swing)
            continue;
        double complex line = newest[i] + I * (newest[i] * creal(q) - older[i]) / cimag(q);
        line *= cabs(old_swing) > LEAST_SWING ? swing / old_swing : 0;
        for (int age = 0; age < cascade->nodes[index].depth; age++, line *= q)
            past(cascade, index, age)[i] = creal(line);
    }
}

static bool is_open_loop_notch(const struct filter *filter, int index)
{
    return filter->open_loop && index > 0 && filter->sections[index - 1].slot >= SLOT_NOTCH;
}

/* In closed loop a resonator's past is the command that cancels its line, and stays right. In open
 * loop it makes up for the gain and the sections before it, so under new ones it would kick. */
void cascade_adopt(struct cascade *cascade, const struct filter *filter, struct cascade *old,
                   const struct filter *before)
{
    for (int i = old->node_count - 1; is_open_loop_notch(before, i); i--)
        add_input(old, i, -1);
    for (int i = 0; i < cascade->node_count; i++) {
        int same = 0;
        while (same < old->node_count && old->nodes[same].slot != cascade->nodes[i].slot)
            same++;
        for (int age = 0; age < cascade->nodes[i].depth; age++)
            memmove(past(cascade, i, age),
                    same < old->node_count ? past(old, same, age) : past(cascade, i - 1, age),
                    cascade->lanes * sizeof(double));
        if (same < old->node_count && is_open_loop_notch(filter, i)) {
            retune(cascade, i, filter, before, &before->sections[same - 1]);
            add_input(cascade, i, 1);
        }
    }
}

void cascade_settle(struct cascade *cascade, const struct filter *filter, const double *input)
{
    size_t bytes = cascade->lanes * sizeof(double);
    memmove(past(cascade, 0, 0), input, bytes);
    for (int i = 0; i < cascade->node_count; i++) {
        if (i > 0)
            multiply_add(past(cascade, i, 0), NULL, 1,
                         filter_row(filter, filter->sections[i - 1].steady), filter->columns,
                         past(cascade, i - 1, 0), cascade->lanes);
        for (int age = 1; age < cascade->nodes[i].depth; age++)
            memcpy(past(cascade, i, age), past(cascade, i, 0), bytes);
    }
}

/* A delayed signal and its coefficients. */
struct tap {
    const double *factors, *values;
    double sign;
};

/* Each lane's sum stays in a register through all the taps. */
VECTORISED static void sum_taps(double *sums, const struct tap *taps, int count, int columns,
                                int lanes)
{
    typedef double run __attribute__((vector_size(RUN_LANES * sizeof(double)),
                                      aligned(sizeof(double)), may_alias));
    int lane = 0;
    for (; lane + RUN_LANES <= lanes; lane += RUN_LANES) {
        run sum = {0};
        for (const struct tap *tap = taps; tap < taps + count; tap++) {
            run values = *(const run *)(tap->values + lane);
            if (columns == 1)
                sum += tap->sign * *tap->factors * values;
            else
                sum += tap->sign * *(const run *)(tap->factors + lane) * values;
        }
        *(run *)(sums + lane) = sum;
    }
    for (; lane < lanes; lane++) {
        double sum = 0;
        for (const struct tap *tap = taps; tap < taps + count; tap++)
            sum += tap->sign * tap->factors[columns == 1 ? 0 : lane] * tap->values[lane];
        sums[lane] = sum;
    }
}

/* A section that has no past owes the zeros that it was made with. */
static void work_out_owed(struct cascade *cascade, const struct filter *filter, int index)
{
    const struct filter_section *section = &filter->sections[index];
    struct tap taps[2 * LAW_MAX_TAPS];
    int count = 0;
    for (int age = 0; age < section->zeros; age++)
        taps[count++] =
            (struct tap){filter_row(filter, section->b + 1 + age), past(cascade, index, age), 1};
    for (int age = 0; age < section->poles; age++)
        taps[count++] = (struct tap){filter_row(filter, section->a + 1 + age),
                                     past(cascade, index + 1, age), -1};
    if (count)
        sum_taps(cascade->owed + index * cascade->stride, taps, count, filter->columns,
                 cascade->lanes);
}

static void pass(const struct cascade *cascade, const struct filter *filter, int index,
                 const double *input, double *output)
{
    multiply_add(output, cascade->owed + index * cascade->stride, 1,
                 filter_row(filter, filter->sections[index].b), filter->columns, input,
                 cascade->lanes);
}

void cascade_prepare(struct cascade *cascade, const struct filter *filter)
{
    for (int i = 0; i < filter->section_count; i++) {
        work_out_owed(cascade, filter, i);
        if (i == 0)
            memcpy(cascade->unprompted, cascade->owed, cascade->lanes * sizeof(double));
        else
            pass(cascade, filter, i, cascade->unprompted, cascade->unprompted);
    }
}

static const double *step(struct cascade *cascade, const struct filter *filter, const double *input)
{
    const double *signal = memmove(push(cascade, 0), input, cascade->lanes * sizeof(double));
    for (int i = 0; i < filter->section_count; i++) {
        double *output = push(cascade, i + 1);
        pass(cascade, filter, i, signal, output);
        signal = output;
    }
    return signal;
}

const double *cascade_step(struct cascade *cascade, const struct filter *filter,
                           const double *input, uint64_t missed)
{
    if (missed > LONGEST_COAST) {
        cascade_settle(cascade, filter, past(cascade, 0, 0));
        cascade_prepare(cascade, filter);
    }
    for (uint64_t i = 0; missed <= LONGEST_COAST && i < missed; i++) {
        step(cascade, filter, past(cascade, 0, 0));
        cascade_prepare(cascade, filter);
    }
    return step(cascade, filter, input);
}
