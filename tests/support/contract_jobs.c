/* Jobs, slots and banks, in every order that engine.h allows. */
#include "base/os/clock.h"
#include "tests/support/contract.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

#include <sched.h>

static struct rig *open_small(void **state)
{
    rig_open(*state, layout_scattered(45, 40, 150, 8, 70, 1));
    return *state;
}

static void assert_fresh_frame(struct rig *rig, enum pixel_format format)
{
    struct scene_frame *frame = scene_frame_create(rig->scene, format);
    rig_run(rig, frame, 3, true);
    rig_assert_answer(rig);
    scene_frame_destroy(frame);
}

static void every_format_in_every_delivery(void **state)
{
    struct rig *rig = open_small(state);
    for (int i = 0; i < PIXEL_FORMATS; i++) {
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U8 + i);
        rig_assert_frame(rig, frame);
        scene_frame_destroy(frame);
    }
}

static void waits_row_by_row_for_the_last_needed(void **state)
{
    struct rig *rig = open_small(state);
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    rig_start_partly(rig, frame, 0);
    for (int rows = 1; rows < rig->rows_needed; rows++) {
        rig_deliver(rig, rows);
        rig_assert_waits(rig);
    }
    rig_assert_completes(rig);
    scene_frame_destroy(frame);
}

static void *deliver_row_by_row(void *argument)
{
    struct rig *rig = argument;
    for (int rows = 1; rows <= rig->spec.height; rows++)
        rig_deliver(rig, rows);
    return NULL;
}

static void rows_come_from_another_thread(void **state)
{
    struct rig *rig = open_small(state);
    for (int i = 0; i < 2 * PIXEL_FORMATS; i++) {
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U8 + i % PIXEL_FORMATS);
        rig_begin(rig, frame);
        engine_start(rig->engine, rig->job);
        pthread_t ingest;
        assert_int_equal(pthread_create(&ingest, NULL, deliver_row_by_row, rig), 0);
        int64_t deadline_ns = clock_now_ns() + rig->spec.timeout_ns;
        while (engine_poll(rig->engine) < ENGINE_DONE && clock_now_ns() < deadline_ns)
            sched_yield();
        pthread_join(ingest, NULL);
        rig_assert_completes(rig);
        scene_frame_destroy(frame);
    }
}

static void other_slots_fill_during_a_job(void **state)
{
    struct rig *rig = open_small(state);
    struct scene_frame *first = scene_frame_create(rig->scene, PIXEL_F32);
    struct scene_frame *second = scene_frame_create(rig->scene, PIXEL_U8);
    rig_start_partly(rig, first, 20);
    struct rig next = *rig;
    rig_begin(&next, second);
    rig_deliver(&next, rig->spec.height);
    rig_assert_waits(rig);
    rig_assert_completes(rig);
    engine_start(next.engine, next.job);
    rig_assert_completes(&next);
    scene_frame_destroy(first);
    scene_frame_destroy(second);
}

/* Every other one is dropped at once, while the engine may be at work on it. */
static void drop_frame(struct rig *rig, int rows)
{
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_I16);
    rig_begin(rig, frame);
    engine_start(rig->engine, rig->job);
    rig_deliver(rig, rows);
    if (rows % 2 && rows < rig->rows_needed)
        rig_assert_waits(rig);
    assert_true(engine_finish(rig->engine));
    scene_frame_destroy(frame);
}

static void dropped_frames_leave_nothing_behind(void **state)
{
    struct rig *rig = open_small(state);
    for (int rows = 0; rows <= rig->spec.height; rows += 5) {
        for (int i = 0; i <= rows % 3; i++)
            drop_frame(rig, rows);
        assert_fresh_frame(rig, PIXEL_U16);
    }
}

static void relaxed_and_ordinary_jobs_mix(void **state)
{
    struct rig *rig = open_small(state);
    for (int i = 0; i < 8; i++) {
        /* Each kind of job follows each, done and dropped. */
        rig->job.relaxed = i & 1;
        drop_frame(rig, (const int[]){0, 21, 20, 40}[(i + i / 4) % 4]);
        rig->job.relaxed = i & 2;
        assert_fresh_frame(rig, PIXEL_U8 + i % PIXEL_FORMATS);
        rig->job.relaxed = i & 4;
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
        rig_assert_frame(rig, frame);
        scene_frame_destroy(frame);
    }
}

/* Long enough for a kernel to leave the GPU. The job, if any, may be polled meanwhile. */
static void pause_a_while(struct rig *rig, bool polls)
{
    int64_t until_ns = clock_now_ns() + (1 + random_below(&rig->scene->random, 3)) * NS_PER_MS;
    while (polls && clock_now_ns() < until_ns)
        rig_assert_waits(rig);
    clock_sleep_until(until_ns);
}

static void run_with_pauses(struct rig *rig, bool polls, bool drops)
{
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    pause_a_while(rig, false);
    rig_begin(rig, frame);
    engine_start(rig->engine, rig->job);
    for (int rows = 0; rows < rig->rows_needed; rows += 15) {
        rig_deliver(rig, rows);
        pause_a_while(rig, polls);
    }
    if (drops) {
        assert_true(engine_finish(rig->engine));
    } else {
        rig_deliver(rig, rig->spec.height);
        if (!polls)
            pause_a_while(rig, false);
        rig_assert_completes(rig);
    }
    scene_frame_destroy(frame);
}

static void pauses_between_and_within_frames_change_nothing(void **state)
{
    struct rig *rig = open_small(state);
    for (int i = 0; i < 12; i++) {
        rig->job.relaxed = i & 1;
        run_with_pauses(rig, i & 2, i % 3 == 1);
    }
}

static void count_of_jobs_wraps(void **state)
{
    ((struct rig *)*state)->spec.first_ticket = UINT32_MAX - 4;
    struct rig *rig = open_small(state);
    for (int i = 0; i < 8; i++) {
        assert_fresh_frame(rig, PIXEL_U16);
        if (i % 2)
            drop_frame(rig, 21);
    }
}

static void bank_loads_while_a_job_waits_on_the_other(void **state)
{
    struct rig *rig = open_small(state);
    for (int i = 1; i <= 4; i++) {
        struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
        rig_start_partly(rig, frame, 20);
        scene_recalibrate(rig->scene);
        if (i > 2)
            engine_unload_matrix(rig->engine, i % 2);
        scene_load(rig->scene, rig->engine, i % 2, i % 2);
        rig_assert_completes(rig);
        rig->job.sensor_bank = rig->job.matrix_bank = i % 2;
        scene_frame_destroy(frame);
    }
    assert_fresh_frame(rig, PIXEL_U16);
}

static void banks_alternate_independently(void **state)
{
    struct rig *rig = open_small(state);
    struct scene *banks[] = {rig->scene, scene_create(layout_scattered(45, 40, 150, 8, 70, 1), 2)};
    scene_load(banks[1], rig->engine, 1, 1);
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U8);
    for (int i = 0; i < 8; i++) {
        rig->job.sensor_bank = i / 2 % 2;
        rig->job.matrix_bank = i % 2;
        struct scene mixed = *banks[rig->job.sensor_bank];
        mixed.matrix = banks[rig->job.matrix_bank]->matrix;
        scene_solve(&mixed, frame);
        rig_start_partly(rig, frame, 4 * i);
        rig_assert_completes(rig);
    }
    scene_frame_destroy(frame);
    scene_destroy(banks[1]);
}

/* An engine that keeps a matrix on chip must notice that its bank has changed. */
static void same_bank_is_reloaded_between_jobs(void **state)
{
    struct rig *rig = open_small(state);
    for (int i = 0; i < 3; i++) {
        assert_fresh_frame(rig, PIXEL_U16);
        scene_recalibrate(rig->scene);
        scene_load(rig->scene, rig->engine, 0, 0);
    }
}

static void is_destroyed_with_an_unfinished_job(void **state)
{
    struct rig *rig = open_small(state);
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    rig_start_partly(rig, frame, 20);
    rig_close(rig);
    scene_frame_destroy(frame);
    assert_fresh_frame(open_small(state), PIXEL_U16);
}

const struct contract_case contract_jobs[] = {
    CONTRACT_CASE(every_format_in_every_delivery, QUICK),
    CONTRACT_CASE(waits_row_by_row_for_the_last_needed, QUICK),
    CONTRACT_CASE(rows_come_from_another_thread, QUICK),
    CONTRACT_CASE(other_slots_fill_during_a_job, QUICK),
    CONTRACT_CASE(dropped_frames_leave_nothing_behind, QUICK),
    CONTRACT_CASE(relaxed_and_ordinary_jobs_mix, QUICK),
    CONTRACT_CASE(pauses_between_and_within_frames_change_nothing, QUICK),
    CONTRACT_CASE(count_of_jobs_wraps, QUICK),
    CONTRACT_CASE(bank_loads_while_a_job_waits_on_the_other, QUICK),
    CONTRACT_CASE(banks_alternate_independently, QUICK),
    CONTRACT_CASE(same_bank_is_reloaded_between_jobs, QUICK),
    CONTRACT_CASE(is_destroyed_with_an_unfinished_job, QUICK),
    {0},
};
