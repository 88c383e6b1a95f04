#include "rtc/loop/ingest.h"

#include "base/core/counter.h"
#include "base/os/clock.h"

#include <limits.h>

_Static_assert((int)AORTC_PIXEL_U8 == PIXEL_U8 && (int)AORTC_PIXEL_U16 == PIXEL_U16 &&
                   (int)AORTC_PIXEL_F32 == PIXEL_F32 && (int)AORTC_PIXEL_I16 == PIXEL_I16,
               "the plugin header and base/core/pixel.h number the formats alike");

/* The driver may be anybody's, so nothing that it says is passed on unchecked. */
static void announce(struct ingest *ingest, int rows)
{
    enum pixel_format format = (enum pixel_format)ingest->frame.format;
    rows = LESSER(rows, ingest->intake->mosaic.rows);
    if (rows <= 0)
        return;
    ingest->spoilt |=
        format < 1 || format > PIXEL_FORMATS || (ingest->rows > 0 && format != ingest->format);
    if (rows < ingest->rows || ingest->spoilt) /* of joined cameras, one may still have more */
        return;
    ingest->spoilt = !intake_add_rows(ingest->intake, format, rows);
    ingest->format = format;
    ingest->rows = rows;
}

static void rows_ready(struct aortc_frame *frame, int rows)
{
    struct ingest *ingest = (struct ingest *)frame;
    announce(ingest, rows);
    event_signal(ingest->news);
}

static void begin_frame(struct ingest *ingest)
{
    ingest->slot = pool_free_slot(ingest->pool);
    ingest->rows = 0;
    ingest->spoilt = false;
    ingest->frame = (struct aortc_frame){
        .pixels = intake_begin(ingest->intake, ingest->engine, ingest->pool, ingest->slot),
        .spin = ingest->thread.report.spins,
        .rows_ready = rows_ready};
    ingest->intake->loan = (struct aortc_loan){0};
    pool_offer(ingest->pool, ingest->slot);
    event_signal(ingest->news); /* also of the end of the frame before */
    if (ingest->frame.spin)
        mosaic_expect(&ingest->intake->mosaic, engine_pixels(ingest->engine, ingest->slot));
}

/* A number that does not rise, or that leaps, starts a new sequence. */
static void count_missing(struct ingest *ingest, uint64_t number)
{
    uint64_t missing = number - ingest->number - 1;
    uint64_t counted = ingest->damaged_run;
    if (ingest->numbered && missing < CAMERA_LONGEST_GAP && missing > counted)
        counter_add(&ingest->lost, missing - counted);
    ingest->numbered = true;
    ingest->number = number;
    if (counted)
        ingest->damaged_run = 0;
}

/* A frame that the engine has borrowed does not wait for its copy. False if that is torn. */
static bool end_whole_frame(struct ingest *ingest)
{
    int64_t now_ns = clock_now_ns();
    struct pool_frame frame = {.number = ingest->frame.number,
                               .format = ingest->format,
                               .pixel_ns = camera_frame_ns(&ingest->frame, now_ns),
                               .ingested_ns = now_ns,
                               .damaged_before = ingest->damaged_run,
                               .outages = ingest->outages};
    bool borrowed = ingest->intake->way == INTAKE_BORROWED;
    if (borrowed) {
        counter_add(&ingest->skipped, pool_end(ingest->pool, ingest->slot, &frame));
        event_signal(ingest->news);
    }
    bool intact = intake_complete(ingest->intake);
    if (intact)
        count_missing(ingest, frame.number);
    if (!borrowed)
        counter_add(&ingest->skipped, pool_end(ingest->pool, ingest->slot, intact ? &frame : NULL));
    if (intact)
        atomic_store_explicit(&ingest->heard_ns, now_ns, memory_order_relaxed);
    return intact;
}

static void count_damage(struct ingest *ingest, enum aortc_read_result result)
{
    bool frame_lost = result != AORTC_READ_LOST || ingest->rows > 0;
    counter_add(&ingest->lost, frame_lost);
    ingest->outages += result == AORTC_READ_LOST;
    ingest->numbered &= result != AORTC_READ_LOST; /* it may come back with any number */
    ingest->damaged_run += frame_lost && ingest->damaged_run < INT_MAX;
}

static void read_frame(struct ingest *ingest)
{
    struct intake *intake = ingest->intake;
    enum aortc_read_result result =
        camera_take_frame(&ingest->camera, &ingest->frame, &intake->loan, intake->held);
    if (result == AORTC_READ_TIMEOUT)
        return;
    if (result == AORTC_READ_FRAME)
        announce(ingest, intake->mosaic.rows);
    if (result != AORTC_READ_FRAME || ingest->spoilt) {
        count_damage(ingest, result);
        pool_end(ingest->pool, ingest->slot, NULL);
    } else if (!end_whole_frame(ingest)) {
        count_damage(ingest, result);
    }
    begin_frame(ingest);
    if (result == AORTC_READ_LOST)
        clock_sleep_until(clock_now_ns() + CAMERA_RETRY_PAUSE_NS);
}

/* In a resumed loop the driver carries on with its frame, whose pixels have moved to this slot. */
static void begin_first_frame(struct ingest *ingest)
{
    struct aortc_frame begun = ingest->frame;
    int rows = ingest->rows;
    bool spoilt = ingest->spoilt;
    struct aortc_loan loan = ingest->intake->loan;
    begin_frame(ingest);
    ingest->intake->loan = loan;
    begun.pixels = ingest->frame.pixels;
    begun.spin = ingest->frame.spin;
    begun.rows_ready = rows_ready;
    ingest->frame = begun;
    ingest->spoilt = spoilt;
    announce(ingest, rows);
}

void ingest_run(void *argument)
{
    struct ingest *ingest = argument;
    begin_first_frame(ingest);
    while (!atomic_load_explicit(&ingest->quit, memory_order_relaxed)) {
        read_frame(ingest);
        counter_add(ingest->beat, 1);
    }
}
