#include "rtc/control/sources.h"

#include "base/common.h"
#include "base/grid.h"
#include "base/log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void note(struct config *config, const char *key, const char *text, double number)
{
    struct error unused;
    struct config_change change = {.key = config_find(config, key, &unused),
                                   .value.number = number};
    snprintf(change.value.text, sizeof change.value.text, "%s", text);
    if (!config_given(config, key))
        config_commit(config, &change);
}

void sources_note_text(struct config *config, const char *key, const char *text)
{
    note(config, key, text, 0);
}

void sources_note_number(struct config *config, const char *key, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%g", number);
    note(config, key, text, number);
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

void sources_current_set(const struct config *config, char folder[PATH_MAX])
{
    const char *sets = config_text(config, "service.calibration");
    char link[PATH_MAX];
    if (!sets || !join(link, sets, "current") || !realpath(link, folder))
        folder[0] = '\0';
}

const char *sources_key(const struct config *config, enum array_role role)
{
    return role < ROLE_OFFSET ? roles[role].key
                              : config_offset_name(config, (int)role - ROLE_OFFSET);
}

static bool set_has(const struct setup *setup, enum array_role role, char path[PATH_MAX])
{
    return *setup->set_folder && roles[role].set_file &&
           join(path, setup->set_folder, roles[role].set_file) && access(path, F_OK) == 0;
}

static void warn_if_shadowed(const struct setup *setup, enum array_role role, const char *key)
{
    char path[PATH_MAX];
    if (set_has(setup, role, path))
        log_warning("%s is named in the configuration, so the calibration set's %s is not used",
                    key, path);
}

/* NULL if the role has no file. */
static const char *source_path(const struct setup *setup, enum array_role role, char room[PATH_MAX])
{
    const char *named = config_text(setup->config, sources_key(setup->config, role));
    return named ? named : set_has(setup, role, room) ? room : NULL;
}

static bool blame_source(const struct setup *setup, enum array_role role, struct error *error)
{
    if (config_given(setup->config, sources_key(setup->config, role)))
        return config_blame(setup->config, sources_key(setup->config, role), error);
    struct error cause = *error;
    error_format(error, cause.kind,
                 "the current calibration set does not suit %s: %s. To start without the set and "
                 "calibrate again, rename %s/current",
                 config_path(setup->config), cause.text,
                 config_text(setup->config, "service.calibration"));
    return false;
}

bool sources_read(struct setup *setup, enum array_role role, struct error *error)
{
    char room[PATH_MAX];
    const char *path = source_path(setup, role, room);
    if (config_given(setup->config, sources_key(setup->config, role)))
        warn_if_shadowed(setup, role, sources_key(setup->config, role));
    return !path || arrays_read(&setup->arrays[role], path, role, error) ||
           blame_source(setup, role, error);
}

bool sources_accept(struct setup *setup, enum array_role role, struct error *error)
{
    char room[PATH_MAX];
    const char *path = source_path(setup, role, room);
    if (!path || !setup->arrays[role].values)
        return true;
    if (!arrays_check(&setup->arrays[role], path, role, &setup->geometry, error))
        return blame_source(setup, role, error);
    sources_note_text(setup->config, sources_key(setup->config, role), path);
    return true;
}

static bool allocate_boxes(struct setup *setup, int count, struct error *error)
{
    setup->geometry.slopes = 2 * count;
    setup->boxes = calloc(GREATER(count, 1), sizeof *setup->boxes);
    return setup->boxes || error_no_memory(error);
}

static bool load_table(struct setup *setup, struct error *error)
{
    const struct array *table = &setup->arrays[ROLE_BOXES];
    if (!sources_read(setup, ROLE_BOXES, error) || !sources_accept(setup, ROLE_BOXES, error))
        return false;
    int count = table->values ? (int)(array_count(table) / 4) : 0;
    if (!allocate_boxes(setup, count, error))
        return false;
    for (int row = 0; row < count; row++)
        setup->boxes[row] = arrays_box(table, row);
    return true;
}

static double number_or(const struct config *config, const char *key, double otherwise)
{
    return config_given(config, key) ? config_number(config, key) : otherwise;
}

static struct grid configured_grid(const struct config *config, const struct geometry *geometry)
{
    int across = config_integer(config, "sensor.grid");
    double filling_pitch = (double)LESSER(geometry->width, geometry->height) / across;
    return (struct grid){
        .across = across,
        .pitch = number_or(config, "sensor.grid_pitch", filling_pitch),
        .centre_x = number_or(config, "sensor.grid_x", (geometry->width - 1) / 2.0),
        .centre_y = number_or(config, "sensor.grid_y", (geometry->height - 1) / 2.0),
        .round = strcmp(config_text(config, "sensor.grid_pupil"), "round") == 0,
        .obscuration = config_number(config, "sensor.grid_obscuration"),
    };
}

static bool load_grid(struct setup *setup, struct error *error)
{
    if (config_given(setup->config, "sensor.boxes"))
        return error_input(error, "sensor.boxes is given too; keep one of the two");
    warn_if_shadowed(setup, ROLE_BOXES, "sensor.grid");
    struct grid grid = configured_grid(setup->config, &setup->geometry);
    int count = grid_boxes(&grid, NULL, 0);
    if (count < 1 || count > MAX_SLOPES / 2)
        return error_input(error, "the grid has %d boxes, but aortc takes 1 to %d", count,
                           MAX_SLOPES / 2);
    if (!allocate_boxes(setup, count, error))
        return false;
    grid_boxes(&grid, setup->boxes, count);
    for (int i = 0; i < count; i++)
        if (!arrays_check_box(setup->boxes[i], &setup->geometry, error))
            return error_prefix(
                error, "%d boxes across at a pitch of %g px do not fit: ", grid.across, grid.pitch);
    return true;
}

bool sources_load_boxes(struct setup *setup, struct error *error)
{
    if (config_given(setup->config, "sensor.grid"))
        return load_grid(setup, error) || config_blame(setup->config, "sensor.grid", error);
    static const char *const details[] = {"sensor.grid_pitch", "sensor.grid_x", "sensor.grid_y",
                                          "sensor.grid_pupil", "sensor.grid_obscuration"};
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (config_given(setup->config, details[i])) {
            error_input(error, "has no effect without sensor.grid; add that or leave this out");
            return config_blame(setup->config, details[i], error);
        }
    return load_table(setup, error);
}
