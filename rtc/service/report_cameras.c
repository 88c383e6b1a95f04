/* What each camera's driver and reader have to say. */
#include "rtc/service/report.h"

#define MAX_READINGS 32
#define MAX_NOTES 8

static json_t *ask_readings(const struct camera *camera)
{
    struct aortc_reading readings[MAX_READINGS];
    size_t count =
        camera->driver->report ? camera->driver->report(camera->device, readings, MAX_READINGS) : 0;
    json_t *object = json_object();
    for (size_t i = 0; i < LESSER(count, MAX_READINGS); i++)
        json_object_set_new(object, readings[i].name, json_from_number(readings[i].value));
    return object;
}

static json_t *ask_notes(const struct camera *camera)
{
    struct aortc_note notes[MAX_NOTES];
    size_t count =
        camera->driver->explain ? camera->driver->explain(camera->device, notes, MAX_NOTES) : 0;
    json_t *object = json_object();
    for (size_t i = 0; i < LESSER(count, MAX_NOTES); i++)
        json_object_set_new(object, notes[i].name, json_from_text(notes[i].text));
    return object;
}

static json_t *describe_reader(const struct joined_report *reader)
{
    return json_pack("{sIsIsIsIsIsf}", "frames", (json_int_t)reader->frames, "frames_lost",
                     (json_int_t)reader->lost, "frames_unmatched", (json_int_t)reader->unmatched,
                     "pixels_saturated", (json_int_t)reader->saturated, "number_offset",
                     (json_int_t)reader->offset, "skew_us", (double)reader->skew_ns / NS_PER_US);
}

void report_cameras(json_t *object, struct service *service, const struct loop_status *status)
{
    const struct devices *devices = &service->store.setup->devices;
    for (int i = 0; i < devices->camera_count; i++) {
        const struct camera *camera = &devices->cameras[i].camera;
        pthread_mutex_lock(&service->store.locks[LOCK_CAMERA]);
        json_t *said =
            json_pack("{soso}", "readings", ask_readings(camera), "notes", ask_notes(camera));
        pthread_mutex_unlock(&service->store.locks[LOCK_CAMERA]);
        json_t *entry = json_array_get(json_object_get(object, "cameras"), i);
        if (i < status->reader_count)
            json_object_update_new(entry, describe_reader(&status->readers[i]));
        if (i == 0)
            json_object_update(object, said);
        json_object_update_new(entry, said);
    }
}
