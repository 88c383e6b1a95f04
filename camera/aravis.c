/* The `aravis` camera as the INI file sees it. The driver itself is in camera/aravis/. */
#include "camera/aravis.h"

#include "base/os/plugin.h"
#include "camera/camera.h"

#include <arpa/inet.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define INTEGER AORTC_KEY_INTEGER
#define NUMBER AORTC_KEY_NUMBER
#define TEXT AORTC_KEY_TEXT
#define LIVE 1

#define BLANKS " \t"
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

const struct aortc_key aravis_keys[ARAVIS_KEYS] = {
    [ARAVIS_ADDRESS] = {"address", TEXT,
                        .help = "The camera's IP address, or its name from `aortc cameras`"},
    [ARAVIS_RECEIVER] = {"receiver", TEXT, 0, "aravis",
                         .help = "aravis for whole frames; direct for rows as they arrive"},
    [ARAVIS_PIXEL_FORMAT] = {"pixel_format", TEXT, 0, "", .help = WIRE_FORMAT_NAMES},
    [ARAVIS_OFFSET_X] = {"offset_x", INTEGER, 0, "", 0, 65535, "px", "The region's first column"},
    [ARAVIS_OFFSET_Y] = {"offset_y", INTEGER, 0, "", 0, 65535, "px", "The region's first row"},
    [ARAVIS_BINNING] = {"binning", INTEGER, 0, "", 1, 256, "px", "Along each axis"},
    [ARAVIS_EXPOSURE] = {"exposure_us", NUMBER, LIVE, "", 0.001, 1e9, "us", "The exposure time"},
    [ARAVIS_GAIN] = {"gain", NUMBER, LIVE, "", 0, 1e6, NULL, "In the camera's unit, often dB"},
    [ARAVIS_FRAME_RATE] = {"frame_rate", NUMBER, LIVE, "", 0.01, 1e6, "Hz", "Without a trigger"},
    [ARAVIS_TRIGGER] = {"trigger", TEXT, 0, "off",
                        .help = "off, or the input that starts each frame, such as Line1"},
    [ARAVIS_PACKET_SIZE] = {"packet_size", INTEGER, 0, "", 100, 65500, "bytes",
                            "At most the MTU of the whole path"},
    [ARAVIS_LINK_MBPS] = {"link_mbps", NUMBER, 0, "", 1, 1e6, "Mbit/s",
                          "What the path carries, if that is less than either end says"},
    [ARAVIS_FEATURES] = {"features", TEXT, 0, "",
                         .help = "Other GenICam features, as Name=Value, Name=Value"},
    [ARAVIS_BYTE_ORDER] =
        {"byte_order", TEXT, 0, "auto",
         .help = "Of 16-bit pixels: little, big, or auto to go by the camera and its frames"},
};

static const char *text_of(const struct aortc_camera_setup *setup, enum aravis_key key)
{
    return setup->values[key].text ? setup->values[key].text : "";
}

static bool copy_name(char name[ARAVIS_NAME_BYTES], const char *text, size_t length)
{
    if (length >= ARAVIS_NAME_BYTES)
        return false;
    memcpy(name, text, length);
    name[length] = '\0';
    return true;
}

/* Returns what follows the value, or NULL if it has no end. */
static const char *read_value(struct aravis_feature *feature, const char *text)
{
    if (*text != '"' && *text != '\'') {
        size_t length = strcspn(text, BLANKS ",");
        return length && copy_name(feature->value, text, length) ? text + length : NULL;
    }
    const char *end = strchr(text + 1, *text);
    return end && copy_name(feature->value, text + 1, end - text - 1) ? end + 1 : NULL;
}

static const char *read_feature(struct aravis_feature *feature, const char *text)
{
    size_t length = strspn(text, NAME_CHARACTERS);
    if (!length || !copy_name(feature->name, text, length))
        return NULL;
    const char *sign = text + length + strspn(text + length, BLANKS);
    feature->valued = *sign == '=';
    const char *end =
        feature->valued ? read_value(feature, sign + 1 + strspn(sign + 1, BLANKS)) : text + length;
    return end && strchr(BLANKS ",", *end) ? end : NULL;
}

static int read_features(struct aravis_settings *settings, const char *text,
                         struct aortc_error *error)
{
    while (*(text += strspn(text, BLANKS ","))) {
        if (settings->feature_count == ARAVIS_MAX_FEATURES)
            return plugin_error(error, ARAVIS_FEATURES,
                                "more than %d; save them in the camera, and name UserSetLoad here",
                                ARAVIS_MAX_FEATURES);
        const char *rest = read_feature(&settings->features[settings->feature_count++], text);
        if (!rest)
            return plugin_error(error, ARAVIS_FEATURES,
                                "cannot read \"%.60s\"; write features like BlackLevel=12, "
                                "ReverseX=true",
                                text);
        text = rest;
    }
    return 0;
}

/* The resolver would read 010 as 8, and 10.1 as 10.0.0.1. */
static int read_address(struct aravis_settings *settings, const char *text,
                        struct aortc_error *error)
{
    size_t numeric = strspn(text, DIGITS ".");
    bool dotted = memchr(text, '.', numeric) && (!text[numeric] || strchr(":/", text[numeric]));
    if (*text && copy_name(settings->address, text, strlen(text)) &&
        (!dotted || inet_pton(AF_INET, text, &(struct in_addr){0}) == 1))
        return 0;
    return plugin_error(error, ARAVIS_ADDRESS,
                        "\"%.140s\" is neither an IP address such as 192.168.10.2, without a port, "
                        "nor a name from `aortc cameras`",
                        text);
}

static int read_choices(struct aravis_settings *settings, const struct aortc_camera_setup *setup,
                        struct aortc_error *error)
{
    const char *receiver = text_of(setup, ARAVIS_RECEIVER);
    settings->direct = strcasecmp(receiver, "direct") == 0;
    if (!settings->direct && strcasecmp(receiver, "aravis") != 0)
        return plugin_error(error, ARAVIS_RECEIVER, "\"%.60s\" is neither aravis nor direct",
                            receiver);
    const char *format = text_of(setup, ARAVIS_PIXEL_FORMAT);
    settings->layout =
        (struct wire_layout){wire_format_named(format), setup->width, .height = setup->height};
    if (*format && !settings->layout.format)
        return plugin_error(error, ARAVIS_PIXEL_FORMAT, "\"%.60s\" is not " WIRE_FORMAT_NAMES,
                            format);
    const char *trigger = text_of(setup, ARAVIS_TRIGGER);
    if (strcasecmp(trigger, "off") != 0 && !copy_name(settings->trigger, trigger, strlen(trigger)))
        return plugin_error(error, ARAVIS_TRIGGER, "too long; name an input, such as Line1");
    if (*settings->trigger && !isnan(settings->numbers[ARAVIS_FRAME_RATE]))
        return plugin_error(error, ARAVIS_FRAME_RATE,
                            "the trigger sets the rate; leave out frame_rate or trigger");
    return 0;
}

static int read_byte_order(struct aravis_settings *settings, const char *text,
                           struct aortc_error *error)
{
    if (strcasecmp(text, "little") == 0)
        settings->byte_order = BYTE_ORDER_LITTLE;
    else if (strcasecmp(text, "big") == 0)
        settings->byte_order = BYTE_ORDER_BIG;
    else if (*text && strcasecmp(text, "auto") != 0)
        return plugin_error(error, ARAVIS_BYTE_ORDER, "\"%.60s\" is not auto, little or big", text);
    return 0;
}

int aravis_read_settings(struct aravis_settings *settings, const struct aortc_camera_setup *setup,
                         struct aortc_error *error)
{
    memset(settings, 0, sizeof *settings);
    for (int key = 0; key < ARAVIS_KEYS; key++)
        settings->numbers[key] = *text_of(setup, key) ? setup->values[key].number : NAN;
    return read_address(settings, text_of(setup, ARAVIS_ADDRESS), error) ||
           read_choices(settings, setup, error) ||
           read_byte_order(settings, text_of(setup, ARAVIS_BYTE_ORDER), error) ||
           read_features(settings, text_of(setup, ARAVIS_FEATURES), error);
}

#if !AORTC_ARAVIS
/* With its keys, so that the same file still serves `aortc replay` and `aortc bench`. */

static int describe_absent(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)setup;
    return plugin_error(error, PLUGIN_NO_KEY, ARAVIS_ABSENT);
}

static void *open_absent(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    describe_absent(setup, error);
    return NULL;
}

const struct aortc_camera_driver camera_aravis_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof camera_aravis_driver,
    .name = "aravis",
    .keys = aravis_keys,
    .key_count = ARAVIS_KEYS,
    .describe = describe_absent,
    .open = open_absent,
};

json_t *aravis_discover(struct error *error)
{
    error_runtime(error, ARAVIS_ABSENT);
    return NULL;
}
#endif
