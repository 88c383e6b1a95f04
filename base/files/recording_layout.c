/* The header cards that say which pixels and columns are whose. */
#include "base/files/recording_layout.h"

#include "base/core/common.h"

static const struct {
    const char *list, *count, *prefix;
} kinds[] = {
    {"cameras", "NCAMERAS", "CAM"}, {"sensors", "NSENSORS", "SEN"}, {"mirrors", "NMIRRORS", "MIR"}};

/* A device has a card for each of these that it has. */
static const struct {
    const char *member, *suffix, *comment;
} fields[] = {
    {"name", "NAME", "of its section"},
    {"x", "X", "its first column of PIXELS, from 0"},
    {"y", "Y", "its first row of PIXELS, from 0"},
    {"width", "W", "its columns of PIXELS"},
    {"height", "H", "its rows of PIXELS"},
    {"camera", "CAM", "its camera's name"},
    {"first_slope", "FRST", "its first column of SLOPES, from 0"},
    {"slopes", "NUM", "its columns of SLOPES"},
    {"geometry", "GEOM", "hash of its boxes"},
    {"first_actuator", "FRST", "its first column of COMMANDS, from 0"},
    {"actuators", "NUM", "its columns of COMMANDS"},
};

static void write_device(struct fits_output *output, const char *prefix, size_t number,
                         const json_t *device)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const json_t *value = json_object_get(device, fields[i].member);
        char name[48];
        snprintf(name, sizeof name, "%s%zu%s", prefix, number, fields[i].suffix);
        if (json_is_string(value))
            fits_output_text(output, name, json_string_value(value), fields[i].comment);
        else if (json_is_integer(value))
            fits_write_key_lng(output->file, name, json_integer_value(value), fields[i].comment,
                               &output->status);
    }
}

void recording_write_layout(struct fits_output *output, const json_t *layout)
{
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const json_t *list = json_object_get(layout, kinds[kind].list);
        size_t count = json_array_size(list);
        if (count > 0)
            fits_write_key_lng(output->file, kinds[kind].count, count, "", &output->status);
        for (size_t i = 0; i < count; i++)
            write_device(output, kinds[kind].prefix, i + 1, json_array_get(list, i));
    }
}
