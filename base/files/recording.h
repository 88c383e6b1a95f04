/* Writes telemetry as a FITS recording of any length. docs/reference/files.md has the format. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "base/core/pixel.h"
#include "base/files/fits.h"
#include "base/telemetry/ring.h"
#include "base/telemetry/telemetry.h"

#define RECORDING_FORMAT 1

/* For readers: the FORMAT of a file at its primary header, or 0 if it is no recording; and the
 * refusal of a later one. */
long recording_format(fitsfile *file);
bool recording_check_format(long format, struct error *error);

enum recording_pixels {
    RECORDING_NO_PIXELS,
    RECORDING_ALL_PIXELS,  /* a plane for each row, of zeros where the pixels were lost */
    RECORDING_SOME_PIXELS, /* a plane for each row that has pixels */
};

/* A frame, by the camera's number and by its index in the rings. */
struct recording_place {
    bool known;
    uint64_t frame, record;
};

struct recording_spec {
    struct ring_geometry geometry;
    enum recording_pixels pixels;
    const char *configuration; /* "section.key = value" lines */
    const json_t *layout;      /* has the status's lists of devices; may be NULL */
    const char *calibration;   /* the calibration set's name, or "" */
    const char *trip;          /* its reason, or NULL for an ordinary recording */
    uint64_t trip_record;
    uint64_t generation;      /* that the configuration describes, or 0 if it is not known */
    int pixels_every;         /* if not 0, a frame whose index is a multiple should have pixels */
    enum pixel_format format; /* until a first plane sets it; or 0 */
    struct recording_place follows; /* the last frame of the file before */
};

struct recording_totals {
    uint64_t frames;
    uint64_t missed;      /* between the rows, for any cause */
    uint64_t unread;      /* those of them that the loop used */
    uint64_t pixels_lost; /* of frames that should have them */
};

struct recording;

struct recording *recording_create(const char *path, const struct recording_spec *spec,
                                   struct error *error);

/* `index` is the record's in its ring. `pixels` may be NULL; the first plane sets the type of all.
 * After a failure, such as a full disk, the recording can still be finished without this frame. */
bool recording_add(struct recording *recording, uint64_t index,
                   const struct telemetry_record *record, const struct telemetry_pixels *pixels,
                   struct error *error);

/* A list from the log of events; and a status's `sky` with a "time", unless nothing in it is known.
 */
bool recording_add_events(struct recording *recording, const json_t *events, struct error *error);
bool recording_add_sky(struct recording *recording, const json_t *sky, struct error *error);

struct recording_totals recording_totals(const struct recording *recording);

/* Each releases the recording. A file already at the path is replaced only by a finished one.
 * Discarding takes NULL. */
bool recording_finish(struct recording *recording, struct error *error);
void recording_discard(struct recording *recording);
