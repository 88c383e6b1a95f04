#include "tools/calibrate/excitation.h"

#include "base/files/array_file.h"
#include "tools/calibrate/measure.h"
#include "tools/calibrate/sets.h"

#include <stdlib.h>
#include <unistd.h>

static void mark_listed(bool *marks, const json_t *list)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        if ((size_t)json_integer_value(item) < MAX_ACTUATORS)
            marks[json_integer_value(item)] = true;
}

bool excitation_open(struct excitation *excitation, struct calibration *run,
                     const struct layout_mirror *mirror, struct error *error)
{
    *excitation = (struct excitation){run, mirror, .max_step = INFINITY,
                                      .actuators = calloc(mirror->actuators + 1, sizeof(int))};
    if (!excitation->actuators)
        return error_no_memory(error);
    bool tied[MAX_ACTUATORS] = {false};
    mark_listed(tied, json_object_get(run->status, "disabled"));
    mark_listed(tied, json_object_get(run->status, "slaves"));
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        if (!tied[i])
            excitation->actuators[excitation->count++] = (int)i;
    if (!excitation->count)
        return error_runtime(error, "every actuator is disabled or a slave");
    if (2 * run->options.amplitude > excitation_range(excitation))
        return error_input(error,
                           "--amplitude %g is more than half of the mirror's range, %g to %g",
                           run->options.amplitude, mirror->min, mirror->max);
    return calibrate_get_number(run, "mirror", mirror->name, "max_step", &excitation->max_step,
                                error);
}

void excitation_close(struct excitation *excitation)
{
    free(excitation->actuators);
    excitation->actuators = NULL;
}

void excitation_spread(const struct excitation *excitation, const double *shape, double scale,
                       float *command)
{
    for (int i = 0; i < excitation->count; i++)
        command[excitation->actuators[i]] = (float)(scale * shape[i]);
}

double excitation_along(const struct excitation *excitation, const double *shape,
                        const struct telemetry_record *record)
{
    const float *command = record->values + excitation->run->size.slopes;
    double product = 0, square = 0;
    for (int i = 0; i < excitation->count; i++) {
        product += shape[i] * command[excitation->actuators[i]];
        square += shape[i] * shape[i];
    }
    return product / square;
}

static json_t *ask_to_play(struct calibration *run, const char *path, struct error *error)
{
    return client_request(run->client, json_pack("{ssss?}", "command", "play", "file", path),
                          error);
}

/* The folder of the sets is one that both this client and the service can reach. */
bool excitation_play(struct calibration *run, const struct array *steps, struct playing *playing,
                     struct error *error)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/.playing-%d.fits", run->sets, getpid());
    if (!sets_make_folder(run->sets, error) || !array_write(steps, path, NULL, 0, error))
        return false;
    json_t *reply = ask_to_play(run, path, error);
    unlink(path);
    if (!reply)
        return false;
    *playing = (struct playing){json_integer_value(json_object_get(reply, "frame")),
                                json_integer_value(json_object_get(reply, "generation"))};
    telemetry_reader_seek(run->reader, json_integer_value(json_object_get(reply, "record")));
    json_decref(reply);
    return true;
}

bool excitation_stop(struct calibration *run, bool done, struct error *error)
{
    return client_succeeded(ask_to_play(run, NULL, done ? error : &(struct error){0})) && done &&
           calibrate_check_unpoked(run, error);
}

const struct telemetry_record *excitation_next_frame(struct calibration *run,
                                                     const struct playing *playing,
                                                     uint64_t *position, struct error *error)
{
    const struct telemetry_record *record = calibrate_next_frame(run, NULL, error);
    if (!record)
        return NULL;
    *position = record->frame - playing->first_frame;
    if (record->frame >= playing->first_frame)
        return record;
    error_runtime(error, "the camera began its numbering again during the measurement");
    return NULL;
}
