#include "mirror/mmap_layout.h"

#include "base/files/array_file.h"
#include "base/os/plugin.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CHANNELS 65536
#define FARTHEST_BYTE (UINT64_C(1) << 40)
#define STROBE_BYTES 4

const struct aortc_key mmap_keys[MMAP_KEYS] = {
    [MMAP_KEY_PATH] = {"path", AORTC_KEY_PATH,
                       .help = "The window: a PCI device's resource file, or a UIO device"},
    [MMAP_KEY_UIO_MAP] = {"uio_map", AORTC_KEY_INTEGER, 0, "0", 0, 4,
                          .help = "Which of a UIO device's maps"},
    [MMAP_KEY_OFFSET] = {"offset", AORTC_KEY_TEXT, 0, "0", .unit = "bytes",
                         .help = "Of channel 0 in the window, such as 0x1000"},
    [MMAP_KEY_FORMAT] = {"format", AORTC_KEY_TEXT,
                         .help = "Of a sample: u8, i8, u16, i16, u32, i32 or f32"},
    [MMAP_KEY_BITS] = {"bits", AORTC_KEY_INTEGER, 0, "0", 0, 32,
                       .help = "How many low bits the converter has; 0 for all of the format's"},
    [MMAP_KEY_BIG_ENDIAN] = {"big_endian", AORTC_KEY_SWITCH, 0, "off",
                             .help = "The byte order of the samples and the strobe"},
    [MMAP_KEY_SCALE] = {"scale", AORTC_KEY_NUMBER, 0, NULL, -FLT_MAX, FLT_MAX,
                        .help = "sample = zero + scale * command"},
    [MMAP_KEY_ZERO] = {"zero", AORTC_KEY_NUMBER, 0, "0", -FLT_MAX, FLT_MAX,
                       .help = "The sample for a command of 0"},
    [MMAP_KEY_STRIDE] = {"stride", AORTC_KEY_INTEGER, 0, "0", 0, 65536, "bytes",
                         "From one channel to the next; 0 for a sample's size"},
    [MMAP_KEY_ORDER] = {"order", AORTC_KEY_TEXT, 0, "",
                        .help = "Each actuator's channel, from 0, such as 0-7, 15-8, 20"},
    [MMAP_KEY_ORDER_FILE] = {"order_file", AORTC_KEY_PATH, 0, "",
                             .help = "The same as an array, for a long one"},
    [MMAP_KEY_STROBE] = {"strobe", AORTC_KEY_TEXT, 0, "", .unit = "bytes",
                         .help = "The offset of a 32-bit register to write after the samples"},
    [MMAP_KEY_STROBE_VALUE] = {"strobe_value", AORTC_KEY_TEXT, 0, "1",
                               .help =
                                   "What is written there: a number, or `count` for the command's"},
};

int mmap_parse_sample(struct mmap_sample *sample, const struct aortc_value *values,
                      struct aortc_error *error)
{
    static const char *const formats[] = {"u8", "i8", "u16", "i16", "u32", "i32", "f32"};
    const char *format = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(values[MMAP_KEY_FORMAT].text, formats[i]) == 0)
            format = formats[i];
    if (!format)
        return plugin_error(error, MMAP_KEY_FORMAT, "must be u8, i8, u16, i16, u32, i32 or f32");
    int width = (int)strtol(format + 1, NULL, 10), bits = (int)values[MMAP_KEY_BITS].number;
    double levels = ldexp(1, bits ? bits : width), least = *format == 'i' ? -levels / 2 : 0;
    bool floating = *format == 'f';
    *sample = (struct mmap_sample){.bytes = width / 8,
                                   .floating = floating,
                                   .big_endian = values[MMAP_KEY_BIG_ENDIAN].number != 0,
                                   .scale = values[MMAP_KEY_SCALE].number,
                                   .zero = values[MMAP_KEY_ZERO].number,
                                   .least = floating ? -FLT_MAX : least,
                                   .most = floating ? FLT_MAX : least + levels - 1};
    if (bits > (floating ? 0 : width))
        return plugin_error(error, MMAP_KEY_BITS, "does not suit the format %s; leave it out",
                            format);
    if (sample->scale == 0)
        return plugin_error(error, MMAP_KEY_SCALE,
                            "must not be 0: give the samples per command unit");
    return 0;
}

/* As data sheets write them, in decimal or as 0x1000. A leading 0 does not mean octal. */
static int parse_whole(const struct aortc_value *values, int key, uint64_t most, uint64_t *number,
                       struct aortc_error *error)
{
    const char *text = values[key].text;
    char *end;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || *number > most)
        return plugin_error(error, key,
                            "must be a whole number from 0 to %#" PRIx64 ", such as 256 or 0x100",
                            most);
    return 0;
}

struct order {
    int key, count;
    bool taken[CHANNELS];
    uint64_t *channels;
};

static int add_channel(struct order *order, double channel, struct aortc_error *error)
{
    if (!(channel >= 0 && channel < CHANNELS) || channel != floor(channel))
        return plugin_error(error, order->key, "%g is no channel; they count from 0 to %d", channel,
                            CHANNELS - 1);
    if (order->taken[(int)channel])
        return plugin_error(error, order->key, "channel %g comes twice; give each actuator its own",
                            channel);
    if (order->count == MAX_ACTUATORS)
        return plugin_error(error, order->key, "aortc takes at most %d actuators", MAX_ACTUATORS);
    order->taken[(int)channel] = true;
    order->channels[order->count++] = (uint64_t)channel;
    return 0;
}

static int parse_order(struct order *order, const char *text, struct aortc_error *error)
{
    for (char *end; *(text += strspn(text, ", \t")); text = end) {
        if (!isdigit((unsigned char)*text))
            return plugin_error(
                error, order->key,
                "cannot read \"%.40s\"; write it like 0-7, 15-8, 20, or name a file "
                "as order_file",
                text);
        long channel = strtol(text, &end, 10), last = channel;
        if (*end == '-' && isdigit((unsigned char)end[1]))
            last = strtol(end + 1, &end, 10);
        for (; channel != last; channel += channel < last ? 1 : -1)
            if (add_channel(order, (double)channel, error) != 0)
                return -1;
        if (add_channel(order, (double)last, error) != 0)
            return -1;
    }
    return 0;
}

static int read_order(struct order *order, const char *path, struct aortc_error *error)
{
    struct array array = {0};
    struct error cause;
    if (!array_read(&array, path, MAX_ACTUATORS, &cause))
        return plugin_error(error, order->key, "%s", cause.text);
    array_squeeze(&array);
    int failure =
        array.rank > 1 ? plugin_error(error, order->key, "must be one row or one column") : 0;
    for (size_t i = 0; !failure && i < array_count(&array); i++)
        failure = add_channel(order, array.values[i], error);
    array_free(&array);
    return failure;
}

/* Leaves the channels in `places`. */
static int parse_channels(struct mmap_layout *layout, const struct aortc_mirror_setup *setup,
                          struct aortc_error *error)
{
    const char *text = setup->values[MMAP_KEY_ORDER].text;
    const char *path = setup->values[MMAP_KEY_ORDER_FILE].text;
    struct order order = {*path ? MMAP_KEY_ORDER_FILE : MMAP_KEY_ORDER, .channels = layout->places};
    if (*text && *path)
        return plugin_error(error, order.key, "order is given too; keep one of them");
    if ((*path ? read_order(&order, path, error) : parse_order(&order, text, error)) != 0)
        return -1;
    for (; !*text && !*path && order.count < setup->actuators; order.count++)
        order.channels[order.count] = order.count;
    if (setup->actuators && order.count != setup->actuators)
        return plugin_error(error, order.key, "has %d channels for %d actuators; give one for each",
                            order.count, setup->actuators);
    layout->actuators = order.count;
    return 0;
}

static int place_samples(struct mmap_layout *layout, const struct aortc_value *values,
                         struct aortc_error *error)
{
    uint64_t bytes = layout->sample.bytes, stride = (uint64_t)values[MMAP_KEY_STRIDE].number;
    if (parse_whole(values, MMAP_KEY_OFFSET, FARTHEST_BYTE, &layout->offset, error) != 0)
        return -1;
    if (layout->offset % bytes || stride % bytes)
        return plugin_error(error, stride % bytes ? MMAP_KEY_STRIDE : MMAP_KEY_OFFSET,
                            "must be a multiple of %d, so that each store is aligned", (int)bytes);
    layout->end = 0;
    for (int i = 0; i < layout->actuators; i++) {
        layout->places[i] = layout->offset + layout->places[i] * (stride ? stride : bytes);
        layout->end = GREATER(layout->end, layout->places[i] + bytes);
    }
    return 0;
}

static int place_strobe(struct mmap_layout *layout, const struct aortc_value *values,
                        struct aortc_error *error)
{
    layout->strobe_counts = strcasecmp(values[MMAP_KEY_STROBE_VALUE].text, "count") == 0;
    if (parse_whole(values, MMAP_KEY_STROBE, FARTHEST_BYTE, &layout->strobe, error) != 0 ||
        (!layout->strobe_counts &&
         parse_whole(values, MMAP_KEY_STROBE_VALUE, UINT32_MAX, &layout->strobe_value, error) != 0))
        return -1;
    if (layout->strobe % STROBE_BYTES)
        return plugin_error(error, MMAP_KEY_STROBE, "must be a multiple of %d", STROBE_BYTES);
    for (int i = 0; i < layout->actuators; i++)
        if (layout->places[i] / STROBE_BYTES == layout->strobe / STROBE_BYTES)
            return plugin_error(error, MMAP_KEY_STROBE,
                                "lies on actuator %d's sample; count it from the window's start",
                                i);
    layout->end = GREATER(layout->end, layout->strobe + STROBE_BYTES);
    return 0;
}

int mmap_parse_layout(struct mmap_layout *layout, const struct aortc_mirror_setup *setup,
                      struct aortc_error *error)
{
    if (mmap_parse_sample(&layout->sample, setup->values, error) != 0 ||
        parse_channels(layout, setup, error) != 0 ||
        place_samples(layout, setup->values, error) != 0)
        return -1;
    layout->has_strobe = *setup->values[MMAP_KEY_STROBE].text;
    return layout->has_strobe ? place_strobe(layout, setup->values, error) : 0;
}
