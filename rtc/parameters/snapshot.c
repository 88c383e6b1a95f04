#include "rtc/parameters/snapshot.h"

#include "rtc/parameters/loading.h"
#include "rtc/parameters/sharing.h"
#include "rtc/parameters/source_files.h"

#include <stdlib.h>
#include <string.h>

static bool copy_boxes(struct setup *to, const struct setup *from, struct error *error)
{
    size_t count = 0;
    for (int i = 0; i < config_device_count(from->config, CONFIG_SENSOR); i++)
        count += from->geometry.sensors[i].layout.box_count;
    if (!count)
        return true;
    if (!(to->boxes = malloc(count * sizeof *to->boxes)))
        return error_no_memory(error);
    memcpy(to->boxes, from->boxes, count * sizeof *to->boxes);
    return true;
}

static bool copy_setup(struct setup *to, struct setup *from, struct error *error)
{
    to->running = true;
    to->geometry = from->geometry;
    to->tuned_gain = from->tuned_gain;
    memcpy(to->notes, from->notes, sizeof to->notes);
    memcpy(to->dark_settings, from->dark_settings, sizeof to->dark_settings);
    memcpy(to->set_folder, from->set_folder, sizeof to->set_folder);
    bool shared = true;
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++) {
        shared &= sharing_copy(&to->arrays[kind], &from->arrays[kind], error);
        for (int device = 0; device < MAX_DEVICES; device++)
            shared &= sharing_copy(&to->parts[kind][device], &from->parts[kind][device], error);
    }
    return shared && copy_boxes(to, from, error) && (to->config = config_copy(from->config, error));
}

struct snapshot *snapshot_create(struct setup *setup, uint64_t revision, uint64_t generation,
                                 struct error *error)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot) {
        error_no_memory(error);
        return NULL;
    }
    snapshot->revision = revision;
    snapshot->generation = generation;
    snapshot->references = 1;
    pthread_mutex_init(&snapshot->reloading, NULL);
    if (copy_setup(&snapshot->setup, setup, error))
        return snapshot;
    snapshot_release(snapshot);
    return NULL;
}

struct snapshot *snapshot_retain(struct snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->references > 0)
        return;
    for (enum parameter_kind kind = 0; kind < PARAMETER_KINDS; kind++)
        array_free(&snapshot->reloaded[kind]);
    setup_clear(&snapshot->setup);
    pthread_mutex_destroy(&snapshot->reloading);
    free(snapshot);
}

const struct array *snapshot_array(struct snapshot *snapshot, const char *key, struct error *error)
{
    struct setup *setup = &snapshot->setup;
    struct parameter_id id = parameter_find(setup->config, key);
    if (id.kind == PARAMETER_KINDS) {
        error_input(error, "%.100s is not the key of an array", key);
        return NULL;
    }
    if (setup_array(setup, id)->values || !config_text(setup->config, key))
        return setup_array(setup, id);
    struct array *array = &snapshot->reloaded[id.kind];
    pthread_mutex_lock(&snapshot->reloading);
    bool loaded = array->values || source_files_read_again(setup, id, array, error);
    pthread_mutex_unlock(&snapshot->reloading);
    return loaded ? array : NULL;
}

uint64_t snapshot_changed_at(const struct snapshot *snapshot, const char *key)
{
    return config_stamp(snapshot->setup.config, key).revision;
}

bool snapshot_set_by_user(const struct snapshot *snapshot, const char *key)
{
    struct config_stamp stamp = config_stamp(snapshot->setup.config, key);
    return stamp.revision && !stamp.by_task;
}
