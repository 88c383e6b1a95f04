#include "tools/status.h"

#include "base/core/date.h"
#include <math.h>

#include "base/core/common.h"
#include "tools/sky_text.h"

#define LABEL "%-12s "

static long long count(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void print_text(const json_t *object, const char *name)
{
    if (*json_member_text(object, name))
        printf(LABEL "%s\n", name, json_member_text(object, name));
}

static void print_counts(const json_t *status)
{
    printf(LABEL "%lld used, %lld lost, %lld skipped\n", "frames", count(status, "frames"),
           count(status, "frames_lost"), count(status, "frames_skipped"));
    printf(LABEL "%lld sent, %lld clipped, %lld refused\n", "commands", count(status, "commands"),
           count(status, "commands_clipped"), count(status, "commands_refused"));
    printf(LABEL "%.4g counts a box; %lld pixels saturated so far\n", "light",
           json_member_number(status, "light"), count(status, "pixels_saturated"));
    const json_t *latency = json_object_get(status, "latency_us");
    printf(LABEL "p50 %.1f, p99 %.1f, p99.9 %.1f, max %.1f us\n", "latency",
           json_member_number(latency, "p50"), json_member_number(latency, "p99"),
           json_member_number(latency, "p999"), json_member_number(latency, "max"));
}

static void print_readings(json_t *readings)
{
    const char *name;
    json_t *value;
    json_object_foreach (readings, name, value) {
        if (json_is_number(value))
            printf(LABEL "%.*g\n", name, fmod(json_number_value(value), 1) == 0 ? 15 : 4,
                   json_number_value(value));
        else if (json_is_string(value))
            printf(LABEL "%s\n", name, json_string_value(value));
    }
}

static void print_wish(const json_t *thread, const char *name, const char *otherwise)
{
    const json_t *wish = json_object_get(thread, name);
    if (*json_member_text(wish, "refusal"))
        printf("%s %lld refused (%s), ", name, count(wish, "asked"),
               json_member_text(wish, "refusal"));
    else if (json_is_integer(json_object_get(wish, "obtained")))
        printf("%s %lld, ", name, count(wish, "obtained"));
    else
        printf("%s, ", otherwise);
}

static void print_realtime(const json_t *realtime)
{
    const json_t *threads = json_object_get(realtime, "threads");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        printf(LABEL, json_member_text(thread, "name"));
        print_wish(thread, "core", "any core");
        print_wish(thread, "priority", "ordinary priority");
        puts(json_is_true(json_object_get(thread, "spins")) ? "spins" : "sleeps");
    }
    const json_t *lock = json_object_get(realtime, "lock_memory");
    if (*json_member_text(lock, "refusal"))
        printf(LABEL "lock refused (%s)\n", "memory", json_member_text(lock, "refusal"));
    else
        printf(LABEL "%s\n", "memory",
               json_is_true(json_object_get(lock, "obtained")) ? "locked" : "not locked");
}

static void print_geometry(const json_t *object)
{
    printf(LABEL "%lld x %lld pixels, %lld slopes, %lld actuators\n", "size",
           count(object, "width"), count(object, "height"), count(object, "slopes"),
           count(object, "actuators"));
}

/* "sensor" or "sensor.lgs" */
static void print_device(const char *kind, const json_t *device, int indent, int width)
{
    const char *name = json_member_text(device, "name");
    char label[64];
    snprintf(label, sizeof label, "%s%s%s", kind, *name ? "." : "", name);
    printf("%*s%-*s ", indent, "", width, label);
}

static void print_camera(const json_t *camera)
{
    printf("%s", json_member_text(camera, "driver"));
    if (count(camera, "width") > 0)
        printf(", %lld x %lld pixels", count(camera, "width"), count(camera, "height"));
    if (json_object_get(camera, "frames"))
        printf("; %lld frames, %lld lost, %lld unmatched; number %+lld, end %+.0f us",
               count(camera, "frames"), count(camera, "frames_lost"),
               count(camera, "frames_unmatched"), count(camera, "number_offset"),
               json_member_number(camera, "skew_us"));
    putchar('\n');
}

static void print_sensor(const json_t *sensor)
{
    const char *camera = json_member_text(sensor, "camera");
    printf("%s (%s)%s%s, ", json_member_text(sensor, "type"), json_member_text(sensor, "method"),
           *camera ? " on camera." : "", camera);
    if (count(sensor, "boxes") == 0)
        puts("no boxes yet: `aortc calibrate all` finds them");
    else
        printf("%lld boxes, %lld slopes\n", count(sensor, "boxes"), count(sensor, "slopes"));
}

static void print_mirror(const json_t *mirror)
{
    printf("%s, %lld actuators from %g to %g\n", json_member_text(mirror, "driver"),
           count(mirror, "actuators"), json_member_number(mirror, "min"),
           json_member_number(mirror, "max"));
}

void status_print_devices(const json_t *status, int indent, int label_width)
{
    static const struct {
        const char *kind, *list;
        void (*print)(const json_t *device);
    } kinds[] = {{"camera", "cameras", print_camera},
                 {"sensor", "sensors", print_sensor},
                 {"mirror", "mirrors", print_mirror}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const json_t *list = json_object_get(status, kinds[kind].list);
        for (size_t i = 0; i < json_array_size(list); i++) {
            print_device(kinds[kind].kind, json_array_get(list, i), indent, label_width);
            kinds[kind].print(json_array_get(list, i));
        }
    }
}

static void print_cameras_readings(const json_t *cameras)
{
    size_t index;
    json_t *camera;
    json_array_foreach (cameras, index, camera) {
        json_t *readings = json_object_get(camera, "readings"),
               *notes = json_object_get(camera, "notes");
        if (json_array_size(cameras) > 1 &&
            json_object_size(readings) + json_object_size(notes) > 0) {
            print_device("camera", camera, 0, 12);
            puts("says:");
        }
        print_readings(readings);
        print_readings(notes);
    }
}

static void print_warnings(const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++)
        printf(LABEL "%s\n", "warning", json_string_value(json_array_get(warnings, i)));
}

static void print_line(const char *label, const char *text)
{
    printf(LABEL "%s\n", label, text);
}

void status_print(const json_t *status)
{
    print_text(status, "state");
    print_text(status, "fault");
    print_text(status, "held");
    if (json_is_true(json_object_get(status, "in_doubt")))
        printf(LABEL "the loop may have diverged, and is being checked\n", "in doubt");
    print_warnings(json_object_get(status, "warnings"));
    printf(LABEL "%s (%s)\n", "engine", json_member_text(status, "engine"),
           json_member_text(status, "device"));
    print_geometry(status);
    status_print_devices(status, 0, 12);
    print_text(status, "law");
    sky_text_tasks(status, print_line);
    sky_text_figures(status, print_line);
    print_counts(status);
    print_cameras_readings(json_object_get(status, "cameras"));
    print_text(status, "calibration");
    printf(LABEL "loop %lld, guardian %lld\n", "processes", count(status, "pid"),
           count(status, "guardian_pid"));
    print_realtime(json_object_get(status, "realtime"));
    const json_t *events = json_object_get(status, "events");
    const json_t *last = json_array_get(events, json_array_size(events) - 1);
    if (last)
        printf(LABEL "%s %s\n", "last event",
               date_precise("%T", json_member_number(last, "time")).text,
               json_member_text(last, "text"));
}
