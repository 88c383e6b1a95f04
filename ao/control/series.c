#include "ao/control/series.h"

#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "base/core/common.h"
#include "base/core/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MISSED 8 /* frames in a row; a longer gap starts afresh */
#define BLOCK_FRAMES 1024
#define SPARE_ROWS 8 /* see slide() */

static int depth_of(const struct series *series)
{
    return delay_split(series->delay).whole + 2;
}

static bool make_table(struct matrix *table, int modes, int capacity, struct error *error)
{
    bool made = matrix_zeros(table, modes + SPARE_ROWS, capacity, error);
    table->rows = modes;
    return made;
}

bool series_create(struct series *series, const struct modal_model *model, double delay,
                   const float *bias, int capacity, struct error *error)
{
    int modes = model->modes, actuators = model->actuators;
    *series = (struct series){model,
                              delay_of_loop(delay),
                              capacity,
                              .uses = calloc(capacity, sizeof *series->uses),
                              .clipped = calloc(capacity, sizeof(float)),
                              .bias = calloc(actuators, sizeof(float)),
                              .slopes = calloc(model->slopes, BLOCK_FRAMES * sizeof(float)),
                              .seen = calloc(actuators, BLOCK_FRAMES * sizeof(float)),
                              .seen_probe = calloc(actuators, BLOCK_FRAMES * sizeof(float)),
                              .block = calloc(modes, BLOCK_FRAMES * sizeof(float))};
    series->recent = calloc(depth_of(series), 2 * sizeof(float) * actuators);
    if (!series->uses || !series->clipped || !series->bias || !series->slopes || !series->seen ||
        !series->seen_probe || !series->block || !series->recent)
        return error_no_memory(error);
    memcpy(series->bias, bias, actuators * sizeof(float));
    if (!matrix_zeros(&series->gains, 1, modes, error))
        return false;
    vector_fill(series->gains.values, modes, 1);
    return make_table(&series->open, modes, capacity, error) &&
           make_table(&series->applied, modes, capacity, error) &&
           make_table(&series->probe, modes, capacity, error);
}

void series_free(struct series *series)
{
    void *parts[] = {series->uses,   series->clipped, series->bias,       series->recent,
                     series->slopes, series->seen,    series->seen_probe, series->block};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
    double *tables[] = {series->open.values, series->applied.values, series->probe.values};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        free(tables[i] ? tables[i] - series->slid : NULL);
    matrix_free(&series->gains);
    *series = (struct series){0};
}

static void project(const struct series *series, const struct array *projector, const float *frames,
                    const struct matrix *result)
{
    int count = series->waiting, inner = (int)projector->shape[1];
    matrix_float_product(series->block, (struct float_factor){projector->values, inner, AS_IS},
                         (struct float_factor){frames, inner, TRANSPOSED}, result->rows, inner,
                         count);
    const struct block newest = {result->values + series->frames - count, result->columns, 1,
                                 false};
    resident_combine((struct combination){
        result->rows, count, newest, {series->block, count, 1, true}, .scale = 1});
}

/* Until a probe has played, its memory is never touched. */
static void project_probe(const struct series *series)
{
    if (series->probed_until > series->added - series->waiting)
        project(series, &series->model->from_command, series->seen_probe, &series->probe);
    else
        for (int mode = 0; series->probed_until && mode < series->probe.rows; mode++)
            memset(matrix_row(&series->probe, mode) + series->frames - series->waiting, 0,
                   series->waiting * sizeof(double));
}

static bool open_the_loop(void *context, int first, int end)
{
    const struct series *series = context;
    for (int mode = first; mode < end; mode++) {
        double *open = matrix_row(&series->open, mode);
        double *applied = matrix_row(&series->applied, mode);
        for (int frame = series->frames - series->waiting; frame < series->frames; frame++) {
            bool missed = series->uses[frame] == FRAME_MISSED;
            open[frame] = missed ? open[frame - 1]
                                 : open[frame] / series->gains.values[mode] - applied[frame];
            applied[frame] = missed ? applied[frame - 1] : applied[frame];
        }
    }
    return true;
}

void series_project(struct series *series)
{
    if (!series->waiting)
        return;
    project(series, &series->model->from_slopes, series->slopes, &series->open);
    project(series, &series->model->from_command, series->seen, &series->applied);
    project_probe(series);
    parallel_run(series->open.rows, series->waiting, open_the_loop, series);
    series->waiting = 0;
}

void series_set_optical_gains(struct series *series, const float *gains)
{
    series_project(series);
    for (int mode = 0; mode < series->open.rows; mode++) {
        double gain = gains ? gains[mode] : 1, ratio = series->gains.values[mode] / gain;
        double *open = matrix_row(&series->open, mode);
        const double *applied = matrix_row(&series->applied, mode);
        for (int frame = 0; ratio != 1 && frame < series->frames; frame++)
            open[frame] = ratio * (open[frame] + applied[frame]) - applied[frame];
        series->gains.values[mode] = gain;
    }
}

static float *recent_row(const struct series *series, int frames_ago)
{
    int rows = depth_of(series);
    return series->recent +
           (size_t)((series->age - frames_ago + rows) % rows) * 2 * series->model->actuators;
}

static bool is_early(const struct series *series, int known_for)
{
    return known_for < SERIES_EARLY_FRAMES + series->delay;
}

static void store_frame(struct series *series, int known_for, const struct series_frame *frame)
{
    struct delay_split delay = delay_split(series->delay);
    series->uses[series->frames] = !frame                        ? FRAME_MISSED
                                   : !known_for                  ? FRAME_FIRST
                                   : is_early(series, known_for) ? FRAME_EARLY
                                                                 : FRAME_COUNTED;
    series->added++;
    series->clipped[series->frames++] =
        frame ? (float)frame->clipped / (float)series->model->actuators : 0;
    float *slopes = series->slopes + (size_t)series->waiting * series->model->slopes;
    float *seen = series->seen + (size_t)series->waiting * series->model->actuators;
    const float *newer = recent_row(series, delay.whole);
    const float *older = recent_row(series, delay.whole + 1);
    if (frame)
        memcpy(slopes, frame->values, series->model->slopes * sizeof *slopes);
    float *probe = series->seen_probe + (size_t)series->waiting * series->model->actuators;
    int actuators = series->model->actuators;
    delay_blend_all(seen, delay, newer, older, actuators);
    bool probed = delay_blend_all(probe, delay, newer + actuators, older + actuators, actuators);
    series->probed_until = probed ? series->added : series->probed_until;
    if (++series->waiting == BLOCK_FRAMES)
        series_project(series);
}

/* NULL is a frame that was missed, through which the mirror stood. */
static void add_frame(struct series *series, const struct series_frame *frame)
{
    float *correction = recent_row(series, 0);
    int actuators = series->model->actuators;
    if (!frame)
        memcpy(correction, recent_row(series, 1), 2 * sizeof(float) * actuators);
    for (int i = 0; frame && i < actuators; i++) {
        correction[i] = frame->values[series->model->slopes + i] - series->bias[i];
        correction[actuators + i] = frame->probe ? frame->probe[i] : 0;
    }
    int known_for = series->age - (depth_of(series) - 1);
    if (!frame && known_for == 0)
        return;
    if (known_for >= 0 && series->frames < series->capacity)
        store_frame(series, known_for, frame);
    if (++series->age == depth_of(series) * (1 << 20))
        series->age /= 2; /* the same row, and long before an int runs out */
}

/* Across a gap in the indices the commands are not known; across one in the camera's numbers they
 * are. */
void series_add(struct series *series, struct series_frame frame)
{
    if (!array_all_finite(frame.values, series->model->slopes + series->model->actuators))
        return;
    uint64_t missed = frame.number - series->next_frame;
    if (frame.index != series->next_index || missed > MAX_MISSED) {
        series->gaps += series->age > 0;
        series->age = 0;
    }
    for (; series->age && missed; missed--)
        add_frame(series, NULL);
    add_frame(series, &frame);
    series->next_index = frame.index + 1;
    series->next_frame = frame.number + 1;
}

static void shift(void *values, size_t size, int by, int kept)
{
    memmove(values, (char *)values + by * size, kept * size);
}

static void rewind_table(const struct series *series, const struct matrix *table, int dropped)
{
    memmove(table->values - series->slid, table->values + dropped,
            (matrix_count(table) - dropped) * sizeof(double));
}

/* A table drops frames by beginning later, so that each row runs on into what the next has dropped.
 * Only when the spare rows are used up does anything move. */
static void slide(struct series *series, int dropped)
{
    ptrdiff_t by = dropped;
    if (series->slid + dropped > (size_t)SPARE_ROWS * series->capacity) {
        rewind_table(series, &series->open, dropped);
        rewind_table(series, &series->applied, dropped);
        if (series->probed_until)
            rewind_table(series, &series->probe, dropped);
        by = -(ptrdiff_t)series->slid;
    }
    series->open.values += by;
    series->applied.values += by;
    series->probe.values += by;
    series->slid += by;
}

void series_keep(struct series *series, int frames)
{
    int dropped = series->frames - frames;
    if (dropped <= 0)
        return;
    series_project(series);
    shift(series->uses, sizeof *series->uses, dropped, frames);
    shift(series->clipped, sizeof(float), dropped, frames);
    slide(series, dropped);
    series->frames = frames;
    series->age = frames ? series->age : 0;
    series->uses[0] = FRAME_FIRST;
    for (int i = 1; i < frames && is_early(series, i); i++)
        series->uses[i] = series->uses[i] == FRAME_COUNTED ? FRAME_EARLY : series->uses[i];
}

struct mode_series series_of_mode(const struct series *series, int mode)
{
    return (struct mode_series){series->frames, series->uses, matrix_row(&series->open, mode),
                                matrix_row(&series->applied, mode)};
}

int series_counted(const struct series *series)
{
    int counted = 0;
    for (int i = 0; i < series->frames; i++)
        counted += series->uses[i] == FRAME_COUNTED;
    return counted;
}

double series_clipped(const struct series *series)
{
    double sum = 0;
    for (int i = 0; i < series->frames; i++)
        sum += series->uses[i] == FRAME_COUNTED ? series->clipped[i] : 0;
    return sum / GREATER(series_counted(series), 1);
}

static double squares_of_mode(const struct series *series, int mode)
{
    struct mode_series one = series_of_mode(series, mode);
    double sum = 0;
    for (int i = 0; i < one.frames; i++)
        if (one.uses[i] == FRAME_COUNTED)
            sum += pow(one.open[i] + one.applied[i], 2);
    return series->model->weights.values[mode] * sum;
}

double series_power(const struct series *series)
{
    double sum = 0;
    for (int mode = 0; mode < series->open.rows; mode++)
        sum += squares_of_mode(series, mode);
    return sum / GREATER(series_counted(series), 1);
}

bool series_has_power(const struct series *series)
{
    for (int mode = 0; mode < series->open.rows; mode++)
        if (squares_of_mode(series, mode) > 0)
            return true;
    return false;
}
