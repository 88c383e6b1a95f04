#include "mirror/port.h"

#include "base/os/clock.h"

#include <errno.h>
#include <string.h>

#define LOOK_NS (100 * NS_PER_US)

/* The words are copied now, since the device may be closed as soon as the failure is known. */
static int send_to_device(struct port *port, void *device, const struct aortc_command *command)
{
    int failure = device ? port->driver->send(device, command) : ENODEV;
    if (failure) {
        const char *words = device ? mirror_explain((struct mirror){port->driver, device}) : "";
        size_t length = strnlen(words, sizeof port->words - 1);
        memcpy(port->words, words, length);
        port->words[length] = '\0';
    }
    return failure;
}

static int send_after_failure(struct port *port, const struct aortc_command *command)
{
    port->sending = true; /* before looking, so that port_close() sees this or we see its NULL */
    int failure = send_to_device(port, port->device, command);
    port->sending = false;
    return failure;
}

/* Only this thread raises `failed`, so while that is down nobody takes the device away. */
static int port_send(void *device, const struct aortc_command *command)
{
    struct port *port = device;
    void *opened = port->failed ? NULL : port->device;
    if (!opened)
        return send_after_failure(port, command);
    int failure = send_to_device(port, opened, command);
    if (failure)
        port->failed = true;
    return failure;
}

static const char *port_explain(void *device)
{
    return ((struct port *)device)->words;
}

struct mirror port_mirror(struct port *port)
{
    static const struct aortc_mirror_driver drivers[] = {
        {.name = "port", .send = port_send, .explain = port_explain},
        {.name = "port", .send = port_send, .explain = port_explain, .may_lose_commands = 1}};
    return (struct mirror){&drivers[port->driver->may_lose_commands != 0], port};
}

void port_close(struct port *port)
{
    void *device = atomic_exchange(&port->device, NULL);
    while (port->sending)
        clock_sleep_until(clock_now_ns() + LOOK_NS);
    if (device)
        port->driver->close(device);
}

void port_attach(struct port *port, void *device)
{
    port->device = device;
    port->failed = false;
}
