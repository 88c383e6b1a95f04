/* The control socket of a real service in this process, with a file camera and the null mirror.
 * Each line gets one well-formed reply, refusals change no key, another client is served
 * meanwhile, and no command leaves the limits.
 *
 * In the input, @ stands for the working folder, and no other folder can be named. */
#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/telemetry/ring.h"
#include "base/telemetry/telemetry.h"
#include "rtc/service/service.h"
#include "tests/fuzz/fuzz.h"

#include <linux/limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SLOPES = 2, ACTUATORS = 3 };

static const char *const files[][2] = {
    {"bench.ini", "[service]\nsocket = control\nrecords_mb = 1\n"
                  "[camera]\ndriver = file\npath = frame\nframe_rate = 500\n"
                  "[sensor]\ngrid = 1\n[control]\nmatrix = matrix\n"
                  "[mirror]\nmin = -1\nmax = 1\n[compute]\nengine = cpu\n"},
    {"frame", "9 1\n2 5\n"},
    {"dark", "1 0\n3e38 -3e38\n"},
    {"matrix", "1 2\n3 4\n-3e38 3e38\n"},
    {"shape", "0.5 -1 1\n"},
    {"wild", "3e38 -7 0\n"},
    {"slopes", "3e38 0.5\n"},
    {"nan", "nan 0 inf\n"},
};

static char folder[PATH_MAX];
static pthread_t service;
static FILE *bystander;
static struct ring *records;

static FILE *connect_client(void)
{
    struct sockaddr_un address = {AF_UNIX, "control"};
    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(client, (struct sockaddr *)&address, sizeof address) != 0)
        clock_sleep_until(clock_now_ns() + NS_PER_MS); /* libFuzzer's timeout ends this */
    return fdopen(client, "r");
}

/* NULL at the end of the connection. */
static json_t *receive(FILE *client)
{
    static char line[1 << 22]; /* the whole log of events */
    if (!fgets(line, sizeof line, client))
        return NULL;
    json_t *reply = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
    expect(strchr(line, '\n') && json_is_boolean(json_object_get(reply, "ok")));
    double status = json_member_number(reply, "status");
    expect(json_is_true(json_object_get(reply, "ok")) ||
           (strlen(json_member_text(reply, "error")) > 10 &&
            (status == ERROR_INPUT || status == ERROR_RUNTIME)));
    return reply;
}

static json_t *ask(json_t *request)
{
    expect(json_send(fileno(bystander), request) == 0);
    json_decref(request);
    json_t *reply = receive(bystander);
    expect(json_is_true(json_object_get(reply, "ok")));
    return reply;
}

static json_t *live_values(void)
{
    json_t *keys = json_array();
    for (const struct config_key *key = config_keys; key < config_keys + config_key_count; key++)
        if (key->live)
            json_array_append_new(keys, json_pack("s++", key->section, ".", key->name));
    return ask(json_pack("{ssso}", "command", "snapshot", "keys", keys));
}

/* In place of a guardian there is only its answer, already waiting on the link. */
static void *run_service(void *unused)
{
    int link[2];
    expect(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0 && write(link[1], "", 1) == 1);
    struct loop_process process = {.link = link[0]};
    struct error error;
    struct config *config = config_read(files[0][0], NULL, 0, &error);
    if (!config ||
        !instance_lock_take(&process.instance, config_text(config, "service.socket"), RING_NO_GROUP,
                            &error) ||
        !(process.handover = handover_map(&process.instance, &error)) ||
        !service_run(config, &process, &error))
        fuzz_fail(__FILE__, __LINE__, error.text);
    return unused;
}

static void stop_service(void)
{
    json_decref(ask(json_pack("{ss}", "command", "stop")));
    pthread_join(service, NULL);
}

static void start_service(void)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        fuzz_write(files[i][0], files[i][1], strlen(files[i][1]));
    expect(getcwd(folder, sizeof folder) && pthread_create(&service, NULL, run_service, NULL) == 0);
    struct sigaction alarm; /* libFuzzer's, which must not cut a reply short */
    sigaction(SIGALRM, NULL, &alarm);
    alarm.sa_flags |= SA_RESTART;
    sigaction(SIGALRM, &alarm, NULL);
    bystander = connect_client();
    json_t *status = ask(json_pack("{ss}", "command", "status"));
    struct error error;
    records = ring_open(json_member_text(json_object_get(status, "rings"), "records"), &error);
    expect(records && atexit(stop_service) == 0);
    json_decref(status);
}

/* Whether the input could name another folder, stop the service or turn the connection over to
 * raw matrices, plainly or by an escape. */
static bool out_of_bounds(const uint8_t *data, size_t size)
{
    static const char *const words[] = {"/",       "..",     "~",        "stop",
                                        "product", "gram",   "cholesky", "substitute",
                                        "eigen",   "\\u002", "\\u006",   "\\u007"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (memmem(data, size, words[i], strlen(words[i])))
            return true;
    return false;
}

/* Returns the number of lines. */
static size_t send_input(FILE *client, const uint8_t *data, size_t size)
{
    size_t lines = size && data[size - 1] != '\n';
    for (size_t at = 0, length; at < size; at += length) {
        const uint8_t *mark = memchr(data + at, '@', size - at);
        length = !mark ? size - at : GREATER((size_t)(mark - data) - at, 1);
        expect(data[at] == '@' ? dprintf(fileno(client), "%s/", folder) > 0
                               : write(fileno(client), data + at, length) == (ssize_t)length);
    }
    for (size_t i = 0; i < size; i++)
        lines += data[i] == '\n';
    return lines;
}

static void expect_commands_within_limits(void)
{
    static uint64_t next;
    size_t bytes = telemetry_record_bytes(SLOPES, ACTUATORS);
    struct telemetry_record *record = malloc(bytes);
    for (; next < ring_count(records); next++)
        if (ring_read(records, next, record, bytes) == RING_OK)
            for (int i = 0; i < ACTUATORS; i++)
                expect(fabsf(record->values[SLOPES + i]) <= 1);
    free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!bystander)
        start_service();
    if (out_of_bounds(data, size))
        return 0;
    static json_t *values;
    values = values ? values : live_values();
    FILE *client = connect_client();
    size_t lines = send_input(client, data, size), replies = 0, accepted = 0;
    json_decref(ask(json_pack("{ss}", "command", "status")));
    shutdown(fileno(client), SHUT_WR);
    for (json_t *reply; (reply = receive(client)); json_decref(reply), replies++)
        accepted += json_is_true(json_object_get(reply, "ok"));
    fclose(client);
    expect(replies == lines);
    if (accepted || memmem(data, size, "set", 3) || memmem(data, size, "update", 6)) {
        json_t *before = values;
        values = live_values();
        expect(accepted || json_equal(before, values));
        json_decref(before);
    }
    expect_commands_within_limits();
    return 0;
}
