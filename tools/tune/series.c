#include "tools/tune/series.h"

#include <stdlib.h>
#include <string.h>

#define MAX_MISSED 8 /* frames in a row; a longer gap starts afresh */
#define MAX_VALUES (1 << 29)
#define PATIENCE 4 /* times as many frames as were asked for */
#define BLOCK_FRAMES 256

struct collection {
    struct tune_series *series;
    const struct tune_model *model;
    struct ring_geometry size;
    int wanted;
    float *values;        /* for each frame: the slopes, then the correction that it saw */
    struct matrix recent; /* corrections, by the frame that they answer */
    int age;              /* frames since the last long gap */
    uint64_t next_index, next_frame;
};

static size_t width_of(const struct collection *collection)
{
    return collection->size.slopes + collection->size.actuators;
}

static double *recent_row(const struct collection *collection, int frames_ago)
{
    int rows = collection->recent.rows;
    return matrix_row(&collection->recent, (collection->age - frames_ago + rows) % rows);
}

static void store_frame(struct collection *collection, const float *slopes)
{
    struct tune_series *series = collection->series;
    double delay = collection->model->loop.delay, part = delay - floor(delay);
    int known_for = collection->age - ((int)delay + 1);
    if (known_for < 0 || series->frames == collection->wanted)
        return;
    float *values = collection->values + series->frames * width_of(collection);
    bool early = known_for < TUNE_EARLY_FRAMES + delay;
    enum frame_use use = !slopes      ? FRAME_MISSED
                         : !known_for ? FRAME_FIRST
                         : early      ? FRAME_EARLY
                                      : FRAME_COUNTED;
    series->uses[series->frames++] = use;
    series->counted += use == FRAME_COUNTED;
    if (!slopes) {
        memcpy(values, values - width_of(collection), width_of(collection) * sizeof *values);
        return;
    }
    memcpy(values, slopes, collection->size.slopes * sizeof *values);
    const double *seen = recent_row(collection, (int)delay);
    const double *seen_before = recent_row(collection, (int)delay + 1);
    for (size_t i = 0; i < collection->size.actuators; i++)
        values[collection->size.slopes + i] = (float)((1 - part) * seen[i] + part * seen_before[i]);
}

/* `values` are a record's, or NULL for a frame that was missed, through which the mirror stood. */
static void add_frame(struct collection *collection, const float *values)
{
    double *correction = recent_row(collection, 0);
    const float *bias = collection->model->bias.values;
    for (size_t i = 0; i < collection->size.actuators; i++)
        correction[i] =
            values ? values[collection->size.slopes + i] - bias[i] : recent_row(collection, 1)[i];
    bool would_be_first = collection->age == (int)collection->model->loop.delay + 1;
    if (!values && would_be_first)
        return;
    store_frame(collection, values);
    collection->age++;
}

static bool is_usable(const struct collection *collection, const struct telemetry_record *record)
{
    bool usable = record->state == STATE_CLOSED;
    for (size_t i = 0; usable && i < width_of(collection); i++)
        usable = isfinite(record->values[i]);
    return usable;
}

/* Across a gap in the ring the commands are not known; across one in the camera's numbers they are.
 */
static void add_record(struct collection *collection, const struct telemetry_record *record,
                       uint64_t index)
{
    if (!is_usable(collection, record))
        return;
    uint64_t missed = record->frame - collection->next_frame;
    if (index != collection->next_index || missed > MAX_MISSED) {
        collection->series->gaps += collection->age > 0;
        collection->age = 0;
    }
    for (; collection->age && missed; missed--)
        add_frame(collection, NULL);
    add_frame(collection, record->values);
    collection->next_index = index + 1;
    collection->next_frame = record->frame + 1;
}

static bool collect(struct collection *collection, struct calibration *run,
                    enum series_source source, struct error *error)
{
    telemetry_reader_catch_up(run->reader);
    uint64_t wanted = collection->wanted, index = telemetry_reader_position(run->reader);
    uint64_t end = source == SERIES_PAST   ? index
                   : source == SERIES_NEXT ? index + PATIENCE * wanted
                                           : UINT64_MAX;
    if (source == SERIES_PAST)
        telemetry_reader_seek(run->reader, index - LESSER(index, wanted));
    for (uint64_t read = 0; collection->series->frames < collection->wanted; read++) {
        if (source == SERIES_NEXT ? index + read >= end
                                  : telemetry_reader_position(run->reader) >= end)
            break;
        uint64_t at;
        const struct telemetry_record *record =
            telemetry_reader_next_record(run->reader, &calibrate_interrupted, &at, error);
        if (!record)
            return false;
        if (source == SERIES_NEXT && record->state != STATE_CLOSED && record->state != STATE_HOLD)
            return error_runtime(error, "the state changed to %s, so nothing was saved",
                                 state_name(record->state));
        add_record(collection, record, at);
        calibrate_progress(run, 0.9 * collection->series->frames / collection->wanted);
    }
    return true;
}

/* Makes (modes, frames) from some of each frame's values. Blocks keep the doubles few. */
static bool project(const struct collection *collection, const struct matrix *projector,
                    size_t first_value, struct matrix *result, struct error *error)
{
    int frames = collection->series->frames;
    bool done = matrix_zeros(result, projector->rows, frames, error);
    for (int first = 0; done && first < frames; first += BLOCK_FRAMES) {
        struct matrix block = {0}, product = {0};
        done =
            matrix_zeros(&block, LESSER(BLOCK_FRAMES, frames - first), projector->columns, error);
        for (int frame = 0; done && frame < block.rows; frame++)
            for (int i = 0; i < block.columns; i++)
                matrix_row(&block, frame)[i] =
                    collection->values[(first + frame) * width_of(collection) + first_value + i];
        done = done && matrix_product(&product, projector, AS_IS, &block, TRANSPOSED, error);
        for (int mode = 0; done && mode < result->rows; mode++)
            memcpy(matrix_row(result, mode) + first, matrix_row(&product, mode),
                   block.rows * sizeof(double));
        matrix_free(&block);
        matrix_free(&product);
    }
    return done;
}

bool tune_series_take(struct tune_series *series, struct calibration *run,
                      const struct tune_model *model, int frames, enum series_source source,
                      struct error *error)
{
    struct collection collection = {series, model, run->size, .wanted = frames};
    size_t width = width_of(&collection);
    *series = (struct tune_series){0};
    if (frames * width > MAX_VALUES)
        return error_input(error, "%d frames need too much memory; --frames may be %zu here",
                           frames, MAX_VALUES / width);
    series->uses = calloc(frames, sizeof *series->uses);
    collection.values = calloc(frames * width, sizeof(float));
    bool done =
        ((series->uses && collection.values) || error_no_memory(error)) &&
        matrix_zeros(&collection.recent, (int)model->loop.delay + 2, (int)run->size.actuators,
                     error) &&
        collect(&collection, run, source, error) &&
        project(&collection, &model->from_slopes, 0, &series->open, error) &&
        project(&collection, &model->from_command, run->size.slopes, &series->applied, error);
    for (size_t i = 0; done && i < (size_t)series->open.rows * series->frames; i++)
        series->open.values[i] -= series->applied.values[i];
    free(collection.values);
    matrix_free(&collection.recent);
    return done;
}

void tune_series_free(struct tune_series *series)
{
    free(series->uses);
    matrix_free(&series->open);
    matrix_free(&series->applied);
}

struct mode_series tune_series_of(const struct tune_series *series, int mode)
{
    return (struct mode_series){series->frames, series->uses, matrix_row(&series->open, mode),
                                matrix_row(&series->applied, mode)};
}
