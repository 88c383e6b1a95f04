/* aortc replay: the production loop between a camera in memory and the null mirror. */
#include "base/core/log.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "base/files/recording.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/spec.h"
#include "rtc/service/report.h"

#include <stdlib.h>
#include <string.h>

#define POLL_NS (50 * NS_PER_US)
#define NEVER_NS (INT64_MAX / 2) /* can still be added to the clock */

struct replay {
    struct array frames; /* (frames, height, width) */
    struct setup *setup;
    struct loop *loop;
    uint64_t handed;        /* frames given to the loop; the ingest thread's own */
    _Atomic uint64_t taken; /* records copied from the ring */
    struct event progress;
};

/* Only one frame is ever on its way, so none is skipped however slow the machine is. */
static enum aortc_read_result read_frame(void *camera, struct aortc_frame *frame,
                                         int64_t timeout_ns)
{
    struct replay *replay = camera;
    uint32_t seen = event_read(&replay->progress);
    if (replay->handed == replay->frames.shape[0] || atomic_load(&replay->taken) < replay->handed) {
        event_wait(&replay->progress, seen, clock_now_ns() + timeout_ns);
        return AORTC_READ_TIMEOUT;
    }
    size_t pixels = replay->frames.shape[1] * replay->frames.shape[2];
    pixels_from_float(frame->pixels, replay->frames.format,
                      replay->frames.values + replay->handed * pixels, pixels);
    frame->format = (enum aortc_pixel_format)replay->frames.format;
    frame->number = ++replay->handed;
    return AORTC_READ_FRAME;
}

static const struct aortc_camera_driver replay_driver = {AORTC_CAMERA_ABI, sizeof replay_driver,
                                                         "replay", .read = read_frame};

static bool check_not_input(const char *out_path, const char *frames_path,
                            const struct config *config, struct error *error)
{
    bool input = atomic_file_is_same_file(frames_path, out_path) ||
                 atomic_file_is_same_file(config_path(config), out_path);
    FOR_EACH_PARAMETER (id, config)
        input |= atomic_file_is_same_file(parameter_path(config, id), out_path);
    return !input ||
           error_input(error, "%s is an input of this replay; name another file with --out",
                       out_path);
}

/* The cores and the priority in the file are the service's, which may be running on them. */
static void drop_wishes(struct loop_spec *spec)
{
    spec->ingest = spec->output = (struct thread_wish){.core = THREAD_ANY_CORE};
    for (int i = 0; i < spec->engine.worker_count; i++)
        spec->engine.workers[i] = spec->ingest;
}

static bool start_loop(struct replay *replay, struct error *error)
{
    struct setup *setup = replay->setup;
    if (setup->geometry.slopes == 0) {
        error_input(error, "a replay needs boxes; name a file, set sensor.grid or calibrate first");
        return config_blame(
            setup->config,
            parameter_key(setup->config, (struct parameter_id){PARAMETER_BOXES, 0}).text, error);
    }
    struct loop_spec spec = setup_loop_spec(setup);
    if (!spec.matrix && spec.engine.actuators > 0)
        log_warning("there is no control.matrix, so the commands will stay at the flat");
    spec.camera = (struct camera){&replay_driver, replay, spec.camera.map};
    spec.cameras.count = 0; /* the frames are joined already */
    for (int i = 0; i < MAX_MIRRORS; i++)
        spec.mirrors[i] = (struct mirror){.driver = &mirror_null_driver};
    spec.settings.camera_timeout_ns = NEVER_NS;
    spec.settings.trips = (struct trip_settings){0}; /* they go by the clock */
    spec.start_closed = true;
    drop_wishes(&spec);
    replay->loop = loop_create(&spec, error);
    if (!replay->loop)
        return false;
    setup_free_consumed(setup);
    log_info("engine %s (%s)", loop_engine(replay->loop)->choice,
             loop_engine(replay->loop)->device);
    return true;
}

static bool take_record(struct replay *replay, uint64_t index, struct telemetry_record *record,
                        struct error *error)
{
    const struct ring *ring = loop_records(replay->loop);
    for (;; clock_sleep_until(clock_now_ns() + POLL_NS)) {
        bool taken = ring_read(ring, index, record, ring_entry_bytes(ring)) == RING_OK;
        if (taken && record->state == STATE_CLOSED)
            return true;
        struct loop_status status;
        loop_status(replay->loop, &status);
        if (status.state == STATE_FAULT)
            return error_runtime(error, "fault at frame %zu: %s", (size_t)index + 1, status.fault);
    }
}

static bool copy_records(struct replay *replay, struct recording *recording, struct error *error)
{
    struct telemetry_record *record = malloc(ring_entry_bytes(loop_records(replay->loop)));
    bool going = record || error_no_memory(error);
    for (uint64_t index = 0; going && index < replay->frames.shape[0]; index++) {
        going = take_record(replay, index, record, error);
        atomic_store(&replay->taken, index + going);
        event_signal(&replay->progress);
        going = going && recording_add(recording, index, record, NULL, error);
    }
    free(record);
    return going;
}

static struct recording *begin_recording(const struct replay *replay, const char *path,
                                         struct error *error)
{
    const struct setup *setup = replay->setup;
    char *configuration = config_dump(setup->config);
    json_t *layout = report_devices(setup);
    struct recording_spec spec = {
        .geometry = {.slopes = setup->geometry.slopes, .actuators = setup->geometry.actuators},
        .layout = layout,
        .configuration = configuration,
        .calibration = basename(setup->set_folder)};
    struct recording *recording =
        configuration && layout ? recording_create(path, &spec, error) : NULL;
    if (!configuration || !layout)
        error_no_memory(error);
    free(configuration);
    json_decref(layout);
    return recording;
}

static bool record(struct replay *replay, const char *out_path, struct error *error)
{
    struct recording *recording = begin_recording(replay, out_path, error);
    if (!recording)
        return false;
    if (start_loop(replay, error) && copy_records(replay, recording, error))
        return recording_finish(recording, error);
    recording_discard(recording);
    return false;
}

bool rtc_replay(const struct rtc_options *options, const char *frames_path, const char *out_path,
                size_t *frame_count, struct error *error)
{
    struct replay replay = {0};
    if (!array_read_frames(&replay.frames, frames_path, error))
        return false;
    replay.setup =
        setup_load(options, (int)replay.frames.shape[2], (int)replay.frames.shape[1], error);
    bool done = replay.setup &&
                check_not_input(out_path, frames_path, replay.setup->config, error) &&
                record(&replay, out_path, error);
    *frame_count = replay.frames.shape[0];
    if (done)
        log_info("replayed %zu frame%s into %s", replay.frames.shape[0],
                 replay.frames.shape[0] == 1 ? "" : "s", out_path);
    loop_destroy(replay.loop);
    setup_free(replay.setup);
    array_free(&replay.frames);
    return done;
}
