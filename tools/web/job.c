#include "tools/web/job.h"

#include "base/os/clock.h"
#include "tools/options.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_ARGUMENTS (OPTIONS_MAX + 8)
#define MOST_MESSAGES 40
#define LOG_PREFIX "aortc: "

static void note_line(struct job *job, const char *line)
{
    json_t *progress = *line == '{' ? json_loads(line, 0, NULL) : NULL;
    json_t *messages = json_object_get(job->report, "messages");
    if (progress) {
        json_object_set_new(job->report, "stage", json_string(json_member_text(progress, "step")));
        json_object_set(job->report, "fraction", json_object_get(progress, "fraction"));
    } else {
        bool logged = strncmp(line, LOG_PREFIX, strlen(LOG_PREFIX)) == 0;
        json_array_append_new(messages, json_from_text(line + (logged ? strlen(LOG_PREFIX) : 0)));
    }
    if (json_array_size(messages) > MOST_MESSAGES)
        json_array_remove(messages, 0);
    json_decref(progress);
}

/* Names the result's files from the folder, and lists them. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the result, which jansson limits
static void find_files(const struct folder *folder, json_t *value, json_t *files)
{
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member)
        find_files(folder, member, files);
    char path[PATH_MAX];
    const char *text = json_string_value(value);
    if (!text || *text != '/' || !folder_resolve(folder, text, path, &(struct error){0}))
        return;
    json_string_set(value, path + strlen(folder->path) + 1);
    json_array_append(files, value);
}

static bool is_cancelled(const struct job *job)
{
    return strcmp(json_member_text(job->report, "state"), "cancelling") == 0;
}

static void note_end(struct job *job, int status)
{
    lseek(job->output, 0, SEEK_SET);
    json_t *result = json_loadfd(job->output, 0, NULL);
    find_files(&job->folder, result, json_object_get(job->report, "files"));
    json_object_set_new(job->report, "result", result);
    if (WIFSIGNALED(status) && !is_cancelled(job))
        note_line(job, strsignal(WTERMSIG(status)));
    const char *state = is_cancelled(job) ? "cancelled" : "failed";
    json_object_set_new(job->report, "state", json_string(status == 0 ? "done" : state));
    fclose(job->errors);
    close(job->output);
    close(job->leash);
    job->child = 0;
}

static void follow(void *argument)
{
    struct job *job = argument;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, job->errors) > 0; job->changes++) {
        line[strcspn(line, "\n")] = '\0';
        pthread_mutex_lock(&job->lock);
        note_line(job, line);
        pthread_mutex_unlock(&job->lock);
    }
    free(line);
    /* It is reaped under the lock, so that a cancel cannot reach another process of its number. */
    waitid(P_PID, job->child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    pthread_mutex_lock(&job->lock);
    int status = -1;
    waitpid(job->child, &status, 0);
    note_end(job, status);
    job->changes++;
    pthread_mutex_unlock(&job->lock);
}

/* The child gets the usual signals back, none from our terminal, and none of our sockets. */
static int spawn(struct job *job, const json_t *arguments, int input, int errors)
{
    char *words[MOST_ARGUMENTS + 2] = {"aortc"};
    for (size_t i = 0; i < json_array_size(arguments) && i < MOST_ARGUMENTS; i++)
        words[i + 1] = (char *)json_string_value(json_array_get(arguments, i));
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool planned = !posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) &&
                   !posix_spawn_file_actions_adddup2(&actions, job->output, STDOUT_FILENO) &&
                   !posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) &&
                   !posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) &&
                   !posix_spawn_file_actions_addchdir_np(&actions, job->folder.path);
    int failure =
        planned ? posix_spawn(&job->child, "/proc/self/exe", &actions, &attributes, words, environ)
                : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* A server that is killed must not leave a pattern on the mirror. Its end of the pipe closes then,
 * and the system tells the child by this signal. Returns 0 or an errno. */
static int spawn_on_leash(struct job *job, const json_t *arguments, int errors)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    job->leash = ends[1];
    int failure = spawn(job, arguments, ends[0], errors);
    if (!failure && fcntl(ends[0], F_SETOWN, job->child) == 0 &&
        fcntl(ends[0], F_SETSIG, SIGTERM) == 0)
        fcntl(ends[0], F_SETFL, O_ASYNC);
    close(ends[0]);
    return failure;
}

static bool launch(struct job *job, const json_t *arguments, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_runtime(error, "cannot make a pipe: %m");
    job->leash = -1;
    job->output = memfd_create("result", MFD_CLOEXEC);
    job->errors = job->output < 0 ? NULL : fdopen(ends[0], "r");
    int failure = job->errors ? spawn_on_leash(job, arguments, ends[1]) : errno;
    close(ends[1]);
    if (!failure && thread_start(&job->follower, "job",
                                 (struct thread_wish){.core = THREAD_ANY_CORE}, follow, job, error))
        return true;
    if (job->child) {
        kill(job->child, SIGKILL);
        waitpid(job->child, NULL, 0);
    }
    job->child = 0;
    job->errors ? fclose(job->errors) : close(ends[0]);
    close(job->output);
    close(job->leash);
    return failure &&
           error_runtime(error, "cannot run aortc in %s: %s", job->folder.path, strerror(failure));
}

static bool begin(struct job *job, const char *task, const json_t *arguments,
                  const struct folder *folder, struct error *error)
{
    if (job->child)
        return error_runtime(error, "%s is still running; wait for it, or cancel it",
                             json_member_text(job->report, "task"));
    thread_join(&job->follower);
    job->follower = (struct thread){0};
    job->folder = *folder;
    if (!launch(job, arguments, error))
        return false;
    json_decref(job->report);
    job->report = json_pack("{sI ss ss ss sn s[] sn s[]}", "serial",
                            (json_int_t)(clock_now_ns() / NS_PER_US), "task", task, "state",
                            "running", "stage", "", "fraction", "messages", "result", "files");
    job->changes++;
    return true;
}

bool job_start(struct job *job, const char *task, const json_t *arguments,
               const struct folder *folder, struct error *error)
{
    pthread_mutex_lock(&job->lock);
    bool begun = begin(job, task, arguments, folder, error);
    pthread_mutex_unlock(&job->lock);
    return begun;
}

void job_cancel(struct job *job, bool force)
{
    pthread_mutex_lock(&job->lock);
    if (job->child && (force || !is_cancelled(job))) {
        kill(job->child, force ? SIGKILL : SIGINT);
        json_object_set_new(job->report, "state", json_string("cancelling"));
        job->changes++;
    }
    pthread_mutex_unlock(&job->lock);
}

json_t *job_report(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    json_t *copy = json_deep_copy(job->report);
    pthread_mutex_unlock(&job->lock);
    return copy;
}

void job_close(struct job *job)
{
    job_cancel(job, false);
    thread_join(&job->follower);
    json_decref(job->report);
}
