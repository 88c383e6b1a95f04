/* What the milk camera and mirror share: a stream that another program has made. */
#pragma once

#include <ImageStreamIO/ImageStreamIO.h>
#include <aortc_camera.h>

#include <stdbool.h>

extern const struct aortc_key stream_keys[1];

/* A stream in the host's memory, for stream_close(); or NULL. */
IMAGE *stream_open(const char *name, struct aortc_error *error);
void stream_close(IMAGE *stream);

/* Blames the `stream` key, and returns NULL. */
void *stream_refuse(struct aortc_error *error, const char *why);

/* Whether its maker has removed it, usually to make it anew. One system call that never waits. */
bool stream_removed(const IMAGE *stream);
