/* A frame's number is known only at its end. So the oldest frames of all cameras are streamed on
 * the guess that they belong together, and are dropped as damaged if they prove not to. */
#include "camera/joined.h"

#include "base/core/counter.h"
#include "base/core/saturation.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "camera/joined_reader.h"

#include <stdio.h>
#include <stdlib.h>

struct member {
    struct reader reader;
    int64_t lag_ns;
    int broken; /* shots since the last joined frame */
    struct saturation saturation;
    _Atomic enum pixel_format format;
    _Atomic uint64_t unmatched, saturated;
    _Atomic uint64_t heard, heard_at_match; /* whole shots taken */
    _Atomic int64_t offset, skew_ns;
};

struct joined {
    int count;
    struct mosaic layout;
    struct delivery deliveries[MAX_CAMERAS]; /* of the frame in hand */
    struct match match;
    enum pixel_format format; /* of the frame in hand; 0 until every camera has a row */
    bool delivered;           /* it is whole, and its shots are yet to be given back */
    int reported;             /* frames given up as damaged, since the last joined one */
    bool wary;                /* a shot was dropped since then, so nothing is guessed */
    _Atomic unsigned returned;
    alignas(CACHE_LINE) struct event news;
    struct member members[];
};

/* The narrowest that holds both exactly. */
static enum pixel_format wider(enum pixel_format one, enum pixel_format other)
{
    return one == other || other == PIXEL_U8 ? one : one == PIXEL_U8 ? other : PIXEL_F32;
}

/* False until every camera has shown its format. */
static bool begin_frame(struct joined *joined)
{
    enum pixel_format format = PIXEL_U8;
    for (int i = 0; i < joined->count; i++) {
        const struct shot *shot = reader_oldest(&joined->members[i].reader);
        if (shot->rows == 0)
            return false;
        joined->members[i].format = shot->format;
        joined->deliveries[i] = (struct delivery){shot->loan, shot->format, 0};
        format = wider(format, shot->format);
    }
    joined->format = format;
    return true;
}

/* Returns how many rows all cameras have, or 0 if none has more than before. */
static int count_rows(struct joined *joined)
{
    if (!joined->format && !begin_frame(joined))
        return 0;
    int final = joined->layout.rows;
    bool more = false;
    for (int i = 0; i < joined->count; i++) {
        struct reader *reader = &joined->members[i].reader;
        int rows = reader_oldest(reader)->rows;
        more |= rows > joined->deliveries[i].rows;
        joined->deliveries[i].rows = rows;
        if (rows < reader->height)
            final = LESSER(final, rows);
    }
    return more ? final : 0;
}

static void stream(struct joined *joined, struct aortc_frame *frame)
{
    int rows = joined->wary || !frame->rows_ready ? 0 : count_rows(joined);
    if (rows == 0)
        return;
    frame->format = (enum aortc_pixel_format)joined->format;
    frame->rows_ready(frame, rows);
}

static void note_restart(struct joined *joined, struct member *member)
{
    struct shot *shot = reader_oldest(&member->reader);
    if (reader_fate(&member->reader) == SHOT_WHOLE && shot->restarted) {
        match_note_restart(&joined->match);
        shot->restarted = false;
    }
}

static void end_frame(struct joined *joined)
{
    for (int i = 0; joined->delivered && i < joined->count; i++)
        reader_take(&joined->members[i].reader);
    joined->delivered = false;
    joined->format = 0;
}

/* Returns whether the host must be told of a damaged frame: one that it has rows of, or one that
 * a camera broke. That is said once, however many cameras broke it. */
static bool drop(struct joined *joined, int camera)
{
    struct member *member = &joined->members[camera];
    if (reader_fate(&member->reader) == SHOT_BROKEN) {
        member->broken += member->broken < INT32_MAX;
    } else {
        note_restart(joined, member);
        match_note_drop(&joined->match, camera);
        counter_add(&member->unmatched, 1);
        counter_add(&member->heard, 1);
    }
    reader_take(&member->reader);
    bool damaged = joined->format || member->broken > joined->reported;
    joined->reported += damaged;
    joined->wary = true;
    end_frame(joined);
    return damaged;
}

static void deliver(struct joined *joined, struct aortc_frame *frame)
{
    count_rows(joined);
    const struct shot *first = reader_oldest(&joined->members[0].reader);
    frame->format = (enum aortc_pixel_format)joined->format;
    frame->number = first->number;
    int64_t first_ns = frame->time_ns = first->time_ns;
    for (int i = 0; i < joined->count; i++) {
        struct member *member = &joined->members[i];
        const struct shot *shot = reader_oldest(&member->reader);
        frame->time_ns = GREATER(frame->time_ns, shot->time_ns);
        member->offset = (int64_t)(shot->number - frame->number);
        member->skew_ns = shot->time_ns - first_ns;
        member->heard_at_match = ++member->heard;
        member->broken = 0;
    }
    joined->reported = 0;
    joined->wary = false;
    joined->delivered = true;
}

static int judge_whole_shots(struct joined *joined)
{
    struct stamp stamps[MAX_CAMERAS];
    int64_t period_ns = 0;
    for (int i = 0; i < joined->count; i++) {
        struct member *member = &joined->members[i];
        const struct shot *shot = reader_oldest(&member->reader);
        note_restart(joined, member);
        stamps[i] = (struct stamp){shot->number, shot->time_ns - member->lag_ns};
        period_ns = GREATER(period_ns, member->reader.period_ns);
    }
    return match_judge(&joined->match, stamps, period_ns);
}

/* The host is told of a lost camera once it is back, since it pauses at each such report. */
static bool note_return(struct joined *joined, int camera)
{
    struct shot *shot = reader_oldest(&joined->members[camera].reader);
    if (!shot->returned)
        return false;
    shot->returned = false;
    joined->returned = 1U << camera;
    end_frame(joined);
    return true;
}

enum { UNDECIDED = MATCHED - 1, RETURNED = MATCHED - 2 };

/* Returns one of those, MATCHED, or the camera whose oldest shot must go. */
static int judge(struct joined *joined)
{
    int whole = 0, too_far_ahead = UNDECIDED;
    for (int i = 0; i < joined->count; i++) {
        const struct reader *reader = &joined->members[i].reader;
        enum shot_fate fate = reader_fate(reader);
        if (fate == SHOT_BROKEN)
            return i;
        if (fate == SHOT_WHOLE && note_return(joined, i))
            return RETURNED;
        whole += fate == SHOT_WHOLE;
        if (fate == SHOT_WHOLE && reader_waiting(reader) > MATCH_LEAD)
            too_far_ahead = i;
    }
    return whole == joined->count ? judge_whole_shots(joined) : too_far_ahead;
}

static enum aortc_read_result joined_read(void *device, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    struct joined *joined = device;
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    if (joined->delivered)
        end_frame(joined);
    do {
        uint32_t seen = event_read(&joined->news);
        int verdict = judge(joined);
        if (verdict == MATCHED) {
            deliver(joined, frame);
            return AORTC_READ_FRAME;
        }
        if (verdict == RETURNED)
            return AORTC_READ_LOST;
        if (verdict != UNDECIDED) {
            if (drop(joined, verdict))
                return AORTC_READ_DAMAGED;
            continue;
        }
        stream(joined, frame);
        if (frame->spin)
            event_spin();
        else
            event_wait(&joined->news, seen, deadline_ns);
    } while (clock_now_ns() < deadline_ns);
    return AORTC_READ_TIMEOUT;
}

struct camera joined_camera(struct joined *joined)
{
    static const struct aortc_camera_driver driver = {AORTC_CAMERA_ABI, sizeof driver, "joined",
                                                      .read = joined_read};
    return (struct camera){&driver, joined, NULL};
}

const struct delivery *joined_deliveries(const struct joined *joined)
{
    return joined->deliveries;
}

struct mosaic joined_mosaic(const struct joined *joined)
{
    return joined->layout;
}

static bool add_member(struct joined *joined, const struct joined_member *spec, struct error *error)
{
    struct member *member = &joined->members[joined->count++];
    member->lag_ns = spec->lag_ns;
    member->reader.camera = spec->camera;
    member->reader.width = spec->width;
    member->reader.height = spec->height;
    member->reader.news = &joined->news;
    member->reader.beat = spec->beat;
    mosaic_add(&joined->layout, spec->camera.map, spec->width, spec->height);
    char name[32];
    snprintf(name, sizeof name, "camera%d", joined->count);
    return reader_start(&member->reader, name, spec->wish, error);
}

struct joined *joined_create(const struct joined_spec *spec, struct error *error)
{
    struct joined *joined = memory_zeroed(1, sizeof *joined + spec->count * sizeof(struct member));
    if (!joined) {
        error_no_memory(error);
        return NULL;
    }
    joined->match = (struct match){.rule = spec->rule, .count = spec->count};
    for (int i = 0; i < spec->count; i++)
        if (!add_member(joined, &spec->members[i], error)) {
            joined_destroy(joined);
            return NULL;
        }
    return joined;
}

void joined_destroy(struct joined *joined)
{
    for (int i = 0; joined && i < joined->count; i++)
        joined->members[i].reader.quit = true; /* all at once, since each takes a while */
    for (int i = 0; joined && i < joined->count; i++)
        reader_stop(&joined->members[i].reader);
    free(joined);
}

unsigned joined_count_saturated(struct joined *joined, const void *pixels, enum pixel_format format,
                                const float *levels)
{
    unsigned total = 0;
    for (int i = 0; i < joined->count; i++) {
        struct member *member = &joined->members[i];
        const struct mosaic_camera *place = &joined->layout.cameras[i];
        struct pixel_rows rows = {(const char *)pixels + place->x * pixel_bytes(format),
                                  format,
                                  member->format,
                                  place->width,
                                  joined->layout.width,
                                  place->height};
        struct saturation_tally tally = {0};
        saturation_take(&tally, rows, levels[i]);
        unsigned count = saturation_count(&member->saturation, tally);
        counter_add(&member->saturated, count);
        total += count;
    }
    return total;
}

/* Those with less than half of the whole frames that the busiest has had since the last match.
 * If that is none, all are silent or their frames do not match, and all are to blame. */
unsigned joined_missing(const struct joined *joined)
{
    uint64_t since[MAX_CAMERAS], most = 0;
    for (int i = 0; i < joined->count; i++) {
        uint64_t at_match = joined->members[i].heard_at_match;
        since[i] = joined->members[i].reader.frames - at_match;
        most = GREATER(most, since[i]);
    }
    unsigned missing = 0;
    for (int i = 0; i < joined->count; i++)
        missing |= (unsigned)(2 * since[i] < most) << i;
    return missing ? missing : (1U << joined->count) - 1;
}

unsigned joined_returned(const struct joined *joined)
{
    return joined->returned;
}

int joined_report(const struct joined *joined, struct joined_report *reports)
{
    for (int i = 0; i < joined->count; i++) {
        const struct member *member = &joined->members[i];
        reports[i] = (struct joined_report){.frames = member->reader.frames,
                                            .lost = member->reader.lost,
                                            .unmatched = member->unmatched,
                                            .saturated = member->saturated,
                                            .offset = member->offset,
                                            .skew_ns = member->skew_ns,
                                            .thread = member->reader.thread.report};
    }
    return joined->count;
}
