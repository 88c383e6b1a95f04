#include "tools/report/tables.h"

#include "base/core/common.h"
#include "base/core/quantile.h"
#include "base/files/recording.h"
#include "base/files/recording_tables.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK 512           /* rows, which fit in cfitsio's buffers */
#define MOST_IN_POINT 65536 /* frames */
#define SKY_S 0.75          /* for which a row of SKY stands: a little more than to the next */
#define LATEST_S 1e11

void tables_add_point(struct timeline *timeline, enum figure figure, struct point point)
{
    struct series *series = &timeline->series[figure];
    if (!isfinite(point.value))
        return;
    if (!series->points || series->count == series->room) {
        struct point *more = reallocarray(series->points, 2 * series->room + 64, sizeof *more);
        timeline->out_of_memory |= !more;
        if (!more)
            return;
        series->points = more;
        series->room = 2 * series->room + 64;
    }
    series->points[series->count++] = point;
}

/* Leaves `values` as they are where an older recording lacks the column. */
static void read_column(fitsfile *file, const char *name, int type, LONGLONG row, LONGLONG count,
                        void *values, int *status)
{
    int column, missing = 0;
    if (!*status && fits_get_colnum(file, CASESEN, (char *)name, &column, &missing) == 0)
        fits_read_col(file, type, column, row + 1, 1, count, NULL, values, NULL, status);
}

/* 0 if there is no such table. */
static LONGLONG open_table(fitsfile *file, const char *name, int *status)
{
    LONGLONG rows = 0;
    int missing = 0;
    if (!*status && fits_movnam_hdu(file, BINARY_TBL, (char *)name, 0, &missing) == 0)
        fits_get_num_rowsll(file, &rows, status);
    return rows;
}

struct mean {
    double sum, count;
};

static void add_to_mean(struct mean *mean, double value)
{
    if (isfinite(value))
        *mean = (struct mean){mean->sum + value, mean->count + 1};
}

struct second {
    double start_s, end_s, missed;
    struct mean light, squares;
    long count;
    float *latencies;
};

static void end_second(struct timeline *timeline, struct second *second)
{
    long count = second->count;
    if (count == 0)
        return;
    const double values[FIGURES] = {
        [FIGURE_SLOPES] = sqrt(second->squares.sum / second->squares.count),
        [FIGURE_LIGHT] = second->light.sum / second->light.count,
        [FIGURE_LATENCY_P50] = quantile_at_rank(second->latencies, count, count / 2),
        [FIGURE_LATENCY_P99] = quantile_at_rank(second->latencies, count, (count - 1) * 99 / 100),
        [FIGURE_LATENCY_MAX] = quantile_at_rank(second->latencies, count, count - 1),
        [FIGURE_MISSED] = second->missed};
    double period_s = count > 1 ? (second->end_s - second->start_s) / (double)(count - 1) : 0;
    double end_s = second->end_s + period_s;
    for (enum figure figure = FIGURE_SLOPES; figure <= FIGURE_MISSED; figure++)
        tables_add_point(timeline, figure, (struct point){second->start_s, end_s, values[figure]});
    timeline->recorded_s += end_s - second->start_s;
    *second = (struct second){.latencies = second->latencies};
}

static void note_state(struct timeline *timeline, double time_s, const char *name)
{
    struct series *states = &timeline->series[FIGURE_STATE];
    struct point *last = states->count ? &states->points[states->count - 1] : NULL;
    enum state state = last ? (enum state)last->value : STATE_IDLE;
    for (int i = 0; i <= STATE_FAULT + 1 && strncmp(name, state_name(state), 4) != 0; i++)
        state = i;
    if (last && last->value == state && time_s >= last->end_s && time_s < last->end_s + 1)
        last->end_s = time_s;
    else
        tables_add_point(timeline, FIGURE_STATE, (struct point){time_s, time_s, state});
    timeline->closed_frames += state == STATE_CLOSED;
}

struct chunk {
    double time_s[CHUNK], missed[CHUNK];
    float latency_us[CHUNK], light[CHUNK], slope_rms[CHUNK];
    char state[CHUNK][sizeof((struct frame_row){0}.state)];
};

static void add_frame(struct timeline *timeline, struct second *second, const struct chunk *chunk,
                      int i)
{
    double time_s = chunk->time_s[i], missed = fmin(fmax(chunk->missed[i], 0), 0x1p32);
    if (!(time_s > 0 && time_s < LATEST_S))
        return;
    if (time_s < second->start_s || time_s >= second->start_s + 1 || second->count == MOST_IN_POINT)
        end_second(timeline, second);
    if (second->count == 0)
        second->start_s = time_s;
    second->end_s = GREATER(second->end_s, time_s);
    second->latencies[second->count++] = isfinite(chunk->latency_us[i]) ? chunk->latency_us[i] : 0;
    second->missed += missed;
    add_to_mean(&second->light, chunk->light[i]);
    add_to_mean(&second->squares, (double)chunk->slope_rms[i] * chunk->slope_rms[i]);
    note_state(timeline, time_s, chunk->state[i]);
    timeline->start_s = timeline->frames++ ? LESSER(timeline->start_s, time_s) : time_s;
    timeline->end_s = GREATER(timeline->end_s, time_s);
    timeline->missed += (uint64_t)missed;
}

static void read_frames(struct timeline *timeline, fitsfile *file, int *status)
{
    static float latencies[MOST_IN_POINT];
    struct second second = {.latencies = latencies};
    struct chunk chunk = {0};
    for (int i = 0; i < CHUNK; i++)
        chunk.slope_rms[i] = NAN;
    LONGLONG rows = open_table(file, "FRAMES", status);
    if (!*status && rows == 0)
        *status = END_OF_FILE;
    for (LONGLONG row = 0; row < rows && !*status; row += CHUNK) {
        LONGLONG count = LESSER(rows - row, CHUNK);
        read_column(file, "TIME", TDOUBLE, row, count, chunk.time_s, status);
        read_column(file, "MISSED", TDOUBLE, row, count, chunk.missed, status);
        read_column(file, "LATENCY", TFLOAT, row, count, chunk.latency_us, status);
        read_column(file, "LIGHT", TFLOAT, row, count, chunk.light, status);
        read_column(file, "SLOPE_RMS", TFLOAT, row, count, chunk.slope_rms, status);
        read_column(file, "STATE", TBYTE, row, count * (LONGLONG)sizeof *chunk.state, chunk.state,
                    status);
        for (int i = 0; i < count && !*status; i++)
            add_frame(timeline, &second, &chunk, i);
    }
    end_second(timeline, &second);
}

static bool was_closed(const struct timeline *timeline, double time_s)
{
    const struct series *states = &timeline->series[FIGURE_STATE];
    size_t count = states->count;
    while (count > 0 && states->points[count - 1].start_s > time_s)
        count--;
    return count > 0 && states->points[count - 1].value == STATE_CLOSED;
}

/* The status keeps its last estimates while the loop is not closed, and they are not of that time.
 */
static void read_sky(struct timeline *timeline, fitsfile *file, int *status)
{
    static const char *const names[] = {
        [FIGURE_SEEING] = "SEEING", [FIGURE_STREHL] = "STREHL", [FIGURE_RESIDUAL] = "RESIDUAL"};
    for (LONGLONG row = 0, rows = open_table(file, "SKY", status); row < rows && !*status; row++) {
        double time_s = NAN;
        read_column(file, "TIME", TDOUBLE, row, 1, &time_s, status);
        for (enum figure i = 0;
             i < COUNT_OF(names) && isfinite(time_s) && was_closed(timeline, time_s); i++) {
            double value = NAN;
            read_column(file, names[i], TDOUBLE, row, 1, &value, status);
            tables_add_point(timeline, i, (struct point){time_s, time_s + SKY_S, value});
        }
    }
}

static json_t *read_text(fitsfile *file, const char *name, LONGLONG row, size_t width, int *status)
{
    char text[sizeof(struct event_row)] = "";
    read_column(file, name, TBYTE, row, (LONGLONG)width, text, status);
    fits_decode_text(text);
    return json_from_text(text);
}

static void read_events(struct timeline *timeline, fitsfile *file, int *status)
{
    struct event_row event;
    for (LONGLONG row = 0, rows = open_table(file, "EVENTS", status); row < rows && !*status;
         row++) {
        event.time_s = NAN;
        read_column(file, "TIME", TDOUBLE, row, 1, &event.time_s, status);
        json_array_append_new(
            timeline->events,
            json_pack("{sfsosososo}", "time", event.time_s, "level",
                      read_text(file, "LEVEL", row, sizeof event.level, status), "kind",
                      read_text(file, "KIND", row, sizeof event.kind, status), "by",
                      read_text(file, "BY", row, sizeof event.by, status), "text",
                      read_text(file, "TEXT", row, sizeof event.text, status)));
    }
}

/* Nothing else reaches cfitsio, which would unpack a compressed file whole. */
static bool begins_as_fits(int fd)
{
    char start[sizeof "SIMPLE"] = "";
    return pread(fd, start, sizeof start - 1, 0) > 0 && strcmp(start, "SIMPLE") == 0;
}

bool tables_read(struct timeline *timeline, const char *path, bool with_events, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_runtime(error, "cannot be read: %m");
    int status = begins_as_fits(fd) ? 0 : NO_SIMPLE;
    fitsfile *file = fits_from_descriptor(fd, READONLY, &status);
    long format = file ? recording_format(file) : 0;
    if (format > 0 && format <= RECORDING_FORMAT) {
        read_frames(timeline, file, &status);
        if (with_events)
            read_events(timeline, file, &status);
        read_sky(timeline, file, &status);
        timeline->files++;
    }
    if (file)
        fits_close_file(file, &(int){0});
    close(fd);
    char cause[FLEN_STATUS];
    fits_get_errstatus(status, cause);
    return recording_check_format(format, error) &&
           (!status || error_runtime(error, "damaged, and not all used: %s", cause));
}
