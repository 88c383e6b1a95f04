/* The two kinds of camera that Aravis reaches by itself. */
#pragma once

#include "camera/genicam/arrivals.h"
#include "camera/genicam/connection.h"

#include <netinet/in.h>

connection_reacher gige_reach, usb_reach;

/* The ends of a GigE Vision camera's link. */
struct in_addr gige_host(const struct connection *connection);
struct in_addr gige_sender(const struct connection *connection);

extern const struct receiver receiver_direct, receiver_aravis;

/* Takes the padding from a buffer's leader. False if that describes other frames. */
bool stream_read_leader(ArvBuffer *buffer, struct wire_layout *layout);
