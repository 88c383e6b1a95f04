#include "base/files/calibration.h"

#include "base/core/common.h"
#include "base/core/json.h"
#include "base/files/array_file.h"
#include "base/files/array_name.h"
#include "base/files/fits.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AS_ROLE(id, section, key, file, for_boxes)                                                 \
    {file, #section, #key, .needs_geometry = (for_boxes)},

const struct calibration_role calibration_roles[CALIBRATION_KINDS] = {
    ALL_ARRAYS(NOT_NEEDED, AS_ROLE) // then the numbers
        [CALIBRATION_THRESHOLD] = {"threshold", "sensor", "threshold", .is_number = true},
    [CALIBRATION_NOISE] = {"noise", "sensor", "noise", .is_number = true},
    [CALIBRATION_LATENCY] = {"latency", "control", "delay", .is_number = true},
    [CALIBRATION_GAIN] = {"gain", "control", "gain", .is_number = true},
    [CALIBRATION_MOUNT_RESPONSE] = {"response", "mirror", "mount_response", .is_number = true},
};

bool calibration_path(char path[PATH_MAX], const char *folder, enum calibration_kind kind,
                      const char *device)
{
    return snprintf(path, PATH_MAX, "%s/%s%s%s.fits", folder, calibration_roles[kind].name,
                    *device ? "." : "", device) < PATH_MAX;
}

bool calibration_is_of_a_set(const char *sets, const char *path)
{
    char real[PATH_MAX];
    const char *const folders[] = {sets, realpath(sets, real) ? real : sets};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) == 0 && path[length] == '/')
            return path[length + 1] != '.' && strchr(path + length + 1, '/');
    }
    return false;
}

void calibration_key(char key[CALIBRATION_KEY_BYTES], enum calibration_kind kind,
                     const char *device)
{
    const struct calibration_role *role = &calibration_roles[kind];
    snprintf(key, CALIBRATION_KEY_BYTES, "%s%s%s.%s", role->section, *device ? "." : "", device,
             role->key);
}

static char *read_card(int fd, const char *name)
{
    int status = 0;
    char *text = NULL;
    fitsfile *file = fits_from_descriptor(fd, READONLY, &status);
    if (!file)
        return NULL;
    fits_read_key_longstr(file, name, &text, NULL, &status);
    fits_close_file(file, &(int){0});
    if (text)
        fits_decode_text(text);
    return text;
}

char *calibration_card(const char *path, const char *name)
{
    int fd = open(array_name_split(path).file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    /* cfitsio would unpack a compressed file, whatever its size. */
    char start[6];
    bool plain = pread(fd, start, sizeof start, 0) == sizeof start && !memcmp(start, "SIMPLE", 6);
    char *text = plain ? read_card(fd, name) : NULL;
    close(fd);
    return text;
}

double calibration_card_number(const char *path, const char *name)
{
    char *card = calibration_card(path, name);
    double number = card ? strtod(card, NULL) : NAN;
    free(card);
    return number;
}

bool calibration_check(const char *path, const char *geometry, struct error *error)
{
    char *format = calibration_card(path, CARD_FORMAT);
    char *made_for = format && geometry ? calibration_card(path, CARD_GEOMETRY) : NULL;
    bool suits = true;
    if (format && strtod(format, NULL) > CALIBRATION_FORMAT)
        suits = error_input(error, "%s: has format %.20s, but this aortc reads up to %d; update it",
                            path, format, CALIBRATION_FORMAT);
    else if (made_for && strcmp(made_for, geometry) != 0)
        suits = error_input(error,
                            "%s: was made for other boxes (geometry %.40s, not %s), or another "
                            "sensor.method; use the boxes "
                            "of its set, or calibrate again",
                            path, made_for, geometry);
    free(format);
    free(made_for);
    return suits;
}

bool calibration_check_set(const char *folder, struct error *error)
{
    char path[PATH_MAX];
    if (!*folder || snprintf(path, sizeof path, "%s/" CALIBRATION_DESCRIPTION, folder) >= PATH_MAX)
        return true;
    json_t *description = json_load_file(path, 0, NULL);
    double format = json_member_number(description, "format");
    json_decref(description);
    return format <= CALIBRATION_FORMAT ||
           error_input(error, "%s: has format %g, but this aortc reads up to %d; update it", path,
                       format, CALIBRATION_FORMAT);
}

static bool read_number(const char *path, double *number, struct error *error)
{
    struct array array = {0};
    bool done = calibration_check(path, NULL, error) && array_read(&array, path, 1, error) &&
                (array_check_finite(&array, error) || error_prefix(error, "%s: ", path));
    if (done)
        *number = array.values[0];
    array_free(&array);
    return done;
}

bool calibration_read_number(const char *folder, enum calibration_kind kind, const char *device,
                             double *number, struct error *error)
{
    char path[PATH_MAX], text[32];
    *number = NAN;
    if (!*folder)
        return true;
    if (calibration_path(path, folder, kind, device) && access(path, F_OK) == 0) {
        if (!read_number(path, number, error))
            return false;
    } else if (kind == CALIBRATION_NOISE &&
               calibration_path(path, folder, CALIBRATION_DARK, device)) {
        *number = calibration_card_number(path, CARD_NOISE);
    }
    snprintf(text, sizeof text, "%.6g", *number); /* as it was meant, not its nearest float */
    *number = strtod(text, NULL);
    return true;
}
