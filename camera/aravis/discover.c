/* Lists the GigE Vision cameras that answer a broadcast. It takes control of none. */
#include "camera/aravis.h"

#include <arv.h>

static const struct {
    const char *name;
    const char *(*get)(ArvInterface *interface, unsigned index);
} members[] = {
    {"name", arv_interface_get_device_id},         {"address", arv_interface_get_device_address},
    {"mac", arv_interface_get_device_physical_id}, {"vendor", arv_interface_get_device_vendor},
    {"model", arv_interface_get_device_model},     {"serial", arv_interface_get_device_serial_nbr},
};

json_t *aravis_discover(struct error *error)
{
    ArvInterface *interface = arv_gv_interface_get_instance();
    arv_interface_update_device_list(interface);
    json_watch_begin();
    json_t *list = json_array();
    for (unsigned i = 0; i < arv_interface_get_n_devices(interface); i++) {
        json_t *camera = json_object();
        for (size_t j = 0; j < G_N_ELEMENTS(members); j++)
            json_object_set_new(camera, members[j].name,
                                json_from_text(members[j].get(interface, i)));
        json_array_append_new(list, camera);
    }
    if (json_watch_end())
        return list;
    json_decref(list);
    error_no_memory(error);
    return NULL;
}
