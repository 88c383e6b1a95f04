/* The `aravis` and `gentl` cameras as the INI file sees them. They share camera/genicam/. */
#include "camera/genicam.h"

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

#define SHARED_KEYS                                                                                \
    [GENICAM_PIXEL_FORMAT] = {"pixel_format", TEXT, 0, "", .help = WIRE_FORMAT_NAMES},             \
    [GENICAM_OFFSET_X] =                                                                           \
        {"offset_x", INTEGER, 0, "", 0, 65535, "px", "The region's first column"},                 \
    [GENICAM_OFFSET_Y] = {"offset_y", INTEGER, 0, "", 0, 65535, "px", "The region's first row"},   \
    [GENICAM_BINNING] = {"binning", INTEGER, 0, "", 1, 256, "px", "Along each axis"},              \
    [GENICAM_EXPOSURE] = {"exposure_us", NUMBER, LIVE, "", 0.001, 1e9, "us", "The exposure time"}, \
    [GENICAM_GAIN] = {"gain", NUMBER, LIVE, "", 0, 1e6, NULL, "In the camera's unit, often dB"},   \
    [GENICAM_FRAME_RATE] = {"frame_rate", NUMBER, LIVE, "", 0.01, 1e6, "Hz", "Without a trigger"}, \
    [GENICAM_TRIGGER] = {"trigger", TEXT, 0, "off",                                                \
                         .help = "off, or the input that starts each frame, such as Line1"},       \
    [GENICAM_PACKET_SIZE] =                                                                        \
        {"packet_size", INTEGER, 0,       "",                                                      \
         100,           65500,   "bytes", "On GigE Vision: at most the MTU of the whole path"},    \
    [GENICAM_LINK_MBPS] = {"link_mbps",                                                            \
                           NUMBER,                                                                 \
                           0,                                                                      \
                           "",                                                                     \
                           1,                                                                      \
                           1e6,                                                                    \
                           "Mbit/s",                                                               \
                           "What the path carries, if that is less than either end says"},         \
    [GENICAM_FEATURES] = {"features", TEXT, 0, "",                                                 \
                          .help = "Other GenICam features, as Name=Value, Name=Value"},            \
    [GENICAM_BYTE_ORDER] = {                                                                       \
        "byte_order", TEXT, 0, "auto",                                                             \
        .help = "Of 16-bit pixels: little, big, or auto to go by the camera and its frames"}

const struct aortc_key aravis_keys[GENICAM_KEYS] = {
    [GENICAM_ADDRESS] =
        {"address", TEXT,
         .help = "The camera's IP address, or its name from `aortc cameras`, also on USB"},
    [GENICAM_RECEIVER] =
        {"receiver", TEXT, 0, "aravis",
         .help = "aravis for whole frames; on GigE Vision, direct for rows as they arrive"},
    SHARED_KEYS,
};

const struct aortc_key gentl_keys[GENICAM_KEYS] = {
    [GENICAM_DEVICE] =
        {"device", TEXT, 0, "",
         .help = "The device's id or serial number from `aortc cameras`. Left out: the only one"},
    [GENICAM_PRODUCER] =
        {"producer", AORTC_KEY_PATH, 0, "",
         .help = "The .cti file, or its folder. Left out: all in " GENTL_PATH_VARIABLE},
    SHARED_KEYS,
};

const char *const genicam_module_prefixes[MODULES] = {"", "System.", "Interface.", "Device.",
                                                      "Stream."};

static const char *text_of(const struct aortc_camera_setup *setup, enum genicam_key key)
{
    return setup->values[key].text ? setup->values[key].text : "";
}

static bool copy_name(char name[GENICAM_NAME_BYTES], const char *text, size_t length)
{
    if (length >= GENICAM_NAME_BYTES)
        return false;
    memcpy(name, text, length);
    name[length] = '\0';
    return true;
}

/* Returns what follows the value, or NULL if it has no end. */
static const char *read_value(struct genicam_feature *feature, const char *text)
{
    if (*text != '"' && *text != '\'') {
        size_t length = strcspn(text, BLANKS ",");
        return length && copy_name(feature->value, text, length) ? text + length : NULL;
    }
    const char *end = strchr(text + 1, *text);
    return end && copy_name(feature->value, text + 1, end - text - 1) ? end + 1 : NULL;
}

static const char *read_feature(struct genicam_feature *feature, const char *text)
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

/* Returns what follows the module's name, if there is one. */
static const char *read_module(struct genicam_feature *feature, const char *text)
{
    for (int module = MODULE_SYSTEM; module < MODULES; module++)
        if (strncmp(text, genicam_module_prefixes[module],
                    strlen(genicam_module_prefixes[module])) == 0)
            feature->module = module;
    return text + strlen(genicam_module_prefixes[feature->module]);
}

static int read_features(struct genicam_settings *settings, const char *text,
                         struct aortc_error *error)
{
    while (*(text += strspn(text, BLANKS ","))) {
        if (settings->feature_count == GENICAM_MAX_FEATURES)
            return plugin_error(error, GENICAM_FEATURES,
                                "more than %d; save them in the camera, and name UserSetLoad here",
                                GENICAM_MAX_FEATURES);
        struct genicam_feature *feature = &settings->features[settings->feature_count++];
        const char *rest =
            read_feature(feature, settings->kind == KIND_GENTL ? read_module(feature, text) : text);
        if (!rest)
            return plugin_error(error, GENICAM_FEATURES,
                                "cannot read \"%.60s\"; write features like BlackLevel=12, "
                                "ReverseX=true%s",
                                text, settings->kind == KIND_GENTL ? ", Stream.Name=1" : "");
        text = rest;
    }
    return 0;
}

/* The resolver would read 010 as 8, and 10.1 as 10.0.0.1. */
static int read_address(struct genicam_settings *settings, const char *text,
                        struct aortc_error *error)
{
    size_t numeric = strspn(text, DIGITS ".");
    bool dotted = memchr(text, '.', numeric) && (!text[numeric] || strchr(":/", text[numeric]));
    settings->kind = dotted ? KIND_GIGE : KIND_UNKNOWN;
    if (*text && copy_name(settings->address, text, strlen(text)) &&
        (!dotted || inet_pton(AF_INET, text, &(struct in_addr){0}) == 1))
        return 0;
    return plugin_error(error, GENICAM_ADDRESS,
                        "\"%.140s\" is neither an IP address such as 192.168.10.2, without a port, "
                        "nor a name from `aortc cameras`",
                        text);
}

static int read_receiver(struct genicam_settings *settings, const char *receiver,
                         struct aortc_error *error)
{
    settings->direct = strcasecmp(receiver, "direct") == 0;
    if (!settings->direct && strcasecmp(receiver, "aravis") != 0)
        return plugin_error(error, GENICAM_RECEIVER, "\"%.60s\" is neither aravis nor direct",
                            receiver);
    return 0;
}

static int read_choices(struct genicam_settings *settings, const struct aortc_camera_setup *setup,
                        struct aortc_error *error)
{
    const char *format = text_of(setup, GENICAM_PIXEL_FORMAT);
    settings->layout =
        (struct wire_layout){wire_format_named(format), setup->width, .height = setup->height};
    if (*format && !settings->layout.format)
        return plugin_error(error, GENICAM_PIXEL_FORMAT, "\"%.60s\" is not " WIRE_FORMAT_NAMES,
                            format);
    const char *trigger = text_of(setup, GENICAM_TRIGGER);
    if (strcasecmp(trigger, "off") != 0 && !copy_name(settings->trigger, trigger, strlen(trigger)))
        return plugin_error(error, GENICAM_TRIGGER, "too long; name an input, such as Line1");
    if (*settings->trigger && !isnan(settings->numbers[GENICAM_FRAME_RATE]))
        return plugin_error(error, GENICAM_FRAME_RATE,
                            "the trigger sets the rate; leave out frame_rate or trigger");
    return 0;
}

static int read_byte_order(struct genicam_settings *settings, const char *text,
                           struct aortc_error *error)
{
    if (strcasecmp(text, "little") == 0)
        settings->byte_order = BYTE_ORDER_LITTLE;
    else if (strcasecmp(text, "big") == 0)
        settings->byte_order = BYTE_ORDER_BIG;
    else if (*text && strcasecmp(text, "auto") != 0)
        return plugin_error(error, GENICAM_BYTE_ORDER, "\"%.60s\" is not auto, little or big",
                            text);
    return 0;
}

static int read_shared(struct genicam_settings *settings, const struct aortc_camera_setup *setup,
                       struct aortc_error *error)
{
    for (int key = 0; key < GENICAM_KEYS; key++)
        settings->numbers[key] = *text_of(setup, key) ? setup->values[key].number : NAN;
    return read_choices(settings, setup, error) ||
           read_byte_order(settings, text_of(setup, GENICAM_BYTE_ORDER), error) ||
           read_features(settings, text_of(setup, GENICAM_FEATURES), error);
}

int aravis_read_settings(struct genicam_settings *settings, const struct aortc_camera_setup *setup,
                         struct aortc_error *error)
{
    memset(settings, 0, sizeof *settings);
    return read_address(settings, text_of(setup, GENICAM_ADDRESS), error) ||
           read_receiver(settings, text_of(setup, GENICAM_RECEIVER), error) ||
           read_shared(settings, setup, error);
}

int gentl_read_settings(struct genicam_settings *settings, const struct aortc_camera_setup *setup,
                        struct aortc_error *error)
{
    memset(settings, 0, sizeof *settings);
    settings->kind = KIND_GENTL;
    snprintf(settings->producer, sizeof settings->producer, "%s", text_of(setup, GENICAM_PRODUCER));
    if (snprintf(settings->address, GENICAM_ID_BYTES, "%s", text_of(setup, GENICAM_DEVICE)) >=
        GENICAM_ID_BYTES)
        return plugin_error(error, GENICAM_DEVICE, "over %d bytes; give its serial number",
                            GENICAM_ID_BYTES - 1);
    return read_shared(settings, setup, error);
}

#if !AORTC_ARAVIS
/* With their keys, so that the same file still serves `aortc replay` and `aortc bench`. */

static int describe_absent(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    (void)setup;
    return plugin_error(
        error, PLUGIN_NO_KEY,
        "GigE Vision, USB3 Vision and GenTL cameras are missing, since " ARAVIS_ABSENT);
}

static void *open_absent(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    describe_absent(setup, error);
    return NULL;
}

#define ABSENT_DRIVER                                                                              \
    .abi = AORTC_CAMERA_ABI, .size = sizeof(struct aortc_camera_driver),                           \
    .key_count = GENICAM_KEYS, .describe = describe_absent, .open = open_absent

const struct aortc_camera_driver camera_aravis_driver = {ABSENT_DRIVER, .name = "aravis",
                                                         .keys = aravis_keys};
const struct aortc_camera_driver camera_gentl_driver = {ABSENT_DRIVER, .name = "gentl",
                                                        .keys = gentl_keys};

bool aravis_is_on_usb(const char *address)
{
    (void)address;
    return false;
}

bool aravis_discover(json_t *cameras, struct error *error)
{
    (void)cameras;
    return error_runtime(error, ARAVIS_ABSENT);
}

bool gentl_discover(json_t *cameras, const char *producer, struct error *error)
{
    (void)producer;
    return aravis_discover(cameras, error);
}
#endif
