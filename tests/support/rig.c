#include "tests/support/rig.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "tests/support/test.h"

/* Under AddressSanitizer, even a read of the poison whose result is thrown away fails. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

#define POISON 0x7f /* bright in every format */

/* Long enough for a GPU to read poison, if it is going to. */
#define LINGER_NS (30 * NS_PER_US)

static const struct {
    int strips;
    bool starts_first;
} deliveries[PIXEL_FORMATS] = {{16, true}, {1, false}, {5, false}, {1, true}};

void rig_close(struct rig *rig)
{
    engine_destroy(rig->engine);
    scene_destroy(rig->scene);
    free(rig->product);
    *rig = (struct rig){.spec = rig->spec};
}

void rig_open(struct rig *rig, struct layout layout)
{
    rig_close(rig);
    rig->scene = scene_create(layout, (uint64_t)layout.box_count << 16 | layout.actuators);
    rig->product = must_allocate(layout.actuators, sizeof(float));
    for (int i = 0; i < layout.box_count; i++)
        rig->rows_needed = GREATER(rig->rows_needed, layout.boxes[i].y + layout.boxes[i].height);
    rig->spec.width = layout.width;
    rig->spec.height = layout.height;
    rig->spec.boxes = layout.boxes;
    rig->spec.box_count = layout.box_count;
    rig->spec.actuators = layout.actuators;
    rig->spec.sensor_count = layout.sensor_count;
    memcpy(rig->spec.sensors, layout.sensors, sizeof layout.sensors);
    struct error error;
    assert_succeeds(rig->engine = engine_create(&rig->spec, &error), error);
    scene_load(rig->scene, rig->engine, 0, 0);
}

void rig_begin(struct rig *rig, const struct scene_frame *frame)
{
    rig->frame = frame;
    rig->rows = 0;
    rig->job.slot = (rig->job.slot + 1) % ENGINE_SLOTS;
    engine_announce(rig->engine, rig->job.slot, frame->format, 0);
    void *slot = engine_pixels(rig->engine, rig->job.slot);
    size_t bytes = (size_t)rig->spec.width * rig->spec.height * PIXEL_MAX_BYTES;
    ASAN_UNPOISON_MEMORY_REGION(slot, bytes);
    memset(slot, POISON, bytes);
    ASAN_POISON_MEMORY_REGION(slot, bytes);
}

void rig_deliver(struct rig *rig, int rows)
{
    char *slot = engine_pixels(rig->engine, rig->job.slot);
    size_t from = rig->rows * rig->frame->row_bytes, to = rows * rig->frame->row_bytes;
    ASAN_UNPOISON_MEMORY_REGION(slot + from, to - from);
    memcpy(slot + from, (const char *)rig->frame->pixels + from, to - from);
    rig->rows = rows;
    engine_announce(rig->engine, rig->job.slot, rig->frame->format, rows);
}

static enum engine_progress poll_while_busy(struct rig *rig)
{
    int64_t deadline_ns = clock_now_ns() + 2 * rig->spec.timeout_ns;
    enum engine_progress progress;
    while ((progress = engine_poll(rig->engine)) == ENGINE_BUSY)
        require(clock_now_ns() < deadline_ns, "still busy with %d rows of %d", rig->rows,
                rig->rows_needed);
    require(progress != ENGINE_FAILED, "the engine failed: %s", engine_failure(rig->engine));
    return progress;
}

void rig_assert_waits(struct rig *rig)
{
    int64_t until_ns = clock_now_ns() + LINGER_NS;
    do
        require(poll_while_busy(rig) == ENGINE_NEEDS_ROWS, "done with %d rows of %d", rig->rows,
                rig->rows_needed);
    while (clock_now_ns() < until_ns);
}

void rig_start_partly(struct rig *rig, const struct scene_frame *frame, int rows)
{
    rig_begin(rig, frame);
    engine_start(rig->engine, rig->job);
    rig_deliver(rig, rows);
    rig_assert_waits(rig);
}

void rig_await(struct rig *rig)
{
    require(poll_while_busy(rig) == ENGINE_DONE, "it asks for more than the whole frame");
    memcpy(rig->product, engine_product(rig->engine), rig->spec.actuators * sizeof(float));
    for (int i = 0; i < GREATER(rig->spec.sensor_count, 1); i++)
        rig->fluxes[i] = engine_flux(rig->engine, i);
    require(engine_finish(rig->engine), "the engine failed: %s", engine_failure(rig->engine));
}

void rig_assert_answer(struct rig *rig)
{
    scene_assert_answer(rig->scene, rig->frame, engine_slopes(rig->engine), rig->product);
    for (int i = 0; i < GREATER(rig->spec.sensor_count, 1); i++)
        require(fabs(rig->fluxes[i] - rig->frame->fluxes[i]) <=
                    FLUX_TOLERANCE * rig->frame->fluxes[i],
                "sensor %d has a flux of %.9g, not %.9g", i, rig->fluxes[i], rig->frame->fluxes[i]);
    assert_memory_equal(engine_product(rig->engine), rig->product,
                        rig->spec.actuators * sizeof(float));
}

void rig_assert_completes(struct rig *rig)
{
    rig_deliver(rig, rig->spec.height);
    rig_await(rig);
    rig_assert_answer(rig);
}

void rig_run(struct rig *rig, const struct scene_frame *frame, int strips, bool starts_first)
{
    rig_begin(rig, frame);
    for (int strip = starts_first ? 0 : 1, first = strip; strip <= strips; strip++) {
        rig_deliver(rig, rig->spec.height * strip / strips);
        if (strip == first)
            engine_start(rig->engine, rig->job);
        if (rig->rows < rig->rows_needed)
            rig_assert_waits(rig);
    }
    rig_await(rig);
}

static void assert_delivery(struct rig *rig, const struct scene_frame *frame, int number)
{
    rig_run(rig, frame, deliveries[number].strips, deliveries[number].starts_first);
    rig_assert_answer(rig);
}

void rig_assert_frame(struct rig *rig, const struct scene_frame *frame)
{
    for (size_t i = 0; i < COUNT_OF(deliveries); i++)
        assert_delivery(rig, frame, i);
}

void rig_assert_layout(struct rig *rig, struct layout layout)
{
    rig_open(rig, layout);
    for (int i = 0; i < PIXEL_FORMATS; i++) {
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U8 + i);
        assert_delivery(rig, frame, (i + layout.actuators) % PIXEL_FORMATS);
        scene_frame_destroy(frame);
    }
}

int rig_set_up(void **state)
{
    struct rig *rig = must_allocate(1, sizeof *rig);
    rig->spec = *(const struct engine_spec *)*state;
    *state = rig;
    return 0;
}

int rig_tear_down(void **state)
{
    rig_close(*state);
    free(*state);
    return 0;
}
