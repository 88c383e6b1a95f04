/* The queue against a disk that stalls and fails. */
#include "base/core/pixel.h"
#include "base/os/clock.h"
#include "tests/support/test.h"
#include "tools/record/queue.h"

#include <pthread.h>
#include <stdatomic.h>

#define FRAMES 200

static struct error error;
static const struct ring_geometry size = {16, 16, 0, 0};
static atomic_bool stalled;
static atomic_int offered, queued;

struct recording {
    uint64_t frames, room;
    bool had_pixels[FRAMES], disorder;
};

static bool write_frame(void *context, uint64_t index, const struct telemetry_record *record,
                        const struct telemetry_pixels *pixels, struct error *failure)
{
    struct recording *recording = context;
    for (offered++; stalled;)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    if (recording->frames == recording->room)
        return error_runtime(failure, "full");
    recording->disorder |=
        index != recording->frames || record->frame != index || (pixels && pixels->frame != index);
    recording->had_pixels[recording->frames++] = pixels;
    return true;
}

static bool add(struct record_queue *queue, uint64_t index)
{
    struct telemetry_pixels *pixels = calloc(1, telemetry_pixels_bytes(size, PIXEL_U8));
    if (pixels)
        *pixels = (struct telemetry_pixels){.frame = index, .format = PIXEL_U8};
    struct telemetry_record *record =
        calloc(1, telemetry_record_bytes(size.slopes, size.actuators));
    if (record)
        record->frame = index;
    bool added = record_queue_add(queue, index, record, pixels, &error);
    free(record);
    return added;
}

static struct record_queue *start(struct recording *recording, size_t record_bytes, size_t planes)
{
    offered = queued = 0;
    stalled = true;
    struct record_limits limits = {record_bytes, planes * telemetry_pixels_bytes(size, PIXEL_U8)};
    struct record_queue *queue = record_queue_start(
        (struct record_sink){recording, write_frame, NULL}, size, limits, &error);
    require(queue && add(queue, 0), "%s", error.text);
    while (!offered)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    return queue;
}

static void a_stall_costs_only_the_pixels_beyond_the_limit(void **state)
{
    (void)state;
    struct recording recording = {.room = FRAMES};
    struct record_queue *queue = start(&recording, 1 << 20, 50);
    for (uint64_t index = 1; index < FRAMES; index++)
        assert_succeeds(add(queue, index), error);
    stalled = false;
    assert_succeeds(record_queue_finish(queue, &error), error);
    assert_int_equal(recording.frames, FRAMES);
    assert_false(recording.disorder);
    for (int i = 0; i < FRAMES; i++)
        assert_int_equal(recording.had_pixels[i], i <= 50);
}

static void *add_until_refused(void *queue)
{
    while (add(queue, queued + 1))
        queued++;
    return NULL;
}

static void a_full_queue_waits_and_hears_of_a_failure(void **state)
{
    (void)state;
    struct recording recording = {.room = 30};
    struct record_queue *queue = start(&recording, 1, FRAMES);
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, add_until_refused, queue), 0);
    do
        clock_sleep_until(clock_now_ns() + 20 * NS_PER_MS);
    while (!queued);
    int queued_in_stall = queued;
    stalled = false;
    pthread_join(reader, NULL);
    assert_int_equal(queued_in_stall, 1);
    assert_false(record_queue_finish(queue, &error));
    assert_string_equal(error.text, "full");
    assert_int_equal(recording.frames, 30);
    assert_false(recording.disorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stall_costs_only_the_pixels_beyond_the_limit),
        cmocka_unit_test(a_full_queue_waits_and_hears_of_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
