/* One connection to a camera, from finding it to releasing it. For the connection thread alone.
 * Functions that return int return 0 on success, like a driver's. */
#pragma once

#include "camera/aravis/accepted.h"
#include "camera/aravis/intake.h"

struct connection {
    ArvCamera *camera;
    struct intake *intake; /* while it is attached */
    struct accepted accepted;
};

/* Reaches the camera, which may still be another's. After a failure too, call connection_end(). */
int connection_begin(struct connection *connection, const char *address, struct aortc_error *error);

enum connection_standing { CONNECTION_OURS, CONNECTION_NOT_OURS, CONNECTION_SILENT };

/* Asks for control, unless it has that. */
enum connection_standing connection_claim(struct connection *connection);

/* For a camera that is ours and configured. */
int connection_stream(struct connection *connection, struct intake *intake,
                      struct aortc_error *error);

/* Whether a camera that was streaming still does so for us. */
enum connection_standing connection_probe(struct connection *connection);

/* Stops the stream if the camera is still `ours`. */
void connection_end(struct connection *connection, bool ours);
