/* What the milk camera and mirror share: a stream that another program has made. */
#pragma once

#include <ImageStreamIO/ImageStreamIO.h>
#include <aortc_camera.h>

#include <stdbool.h>

extern const struct aortc_key milk_keys[1];

/* A stream in the host's memory, for milk_close(); or NULL. */
IMAGE *milk_open(const char *name, struct aortc_error *error);
void milk_close(IMAGE *stream);

/* Blames the `stream` key, and returns NULL. */
void *milk_refuse(struct aortc_error *error, const char *why);

/* Whether its maker has removed it, usually to make it anew. One system call that never waits. */
bool milk_removed(const IMAGE *stream);
