/* Stands in for libasdk.so and libBMC.so.3, with three actuators. Each call that opens, moves or
 * closes is a line of $SDK_LOG. Once the file $SDK_BREAK has been seen, sends fail until the next
 * opening. The serial number "absent" is no mirror's. With $SDK_OLD it lacks ResetOnClose. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define ACTUATORS 3

static bool broken, resets_on_close;
static const char *last_error;

static void note(const char *call, const double *values)
{
    char line[256];
    int length = snprintf(line, sizeof line, "%s", call);
    for (int i = 0; values && i < ACTUATORS; i++)
        length += snprintf(line + length, sizeof line - length, " %.17g", values[i]);
    line[length++] = '\n';
    const char *path = getenv("SDK_LOG");
    int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (file < 0 || write(file, line, length) != length)
        abort();
    close(file);
}

static bool connect_to(const char *serial)
{
    note("open", NULL);
    broken = false;
    return strcmp(serial, "absent") != 0;
}

static bool transmit(const double *values)
{
    const char *path = getenv("SDK_BREAK");
    broken |= path && access(path, F_OK) == 0;
    if (!broken)
        note("send", values);
    return !broken;
}

void *asdkInit(const char *serial)
{
    resets_on_close = connect_to(serial);
    if (!resets_on_close)
        last_error = "no configuration file";
    return &last_error; /* even after a failure */
}

int asdkGetLastError(uint32_t *code, char *text, size_t size)
{
    if (!last_error)
        return -1;
    *code = 7;
    snprintf(text, size, "%s", last_error);
    last_error = NULL;
    return 0;
}

int asdkGet(void *handle, const char *name, double *value)
{
    *value = ACTUATORS;
    return handle == &last_error && strcmp(name, "NbOfActuator") == 0 ? 0 : -1;
}

int asdkSet(void *handle, const char *name, double value)
{
    if (handle != &last_error || strcmp(name, "ResetOnClose") != 0 || getenv("SDK_OLD")) {
        last_error = "unknown parameter";
        return -1;
    }
    resets_on_close = value != 0;
    return 0;
}

int asdkSend(void *handle, const double *values)
{
    if (handle == &last_error && transmit(values))
        return 0;
    last_error = "the cable is out";
    return -1;
}

int asdkRelease(void *handle)
{
    if (resets_on_close)
        note("send", (double[ACTUATORS]){0});
    note("close", NULL);
    return handle == &last_error ? 0 : -1;
}

int BMCOpen(unsigned *handle, const char *serial)
{
    for (int i = 0; i < 18000 / 4; i++)
        if (handle[i])
            abort();
    handle[7] = ACTUATORS;
    return connect_to(serial) && strchr(serial, '#') ? 0 : 1;
}

int BMCLoadMap(const unsigned *handle, const char *path, uint32_t *map)
{
    for (uint32_t i = 0; i < 4096; i++)
        map[i] = i;
    return handle[7] == ACTUATORS && !path ? 0 : 1;
}

int BMCSetArray(const unsigned *handle, const double *values, const uint32_t *map)
{
    return handle[7] == ACTUATORS && map[4095] == 4095 && transmit(values) ? 0 : 2;
}

int BMCClose(unsigned *handle)
{
    note("close", NULL);
    handle[7] = 0;
    return 0;
}

const char *BMCErrorString(int code)
{
    return code == 1 ? "no configuration file" : "the cable is out";
}
