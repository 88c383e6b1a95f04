#include "rtc/parameters/laws.h"

#include "ao/linalg/floats.h"
#include "ao/modes/projector.h"
#include "rtc/parameters/law_lists.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/optical_gains.h"
#include "rtc/parameters/source_files.h"
#include "rtc/parameters/sources.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SMALL_BYTES ((size_t)4 << 20)

static const enum parameter_kind large_kinds[] = {PARAMETER_MATRIX, PARAMETER_MODES,
                                                  PARAMETER_INTERACTION};

#define AS_FIELD(id, section, key, ...) .key = arrays[PARAMETER_##id].values,

/* All but the lists, and the count of modes. */
static struct law_spec plain_spec(const struct setup *setup)
{
    const struct config *config = setup->config;
    const struct array *arrays = setup->arrays;
    return (struct law_spec){.kind = config_integer(config, "control.law"),
                             .filter = law_filter_of(&arrays[PARAMETER_FILTER]),
                             .vibrations = law_vibrations_of(&arrays[PARAMETER_VIBRATIONS]),
                             .prediction = law_prediction_of(&arrays[PARAMETER_PREDICTION]),
                             .proportional = config_number(config, "control.proportional"),
                             .frame_rate_hz = config_number(config, "control.frame_rate"),
                             .has_delay = config_text(config, "control.delay") != NULL,
                             .delay = config_number(config, "control.delay"),
                             LAW_ARRAYS(AS_FIELD, NOT_NEEDED)};
}

/* 0 if the array says nothing of them. */
static size_t modes_in(const struct setup *setup, enum parameter_kind kind)
{
    const struct array *array = &setup->arrays[kind];
    if (!array->values)
        return 0;
    if (kind == PARAMETER_VIBRATIONS)
        return law_vibrations_of(array).modes;
    if (kind == PARAMETER_FILTER)
        return law_filter_of(array).count > 1 ? law_filter_of(array).count : 0;
    return array_count(array) / (kind == PARAMETER_MODES ? setup->geometry.actuators : 1);
}

static bool count_modes(struct law_spec *spec, const struct setup *setup, const char **key,
                        struct error *error)
{
    static const struct {
        enum parameter_kind kind;
        const char *key;
    } lists[] = {{PARAMETER_MODES, "control.modes"},
                 {PARAMETER_MODE_GAINS, "control.mode_gains"},
                 {PARAMETER_OPTICAL_GAINS, "control.optical_gains"},
                 {PARAMETER_MODE_LEAKS, "control.mode_leaks"},
                 {PARAMETER_MODE_LIMITS, "control.mode_limits"},
                 {PARAMETER_FILTER, "control.filter"},
                 {PARAMETER_VIBRATIONS, "control.vibrations"}};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t count = modes_in(setup, lists[i].kind);
        *key = lists[i].key;
        if (count && first && count != (size_t)spec->mode_count)
            return error_input(error,
                               "it is for %zu modes, but %s has %d; replace it, or take it away",
                               count, first, spec->mode_count);
        if (count && !first) {
            first = *key;
            spec->mode_count = (int)count;
        }
    }
    *key = "control.modes";
    return !spec->modes || spec->mode_count <= setup->geometry.actuators ||
           error_input(error, "%d modes of %d actuators cannot be independent; leave some out",
                       spec->mode_count, setup->geometry.actuators);
}

static bool read_spec(struct law_spec *spec, const struct setup *setup, const char **key,
                      struct error *error)
{
    *spec = plain_spec(setup);
    spec->keeps_matrix = laws_hold(setup, PARAMETER_MATRIX);
    for (int i = 0; i < MAX_MIRRORS; i++)
        if (guard_is_mount(&setup->geometry.limits, i)) {
            spec->mounts[i].first = setup->geometry.mirrors[i].first;
            spec->mounts[i].count = setup->geometry.mirrors[i].actuators;
        }
    return law_lists_read(spec, setup->config, key, error) && count_modes(spec, setup, key, error);
}

struct law_spec laws_spec(const struct setup *setup)
{
    struct law_spec spec;
    const char *key;
    read_spec(&spec, setup, &key, &(struct error){0});
    return spec;
}

static bool is_needed(const struct setup *setup, enum parameter_kind kind)
{
    struct law_spec spec = plain_spec(setup);
    return kind == PARAMETER_MATRIX  ? law_uses_matrix(&spec)
           : kind == PARAMETER_MODES ? law_uses_modes(&spec)
           : kind == PARAMETER_INTERACTION
               ? spec.kind == LAW_POL || optical_gains_scale_offsets(setup) ||
                     offloads_need_interaction(setup->config)
               : true;
}

bool laws_hold(const struct setup *setup, enum parameter_kind kind)
{
    return is_needed(setup, kind) || setup->notes[kind][0].from_memory ||
           array_count(&setup->arrays[kind]) * sizeof(float) <= SMALL_BYTES;
}

bool laws_defer(const struct setup *setup, enum parameter_kind kind, const char *path)
{
    char in_set[PATH_MAX];
    struct stat file;
    return (kind == PARAMETER_MODES || kind == PARAMETER_INTERACTION) &&
           sources_set_has(setup, (struct parameter_id){kind, 0}, in_set) &&
           strcmp(in_set, path) == 0 && stat(path, &file) == 0 &&
           (size_t)file.st_size > SMALL_BYTES;
}

static bool recall_needed(struct setup *setup, bool recalled[PARAMETER_KINDS], struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(large_kinds); i++) {
        struct parameter_id id = {large_kinds[i], 0};
        const char *path = parameter_path(setup->config, id);
        if (!path || setup->arrays[id.kind].values || !is_needed(setup, id.kind))
            continue;
        if (recalled)
            recalled[id.kind] = true;
        if (!source_files_read_again(setup, id, &setup->arrays[id.kind], error))
            return false;
    }
    return true;
}

static bool blame(const struct setup *setup, const char *key, struct error *error)
{
    struct parameter_id id = parameter_find(setup->config, key);
    if (error->kind != ERROR_INPUT)
        return false;
    if (id.kind == PARAMETER_KINDS)
        return config_blame(setup->config, key, error);
    error_format_prefix(error, "%s: ", config_text(setup->config, key));
    return sources_blame(setup, id, error);
}

bool laws_complete(struct setup *setup, bool recalled[PARAMETER_KINDS], struct error *error)
{
    if (!recall_needed(setup, recalled, error))
        return false;
    struct law_spec spec;
    const char *key = "control.law";
    struct law_design *design =
        read_spec(&spec, setup, &key, error)
            ? design_create(&spec, setup->geometry.actuators, false, &key, error)
            : NULL;
    bool sound = design;
    design_destroy(design);
    return sound || blame(setup, key, error);
}

bool laws_check_modes(const struct setup *setup, struct error *error)
{
    struct law_spec spec = laws_spec(setup);
    if (!spec.modes || !law_uses_modes(&spec))
        return true;
    const struct array modes = floats_view(spec.modes, setup->geometry.actuators, spec.mode_count);
    struct array inverse = {0};
    bool independent = projector_of_modes(&inverse, &modes, error);
    array_free(&inverse);
    return independent || blame(setup, "control.modes", error);
}

static bool is_control(const struct config_key *key, const char *name)
{
    return strcmp(key->section, "control") == 0 && strcmp(key->name, name) == 0;
}

bool laws_take_from_set(const struct config *config, const struct config_key *key)
{
    return !(is_control(key, "filter") || is_control(key, "prediction")) ||
           config_integer(config, "control.law") == LAW_POL;
}

bool laws_own_key(const struct config_key *key)
{
    return is_control(key, key->name) && !is_control(key, "gain") && !is_control(key, "leak");
}

void laws_spare_cores(const struct config *config)
{
    int spare = openblas_get_num_procs() - 1 - config_integer(config, "compute.threads");
    if (openblas_get_num_threads() > GREATER(spare, 1))
        openblas_set_num_threads(GREATER(spare, 1));
}
