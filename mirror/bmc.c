/* The `bmc` mirror, through Boston Micromachines' SDK. Commands are deflections, which go as the
 * square of the voltage that the SDK takes. */
#include "mirror/vendor.h"

#include "base/core/common.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define MOST_ACTUATORS 4096

/* The SDK's `struct DM` has about 18 KB, and differs between versions after these words. */
union handle {
    struct {
        unsigned before[7], actuators;
    };
    max_align_t alignment;
    char room[64 << 10];
};

struct bmc {
    int (*open)(union handle *handle, const char *serial);
    int (*load_map)(union handle *handle, const char *path, uint32_t *map);
    int (*set_array)(union handle *handle, const double *values, const uint32_t *map);
    int (*close)(union handle *handle);
    const char *(*error_string)(int code);

    bool opened;
    int actuators, failure;
    uint32_t map[MOST_ACTUATORS];
    double voltages[MOST_ACTUATORS];
    union handle handle;
};

static const char *bmc_explain(void *device)
{
    struct bmc *mirror = device;
    const char *words = mirror->error_string(mirror->failure);
    return words ? words : "the SDK gives no reason";
}

static int refuse(struct bmc *mirror, const char *call, struct aortc_error *error)
{
    return plugin_error(error, VENDOR_KEY_SERIAL,
                        "%s failed: %.250s (code %d); check the serial number, the power, and that "
                        "the SDK has this mirror's profile and map",
                        call, bmc_explain(mirror), mirror->failure);
}

static int prepare(struct bmc *mirror, struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    const struct vendor_function functions[] = {
        {"BMCOpen", &mirror->open, false},
        {"BMCLoadMap", &mirror->load_map, false},
        {"BMCSetArray", &mirror->set_array, false},
        {"BMCClose", &mirror->close, false},
        {"BMCErrorString", &mirror->error_string, false},
    };
    if (vendor_load(setup, "libBMC.so.3", functions, COUNT_OF(functions), error) != 0)
        return -1;
    mirror->failure = mirror->open(&mirror->handle, setup->values[VENDOR_KEY_SERIAL].text);
    if (mirror->failure)
        return refuse(mirror, "BMCOpen", error);
    mirror->opened = true;
    if (vendor_take_count(setup, mirror->handle.actuators, MOST_ACTUATORS, error) != 0)
        return -1;
    mirror->actuators = setup->actuators;
    mirror->failure = mirror->load_map(&mirror->handle, NULL, mirror->map);
    return mirror->failure ? refuse(mirror, "BMCLoadMap", error) : 0;
}

static void bmc_close(void *device)
{
    struct bmc *mirror = device;
    if (mirror->opened)
        mirror->close(&mirror->handle);
    free(mirror);
}

static void *bmc_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct bmc *mirror = memory_zeroed(1, sizeof *mirror);
    if (!mirror) {
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
        return NULL;
    }
    if (prepare(mirror, setup, error) == 0)
        return mirror;
    bmc_close(mirror);
    return NULL;
}

static int bmc_send(void *device, const struct aortc_command *command)
{
    struct bmc *mirror = device;
    for (int i = 0; i < mirror->actuators; i++)
        mirror->voltages[i] = sqrt((double)command->values[i]);
    mirror->failure = mirror->set_array(&mirror->handle, mirror->voltages, mirror->map);
    return mirror->failure ? EIO : 0;
}

static int bmc_identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                        struct aortc_error *error)
{
    (void)error;
    return vendor_identify("bmc", setup, name, size);
}

static void bmc_range(const struct aortc_mirror_setup *setup, double *min, double *max)
{
    (void)setup;
    *min = 0;
    *max = 1;
}

const struct aortc_mirror_driver mirror_bmc_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof mirror_bmc_driver,
    .name = "bmc",
    .keys = vendor_keys,
    .key_count = VENDOR_KEYS,
    .describe = vendor_describe,
    .open = bmc_open,
    .send = bmc_send,
    .close = bmc_close,
    .identify = bmc_identify,
    .range = bmc_range,
    .explain = bmc_explain,
};
