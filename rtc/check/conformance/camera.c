/* A camera driver's rules. */
#include "rtc/check/conformance/reading.h"

#include <inttypes.h>
#include <string.h>

#define REPORT_ROOM 32
#define SPARE 32 /* beyond the room, where a faulty driver may write */

struct subject {
    const struct trial *trial;
    struct camera_device *device;
    const struct aortc_camera_driver *driver;
    struct reading reading;
};

static bool check_keys(void *argument, struct error *detail)
{
    const struct subject *subject = argument;
    return conformance_check_keys(subject->driver->keys, subject->driver->key_count, detail);
}

static bool describe(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    return devices_prepare_camera(subject->device, subject->trial->setup->config, DEVICE_DESCRIBE,
                                  detail);
}

static bool open_camera(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    struct camera_device *device = subject->device, before = *device;
    if (!devices_prepare_camera(device, subject->trial->setup->config, DEVICE_OPEN, detail))
        return false;
    if (device->width == 0 || device->height == 0)
        return error_runtime(detail, "`open` must set the width and the height");
    if ((before.width && before.width != device->width) ||
        (before.height && before.height != device->height))
        return error_runtime(detail, "`open` gives %d x %d, but it was %d x %d before",
                             device->width, device->height, before.width, before.height);
    return conformance_pass(detail, "%d x %d", device->width, device->height);
}

static bool take_frame(void *argument, struct error *detail)
{
    return reading_take_frame(&((struct subject *)argument)->reading, detail);
}

static bool take_frames(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    struct reading *reading = &subject->reading;
    if (!reading_create(reading, detail))
        return false;
    while (reading->frames < (uint64_t)subject->trial->wishes->frames)
        if (!reading_take_frame(reading, detail))
            return false;
    return conformance_pass(detail, "%" PRIu64 " whole of %" PRIu64, reading->frames,
                            reading->begun);
}

static bool check_breach(void *breach, struct error *detail)
{
    *detail = *(struct error *)breach;
    return !detail->kind;
}

static bool check_allocations(void *subject, struct error *detail)
{
    return conformance_check_allocations(take_frame, subject, detail);
}

static bool check_reports_within(const struct camera *camera, size_t room, struct error *detail)
{
    struct aortc_reading readings[REPORT_ROOM + SPARE] = {0};
    struct aortc_note notes[REPORT_ROOM + SPARE] = {0};
    const struct aortc_camera_driver *driver = camera->driver;
    size_t reading_count = driver->report ? driver->report(camera->device, readings, room) : 0;
    size_t note_count = driver->explain ? driver->explain(camera->device, notes, room) : 0;
    if (reading_count > room || note_count > room || readings[room].name || notes[room].name)
        return error_runtime(detail, "`report` or `explain` goes beyond a room of %zu", room);
    for (size_t i = 0; i < room; i++)
        if ((i < reading_count && !readings[i].name) || (i < note_count && !notes[i].name))
            return error_runtime(detail, "a reading or a note has no name");
    return true;
}

static bool check_reports(void *argument, struct error *detail)
{
    const struct camera *camera = &((struct subject *)argument)->device->camera;
    if (!camera->driver->report && !camera->driver->explain)
        return conformance_skip(detail, "it has neither `report` nor `explain`");
    return check_reports_within(camera, 1, detail) &&
           check_reports_within(camera, REPORT_ROOM, detail);
}

/* Only to the value that a key has, which cannot harm the camera. */
static bool check_live_keys(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    const struct config *config = subject->trial->setup->config;
    int tried = 0;
    for (size_t i = 0; i < subject->driver->key_count; i++) {
        struct config_name key =
            config_name(subject->device->section, subject->driver->keys[i].name);
        if (!subject->driver->keys[i].live || !config_given(config, key.text))
            continue;
        struct aortc_value value = {config_number(config, key.text), config_text(config, key.text)};
        struct aortc_error cause = {.key = -1};
        if (subject->driver->set(subject->device->camera.device, i, &value, &cause) != 0)
            return error_runtime(detail, "it refuses the present value of %s: %.*s", key.text,
                                 (int)sizeof cause.text, cause.text);
        tried++;
    }
    return tried ? take_frame(subject, detail)
                 : conformance_skip(detail, "the file gives no live key");
}

static bool close_camera(void *argument, struct error *detail)
{
    struct camera *camera = &((struct subject *)argument)->device->camera;
    (void)detail;
    if (camera->device)
        camera->driver->close(camera->device);
    camera->device = NULL;
    return true;
}

static bool reopen(void *subject, struct error *detail)
{
    ((struct subject *)subject)->reading.numbered = false;
    return close_camera(subject, detail) && open_camera(subject, detail) &&
           take_frame(subject, detail);
}

static bool check_reopening(void *subject, struct error *detail)
{
    return conformance_check_leaks(reopen, subject, detail) && conformance_pass(detail, "%s", "");
}

static void try_running(struct sheet *sheet, struct subject *subject)
{
    static const char *const names[BREACHES] = {[BREACH_TIMEOUT] = "timeout",
                                                [BREACH_PIXELS] = "pixels",
                                                [BREACH_ROWS] = "rows",
                                                [BREACH_NUMBERS] = "numbers",
                                                [BREACH_TIMES] = "times"};
    for (int kind = 0; kind < BREACHES; kind++)
        conformance_try(sheet, names[kind], check_breach, &subject->reading.breaches[kind]);
    conformance_try(sheet, "allocation", check_allocations, subject);
    conformance_try(sheet, "reports", check_reports, subject);
    conformance_try(sheet, "set", check_live_keys, subject);
    conformance_try(sheet, "reopen", check_reopening, subject);
}

void conformance_camera(const void *context)
{
    const struct trial *trial = context;
    struct sheet *sheet = trial->sheet;
    struct camera_device *device = &trial->setup->devices.cameras[trial->device];
    struct subject subject = {trial, device, device->camera.driver, {.device = device}};
    sheet->section = device->section;
    sheet->driver = subject.driver->name;
    conformance_try(sheet, "keys", check_keys, &subject);
    if (conformance_try(sheet, "describe", describe, &subject) &&
        conformance_try(sheet, "open", open_camera, &subject) &&
        conformance_try(sheet, "frames", take_frames, &subject))
        try_running(sheet, &subject);
    if (device->camera.device)
        conformance_try(sheet, "close", close_camera, &subject);
    reading_destroy(&subject.reading);
}
