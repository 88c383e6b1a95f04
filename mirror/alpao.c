/* The `alpao` mirror, through ALPAO's SDK. asdkReset() is never called: it would jump to zero,
 * past the guard. */
#include "mirror/vendor.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_ERRORS 64 /* taken off the SDK's stack in one go */

struct alpao {
    void *(*init)(const char *serial);
    int (*get)(void *handle, const char *name, double *value);
    int (*set)(void *handle, const char *name, double value); /* or NULL */
    int (*send)(void *handle, const double *values);
    int (*release)(void *handle);
    int (*last_error)(uint32_t *code, char *text, size_t size);

    void *handle;
    int actuators;
    char words[MIRROR_WORDS_BYTES];
    double values[MAX_ACTUATORS];
};

/* Takes the newest error off the SDK's stack, into `words`. Its code is 0 if there was none. */
static uint32_t pop_error(struct alpao *mirror)
{
    uint32_t code = 0;
    *mirror->words = '\0';
    mirror->last_error(&code, mirror->words, sizeof mirror->words - 1);
    return code;
}

static void forget_errors(struct alpao *mirror)
{
    for (int i = 0; i < MOST_ERRORS && pop_error(mirror); i++)
        continue;
}

static int refuse(const struct alpao *mirror, const char *call, uint32_t code,
                  struct aortc_error *error)
{
    return plugin_error(error, VENDOR_KEY_SERIAL,
                        "%s failed: %s (code %u); check the serial number, the power, and that "
                        "$ACECFG names the folder of the mirror's two files",
                        call, code ? mirror->words : "the SDK gives no reason", code);
}

/* An SDK that lacks the parameter refuses it. The guardian opens the mirror too, and must not wait
 * for a log that nobody reads. */
static void keep_shape_on_close(struct alpao *mirror)
{
    if (mirror->set && mirror->set(mirror->handle, "ResetOnClose", 0) == 0)
        return;
    const char *why = !mirror->set        ? "it has no asdkSet"
                      : pop_error(mirror) ? mirror->words
                                          : "it gives no reason";
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        log_warning("ALPAO's SDK does not turn ResetOnClose off (%s), so the mirror may jump to "
                    "zero when it is closed; make mirror.park zeros, and it is ramped there first",
                    why);
    forget_errors(mirror);
}

static int prepare(struct alpao *mirror, struct aortc_mirror_setup *setup,
                   struct aortc_error *error)
{
    const struct vendor_function functions[] = {
        {"asdkInit", &mirror->init, false},       {"asdkGet", &mirror->get, false},
        {"asdkSend", &mirror->send, false},       {"asdkSet", &mirror->set, true},
        {"asdkRelease", &mirror->release, false}, {"asdkGetLastError", &mirror->last_error, false},
    };
    if (vendor_load(setup, "libasdk.so", functions, COUNT_OF(functions), error) != 0)
        return -1;
    forget_errors(mirror);
    mirror->handle = mirror->init(setup->values[VENDOR_KEY_SERIAL].text);
    uint32_t code = pop_error(mirror); /* a handle is no proof of success */
    if (code || !mirror->handle)
        return refuse(mirror, "asdkInit", code, error);
    keep_shape_on_close(mirror);
    double count = 0;
    if (mirror->get(mirror->handle, "NbOfActuator", &count) != 0)
        return refuse(mirror, "asdkGet", pop_error(mirror), error);
    return vendor_take_count(setup, count, MAX_ACTUATORS, error);
}

static void alpao_close(void *device)
{
    struct alpao *mirror = device;
    if (mirror->handle)
        mirror->release(mirror->handle);
    free(mirror);
}

static void *alpao_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct alpao *mirror = memory_zeroed(1, sizeof *mirror);
    if (!mirror) {
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
        return NULL;
    }
    if (prepare(mirror, setup, error) != 0) {
        alpao_close(mirror);
        return NULL;
    }
    mirror->actuators = setup->actuators;
    return mirror;
}

static int alpao_send(void *device, const struct aortc_command *command)
{
    struct alpao *mirror = device;
    for (int i = 0; i < mirror->actuators; i++)
        mirror->values[i] = command->values[i];
    if (mirror->send(mirror->handle, mirror->values) == 0)
        return 0;
    pop_error(mirror);
    return EIO;
}

static const char *alpao_explain(void *device)
{
    return ((struct alpao *)device)->words;
}

static int alpao_identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                          struct aortc_error *error)
{
    (void)error;
    return vendor_identify("alpao", setup, name, size);
}

static void alpao_range(const struct aortc_mirror_setup *setup, double *min, double *max)
{
    (void)setup;
    *min = -1;
    *max = 1;
}

const struct aortc_mirror_driver mirror_alpao_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof mirror_alpao_driver,
    .name = "alpao",
    .keys = vendor_keys,
    .key_count = VENDOR_KEYS,
    .describe = vendor_describe,
    .open = alpao_open,
    .send = alpao_send,
    .close = alpao_close,
    .identify = alpao_identify,
    .range = alpao_range,
    .explain = alpao_explain,
};
