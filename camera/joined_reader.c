#include "camera/joined_reader.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <stdlib.h>

#define PERIODS_SMOOTHED 8

static struct shot *filling(struct reader *reader)
{
    return &reader->shots[reader->ended % READER_SLOTS];
}

/* The driver may be anybody's, so nothing that it says is passed on unchecked. */
static void note_rows(struct reader *reader, int rows)
{
    struct shot *shot = filling(reader);
    enum pixel_format format = (enum pixel_format)reader->frame.format;
    int before = shot->rows;
    rows = LESSER(rows, reader->height);
    if (rows <= 0)
        return;
    reader->spoilt |=
        format < 1 || format > PIXEL_FORMATS || (before > 0 && format != shot->format);
    if (rows <= before || reader->spoilt)
        return;
    if (before == 0)
        shot->format = format;
    atomic_store_explicit(&shot->rows, rows, memory_order_release);
}

static void rows_ready(struct aortc_frame *frame, int rows)
{
    struct reader *reader = (struct reader *)frame;
    note_rows(reader, rows);
    event_signal(reader->news);
}

/* A pause in the trigger must not pass for a slow rate, so one interval counts for little. */
static void note_period(struct reader *reader, int64_t interval_ns)
{
    int64_t period_ns = reader->period_ns;
    if (period_ns > 0)
        interval_ns =
            period_ns + (LESSER(interval_ns, 2 * period_ns) - period_ns) / PERIODS_SMOOTHED;
    reader->period_ns = GREATER(interval_ns, 0);
}

static void finish_whole(struct reader *reader)
{
    struct shot *shot = filling(reader);
    shot->number = reader->frame.number;
    shot->time_ns = camera_frame_ns(&reader->frame, clock_now_ns());
    uint64_t missing = shot->number - reader->number - 1;
    shot->restarted = reader->frames == 0 || reader->gone || missing >= CAMERA_LONGEST_GAP;
    if (!shot->restarted) {
        note_period(reader, (shot->time_ns - reader->time_ns) / (int64_t)(missing + 1));
        counter_add(&reader->lost, missing - LESSER(missing, reader->damaged));
    }
    reader->number = shot->number;
    reader->time_ns = shot->time_ns;
    shot->returned = reader->gone;
    reader->gone = false;
    reader->damaged = 0;
    counter_add(&reader->frames, 1);
}

static void begin_shot(struct reader *reader)
{
    reader->spoilt = false;
    reader->frame = (struct aortc_frame){.pixels = filling(reader)->pixels,
                                         .spin = reader->thread.report.spins,
                                         .rows_ready = rows_ready};
}

static void end_shot(struct reader *reader, bool whole)
{
    if (whole) {
        finish_whole(reader);
    } else {
        reader->damaged++;
        counter_add(&reader->lost, 1);
    }
    reader->fates[reader->ended % READER_SLOTS] = whole ? SHOT_WHOLE : SHOT_BROKEN;
    counter_add(&reader->ended, 1);
    event_signal(reader->news);
    begin_shot(reader);
}

static void read_shot(struct reader *reader)
{
    enum aortc_read_result result =
        reader->camera.driver->read(reader->camera.device, &reader->frame, CAMERA_READ_TIMEOUT_NS);
    if (result == AORTC_READ_TIMEOUT)
        return;
    reader->gone |= result == AORTC_READ_LOST;
    if (result == AORTC_READ_FRAME)
        note_rows(reader, reader->height);
    if (result != AORTC_READ_LOST || filling(reader)->rows > 0)
        end_shot(reader, result == AORTC_READ_FRAME && !reader->spoilt);
    else
        begin_shot(reader);
    if (result == AORTC_READ_LOST)
        clock_sleep_until(clock_now_ns() + CAMERA_RETRY_PAUSE_NS);
}

static void run(void *argument)
{
    struct reader *reader = argument;
    begin_shot(reader);
    while (!atomic_load_explicit(&reader->quit, memory_order_relaxed)) {
        counter_add(reader->beat, 1);
        uint32_t seen = event_read(&reader->room);
        if (reader_waiting(reader) < READER_SLOTS)
            read_shot(reader);
        else
            event_wait(&reader->room, seen, clock_now_ns() + CAMERA_READ_TIMEOUT_NS);
    }
}

bool reader_start(struct reader *reader, const char *name, struct thread_wish wish,
                  struct error *error)
{
    for (int i = 0; i < READER_SLOTS; i++) {
        reader->shots[i].pixels =
            memory_zeroed((size_t)reader->width * reader->height, PIXEL_MAX_BYTES);
        if (!reader->shots[i].pixels)
            return error_no_memory(error);
    }
    return thread_start(&reader->thread, name, wish, run, reader, error);
}

void reader_stop(struct reader *reader)
{
    reader->quit = true;
    thread_join(&reader->thread);
    for (int i = 0; i < READER_SLOTS; i++)
        free(reader->shots[i].pixels);
}

void reader_take(struct reader *reader)
{
    atomic_store_explicit(&reader_oldest(reader)->rows, 0, memory_order_relaxed);
    counter_add(&reader->taken, 1);
    event_signal(&reader->room);
}
