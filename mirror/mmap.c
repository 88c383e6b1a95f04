/* The `mmap` mirror stores its commands straight into another device's memory window. */
#include "mirror/mmap_layout.h"

#include "base/os/memory.h"
#include "base/os/plugin.h"
#include "mirror/mmap_bytes.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define ROUNDING 0.49 /* of a count: a command this far beyond the last sample still becomes it */

struct window {
    uint64_t bytes;
    uint64_t lead; /* before it in its first page */
    off_t file_offset;
};

struct mmap_mirror {
    struct mmap_layout layout;
    char *mapping, *window;
    size_t mapped_bytes;
};

static bool read_uio_number(dev_t device, int map, const char *name, uint64_t *number)
{
    char path[96], line[32];
    snprintf(path, sizeof path, "/sys/dev/char/%u:%u/maps/map%d/%s", major(device), minor(device),
             map, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool read = fgets(line, sizeof line, file);
    fclose(file);
    *number = read ? strtoull(line, NULL, 16) : 0;
    return read;
}

/* A PCI window smaller than a page may begin within one, and its file maps that page from the
 * start. The table beside the file has a line for each window, which begins with its address. */
static uint64_t read_pci_lead(const char *written)
{
    char path[PATH_MAX], line[128];
    char *name = realpath(written, path) ? strrchr(path, '/') : NULL;
    if (!name || fnmatch("/resource[0-5]?(_wc)", name, FNM_EXTMATCH) != 0)
        return 0;
    char *digit = name + strlen("/resource");
    int lines = *digit - '0' + 1;
    *digit = '\0';
    FILE *table = fopen(path, "re");
    if (!table)
        return 0;
    while (lines > 0 && fgets(line, sizeof line, table))
        lines--;
    fclose(table);
    return lines ? 0 : strtoull(line, NULL, 16) % sysconf(_SC_PAGESIZE);
}

/* A store beyond the window would kill the process, or reach another device. */
static int measure_window(struct window *window, const struct stat *about,
                          const struct aortc_value *values, uint64_t end, struct aortc_error *error)
{
    int map = (int)values[MMAP_KEY_UIO_MAP].number;
    *window = (struct window){.bytes = about->st_size};
    if (S_ISCHR(about->st_mode) && read_uio_number(about->st_rdev, map, "size", &window->bytes) &&
        read_uio_number(about->st_rdev, map, "offset", &window->lead)) {
        window->file_offset = map * sysconf(_SC_PAGESIZE); /* which is how UIO picks a map */
        window->bytes -= LESSER(window->bytes, window->lead);
    } else if (S_ISREG(about->st_mode) && map == 0) {
        window->lead = read_pci_lead(values[MMAP_KEY_PATH].text);
    } else {
        return plugin_error(
            error, MMAP_KEY_PATH,
            "is no window with a map %d; name a PCI device's resource file, such as "
            "/sys/bus/pci/devices/0000:03:00.0/resource0, or a UIO device",
            map);
    }
    if (end > window->bytes)
        return plugin_error(error, MMAP_KEY_PATH,
                            "the window has %" PRIu64 " bytes, but the samples and the strobe need "
                            "%" PRIu64 "; check offset, stride, order and strobe",
                            window->bytes, end);
    return 0;
}

static struct mmap_mirror *parse(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct mmap_mirror *mirror = memory_zeroed(1, sizeof *mirror);
    if (mirror ? mmap_parse_layout(&mirror->layout, setup, error)
               : plugin_error(error, PLUGIN_NO_KEY, "out of memory")) {
        free(mirror);
        return NULL;
    }
    setup->actuators = mirror->layout.actuators;
    return mirror;
}

/* A window that is not there may be another machine's. */
static int mmap_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct mmap_mirror *mirror = parse(setup, error);
    if (!mirror)
        return -1;
    struct stat about;
    struct window window;
    int failure = stat(setup->values[MMAP_KEY_PATH].text, &about) == 0 &&
                  measure_window(&window, &about, setup->values, mirror->layout.end, error) != 0;
    free(mirror);
    return failure;
}

static int refuse_window(const char *path, struct aortc_error *error)
{
    return plugin_error(error, MMAP_KEY_PATH,
                        "cannot map %.250s: %s; it must be there and writable by this user, and a "
                        "kernel in lockdown maps no PCI resource",
                        path, strerror(errno));
}

static int map_window(struct mmap_mirror *mirror, int file, const struct aortc_value *values,
                      struct aortc_error *error)
{
    struct stat about;
    struct window window;
    if (file < 0 || fstat(file, &about) != 0)
        return refuse_window(values[MMAP_KEY_PATH].text, error);
    if (measure_window(&window, &about, values, mirror->layout.end, error) != 0)
        return -1;
    mirror->mapped_bytes = window.lead + mirror->layout.end;
    mirror->mapping = mmap(NULL, mirror->mapped_bytes, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_POPULATE, file, window.file_offset);
    if (mirror->mapping == MAP_FAILED)
        return refuse_window(values[MMAP_KEY_PATH].text, error);
    mirror->window = mirror->mapping + window.lead;
    return 0;
}

static void *mmap_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct mmap_mirror *mirror = parse(setup, error);
    if (!mirror)
        return NULL;
    int file = open(setup->values[MMAP_KEY_PATH].text, O_RDWR | O_SYNC | O_NOCTTY | O_CLOEXEC);
    int failure = map_window(mirror, file, setup->values, error);
    if (file >= 0)
        close(file);
    if (!failure)
        return mirror;
    free(mirror);
    return NULL;
}

static uint32_t encode(const struct mmap_sample *sample, float command)
{
    double wanted = sample->zero + sample->scale * command;
    double raised = GREATER(wanted, sample->least), value = LESSER(raised, sample->most);
    if (!sample->floating)
        return (uint32_t)(int64_t)rint(value);
    uint32_t bits;
    memcpy(&bits, &(float){(float)value}, sizeof bits);
    return bits;
}

/* One aligned store of exactly that width, as a register needs; memcpy() promises neither. */
static void store(void *place, int bytes, bool big_endian, uint32_t bits)
{
    if (bytes == 1)
        *(volatile uint8_t *)place = bits;
    else if (bytes == 2)
        *(volatile uint16_t *)place = big_endian ? htobe16(bits) : htole16(bits);
    else
        *(volatile uint32_t *)place = big_endian ? htobe32(bits) : htole32(bits);
}

/* C's fences order stores among processors only, and need not drain write-combining buffers. */
static void fence_device_stores(void)
{
#if defined(__x86_64__)
    __asm__ volatile("sfence" ::: "memory");
#elif defined(__aarch64__)
    __asm__ volatile("dsb st" ::: "memory");
#else
    __sync_synchronize();
#endif
}

static int mmap_send(void *device, const struct aortc_command *command)
{
    const struct mmap_mirror *mirror = device;
    const struct mmap_layout *layout = &mirror->layout;
    const struct mmap_sample sample = layout->sample;
    for (int i = 0; i < layout->actuators; i++)
        store(mirror->window + layout->places[i], sample.bytes, sample.big_endian,
              encode(&sample, command->values[i]));
    fence_device_stores();
    if (layout->has_strobe) {
        store(mirror->window + layout->strobe, sizeof(uint32_t), sample.big_endian,
              layout->strobe_counts ? command->count : layout->strobe_value);
        fence_device_stores();
    }
    return 0;
}

static void mmap_close(void *device)
{
    struct mmap_mirror *mirror = device;
    munmap(mirror->mapping, mirror->mapped_bytes);
    free(mirror);
}

/* One card may serve several mirrors, at different offsets. mirror/lock.c sees to the other bytes.
 */
static int mmap_identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                         struct aortc_error *error)
{
    if (access(setup->values[MMAP_KEY_PATH].text, F_OK) != 0)
        return refuse_window(setup->values[MMAP_KEY_PATH].text, error);
    struct mmap_bytes *bytes = mmap_find_bytes(setup, error);
    if (!bytes)
        return -1;
    plugin_format(name, size, "mmap %#" PRIx64 " of %s", bytes->spans[0].first, bytes->path);
    free(bytes);
    return 0;
}

static void mmap_range(const struct aortc_mirror_setup *setup, double *min, double *max)
{
    struct mmap_sample sample;
    struct aortc_error unused; /* `describe` reports it */
    if (mmap_parse_sample(&sample, setup->values, &unused) != 0)
        return;
    double one = (sample.least - ROUNDING - sample.zero) / sample.scale;
    double other = (sample.most + ROUNDING - sample.zero) / sample.scale;
    *min = LESSER(one, other);
    *max = GREATER(one, other);
}

const struct aortc_mirror_driver mirror_mmap_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof mirror_mmap_driver,
    .name = "mmap",
    .keys = mmap_keys,
    .key_count = MMAP_KEYS,
    .describe = mmap_describe,
    .open = mmap_open,
    .send = mmap_send,
    .close = mmap_close,
    .identify = mmap_identify,
    .range = mmap_range,
};
