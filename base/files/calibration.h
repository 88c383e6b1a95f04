/* The format of a calibration set: a folder `<service.calibration>/NAME/` of FITS files, of which
 * the link `current` names one. docs/how-to/calibration.md describes it. */
#pragma once

#include "base/core/error.h"
#include "base/files/array_keys.h"

#include <linux/limits.h>
#include <stddef.h>

#define CALIBRATION_FORMAT 1
#define CALIBRATION_CURRENT "current"
#define CALIBRATION_DESCRIPTION "set.json"
#define CALIBRATION_NOTES ".replaced" /* beside the sets; see rtc/parameters/replaced.h */
#define CALIBRATION_CHOSEN "chosen"
#define CALIBRATION_KEY_BYTES 128

#define CARD_NAME_BYTES 24
#define CARD_FORMAT "CALVERS"     /* in every file */
#define CARD_GEOMETRY "GEOMETRY"  /* the hash of a sensor's boxes; in a joined file, of all */
#define CARD_LOOP_GAIN "LOOPGAIN" /* in tuned gains: the control.gain that they multiply */
#define CARD_NOISE "NOISE"        /* in a dark: a pixel's rms from frame to frame */
#define CARD_SNR "SNR"            /* in an interaction matrix */
#define CARD_ANGLE "ANGLE%d"      /* likewise: each mirror's rotation_deg, counted from 1 */
#define CARD_METHOD "METHOD"      /* in a control matrix: as control.method */
#define CARD_MASK "MASK"          /* likewise: the actuators that were left alone on request */
#define CARD_CAMERA "CAMERA"      /* in a dark: dark_settings_of() */

#define AS_CALIBRATION_KIND(id, ...) CALIBRATION_##id,

enum calibration_kind {
    ALL_ARRAYS(NOT_NEEDED, AS_CALIBRATION_KIND) // then the numbers
    CALIBRATION_THRESHOLD,
    CALIBRATION_NOISE,
    CALIBRATION_LATENCY,
    CALIBRATION_GAIN,
    CALIBRATION_MOUNT_RESPONSE,
    CALIBRATION_KINDS,
};

struct calibration_role {
    const char *name;          /* of its file */
    const char *section, *key; /* that it gives a value. Each sensor and each mirror has a file */
    bool is_number;            /* the file holds one value, which a key given by the user beats */
    bool needs_geometry;       /* it has CARD_GEOMETRY, and suits no other boxes */
};

extern const struct calibration_role calibration_roles[CALIBRATION_KINDS];

/* `device` is the name of the sensor or mirror: "" for a plain section, and for a joined file. */

/* "FOLDER/dark.fits" or "FOLDER/dark.DEVICE.fits". False if that is too long. */
bool calibration_path(char path[PATH_MAX], const char *folder, enum calibration_kind kind,
                      const char *device);

/* Whether the file lies in one of the sets of the folder `sets`, or in one that has been removed.
 * Hidden folders there are no sets. */
bool calibration_is_of_a_set(const char *sets, const char *path);

/* "sensor.dark" or "sensor.DEVICE.dark" */
void calibration_key(char key[CALIBRATION_KEY_BYTES], enum calibration_kind kind,
                     const char *device);

/* A card of a FITS file's first header, as text for the caller to free. NULL if there is no such
 * card, or the file is of another kind. */
char *calibration_card(const char *path, const char *name);

/* Refuses a file of a later format, or one that was made for other boxes than `geometry`'s (NULL
 * for any). A file without these cards, such as a lab's own, passes. Errors begin with the path. */
bool calibration_check(const char *path, const char *geometry, struct error *error);

/* Refuses a set of a later format, which may hold files that this version would overlook. One
 * without a description passes, as does "". */
bool calibration_check_set(const char *folder, struct error *error);

/* A set's value for a role that `is_number`, or NaN if it has none. Without a file for the noise,
 * the dark's card gives it. Errors begin with the path. */
bool calibration_read_number(const char *folder, enum calibration_kind kind, const char *device,
                             double *number, struct error *error);

/* A card that holds a number, or NaN. */
double calibration_card_number(const char *path, const char *name);
