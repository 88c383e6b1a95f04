/* What a command holds besides the loop's correction. */
#include "tools/calibrate/calibrate.h"

#include <stdlib.h>
#include <string.h>

static bool add_offset(struct array *sum, const char *path, struct error *error)
{
    struct array offset = {0};
    bool done = array_read(&offset, path, sum->shape[0], error) &&
                (array_count(&offset) == sum->shape[0] ||
                 error_input(error, "%s has changed since it became an offset", path));
    for (size_t i = 0; done && i < sum->shape[0]; i++)
        sum->values[i] += offset.values[i];
    array_free(&offset);
    return done;
}

bool calibrate_read_offsets(struct calibration *run, struct array *sum, struct error *error)
{
    if (!calibrate_zeros(sum, run->size.actuators, error))
        return false;
    json_t *reply = client_command(run->client, "configuration", error);
    char *text = reply ? strdup(json_member_text(reply, "configuration")) : NULL, *rest = text;
    bool done = reply && (text || error_no_memory(error));
    for (char *line; done && (line = strsep(&rest, "\n"));)
        if (strncmp(line, "offset.", strlen("offset.")) == 0 && strstr(line, " = "))
            done = add_offset(sum, strstr(line, " = ") + 3, error);
    free(text);
    json_decref(reply);
    return done;
}

bool calibrate_read_bias(struct calibration *run, struct array *sum, struct error *error)
{
    bool done = calibrate_read_offsets(run, sum, error);
    for (int i = 0; done && i < run->layout.mirror_count; i++) {
        const struct layout_mirror *mirror = &run->layout.mirrors[i];
        struct array flat = {0};
        done = calibrate_read_in_use(run, CALIBRATION_FLAT, mirror->name, mirror->actuators, &flat,
                                     error);
        for (int k = 0; done && k < mirror->actuators; k++)
            sum->values[mirror->first_actuator + k] += flat.values[k];
        array_free(&flat);
    }
    return done;
}

/* An idle mirror is not driven, so that only a flat of zeros can be on it. */
bool calibrate_check_on_flat(struct calibration *run, const float *command, struct error *error)
{
    enum state state = client_state(run->status);
    if (run->in_all || !run->size.actuators || state == STATE_OPEN)
        return true;
    struct array bias = {0};
    bool done = calibrate_read_bias(run, &bias, error), flat = true;
    bool driven = state != STATE_IDLE;
    for (const struct layout_mirror *mirror = run->layout.mirrors;
         done && mirror < run->layout.mirrors + run->layout.mirror_count; mirror++)
        for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
            flat = flat && (mirror->mount || bias.values[i] == (driven ? command[i] : 0));
    array_free(&bias);
    return done && (flat || calibrate_doubt(run, error,
                                            "the state is %s, so the mirror is not at its flat; "
                                            "run `aortc ctl open` first",
                                            state_name(state)));
}

bool calibrate_check_undisturbed(const struct calibration *run, struct error *error)
{
    bool still = true;
    for (int i = 0; i <= run->layout.mirror_count; i++) {
        const char *name = i < run->layout.mirror_count ? run->layout.mirrors[i].name : "";
        json_t *value = calibrate_get(run, "mirror", name, "disturbance", &(struct error){0});
        still = still && !json_is_string(value);
        json_decref(value);
    }
    return still || error_runtime(error, "a disturbance moves the mirror; run `aortc ctl set "
                                         "mirror.disturbance \"\"` first");
}
