/* What a camera has made of its settings, as read back from it. */
#pragma once

#include "camera/genicam.h"

#include <arv.h>
#include <net/if.h>

struct accepted {
    const struct transport *transport;
    char identity[256];
    char place[128];    /* "at 192.168.10.2" */
    char features[640]; /* the user's own, with their values */
    char trigger[GENICAM_NAME_BYTES];
    struct wire_layout layout;
    size_t payload_bytes;
    double frame_bits;            /* on the link */
    double numbers[GENICAM_KEYS]; /* NaN for what the camera does not have */
    bool evenly_binned;           /* alike along both axes */
    /* Of GigE Vision. */
    char interface[IF_NAMESIZE];
    double host_mbps; /* 0 if unknown, like the MTU */
    int mtu, port;
};

void accepted_read_trigger(ArvCamera *camera, struct accepted *accepted);

/* Exposure, gain and rate; after the trigger. */
void accepted_read_live(ArvCamera *camera, struct accepted *accepted);

/* All but the trigger and the features.  Returns 0 on success. */
int accepted_read(ArvCamera *camera, struct accepted *accepted, struct aortc_error *error);

/* How long a sound camera may go without a frame. */
int64_t accepted_patience_ns(const struct accepted *accepted);

/* "width 240, height 240, pixel_format Mono16, ..." */
void accepted_describe(const struct accepted *accepted, char *text, size_t size);
