/* A GenTL device's first data stream. */
#pragma once

#include "camera/genicam/connection.h"
#include "camera/gentl/producer.h"

/* A connection's `own`. */
struct gentl_device {
    struct interface *interface;
    const struct gentl_api *api;
    gentl_handle handles[MODULES]; /* each is also a port */
    ArvCamera *modules[MODULES];   /* those whose features have been asked for */
};

extern const struct receiver receiver_gentl;

/* A whole number of any width, or 0 if the producer does not tell. */
uint64_t stream_ask(const struct gentl_device *device, int32_t what);

/* Whether the producer has ended the stream, or refused a buffer. */
bool stream_has_failed(struct intake *intake);
