/* Gives a camera its settings, and reads back what it accepted. Any of this may block for seconds.
 * Functions that return int return 0 on success, like a driver's. */
#pragma once

#include "camera/aravis.h"
#include "camera/aravis/link.h"

#include <arv.h>

struct accepted {
    char identity[256];
    char features[640]; /* the user's own, with their values */
    char trigger[ARAVIS_NAME_BYTES];
    struct wire_layout layout;
    size_t payload_bytes;
    double numbers[ARAVIS_KEYS]; /* NaN for what the camera does not have */
    bool evenly_binned;          /* alike along both axes */
    struct link link;
    int port;
};

/* `accepted` has its link already. */
int configure_camera(ArvCamera *camera, const struct aravis_settings *settings,
                     struct accepted *accepted, struct aortc_error *error);

/* Changes a live key, and reads them all again, since each may limit another. */
int configure_live(ArvCamera *camera, enum aravis_key key, double number, struct accepted *accepted,
                   struct aortc_error *error);

/* "240 x 240 at 0, 0; Mono16; ..." */
void accepted_describe(const struct accepted *accepted, char *text, size_t size);

/* Fails with Aravis's text after `what`, and frees the cause. Without a cause it succeeds. */
int configure_check(GError **cause, int key, const char *what, struct aortc_error *error);
