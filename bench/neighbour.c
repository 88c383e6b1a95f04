/* The two processes share a socket, the neighbour's standard input. Each byte that it gets starts
 * or ends a spell of work. It answers when it is ready, after each spell, and when it fails. */
#include "bench/neighbour.h"

#include "base/os/clock.h"
#include "base/os/pace.h"
#include "kernels/engine.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GONE "the neighbour's process ended unasked"
#define PATIENCE_S 60
#define MOST_KERNELS (1 << 22) /* 18 hours' worth; later ones are not timed */

/* Or it would meet the frames at one phase throughout a row, a lucky or an unlucky one. */
#define DRIFT_NS (37 * NS_PER_US)

struct answer {
    struct error error; /* of no kind if all is well */
    struct stats times;
};

static bool hear(const struct neighbour *neighbour, struct stats *times, struct error *error)
{
    struct answer answer;
    if (poll(&(struct pollfd){neighbour->socket, POLLIN, 0}, 1, PATIENCE_S * 1000) == 0)
        return error_runtime(error, "the neighbour did not answer in %d s", PATIENCE_S);
    if (recv(neighbour->socket, &answer, sizeof answer, 0) != sizeof answer)
        return error_runtime(error, GONE);
    if (answer.error.kind != ERROR_NONE)
        return error_runtime(error, "--neighbour: %s", answer.error.text);
    *times = answer.times;
    return true;
}

static int spawn(pid_t *process, int device, int socket)
{
    char number[16];
    snprintf(number, sizeof number, "%d", device);
    char *arguments[] = {"aortc", "bench", NEIGHBOUR_OPTION, number, NULL};
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!failure)
        failure = posix_spawn(process, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool neighbour_spawn(struct neighbour *neighbour, int device, struct error *error)
{
    *neighbour = (struct neighbour){0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_runtime(error, "cannot make the neighbour's socket: %s", strerror(errno));
    pid_t process;
    int failure = spawn(&process, device, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return error_runtime(error, "cannot start the neighbour: %s", strerror(failure));
    }
    *neighbour = (struct neighbour){process, ends[0]};
    return hear(neighbour, &(struct stats){0}, error);
}

void neighbour_dismiss(struct neighbour *neighbour)
{
    if (!neighbour->process)
        return;
    kill(neighbour->process, SIGKILL);
    waitpid(neighbour->process, NULL, 0);
    close(neighbour->socket);
    neighbour->process = 0;
}

static bool prompt(const struct neighbour *neighbour, struct error *error)
{
    return send(neighbour->socket, "", 1, MSG_NOSIGNAL) == 1 || error_runtime(error, GONE);
}

bool neighbour_begin(const struct neighbour *neighbour, struct error *error)
{
    return prompt(neighbour, error);
}

bool neighbour_end(const struct neighbour *neighbour, struct stats *times, struct error *error)
{
    return prompt(neighbour, error) && hear(neighbour, times, error);
}

struct spell {
    bool begun;
    struct pace pace;
    size_t count;
    float times_us[MOST_KERNELS];
};

static bool tell(const struct answer *answer)
{
    return send(STDIN_FILENO, answer, sizeof *answer, MSG_NOSIGNAL) == sizeof *answer;
}

/* Answers for the spell that has ended, if any, and waits for the next. False if none will come. */
static bool rest(struct spell *spell)
{
    struct answer answer = {0};
    stats_gather(&answer.times, spell->times_us, spell->count);
    spell->count = 0;
    spell->pace = (struct pace){.period_ns = NEIGHBOUR_PERIOD_MS * NS_PER_MS + DRIFT_NS};
    spell->begun = tell(&answer) && recv(STDIN_FILENO, &(char){0}, 1, 0) == 1;
    return spell->begun;
}

/* The very first kernel comes before any spell, and so is a warm-up. */
static bool take_turn(void *argument, double took_us)
{
    struct spell *spell = argument;
    if (spell->begun && spell->count < MOST_KERNELS)
        spell->times_us[spell->count++] = (float)took_us;
    bool goes_on = spell->begun && recv(STDIN_FILENO, &(char){0}, 1, MSG_DONTWAIT) < 0;
    if (goes_on)
        pace_advance(&spell->pace, clock_now_ns());
    return (goes_on || rest(spell)) && pace_wait(&spell->pace, INT64_MAX, false);
}

static bool work(int device, struct error *error)
{
    struct gpu_info gpu;
    if (engine_list_gpus(&gpu, 1, error) == 0)
        return error_prefix(error, "it needs a GPU, but ");
    struct spell *spell = calloc(1, sizeof *spell);
    bool done =
        (spell || error_no_memory(error)) &&
        engine_run_neighbour(device, NEIGHBOUR_BUSY_US * NS_PER_US, take_turn, spell, error);
    free(spell);
    return done;
}

bool neighbour_serve(const char *device, struct error *error)
{
    /* A benchmark that died before this is noticed by its closed socket. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int type = 0;
    getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type != SOCK_SEQPACKET)
        return error_input(error, NEIGHBOUR_OPTION " is the benchmark's own; use --neighbour");
    struct answer answer = {0};
    if (work((int)strtol(device, NULL, 10), &answer.error))
        return true;
    tell(&answer);
    /* It stays until dismissed, so that the answer is heard. */
    while (recv(STDIN_FILENO, &(char){0}, 1, 0) == 1) {
    }
    return true;
}
