#include "camera/joined_reader.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "camera/loan.h"

#include <string.h>
#include <sys/mman.h>

#define PERIODS_SMOOTHED 8

static struct shot *filling(struct reader *reader)
{
    return &reader->shots[reader->ended % READER_SLOTS];
}

/* A room is written again only once its shot has been taken and the others have ended. */
static int is_intact(const struct aortc_memory *memory, uint64_t shot)
{
    const struct reader *reader =
        (const void *)((const char *)memory - offsetof(struct reader, memory));
    return reader->ended < shot + READER_SLOTS || reader->taken <= shot;
}

/* A driver's loan is passed on only if it will last while the shot waits for its partners. */
static void begin_rows(struct reader *reader, struct shot *shot, enum pixel_format format)
{
    struct aortc_memory *memory = reader->loan.memory;
    bool lasts = memory && memory->frames > READER_SLOTS;
    shot->format = format;
    shot->loan =
        lasts ? reader->loan : (struct aortc_loan){&reader->memory, shot->room, reader->ended};
    loan_hold(&shot->held, lasts ? memory : NULL);
    loan_hold(&reader->held, memory);
}

static bool is_copied(const struct reader *reader, const struct shot *shot)
{
    return reader->loan.memory && !shot->held;
}

static void copy_rows(const struct reader *reader, struct shot *shot, int first, int end)
{
    size_t row_bytes = reader->width * pixel_bytes(shot->format);
    loan_enter(reader->loan.memory);
    memcpy((char *)shot->room + first * row_bytes,
           (const char *)reader->loan.pixels + first * row_bytes, (end - first) * row_bytes);
    mapping_leave();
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
        format < 1 || format > PIXEL_FORMATS || (before > 0 && format != shot->format) ||
        !loan_fits(&reader->loan, pixel_bytes(format) * reader->width * reader->height);
    if (rows <= before || reader->spoilt)
        return;
    if (before == 0)
        begin_rows(reader, shot, format);
    if (is_copied(reader, shot))
        copy_rows(reader, shot, before, rows);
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
    reader->loan = (struct aortc_loan){0};
    reader->frame = (struct aortc_frame){.pixels = filling(reader)->room,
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
        camera_take_frame(&reader->camera, &reader->frame, &reader->loan, reader->held);
    if (result == AORTC_READ_TIMEOUT)
        return;
    reader->gone |= result == AORTC_READ_LOST;
    if (result == AORTC_READ_FRAME)
        note_rows(reader, reader->height);
    if (result == AORTC_READ_FRAME && !reader->spoilt && is_copied(reader, filling(reader)))
        reader->spoilt = !loans_intact(&reader->loan, 1);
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
    size_t room = ROUND_UP((size_t)reader->width * reader->height * PIXEL_MAX_BYTES, 4096);
    char *rooms = mmap(NULL, READER_SLOTS * room, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (rooms == MAP_FAILED)
        return error_no_memory(error);
    reader->memory = (struct aortc_memory){rooms, READER_SLOTS * room, READER_SLOTS, is_intact, 0};
    for (int i = 0; i < READER_SLOTS; i++)
        reader->shots[i].room = rooms + i * room;
    return thread_start(&reader->thread, name, wish, run, reader, error);
}

void reader_stop(struct reader *reader)
{
    reader->quit = true;
    thread_join(&reader->thread);
    loan_hold(&reader->held, NULL);
    for (int i = 0; i < READER_SLOTS; i++)
        loan_hold(&reader->shots[i].held, NULL);
    if (reader->memory.start)
        munmap((void *)reader->memory.start, reader->memory.bytes);
}

void reader_take(struct reader *reader)
{
    atomic_store_explicit(&reader_oldest(reader)->rows, 0, memory_order_relaxed);
    counter_add(&reader->taken, 1);
    event_signal(&reader->room);
}
