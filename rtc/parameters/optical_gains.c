#include "rtc/parameters/optical_gains.h"

#include "ao/control/offset_gain.h"
#include "rtc/parameters/source_files.h"

#include <stdlib.h>
#include <string.h>

#define SOURCES COUNT_OF(optical_gains_sources)

const enum parameter_kind optical_gains_sources[3] = {PARAMETER_MODES, PARAMETER_MATRIX,
                                                      PARAMETER_INTERACTION};

bool optical_gains_scale_offsets(const struct setup *setup)
{
    bool has_offsets = false;
    for (int i = 0; i < MAX_DEVICES; i++)
        has_offsets |= setup->parts[PARAMETER_SLOPE_OFFSETS][i].values != NULL;
    return has_offsets && setup->arrays[PARAMETER_OPTICAL_GAINS].values;
}

/* `room` takes one that is not in memory. */
static const struct array *fetch(const struct setup *setup, enum parameter_kind kind,
                                 struct array *room, struct error *error)
{
    struct parameter_id id = {kind, 0};
    struct config_name key = parameter_key(setup->config, id);
    if (setup->arrays[kind].values)
        return &setup->arrays[kind];
    if (config_text(setup->config, key.text))
        return source_files_read_again(setup, id, room, error) ? room : NULL;
    error_input(error, "control.optical_gains needs %s to scale the slope offsets", key.text);
    return NULL;
}

static bool correct(struct setup *setup, const struct array *const sources[], struct error *error)
{
    float *offsets = calloc(setup->geometry.slopes, sizeof *offsets);
    if (!offsets)
        return error_no_memory(error);
    bool saturates = false;
    for (int i = 0; i < config_device_count(setup->config, CONFIG_SENSOR); i++) {
        saturates |= sensor_is_pyramid(setup->geometry.sensors[i].layout.method);
        const struct array *part = &setup->parts[PARAMETER_SLOPE_OFFSETS][i];
        if (part->values)
            memcpy(offsets + setup->geometry.sensors[i].first_slope, part->values,
                   array_count(part) * sizeof *offsets);
    }
    bool done = offset_gain_add_change(&setup->arrays[PARAMETER_REFERENCE], offsets,
                                       &setup->arrays[PARAMETER_OPTICAL_GAINS], saturates,
                                       sources[0], sources[1], sources[2], error);
    free(offsets);
    return done;
}

bool optical_gains_correct_reference(struct setup *setup, struct error *error)
{
    if (!optical_gains_scale_offsets(setup))
        return true;
    struct array rooms[SOURCES] = {0};
    const struct array *sources[SOURCES];
    bool done = true;
    for (size_t i = 0; done && i < SOURCES; i++)
        done = (sources[i] = fetch(setup, optical_gains_sources[i], &rooms[i], error));
    done = done && correct(setup, sources, error);
    for (size_t i = 0; i < SOURCES; i++)
        array_free(&rooms[i]);
    return done;
}
