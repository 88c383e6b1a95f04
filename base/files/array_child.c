/* A damaged file can crash the library that decodes it, so that is done in a child process. It is
 * spawned: a fork would write-protect the pages of the real-time threads. */
#include "base/core/common.h"
#include "base/files/array_fill.h"
#include "base/files/array_formats.h"
#include "base/files/child_report.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define INHERITED 2

struct child {
    const char *format; /* its name */
    int output;
    struct child_report report; /* the last, less the values heard since */
};

/* Adds the variables that say where its libraries are. */
static void inherit_paths(char **end)
{
    static const char *const names[INHERITED] = {"LD_LIBRARY_PATH=", "HDF5_PLUGIN_PATH="};
    for (size_t i = 0; i < INHERITED; i++)
        for (char **entry = environ; *entry; entry++)
            if (strncmp(*entry, names[i], strlen(names[i])) == 0) {
                *end++ = *entry;
                break;
            }
}

/* Returns 0 or an errno. OpenBLAS would start a spinning thread on every core. */
static int spawn(pid_t *child, const char *program, const struct array_source *source, int output)
{
    char bytes[24], channel[24];
    snprintf(bytes, sizeof bytes, "%zu", source->bytes);
    snprintf(channel, sizeof channel, "%d", source->channel);
    char *arguments[CHILD_ARGUMENTS + 1] = {[CHILD_PROGRAM] = ARRAY_READER,
                                            [CHILD_VERSION] = AORTC_VERSION,
                                            [CHILD_FORMAT] = (char *)source->format->name,
                                            [CHILD_BYTES] = bytes,
                                            [CHILD_MEMBER] = (char *)source->member,
                                            [CHILD_CHANNEL] = channel};
    char *environment[2 + INHERITED + 1] = {"OPENBLAS_NUM_THREADS=1",
                                            "HDF5_USE_FILE_LOCKING=FALSE"};
    inherit_paths(environment + 2);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, fileno(source->file), STDIN_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure) /* the last words of a crash do not belong in the service's log */
        failure =
            posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (!failure)
        failure = posix_spawn(child, program, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool refuse_damaged(const struct child *child, struct error *error)
{
    return error_input(error,
                       "truncated or damaged %s (it cannot be decoded); copy or save it again",
                       child->format);
}

static bool hear(const struct child *child, void *what, size_t bytes, struct error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(child->output, (char *)what + done, bytes - done));
        if (got <= 0)
            return refuse_damaged(child, error);
        done += got;
    }
    return true;
}

/* The child's memory may be corrupt, so nothing that it says is taken on trust. */
static bool hear_report(struct child *child, struct error *error)
{
    const struct error *told = &child->report.error;
    if (!hear(child, &child->report, sizeof child->report, error))
        return false;
    if (told->kind == ERROR_NONE)
        return true;
    error_format(error, told->kind == ERROR_RUNTIME ? ERROR_RUNTIME : ERROR_INPUT, "%.*s",
                 (int)sizeof told->text, told->text);
    return false;
}

static bool hear_values(void *context, float *values, size_t count, struct error *error)
{
    struct child *child = context;
    for (size_t done = 0, part; done < count; done += part) {
        if (child->report.values == 0 && !hear_report(child, error))
            return false;
        part = LESSER(child->report.values, count - done);
        if (part == 0)
            return refuse_damaged(child, error);
        if (!hear(child, values + done, part * sizeof *values, error))
            return false;
        child->report.values -= part;
    }
    return true;
}

static bool hear_array(struct child *child, struct array *array, const struct array_source *source,
                       struct error *error)
{
    const struct child_report *report = &child->report;
    if (!hear_report(child, error))
        return false;
    if (report->array.rank < 1 || report->array.rank > ARRAY_MAX_RANK)
        return refuse_damaged(child, error);
    *array = report->array;
    array->values = NULL;
    if (!array_allocate(array, source, report->value_bytes, report->bytes_left, error) ||
        !array_fill(array, report->by_columns != 0, hear_values, child, error) ||
        (report->values == 0 && !hear_report(child, error)))
        return false;
    array->format = report->array.format;
    return (report->values == 0 && array->format >= PIXEL_U8 && array->format <= PIXEL_I16) ||
           refuse_damaged(child, error);
}

bool array_child_read(struct array *array, const char *program, const struct array_source *source,
                      struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_runtime(error, "cannot make a pipe for its reader: %m");
    fcntl(ends[0], F_SETPIPE_SZ, (int)(CHILD_CHUNK * sizeof(float))); /* only for speed */
    pid_t pid = 0;
    int failure = spawn(&pid, program, source, ends[1]);
    close(ends[1]);
    struct child child = {.format = source->format->name, .output = ends[0]};
    bool done = failure ? error_runtime(error, "cannot start its reader: %s", strerror(failure))
                        : hear_array(&child, array, source, error);
    if (!failure) {
        kill(pid, SIGKILL); /* it may be decoding an array that was refused */
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    }
    close(ends[0]);
    return done;
}

bool array_read_by_reader(struct array *array, struct array_source *source, struct error *error)
{
    char path[PATH_MAX + sizeof ARRAY_READER] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 ? strrchr(path, '/') : NULL;
    memcpy(slash ? slash + 1 : path, ARRAY_READER, sizeof ARRAY_READER);
    if (!slash || access(path, F_OK) != 0)
        return error_input(error,
                           "this is %s, which needs %s. That is not built without its libraries: "
                           "run `make setup all`, or save the array as FITS, .npy or text",
                           source->format->name, path);
    return array_child_read(array, path, source, error);
}
