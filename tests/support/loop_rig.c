#include "tests/support/loop_rig.h"

#include "base/core/common.h"

#define FAR_LIMIT 1000

static enum aortc_read_result play(struct scripted_camera *camera, const struct cue *cue,
                                   struct aortc_frame *frame)
{
    if (cue->rows > camera->rows) {
        size_t from = camera->rows * cue->frame->row_bytes, to = cue->rows * cue->frame->row_bytes;
        memcpy((char *)frame->pixels + from, (const char *)cue->frame->pixels + from, to - from);
        camera->rows = cue->rows;
    }
    frame->format = (enum aortc_pixel_format)(cue->format ? cue->format : (int)cue->frame->format);
    frame->number = camera->number;
    frame->time_ns = camera->time_ns;
    if (cue->claimed_rows)
        frame->rows_ready(frame, cue->claimed_rows);
    if (cue->result != AORTC_READ_TIMEOUT) {
        camera->number += cue->result != AORTC_READ_LOST;
        camera->rows = 0;
    }
    return cue->result;
}

/* A cue counts as played at the read after it, when the loop has counted its frame. */
static enum aortc_read_result camera_read(void *device, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    struct scripted_camera *camera = device;
    if (camera->playing) {
        camera->cue = NULL;
        event_signal(&camera->played);
    }
    uint32_t seen = event_read(&camera->cued);
    if (!camera->cue)
        event_wait(&camera->cued, seen, clock_now_ns() + timeout_ns);
    const struct cue *cue = camera->cue;
    camera->playing = cue;
    return cue ? play(camera, cue, frame) : AORTC_READ_TIMEOUT;
}

static int mirror_send(void *device, const struct aortc_command *command)
{
    struct recording_mirror *mirror = device;
    mirror->calls++;
    while (mirror->stalled)
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
    int failure = mirror->send_errno;
    if (failure)
        return failure;
    uint64_t index = mirror->commands;
    if (index < LOOP_RIG_COMMANDS) {
        memcpy(mirror->values + index * mirror->actuators, command->values,
               mirror->actuators * sizeof(float));
        mirror->frames[index] = command->frame;
    }
    mirror->commands++;
    return 0;
}

static struct loop_spec make_spec(struct loop_rig *rig)
{
    static const struct aortc_camera_driver camera = {.name = "scripted", .read = camera_read};
    static const struct aortc_mirror_driver mirror = {.name = "recording", .send = mirror_send};
    return (struct loop_spec){
        .camera = {.driver = &camera, .device = &rig->camera},
        .mirrors[0] = {.driver = &mirror, .device = &rig->mirror},
        .engine = scene_spec(rig->scene, rig->engine),
        .sensor = rig->scene->sensor,
        .matrix = rig->scene->matrix,
        .shapes = {[LOOP_FLAT] = rig->flat},
        .limits = {.min = -FAR_LIMIT, .max = FAR_LIMIT, .max_step = INFINITY},
        .settings = {.gain = 0.4F,
                     .leak = 0.1F,
                     .ramp_ns = 100 * NS_PER_US,
                     .camera_timeout_ns = 3600 * NS_PER_S},
        .ingest = {.core = THREAD_ANY_CORE},
        .output = {.core = THREAD_ANY_CORE},
        .ring_group = RING_NO_GROUP,
    };
}

void loop_rig_prepare(struct loop_rig *rig, struct layout layout)
{
    rig->scene = scene_create(layout, 1);
    for (int i = 0; i < PIXEL_FORMATS; i++)
        rig->frames[i] = scene_frame_create(rig->scene, PIXEL_U8 + i);
    rig->flat = must_allocate(layout.actuators, sizeof(float));
    for (int i = 0; i < layout.actuators; i++)
        rig->flat[i] = (float)random_uniform(&rig->scene->random, -0.2, 0.2);
    rig->camera.number = 1;
    rig->mirror.actuators = layout.actuators;
    rig->mirror.values = must_allocate(LOOP_RIG_COMMANDS, layout.actuators * sizeof(float));
    rig->record =
        must_allocate(1, telemetry_record_bytes(rig->scene->slope_count, layout.actuators));
    rig->spec = make_spec(rig);
}

void loop_rig_start(struct loop_rig *rig)
{
    struct error error;
    assert_succeeds(rig->loop = loop_create(&rig->spec, &error), error);
}

int loop_rig_set_up(void **state)
{
    struct loop_rig *rig = must_allocate(1, sizeof *rig);
    rig->engine = *state;
    *state = rig;
    return 0;
}

int loop_rig_tear_down(void **state)
{
    struct loop_rig *rig = *state;
    rig->mirror.stalled = false;
    loop_destroy(rig->loop);
    for (int i = 0; i < PIXEL_FORMATS && rig->frames[i]; i++)
        scene_frame_destroy(rig->frames[i]);
    scene_destroy(rig->scene);
    free(rig->flat);
    free(rig->mirror.values);
    free(rig->record);
    free(rig);
    return 0;
}

void loop_rig_play(struct loop_rig *rig, struct cue cue)
{
    struct scripted_camera *camera = &rig->camera;
    int64_t until_ns = clock_now_ns() + LOOP_RIG_PATIENCE_NS;
    camera->cue = &cue;
    event_signal(&camera->cued);
    for (uint32_t seen; seen = event_read(&camera->played), camera->cue;) {
        require(clock_now_ns() < until_ns, "the loop has stopped reading the camera");
        event_wait(&camera->played, seen, until_ns);
    }
}

void loop_rig_send(struct loop_rig *rig, const struct scene_frame *frame, int strips)
{
    int height = rig->spec.engine.height;
    for (int strip = 1; strip < strips; strip++) {
        int rows = height * strip / strips;
        loop_rig_play(rig, (struct cue){frame, rows, rows, .result = AORTC_READ_TIMEOUT});
    }
    loop_rig_play(rig, (struct cue){frame, height, .result = AORTC_READ_FRAME});
}

const struct telemetry_record *loop_rig_answer(struct loop_rig *rig,
                                               const struct scene_frame *frame)
{
    uint64_t index = ring_count(loop_records(rig->loop));
    loop_rig_send(rig, frame, 1);
    return loop_rig_record(rig, index);
}

const struct telemetry_record *loop_rig_record(struct loop_rig *rig, uint64_t index)
{
    const struct ring *records = loop_records(rig->loop);
    loop_rig_await(ring_count(records) > index);
    assert_int_equal(ring_read(records, index, rig->record, ring_entry_bytes(records)), RING_OK);
    return rig->record;
}

const float *loop_rig_command(const struct loop_rig *rig, uint64_t index)
{
    require(index < LESSER(rig->mirror.commands, LOOP_RIG_COMMANDS), "there is no such command");
    return rig->mirror.values + index * rig->mirror.actuators;
}

struct loop_status loop_rig_status(struct loop_rig *rig)
{
    struct loop_status status;
    loop_status(rig->loop, &status);
    return status;
}

void loop_rig_request(struct loop_rig *rig, enum loop_request request)
{
    struct error error;
    assert_succeeds(loop_request(rig->loop, request, &error), error);
}

struct loop_change loop_rig_apply_settings(struct loop_rig *rig)
{
    struct loop_change change;
    struct error error;
    assert_succeeds(loop_set_settings(rig->loop, &rig->spec.settings, &change, &error), error);
    return change;
}

void loop_rig_integrate(const struct loop_rig *rig, double *correction,
                        const struct scene_frame *frame, const struct loop_settings *settings)
{
    for (int i = 0; i < rig->mirror.actuators; i++)
        correction[i] = (1.0 - settings->leak) * correction[i] - settings->gain * frame->product[i];
}
