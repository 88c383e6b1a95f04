/* The host audit: what on this machine would cost a configuration latency or frames, and the fix.
 * It only reads, and sends nothing. */
#pragma once

#include "base/core/json.h"
#include "rtc/loop/loop.h"

#include <ifaddrs.h>

#define AUDIT_MAX_GPUS 32

/* A camera whose frames come over the network. */
struct audit_stream {
    const char *listen; /* HOST:PORT */
    int width, height;
};

struct audit_streams {
    int count;
    struct audit_stream each[MAX_CAMERAS];
};

/* A configuration, and where to learn about the machine. */
struct audit_subject {
    const struct loop_spec *spec;
    bool lock_memory;
    struct audit_streams streams;

    const char *root; /* what /sys and /proc are under: "" but in tests */
    const char *nvml; /* the name of NVIDIA's management library */
    const struct ifaddrs *interfaces;
    struct gpu_info gpus[AUDIT_MAX_GPUS];
    int gpu_count; /* 0 for the CPU engine */
};

/* A list of findings, each with the texts `topic`, `seen` and `fix`. The caller releases it. */
json_t *audit_run(const struct audit_subject *subject);

/* The same for the machine that this runs on. */
json_t *audit_host(const struct loop_spec *spec, bool lock_memory, struct audit_streams streams);
