/* A mirror that forwards each command to a port on loopback in the udp mirror's format, and strikes
 * a blow inside the send that a test names in a shared file. */
#include "mirror/aortc_mirror.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_ACTUATORS 64

/* These two match DEEDS and Script in drill.py. */
enum deed { KILL, STOP, SEGFAULT, ABORT, HANG, FAIL, SIGNAL_GUARDIAN };

struct script {
    atomic_int countdown; /* sends until the blow, written last; 0 for none */
    int deed, after_transmitting, signal;
    atomic_int failures; /* sends that are still to fail once FAIL has struck */
    atomic_int struck;
    float command[MAX_ACTUATORS]; /* that was being sent */
};

static struct {
    char magic[4];
    uint16_t version, flags;
    uint64_t frame, count;
    uint32_t first, actuators;
    float values[MAX_ACTUATORS];
} datagram = {.magic = {'A', 'O', 'D', 'M'}, .version = 1};

enum { KEY_PORT, KEY_SCRIPT, KEYS };

static const struct aortc_key keys[KEYS] = {
    {"port", AORTC_KEY_INTEGER, .min = 1, .max = 65535, .help = "Of the fake mirror"},
    {"script", AORTC_KEY_PATH, .help = "The file that holds a struct script"},
};

static int link_socket;
static struct sockaddr_in destination = {.sin_family = AF_INET};

static void *drill_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    int file = open(setup->values[KEY_SCRIPT].text, O_RDWR);
    void *script = mmap(NULL, sizeof(struct script), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    link_socket = socket(AF_INET, SOCK_DGRAM, 0);
    destination.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    destination.sin_port = htons((uint16_t)setup->values[KEY_PORT].number);
    datagram.actuators = setup->actuators;
    if (script != MAP_FAILED && link_socket >= 0 && setup->actuators <= MAX_ACTUATORS)
        return script;
    snprintf(error->text, sizeof error->text, "no script, no socket, or too many actuators");
    return NULL;
}

static int transmit(const struct aortc_command *command)
{
    size_t bytes = datagram.actuators * sizeof(float);
    datagram.frame = command->frame;
    datagram.count = command->count;
    memcpy(datagram.values, command->values, bytes);
    bytes += sizeof datagram - sizeof datagram.values;
    struct sockaddr *to = (struct sockaddr *)&destination;
    return sendto(link_socket, &datagram, bytes, 0, to, sizeof destination) < 0 ? errno : 0;
}

/* A guardian that is killed is gone before this send returns. */
static void signal_guardian(int signal)
{
    pid_t guardian = getppid();
    kill(guardian, signal);
    while (signal == SIGKILL && getppid() == guardian)
        usleep(100);
}

static void strike(struct script *script)
{
    if (script->deed == KILL || script->deed == STOP)
        raise(script->deed == KILL ? SIGKILL : SIGSTOP);
    if (script->deed == SEGFAULT && mprotect(script, sizeof *script, PROT_NONE) == 0)
        script->struck = 1;
    if (script->deed == ABORT)
        abort();
    while (script->deed == HANG)
        pause();
    if (script->deed == SIGNAL_GUARDIAN)
        signal_guardian(script->signal);
}

static int drill_send(void *mirror, const struct aortc_command *command)
{
    struct script *script = mirror;
    bool due = script->countdown > 0 && --script->countdown == 0;
    bool fails = (due || script->struck) && script->failures > 0;
    if (!due && !fails)
        return transmit(command);
    int result = script->after_transmitting ? transmit(command) : 0;
    if (due) {
        memcpy(script->command, command->values, datagram.actuators * sizeof(float));
        script->struck = 1;
        strike(script);
    }
    script->failures -= fails;
    return fails ? EIO : script->after_transmitting ? result : transmit(command);
}

static void drill_close(void *script)
{
    munmap(script, sizeof(struct script));
    close(link_socket);
}

const struct aortc_mirror_driver aortc_mirror_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof aortc_mirror_driver,
    .name = "drill",
    .keys = keys,
    .key_count = KEYS,
    .open = drill_open,
    .send = drill_send,
    .close = drill_close,
};
