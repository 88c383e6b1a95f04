/* Prints, as JSON, the part of the public surface that only C knows: every built-in driver's keys,
 * and the layouts of the plugin interface and the rings. tests/system/surface.py reads it. */
#include "base/core/json.h"
#include "base/telemetry/ring_layout.h"
#include "base/telemetry/telemetry.h"
#include "rtc/devices/devices.h"

static json_t *layouts;

static void add(const char *name, size_t offset, size_t bytes)
{
    json_array_append_new(layouts, json_sprintf("%s at %zu, %zu bytes", name, offset, bytes));
}

static void add_constant(const char *name, int value)
{
    json_array_append_new(layouts, json_sprintf("%s = %d", name, value));
}

/* The rings' names are the manual's, since those in our source may change. */
#define FIELD(name, type, member)                                                                  \
    add(name, offsetof(struct type, member), sizeof(__typeof__(((struct type *)0)->member)))
#define TAIL(name, type, member) add(name, offsetof(struct type, member), 0)
#define MEMBER(type, member) FIELD("struct " #type "." #member, type, member)
#define FIXED(type) add_constant("sizeof(struct " #type ")", sizeof(struct type))
#define CONSTANT(name) add_constant(#name, name)

static void add_plugin_types(void)
{
    CONSTANT(AORTC_KEY_INTEGER);
    CONSTANT(AORTC_KEY_NUMBER);
    CONSTANT(AORTC_KEY_SWITCH);
    CONSTANT(AORTC_KEY_TEXT);
    CONSTANT(AORTC_KEY_PATH);
    FIXED(aortc_key);
    MEMBER(aortc_key, name);
    MEMBER(aortc_key, type);
    MEMBER(aortc_key, live);
    MEMBER(aortc_key, fallback);
    MEMBER(aortc_key, min);
    MEMBER(aortc_key, max);
    MEMBER(aortc_key, unit);
    MEMBER(aortc_key, help);
    FIXED(aortc_value);
    MEMBER(aortc_value, number);
    MEMBER(aortc_value, text);
    FIXED(aortc_error);
    MEMBER(aortc_error, text);
    MEMBER(aortc_error, key);
}

static void add_camera_types(void)
{
    CONSTANT(AORTC_PIXEL_U8);
    CONSTANT(AORTC_PIXEL_U16);
    CONSTANT(AORTC_PIXEL_F32);
    CONSTANT(AORTC_PIXEL_I16);
    CONSTANT(AORTC_READ_FRAME);
    CONSTANT(AORTC_READ_TIMEOUT);
    CONSTANT(AORTC_READ_DAMAGED);
    CONSTANT(AORTC_READ_LOST);
    MEMBER(aortc_camera_setup, values);
    MEMBER(aortc_camera_setup, width);
    MEMBER(aortc_camera_setup, height);
    MEMBER(aortc_frame, pixels);
    MEMBER(aortc_frame, spin);
    MEMBER(aortc_frame, rows_ready);
    MEMBER(aortc_frame, format);
    MEMBER(aortc_frame, number);
    MEMBER(aortc_frame, time_ns);
    MEMBER(aortc_memory, start);
    MEMBER(aortc_memory, bytes);
    MEMBER(aortc_memory, frames);
    MEMBER(aortc_memory, intact);
    MEMBER(aortc_memory, holders);
    MEMBER(aortc_loan, memory);
    MEMBER(aortc_loan, pixels);
    MEMBER(aortc_loan, ticket);
    FIXED(aortc_reading);
    MEMBER(aortc_reading, name);
    MEMBER(aortc_reading, value);
    FIXED(aortc_note);
    MEMBER(aortc_note, name);
    MEMBER(aortc_note, text);
}

static void add_camera_driver(void)
{
    CONSTANT(AORTC_CAMERA_ABI);
    MEMBER(aortc_camera_driver, abi);
    MEMBER(aortc_camera_driver, size);
    MEMBER(aortc_camera_driver, name);
    MEMBER(aortc_camera_driver, keys);
    MEMBER(aortc_camera_driver, key_count);
    MEMBER(aortc_camera_driver, describe);
    MEMBER(aortc_camera_driver, open);
    MEMBER(aortc_camera_driver, read);
    MEMBER(aortc_camera_driver, set);
    MEMBER(aortc_camera_driver, report);
    MEMBER(aortc_camera_driver, close);
    MEMBER(aortc_camera_driver, explain);
    MEMBER(aortc_camera_driver, lend);
}

static void add_mirror(void)
{
    CONSTANT(AORTC_MIRROR_ABI);
    MEMBER(aortc_mirror_setup, values);
    MEMBER(aortc_mirror_setup, actuators);
    MEMBER(aortc_command, values);
    MEMBER(aortc_command, frame);
    MEMBER(aortc_command, count);
    MEMBER(aortc_mirror_driver, abi);
    MEMBER(aortc_mirror_driver, size);
    MEMBER(aortc_mirror_driver, name);
    MEMBER(aortc_mirror_driver, keys);
    MEMBER(aortc_mirror_driver, key_count);
    MEMBER(aortc_mirror_driver, has_default_limits);
    MEMBER(aortc_mirror_driver, describe);
    MEMBER(aortc_mirror_driver, open);
    MEMBER(aortc_mirror_driver, send);
    MEMBER(aortc_mirror_driver, close);
    MEMBER(aortc_mirror_driver, identify);
    MEMBER(aortc_mirror_driver, range);
    MEMBER(aortc_mirror_driver, explain);
    MEMBER(aortc_mirror_driver, may_lose_commands);
}

static void add_ring(void)
{
    add_constant("ring version", RING_VERSION);
    add_constant("ring header bytes", sizeof(struct header));
    add_constant("ring stopped", ENDING_STOPPED);
    add_constant("ring replaced", ENDING_REPLACED);
    FIELD("ring magic", header, magic);
    FIELD("ring version", header, version);
    FIELD("ring closed", header, closed);
    FIELD("ring entry_bytes", header, entry_bytes);
    FIELD("ring slot_bytes", header, slot_bytes);
    FIELD("ring capacity", header, capacity);
    FIELD("ring width", header, geometry.width);
    FIELD("ring height", header, geometry.height);
    FIELD("ring slopes", header, geometry.slopes);
    FIELD("ring actuators", header, geometry.actuators);
    FIELD("ring count", header, count);
    FIELD("slot stamp", slot, stamp);
    FIELD("slot rows", slot, rows);
    TAIL("slot entry", slot, entry);
}

static void add_entries(void)
{
    FIELD("record frame", telemetry_record, frame);
    FIELD("record generation", telemetry_record, generation);
    FIELD("record time_s", telemetry_record, time_s);
    FIELD("record pixel_ns", telemetry_record, pixel_ns);
    FIELD("record latency_us", telemetry_record, latency_us);
    FIELD("record ingest_us", telemetry_record, ingest_us);
    FIELD("record product_us", telemetry_record, product_us);
    FIELD("record state", telemetry_record, state);
    FIELD("record sent", telemetry_record, sent);
    FIELD("record clipped", telemetry_record, clipped);
    FIELD("record light", telemetry_record, light);
    FIELD("record saturated", telemetry_record, saturated);
    TAIL("record values", telemetry_record, values);
    FIELD("probe size", probe_mark, size);
    FIELD("probe number", probe_mark, number);
    FIELD("probe first", probe_mark, first);
    FIELD("probe count", probe_mark, count);
    FIELD("pixels frame", telemetry_pixels, frame);
    FIELD("pixels format", telemetry_pixels, format);
    FIELD("pixels pixel_ns", telemetry_pixels, pixel_ns);
    TAIL("pixels values", telemetry_pixels, pixels);
    for (enum state state = 0; state <= STATE_FAULT; state++)
        add_constant(state_name(state), state);
}

/* With the fields of the `keys` request. */
static json_t *report_keys(const struct aortc_key *keys, size_t count)
{
    static const char *const types[] = {"integer", "number", "switch", "text", "path"};
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct aortc_key *key = &keys[i];
        json_t *entry = json_pack("{ss ss ss? ss? sb sb}", "key", key->name, "type",
                                  types[key->type], "unit", key->unit, "default", key->fallback,
                                  "live", key->live, "required", !key->fallback);
        if (key->type <= AORTC_KEY_NUMBER) {
            json_object_set_new(entry, "min", json_from_number(key->min));
            json_object_set_new(entry, "max", json_from_number(key->max));
        }
        json_array_append_new(list, entry);
    }
    return list;
}

/* Each argument is a name that may be a camera driver's, a mirror driver's or both. */
int main(int count, char **names)
{
    json_t *cameras = json_object(), *mirrors = json_object();
    for (int i = 1; i < count; i++) {
        struct error unknown;
        const struct aortc_camera_driver *camera = devices_find_camera(names[i], false, &unknown);
        const struct aortc_mirror_driver *mirror = devices_find_mirror(names[i], &unknown);
        if (camera)
            json_object_set_new(cameras, names[i], report_keys(camera->keys, camera->key_count));
        if (mirror)
            json_object_set_new(mirrors, names[i], report_keys(mirror->keys, mirror->key_count));
    }
    layouts = json_array();
    add_plugin_types();
    add_camera_types();
    add_camera_driver();
    add_mirror();
    add_ring();
    add_entries();
    json_t *all = json_pack("{so so so}", "camera", cameras, "mirror", mirrors, "layouts", layouts);
    json_print(all);
    json_decref(all);
    return 0;
}
