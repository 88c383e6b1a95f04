#include "rtc/check/conformance/reading.h"

#include "base/core/pixel.h"
#include "base/os/memory.h"
#include "camera/loan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MARGIN_BYTES 65536
#define PATIENCE_S 10                     /* for each frame */
#define LATE_NS NS_PER_S                  /* beyond a timeout; a busy machine explains less */
#define SHORT_TIMEOUT_NS (50 * NS_PER_US) /* so that reads also end within a frame */
#define TELLING_BYTES 8                   /* so many never match the filler by chance */

#define NOTE(reading, kind, ...)                                                                   \
    ((void)(*(reading)->breaches[kind].text ||                                                     \
            error_runtime(&(reading)->breaches[kind], __VA_ARGS__)))

/* It differs from frame to frame, and looks like no image. */
static unsigned char filler(const struct reading *reading, size_t at)
{
    return (unsigned char)((at + reading->begun) * 167 + 13);
}

static void fill(const struct reading *reading, unsigned char *buffer)
{
    for (size_t at = 0; at < reading->room + MARGIN_BYTES; at++)
        buffer[at] = filler(reading, at);
}

static bool untouched(const struct reading *reading, const unsigned char *buffer, size_t from,
                      size_t to)
{
    while (from < to && buffer[from] == filler(reading, from))
        from++;
    return from == to;
}

static size_t row_bytes(const struct reading *reading)
{
    return reading->device->width * pixel_bytes((enum pixel_format)reading->frame.format);
}

static bool check_format(struct reading *reading, enum breach kind)
{
    enum aortc_pixel_format format = reading->frame.format;
    if (format < 1 || format > PIXEL_FORMATS)
        NOTE(reading, kind, "`format` is %d, which is no pixel format", (int)format);
    else if (reading->rows > 0 && format != reading->format)
        NOTE(reading, BREACH_ROWS, "`format` changed after `rows_ready`");
    else
        return true;
    return false;
}

/* Rows that are lent are copied, so that every rule holds for them too. */
static void copy_loan(struct reading *reading, int rows)
{
    if (!reading->loan.memory)
        return;
    if (!loan_fits(&reading->loan, reading->device->height * row_bytes(reading))) {
        NOTE(reading, BREACH_PIXELS, "a loan lies outside its memory, or that has no `intact`");
        reading->loan.memory = NULL;
        return;
    }
    loan_hold(&reading->held, reading->loan.memory);
    loan_enter(reading->loan.memory);
    memcpy(reading->frame.pixels, reading->loan.pixels, rows * row_bytes(reading));
    mapping_leave();
}

static void rows_ready(struct aortc_frame *frame, int rows)
{
    struct reading *reading = (struct reading *)frame;
    if (rows > reading->device->height) {
        NOTE(reading, BREACH_ROWS, "`rows_ready` was told %d rows of %d", rows,
             reading->device->height);
    } else if (rows > reading->rows && check_format(reading, BREACH_ROWS)) {
        size_t from = reading->rows * row_bytes(reading);
        copy_loan(reading, rows);
        memcpy(reading->announced + from, (char *)frame->pixels + from,
               rows * row_bytes(reading) - from);
        reading->rows = rows;
        reading->format = frame->format;
    }
}

static void begin_frame(struct reading *reading)
{
    reading->begun++;
    reading->rows = 0;
    reading->loan = (struct aortc_loan){0};
    reading->frame = (struct aortc_frame){
        .pixels = reading->buffers[0], .spin = reading->begun % 4 == 0, .rows_ready = rows_ready};
    fill(reading, reading->buffers[0]);
}

static void check_margin(struct reading *reading)
{
    if (!untouched(reading, reading->frame.pixels, reading->room, reading->room + MARGIN_BYTES))
        NOTE(reading, BREACH_PIXELS, "it wrote beyond the frame's room");
}

static void move_frame(struct reading *reading)
{
    reading->frame.pixels =
        memcpy(reading->buffers[1], reading->buffers[0], reading->room + MARGIN_BYTES);
    fill(reading, reading->buffers[0]);
}

static void check_pixels(struct reading *reading)
{
    const unsigned char *pixels = reading->frame.pixels;
    size_t bytes = row_bytes(reading);
    if (pixels != reading->buffers[0] && !untouched(reading, reading->buffers[0], 0, reading->room))
        NOTE(reading, BREACH_PIXELS, "it kept a pointer to `pixels` from an earlier read");
    for (int row = 1; row <= reading->device->height; row++)
        if (row * bytes >= TELLING_BYTES &&
            untouched(reading, pixels, row * bytes - TELLING_BYTES, row * bytes))
            NOTE(reading, BREACH_PIXELS, "a frame was called whole before row %d was", row - 1);
    if (memcmp(reading->announced, pixels, reading->rows * bytes) != 0)
        NOTE(reading, BREACH_ROWS, "rows changed after `rows_ready` had called them final");
}

static void check_frame(struct reading *reading)
{
    const struct aortc_frame *frame = &reading->frame;
    if (check_format(reading, BREACH_PIXELS))
        check_pixels(reading);
    if (reading->numbered && frame->number <= reading->number)
        NOTE(reading, BREACH_NUMBERS,
             "frame %" PRIu64 " followed frame %" PRIu64 "; `number` must rise", frame->number,
             reading->number);
    if (frame->time_ns &&
        !camera_time_is_recent(frame->time_ns, clock_now_ns(), CAMERA_LONGEST_WAIT_NS))
        NOTE(reading, BREACH_TIMES,
             "`time_ns` is not a recent time of CLOCK_MONOTONIC; leave it at 0");
    reading->numbered = true;
    reading->number = frame->number;
    reading->frames++;
}

static enum aortc_read_result read_once(struct reading *reading, int64_t timeout_ns)
{
    const struct camera *camera = &reading->device->camera;
    isolation_beat();
    int64_t start_ns = clock_now_ns();
    enum aortc_read_result result =
        camera->driver->lend && reading->begun % 3 == 0
            ? camera->driver->lend(camera->device, &reading->frame, &reading->loan, timeout_ns)
            : camera->driver->read(camera->device, &reading->frame, timeout_ns);
    int64_t took_ns = clock_now_ns() - start_ns;
    if (took_ns > timeout_ns + LATE_NS)
        NOTE(reading, BREACH_TIMEOUT, "a read took %.0f ms, with a timeout of %g ms",
             (double)took_ns / NS_PER_MS, (double)timeout_ns / NS_PER_MS);
    if ((unsigned)result > AORTC_READ_LOST)
        NOTE(reading, BREACH_PIXELS, "a read returned %d, which is no result", (int)result);
    return result;
}

static enum aortc_read_result read_frame(struct reading *reading, int64_t end_ns)
{
    begin_frame(reading);
    enum aortc_read_result result = read_once(reading, SHORT_TIMEOUT_NS);
    if (result == AORTC_READ_TIMEOUT && reading->begun % 2)
        move_frame(reading);
    while (result == AORTC_READ_TIMEOUT && clock_now_ns() < end_ns)
        result = read_once(reading, CAMERA_READ_TIMEOUT_NS);
    if (result == AORTC_READ_FRAME && check_format(reading, BREACH_PIXELS)) {
        copy_loan(reading, reading->device->height);
        if (!loans_intact(&reading->loan, 1))
            result = AORTC_READ_DAMAGED;
    }
    loan_hold(&reading->held, NULL);
    check_margin(reading);
    return result;
}

bool reading_take_frame(struct reading *reading, struct error *error)
{
    int64_t end_ns = clock_now_ns() + PATIENCE_S * NS_PER_S;
    enum aortc_read_result result;
    while ((result = read_frame(reading, end_ns)) != AORTC_READ_FRAME) {
        if (clock_now_ns() >= end_ns)
            return error_runtime(
                error, "no whole frame came for %d s (%s); the camera must be running", PATIENCE_S,
                result == AORTC_READ_TIMEOUT ? "reads time out"
                : result == AORTC_READ_LOST  ? "the device is lost"
                                             : "they are damaged");
        if (result == AORTC_READ_LOST) {
            reading->numbered = false;
            clock_sleep_until(clock_now_ns() + CAMERA_RETRY_PAUSE_NS);
        }
    }
    check_frame(reading);
    return true;
}

bool reading_create(struct reading *reading, struct error *error)
{
    reading->room = (size_t)reading->device->width * reading->device->height * PIXEL_MAX_BYTES;
    reading->buffers[0] = memory_zeroed(1, reading->room + MARGIN_BYTES);
    reading->buffers[1] = memory_zeroed(1, reading->room + MARGIN_BYTES);
    reading->announced = memory_zeroed(1, reading->room);
    return (reading->buffers[0] && reading->buffers[1] && reading->announced) ||
           error_no_memory(error);
}

void reading_destroy(struct reading *reading)
{
    free(reading->buffers[0]);
    free(reading->buffers[1]);
    free(reading->announced);
}
