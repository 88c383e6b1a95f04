/* aortc record: from the running service's telemetry rings to a FITS file. */
#include "base/core/common.h"
#include "base/core/log.h"
#include "base/files/atomic_file.h"
#include "base/os/affinity.h"
#include "base/os/clock.h"
#include "tools/commands.h"
#include "tools/options.h"
#include "tools/record_queue.h"
#include "tools/telemetry_reader.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_NS (200 * NS_PER_MS)

/* Each is over two seconds of the xao size at 2 kHz. */
static const struct record_limits limits = {.record_bytes = 96 << 20, .pixel_bytes = 512 << 20};

struct job {
    const char *path, *progress;
    int frames;
    bool pixels, json;
    struct telemetry_reader *reader;
    struct recording *recording;
};

static atomic_bool interrupted;

static void interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

/* From here on, nothing short of SIGKILL ends the program before its file is finished. */
static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static bool read_frames(struct job *job, struct record_queue *queue, bool progress,
                        struct error *error)
{
    int64_t progress_ns = 0;
    for (int taken = 0; taken < job->frames;) {
        if (clock_now_ns() > progress_ns) {
            if (job->progress)
                fprintf(stderr, "{\"step\": \"record\", \"fraction\": %.3f}\n",
                        (double)taken / job->frames);
            else if (progress)
                fprintf(stderr, "\rrecording: %d of %d frames", taken, job->frames);
            progress_ns = clock_now_ns() + PROGRESS_NS;
        }
        uint64_t index;
        const struct telemetry_record *record =
            telemetry_reader_next_record(job->reader, &interrupted, &index, error);
        if (!record)
            return false;
        struct telemetry_pixels *pixels =
            job->pixels ? telemetry_reader_copy_pixels(job->reader, index) : NULL;
        if (job->pixels && !pixels && taken == 0)
            continue; /* the first frame's pixels give the file their type */
        if (!record_queue_add(queue, index, record, pixels, error))
            return false;
        taken++;
    }
    return true;
}

static bool copy_frames(struct job *job, struct error *error)
{
    struct record_queue *queue =
        record_queue_start(job->recording, telemetry_reader_geometry(job->reader), limits, error);
    if (!queue)
        return false;
    bool progress = !job->progress && isatty(STDERR_FILENO);
    catch_signals();
    telemetry_reader_catch_up(job->reader);
    bool complete = read_frames(job, queue, progress, error);
    if (progress)
        fputs("\r\033[Kfinishing the file\n", stderr);
    return record_queue_finish(queue, error) && complete;
}

static void warn_of_gaps(struct recording_totals totals)
{
    if (totals.unread)
        log_warning("the recorder fell behind and missed %" PRIu64 " frames (see the column "
                    "MISSED); use a faster disk or raise service.records_mb",
                    totals.unread);
    if (totals.missed > totals.unread)
        log_warning("%" PRIu64 " frames were lost or skipped before the loop used them (see the "
                    "column MISSED and `aortc ctl status`)",
                    totals.missed - totals.unread);
    if (totals.pixels_lost)
        log_warning("the pixels of %" PRIu64 " frames were lost (PLANE is -1 there); use a faster "
                    "disk or raise service.pixels_mb",
                    totals.pixels_lost);
}

/* `ended` is why the recording is short, or NULL. */
static void report(const struct job *job, struct recording_totals totals, const char *ended)
{
    warn_of_gaps(totals);
    if (!job->json) {
        if (!ended)
            printf("recorded %d frame%s into %s\n", job->frames, job->frames == 1 ? "" : "s",
                   job->path);
        return;
    }
    json_t *object = json_pack("{sosIsIsIsIso}", "file", json_from_text(job->path), "frames",
                               (json_int_t)totals.frames, "missed", (json_int_t)totals.missed,
                               "unread", (json_int_t)totals.unread, "pixels_lost",
                               (json_int_t)totals.pixels_lost, "ended", json_from_text(ended));
    json_print(object);
    json_decref(object);
}

static bool record(struct job *job, struct error *error)
{
    struct error cause;
    bool complete = copy_frames(job, &cause);
    struct recording_totals totals = recording_totals(job->recording);
    if (!complete && totals.frames == 0) {
        recording_discard(job->recording);
        return error_runtime(error, "nothing was recorded: %s", cause.text);
    }
    if (!recording_finish(job->recording, error))
        return false;
    report(job, totals, complete ? NULL : cause.text);
    return complete || error_runtime(error, "saved only %" PRIu64 " of %d frames in %s: %s",
                                     totals.frames, job->frames, job->path, cause.text);
}

/* The configuration has lines of `key = value`, whose paths are absolute. */
static bool check_unused(const char *path, const char *configuration, struct error *error)
{
    for (const char *value = configuration; (value = strstr(value, " = /"));) {
        char file[PATH_MAX];
        value += strlen(" = ");
        snprintf(file, sizeof file, "%.*s", (int)strcspn(value, "\n"), value);
        if (atomic_file_is_same_file(file, path))
            return error_input(error, "%s: the service uses this file; give another name", path);
    }
    return true;
}

static bool create_recording(struct job *job, struct client *client, struct error *error)
{
    json_t *reply = client_command(client, "configuration", error);
    if (!reply)
        return false;
    struct recording_spec spec = {.geometry = telemetry_reader_geometry(job->reader),
                                  .pixels =
                                      job->pixels ? RECORDING_ALL_PIXELS : RECORDING_NO_PIXELS,
                                  .layout = reply,
                                  .configuration = json_member_text(reply, "configuration"),
                                  .calibration = json_member_text(reply, "set")};
    signal(SIGXFSZ, SIG_IGN); /* `ulimit -f` is then a full disk like any other */
    if (check_unused(job->path, spec.configuration, error))
        job->recording = recording_create(job->path, &spec, error);
    json_decref(reply);
    return job->recording;
}

static bool connect_and_record(struct job *job, const char *socket_path, struct error *error)
{
    struct client *client = client_connect(socket_path, error);
    json_t *status = client ? client_command(client, "status", error) : NULL;
    job->reader = status ? telemetry_reader_open(client, status, error) : NULL;
    bool ready = job->reader && create_recording(job, client, error);
    affinity_leave_cores(status);
    json_decref(status);
    client_close(client);
    bool done = ready && record(job, error);
    telemetry_reader_close(job->reader);
    return done;
}

bool command_record(int argc, char **argv, struct error *error)
{
    const char *socket_path = NULL;
    struct job job = {0};
    const struct command_option options[] = {
        {"frames", "N", "Frames to record", .integer = &job.frames, .min = 1, .max = INT32_MAX},
        {"out", "FILE.fits", "The recording to write", .text = &job.path},
        option_force(),
        {"pixels", NULL, "Record the raw frames too", .flag = &job.pixels},
        {"progress", "json", "Write progress as JSON on standard error", .text = &job.progress},
        option_socket(&socket_path),
        option_json(&job.json),
    };
    const struct usage usage = {
        "aortc record --frames N --out FILE.fits [options]",
        "Records the slopes, commands and timing of the next N frames of the running service.\n"
        "Gaps are marked. If it ends early, as on Ctrl-C, the file has the frames so far.",
        "aortc record --frames 2000 --out run.fits --pixels",
        0,
        0,
        options,
        COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    if (!job.frames || !job.path)
        return error_input(error, "--%s is missing; usage: %s", job.frames ? "out" : "frames",
                           usage.synopsis);
    if (job.progress && strcmp(job.progress, "json") != 0)
        return error_input(error, "--progress takes json, not \"%s\"", job.progress);
    return connect_and_record(&job, socket_path, error);
}
