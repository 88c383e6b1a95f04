#include "rtc/rtc.h"

#include "camera/genicam.h"

json_t *rtc_cameras(const char *producer, struct error *error)
{
    json_watch_begin();
    json_t *found = json_pack("{s[]}", "cameras"), *cameras = json_object_get(found, "cameras");
    bool listed = aravis_discover(cameras, error) && gentl_discover(cameras, producer, error);
    if ((json_watch_end() || error_no_memory(error)) && listed)
        return found;
    json_decref(found);
    return NULL;
}
