/* The child goes on with its own copy of the timeline, and after each file tells what is new. */
#include "tools/report/worker.h"

#include "base/core/common.h"
#include "base/files/child_report.h"
#include "tools/report/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each series' new points follow, and then the new events as a JSON list. */
struct news {
    struct error error;
    struct timeline totals; /* whose pointers are of no use */
};

/* The last point is told again, since a state's may have grown longer. */
static size_t settled(const struct series *series)
{
    return series->count - (series->count > 0);
}

static void tell_file(FILE *out, struct timeline *timeline, const char *path, bool with_events)
{
    struct timeline before = *timeline;
    struct news news = {0};
    struct stat about;
    child_allow_time(stat(path, &about) == 0 ? about.st_size / sizeof(double) : 0);
    json_array_clear(timeline->events);
    tables_read(timeline, path, with_events, &news.error);
    news.totals = *timeline;
    fwrite(&news, sizeof news, 1, out);
    for (int i = 0; i < FIGURES; i++)
        for (size_t k = settled(&before.series[i]); k < timeline->series[i].count; k++)
            fwrite(&timeline->series[i].points[k], sizeof(struct point), 1, out);
    json_dumpf(timeline->events, out, 0);
    if (fflush(out) != 0)
        _exit(1);
}

static _Noreturn void tell_files(const struct worker *worker, struct timeline *timeline, int first,
                                 FILE *out)
{
    child_start();
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* the last words of a crash */
    for (int i = first; out && i < worker->count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof path, "%s/%s", worker->folder, worker->entries[i]->d_name);
        tell_file(out, timeline, path, worker->with_events);
    }
    _exit(0);
}

static bool start(struct worker *worker, struct timeline *timeline, int first)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        tell_files(worker, timeline, first, fdopen(ends[1], "w"));
    }
    close(ends[1]);
    worker->child = GREATER(child, 0);
    if (child < 0 || !(worker->news = fdopen(ends[0], "r")))
        close(ends[0]);
    return worker->news;
}

static bool hear_series(FILE *in, struct timeline *timeline, enum figure figure, size_t count)
{
    struct series *series = &timeline->series[figure];
    struct point point;
    for (size_t k = settled(series); k < count; k++) {
        if (fread(&point, sizeof point, 1, in) != 1)
            return false;
        series->count = LESSER(series->count, k);
        tables_add_point(timeline, figure, point);
    }
    return true;
}

static bool hear_file(FILE *in, struct timeline *timeline, struct news *news)
{
    bool whole = fread(news, sizeof *news, 1, in) == 1;
    for (int i = 0; whole && i < FIGURES; i++)
        whole = hear_series(in, timeline, i, news->totals.series[i].count);
    json_t *events = whole ? json_loadf(in, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (!events)
        return false;
    timeline->out_of_memory |=
        json_array_extend(timeline->events, events) != 0 || news->totals.out_of_memory;
    json_decref(events);
    timeline->start_s = news->totals.start_s;
    timeline->end_s = news->totals.end_s;
    timeline->recorded_s = news->totals.recorded_s;
    timeline->files = news->totals.files;
    timeline->frames = news->totals.frames;
    timeline->closed_frames = news->totals.closed_frames;
    timeline->missed = news->totals.missed;
    return true;
}

bool worker_read(struct worker *worker, struct timeline *timeline, int entry, struct error *error)
{
    struct news news;
    if (!worker->news && !start(worker, timeline, entry)) {
        timeline->out_of_memory = true;
        return true;
    }
    if (!hear_file(worker->news, timeline, &news)) {
        worker_stop(worker);
        return error_runtime(error, "damaged, and not used: it cannot be decoded");
    }
    if (news.error.kind != ERROR_NONE)
        error_format(error, news.error.kind == ERROR_INPUT ? ERROR_INPUT : ERROR_RUNTIME, "%.*s",
                     (int)sizeof news.error.text, news.error.text);
    return news.error.kind == ERROR_NONE;
}

void worker_stop(struct worker *worker)
{
    if (worker->news)
        fclose(worker->news);
    if (worker->child) {
        kill(worker->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(worker->child, NULL, 0));
    }
    worker->news = NULL;
    worker->child = 0;
}
