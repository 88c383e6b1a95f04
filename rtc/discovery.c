#include "rtc/rtc.h"

#include "camera/genicam.h"

/* Producers are asked first, since each gets a fork, and Aravis leaves threads behind. */
json_t *rtc_cameras(const char *producer, struct error *error)
{
    json_watch_begin();
    json_t *cameras = json_array(), *of_producers = json_array();
    bool listed = gentl_discover(of_producers, producer, error) && aravis_discover(cameras, error);
    json_array_extend(cameras, of_producers);
    json_decref(of_producers);
    json_t *found = json_watch_finish(json_pack("{so}", "cameras", cameras), error);
    if (listed)
        return found;
    json_decref(found);
    return NULL;
}
