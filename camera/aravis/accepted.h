/* What a camera has made of its settings, as read back from it. */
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

void accepted_read_trigger(ArvCamera *camera, struct accepted *accepted);

/* Exposure, gain and rate; after the trigger. */
void accepted_read_live(ArvCamera *camera, struct accepted *accepted);

/* All but the trigger and the features. `link_mbps` may be NaN. Returns 0 on success. */
int accepted_read(ArvCamera *camera, double link_mbps, struct accepted *accepted,
                  struct aortc_error *error);

/* "width 240, height 240, pixel_format Mono16, ..." */
void accepted_describe(const struct accepted *accepted, char *text, size_t size);
