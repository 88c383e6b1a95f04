#include "tools/tune/frames.h"

#define MAX_VALUES (1 << 29) /* of single precision */
#define PATIENCE 4           /* times as many frames as were asked for */

/* What came before a fault, or an opening, may be of a loop that had diverged. */
static void add_record(struct series *series, const struct telemetry_record *record, uint64_t index)
{
    if (record->state == STATE_CLOSED)
        series_add(series, (struct series_frame){index, record->frame, record->values,
                                                 record->clipped, NULL});
    else if (record->state != STATE_HOLD)
        series_keep(series, 0);
}

static bool collect(struct series *series, struct calibration *run, enum frames_source source,
                    struct error *error)
{
    telemetry_reader_catch_up(run->reader);
    uint64_t wanted = series->capacity, index = telemetry_reader_position(run->reader);
    uint64_t end = source == FRAMES_PAST   ? index
                   : source == FRAMES_NEXT ? index + PATIENCE * wanted
                                           : UINT64_MAX;
    if (source == FRAMES_PAST)
        telemetry_reader_seek(run->reader, index - LESSER(index, wanted));
    for (uint64_t read = 0; source == FRAMES_PAST || series->frames < series->capacity; read++) {
        if (source == FRAMES_NEXT ? index + read >= end
                                  : telemetry_reader_position(run->reader) >= end)
            break;
        uint64_t at;
        const struct telemetry_record *record =
            telemetry_reader_next_record(run->reader, &at, error);
        if (!record)
            return false;
        if (source == FRAMES_NEXT && record->state != STATE_CLOSED && record->state != STATE_HOLD)
            return error_runtime(error, "the state changed to %s, so nothing was saved",
                                 state_name(record->state));
        add_record(series, record, at);
        calibrate_progress(run, 0.9 * series->frames / series->capacity);
    }
    series_project(series);
    return solver_in_use->check(error);
}

bool tune_frames_take(struct series *series, struct calibration *run,
                      const struct tune_model *model, int count, enum frames_source source,
                      struct error *error)
{
    size_t width = 4 * (size_t)model->modal.reaches.columns;
    if (count * width > MAX_VALUES)
        return error_input(error, "%d frames need too much memory; --frames may be %zu here", count,
                           MAX_VALUES / width);
    if (!series_create(series, &model->modal, model->request.law.delay, model->bias.values, count,
                       error))
        return false;
    series_set_optical_gains(series, model->optical_gains.values);
    return collect(series, run, source, error);
}
