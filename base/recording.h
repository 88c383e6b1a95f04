/* Writes telemetry records as a FITS recording. docs/files.md has the format. */
#pragma once

#include "base/error.h"
#include "base/telemetry.h"

struct recording_spec {
    size_t frames, slopes, actuators;
    const char *configuration; /* "section.key = value" lines */
    const char *calibration;   /* the calibration set's name, or "" */
};

struct recording;

struct recording *recording_create(const char *path, const struct recording_spec *spec,
                                   struct error *error);
bool recording_add(struct recording *recording, const struct telemetry_record *record,
                   struct error *error);

/* Each releases the recording. A file already at the path is replaced only by a finished one,
 * which has the frames that were added, if they are fewer than planned. Discarding takes NULL. */
bool recording_finish(struct recording *recording, struct error *error);
void recording_discard(struct recording *recording);
