/* A GenTL port as one of Aravis's devices, so that Aravis reads its description and its features.
 */
#pragma once

#include "camera/gentl/producer.h"

/* The port must stay open for as long as the device is used. */
ArvDevice *port_device_new(const struct gentl_api *api, gentl_handle handle, GError **error);
