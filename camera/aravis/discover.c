/* Lists the GigE Vision cameras that answer a broadcast, and the USB3 Vision cameras. */
#include "camera/genicam.h"

#include <arv.h>

static json_t *describe(ArvInterface *interface, unsigned i, bool usb)
{
    const char *name = arv_interface_get_device_id(interface, i);
    return json_pack("{sssssosososososo}", "kind", usb ? "usb3" : "gige", "driver", "aravis",
                     "name", json_from_text(name), "address",
                     json_from_text(usb ? name : arv_interface_get_device_address(interface, i)),
                     "mac",
                     json_from_text(usb ? "" : arv_interface_get_device_physical_id(interface, i)),
                     "vendor", json_from_text(arv_interface_get_device_vendor(interface, i)),
                     "model", json_from_text(arv_interface_get_device_model(interface, i)),
                     "serial", json_from_text(arv_interface_get_device_serial_nbr(interface, i)));
}

static bool add(json_t *cameras, ArvInterface *interface, struct error *error)
{
    arv_interface_update_device_list(interface);
    for (unsigned i = 0; i < arv_interface_get_n_devices(interface); i++)
        if (json_array_append_new(cameras, describe(interface, i, ARV_IS_UV_INTERFACE(interface))))
            return error_no_memory(error);
    return true;
}

bool aravis_discover(json_t *cameras, struct error *error)
{
    return add(cameras, arv_gv_interface_get_instance(), error) &&
           add(cameras, arv_uv_interface_get_instance(), error);
}
