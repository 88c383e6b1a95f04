/* aortc record: from the running service's telemetry rings to a FITS file, or a folder of them. */
#include "base/core/common.h"
#include "base/core/log.h"
#include "base/files/atomic_file.h"
#include "base/os/clock.h"
#include "base/os/interrupt.h"
#include "tools/commands.h"
#include "tools/options.h"
#include "tools/record/night.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

struct job {
    const char *path, *folder, *socket_path;
    double max_gb;
    bool json;
    struct record_plan plan;
    struct record_source source;
};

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

/* Adds the totals to the command's own fields, which it releases. `ended` is why the recording is
 * short, or NULL. */
static void report(const struct job *job, json_t *fields, struct recording_totals totals,
                   const char *ended)
{
    warn_of_gaps(totals);
    json_object_update_new(fields,
                           json_pack("{sIsIsIsIso}", "frames", (json_int_t)totals.frames, "missed",
                                     (json_int_t)totals.missed, "unread", (json_int_t)totals.unread,
                                     "pixels_lost", (json_int_t)totals.pixels_lost, "ended",
                                     json_from_text(ended)));
    if (job->json)
        json_print(fields);
    else if (!ended)
        printf("recorded %" PRIu64 " frame%s into %s\n", totals.frames,
               totals.frames == 1 ? "" : "s", job->path ? job->path : job->folder);
    json_decref(fields);
}

static void begin(struct job *job)
{
    interrupt_catch(false);
    telemetry_reader_catch_up(job->source.reader);
    job->plan.start_ns = clock_now_ns();
}

static bool add_frame(void *recording, uint64_t index, const struct telemetry_record *record,
                      const struct telemetry_pixels *pixels, struct error *error)
{
    return recording_add(recording, index, record, pixels, error);
}

static bool add_events(void *recording, json_t *events, struct error *error)
{
    return recording_add_events(recording, events, error);
}

static bool copy_frames(struct job *job, struct recording *recording, struct error *error)
{
    struct record_queue *queue = record_queue_start(
        (struct record_sink){recording, add_frame, NULL},
        telemetry_reader_geometry(job->source.reader), record_usual_limits, error);
    if (!queue)
        return false;
    begin(job);
    bool complete = record_source_read(&job->source, &job->plan, queue, add_events, error);
    return record_queue_finish(queue, error) && complete;
}

static bool fill_file(struct job *job, struct recording *recording, struct error *error)
{
    struct error cause = {.text = "no frame came in that time"};
    bool complete = copy_frames(job, recording, &cause);
    struct recording_totals totals = recording_totals(recording);
    if (totals.frames == 0) {
        recording_discard(recording);
        return error_runtime(error, "nothing was recorded: %s", cause.text);
    }
    if (!recording_finish(recording, error))
        return false;
    report(job, json_pack("{so}", "file", json_from_text(job->path)), totals,
           complete ? NULL : cause.text);
    char wanted[32] = "";
    if (job->plan.frames)
        snprintf(wanted, sizeof wanted, " of %d", job->plan.frames);
    return complete || error_runtime(error, "saved only %" PRIu64 "%s frames in %s: %s",
                                     totals.frames, wanted, job->path, cause.text);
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

static bool record_file(struct job *job, struct error *error)
{
    struct recording_spec spec = record_spec(telemetry_reader_geometry(job->source.reader),
                                             job->plan.pixels_every, job->source.origin);
    struct recording *recording = check_unused(job->path, spec.configuration, error)
                                      ? recording_create(job->path, &spec, error)
                                      : NULL;
    return recording && fill_file(job, recording, error);
}

static bool record_folder(struct job *job, struct error *error)
{
    struct record_folder *folder = record_folder_open(job->folder, (int64_t)(job->max_gb * 1e9),
                                                      job->plan.pixels_every, error);
    if (!folder)
        return false;
    job->plan.endures = true;
    begin(job);
    bool done = record_night(folder, &job->source, job->socket_path, &job->plan, error);
    struct folder_totals totals = record_folder_totals(folder);
    record_folder_close(folder);
    if (totals.removed && !job->json)
        log_info("the oldest %" PRIu64 " files were removed, for --max-gb", totals.removed);
    report(job,
           json_pack("{sosIsI}", "folder", json_from_text(job->folder), "files",
                     (json_int_t)totals.files, "removed", (json_int_t)totals.removed),
           totals.frames, done ? NULL : error->text);
    return done;
}

static bool check_options(const struct job *job, const char *progress, struct error *error)
{
    if (job->path && job->folder)
        return error_input(error, "give --out for one file or --dir for a folder, not both");
    if (!job->folder && (!job->path || !(job->plan.frames || job->plan.seconds)))
        return error_input(error,
                           "--%s is missing; give --frames N or --seconds S with --out FILE.fits, "
                           "or give --dir FOLDER",
                           job->plan.frames || job->plan.seconds ? "out" : "frames");
    if (job->max_gb && !job->folder)
        return error_input(error, "--max-gb goes with --dir");
    return !progress || strcmp(progress, "json") == 0 ||
           error_input(error, "--progress takes json, not \"%s\"", progress);
}

bool command_record(int argc, char **argv, struct error *error)
{
    const char *progress = NULL;
    bool pixels = false;
    struct job job = {0};
    const struct command_option options[] = {
        {"frames", "N", "Frames to record", .integer = &job.plan.frames, .min = 1,
         .max = INT32_MAX},
        {"seconds", "S", "Stop after so long", .number = &job.plan.seconds, .min = 0.001,
         .max = 1e9},
        {"out", "FILE.fits", "The recording to write", .text = &job.path},
        {"dir", "FOLDER", "Write a recording for each second into this folder, until stopped",
         .text = &job.folder},
        {"max-gb", "GB", "Keep the folder below this size, by removing its oldest recordings",
         .number = &job.max_gb, .min = 1e-6, .max = 1e9},
        option_force(),
        {"pixels", NULL, "Record the raw frames too", .flag = &pixels},
        {"pixels-every", "N", "Record every Nth raw frame", .integer = &job.plan.pixels_every,
         .min = 1, .max = INT32_MAX},
        {"progress", "json", "Write progress as JSON on standard error", .text = &progress},
        option_socket(&job.socket_path),
        option_json(&job.json),
    };
    const struct usage usage = {
        "aortc record (--frames N --out FILE.fits | --dir FOLDER) [options]",
        "Records the slopes, commands, timing and events of the running service. Gaps are marked.\n"
        "If it ends early, as on Ctrl-C, the file has the frames so far. With --dir it goes on\n"
        "through restarts of the service, and a kill or a power cut costs two seconds at most.",
        "aortc record --frames 2000 --out run.fits --pixels",
        0,
        0,
        options,
        COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error) ||
        !check_options(&job, progress, error))
        return false;
    job.plan.json_progress = progress;
    job.plan.pixels_every = GREATER(job.plan.pixels_every, pixels);
    signal(SIGXFSZ, SIG_IGN); /* `ulimit -f` is then a full disk like any other */
    bool done = record_source_open(&job.source, job.socket_path, !job.folder, error) &&
                (job.folder ? record_folder : record_file)(&job, error);
    record_source_close(&job.source);
    return done;
}
