/* cfitsio trusts the headers and tiles of a compressed image, and a damaged one can crash it, even
 * as it steps past. So whatever follows the primary HDU is read by a fresh copy of this program.
 * That is spawned: a fork would write-protect the pages of the real-time threads.
 *
 * The child has the file as its input. It writes a report, the values, and another report. */
#include "base/core/common.h"
#include "base/files/fits_hdu.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_NAME "aortc-fits-reader"
#define CHUNK_CPU_S 10 /* a decoder that needs longer to make any progress is going in circles */

struct report {
    struct error error; /* ERROR_NONE while all is well */
    struct fits_image image;
};

static void allow_more_time(void)
{
    struct rusage usage;
    struct rlimit limit;
    if (getrusage(RUSAGE_SELF, &usage) || getrlimit(RLIMIT_CPU, &limit))
        return;
    limit.rlim_cur = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + CHUNK_CPU_S;
    setrlimit(RLIMIT_CPU, &limit);
}

static bool tell(const void *what, size_t bytes)
{
    return fwrite(what, bytes, 1, stdout) == 1 && fflush(stdout) == 0;
}

static bool tell_values(struct report *report)
{
    static float values[FITS_IMAGE_CHUNK];
    size_t count = array_count(&report->image.array);
    for (size_t done = 0; done < count; done += FITS_IMAGE_CHUNK) {
        size_t part = LESSER(FITS_IMAGE_CHUNK, count - done);
        allow_more_time();
        if (!fits_image_read(&report->image, done, part, values, &report->error) ||
            !tell(values, part * sizeof *values))
            return false;
    }
    allow_more_time();
    fits_hdu_verify(&report->image, &report->error); /* the last report has the verdict */
    return true;
}

/* Before main(), so that every program that reads arrays can be its own child. */
__attribute__((constructor)) static void serve_if_child(int count, char **arguments)
{
    if (count != 3 || strcmp(arguments[0], CHILD_NAME) != 0)
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    allow_more_time();
    struct report report = {0};
    bool found = fits_image_open(&report.image, STDIN_FILENO, &report.error) &&
                 fits_image_find(&report.image, arguments[2], strtoull(arguments[1], NULL, 10),
                                 &report.error);
    _exit(!(tell(&report, sizeof report) && found && tell_values(&report) &&
            tell(&report, sizeof report)));
}

/* Returns 0 or an errno. OpenBLAS would start a spinning thread on every core. */
static int spawn(pid_t *child, const struct array_source *source, int output)
{
    char bytes[24], libraries[4 * PATH_MAX];
    const char *library_path = getenv("LD_LIBRARY_PATH");
    snprintf(bytes, sizeof bytes, "%zu", source->bytes);
    snprintf(libraries, sizeof libraries, "LD_LIBRARY_PATH=%s", library_path ? library_path : "");
    char *arguments[] = {CHILD_NAME, bytes, (char *)source->member, NULL};
    char *environment[] = {"OPENBLAS_NUM_THREADS=1", library_path ? libraries : NULL, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, fileno(source->file), STDIN_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure) /* the last words of a crash do not belong in the service's log */
        failure =
            posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (!failure)
        failure = posix_spawn(child, "/proc/self/exe", &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool hear(int child, void *what, size_t bytes, struct error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(child, (char *)what + done, bytes - done));
        if (got <= 0)
            return error_input(error, "truncated or damaged FITS (its image cannot be decoded); "
                                      "copy or save it again");
        done += got;
    }
    return true;
}

/* The child's memory may be corrupt, so nothing that it says is taken on trust. */
static bool hear_report(int child, struct report *report, struct error *error)
{
    if (!hear(child, report, sizeof *report, error))
        return false;
    const struct array *array = &report->image.array;
    if (report->error.kind == ERROR_NONE && array->rank >= 1 && array->rank <= ARRAY_MAX_RANK &&
        array->format >= PIXEL_U8 && array->format <= PIXEL_I16)
        return true;
    error_format(error, report->error.kind == ERROR_RUNTIME ? ERROR_RUNTIME : ERROR_INPUT, "%.*s",
                 (int)sizeof report->error.text, report->error.text);
    return false;
}

static bool hear_array(int child, struct array *array, const struct array_source *source,
                       struct error *error)
{
    struct report report;
    if (!hear_report(child, &report, error))
        return false;
    *array = report.image.array;
    array->values = NULL;
    if (!array_allocate(array, source, report.image.value_bytes, report.image.bytes_left, error) ||
        !hear(child, array->values, array_count(array) * sizeof *array->values, error) ||
        !hear_report(child, &report, error))
        return false;
    array->format = report.image.array.format;
    return true;
}

bool fits_child_read(struct array *array, const struct array_source *source, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_runtime(error, "cannot make a pipe for its reader: %m");
    pid_t child = 0;
    int failure = spawn(&child, source, ends[1]);
    close(ends[1]);
    bool done = failure ? error_runtime(error, "cannot start its reader: %s", strerror(failure))
                        : hear_array(ends[0], array, source, error);
    if (!failure) {
        kill(child, SIGKILL); /* it may be decoding an image that was refused */
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    close(ends[0]);
    return done;
}
