/* One connection to a camera, from finding it to releasing it, and the ways that it can go: GigE
 * Vision, USB3 Vision or a GenTL producer. For the connection thread alone, unless it says so.
 * Functions that return int return 0 on success, like a driver's. */
#pragma once

#include "camera/genicam/accepted.h"
#include "camera/genicam/intake.h"

struct connection {
    ArvCamera *camera;
    void *own; /* the transport's */
    const struct receiver *receiver;
    struct intake *intake; /* while it is attached */
    struct accepted accepted;
    uint64_t heard;      /* the intake's count, */
    int64_t heard_ns;    /* and when it was last seen to rise; 0 if it has not */
    int64_t patience_ns; /* the longest that the settings have called for since */
};

enum connection_standing { CONNECTION_OURS, CONNECTION_NOT_OURS, CONNECTION_SILENT };

/* Finds the camera and asks for control; sets `camera`, `receiver` and the transport. It is called
 * again while the camera is another's. Silence comes with its reason. In any case
 * connection_end() follows. */
typedef enum connection_standing connection_reacher(struct connection *connection,
                                                    struct genicam_settings *settings,
                                                    struct aortc_error *error);

#define TRANSPORT_READINGS 2

/* All functions but `probe` are optional. */
struct transport {
    const char *medium; /* where frames are lost: "network" */

    /* In place of a plain write to the feature. `size` may be NaN. */
    int (*set_packet_size)(struct connection *connection, double size, struct aortc_error *error);

    /* The features of a module other than the camera. They last as long as the connection. */
    ArvCamera *(*open_module)(struct connection *connection, enum genicam_module module,
                              GError **error);

    /* Adds to what has been read back from the configured camera. */
    int (*survey)(struct connection *connection, struct aortc_error *error);

    /* Whether a camera that was streaming still does so for us. */
    enum connection_standing (*probe)(struct connection *connection);

    /* After the camera has been stopped. */
    void (*release)(struct connection *connection);

    /* Last of all; frees `own`. */
    void (*close)(struct connection *connection);

    /* Any thread. Why nothing comes; why no whole frame does; up to TRANSPORT_READINGS readings. */
    void (*explain_silence)(const struct accepted *accepted, char *text, size_t size);
    void (*explain_damage)(const struct accepted *accepted, const struct intake *intake, char *text,
                           size_t size);
    size_t (*report)(const struct accepted *accepted, struct intake *intake,
                     struct aortc_reading *readings);
};

/* For a camera that is ours and configured. */
int connection_stream(struct connection *connection, struct intake *intake,
                      struct aortc_error *error);

/* A `probe` for transports that have no register to tell who holds the camera. */
enum connection_standing connection_probe_features(struct connection *connection);

/* Stops the stream if the camera is still `ours`. */
void connection_end(struct connection *connection, bool ours);
