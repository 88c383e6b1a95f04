#include "rtc/rtc.h"

#include "camera/aravis.h"

json_t *rtc_cameras(struct error *error)
{
    json_t *cameras = aravis_discover(error);
    json_t *found = cameras ? json_pack("{so}", "cameras", cameras) : NULL;
    if (cameras && !found)
        error_no_memory(error);
    return found;
}
