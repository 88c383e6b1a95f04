#include "tools/tune/saving.h"

#include "tools/calibrate/sets.h"

#include <string.h>
#include <unistd.h>

/* For close(); or -1. */
static int claim_sets(struct calibration *run, struct error *error)
{
    char current[PATH_MAX];
    int claim = sets_claim(run->sets, error);
    if (claim >= 0 && !sets_adopt(run->sets, error)) {
        close(claim);
        return -1;
    }
    sets_current(run->sets, current);
    if (claim >= 0 && strcmp(current, run->parent) != 0) {
        memcpy(run->parent, current, PATH_MAX);
        run->fresh[0] = '\0';
        json_array_clear(run->saved_steps);
    }
    return claim;
}

/* Without an array, an earlier tuning's goes and the user's own stays. */
static bool stage(struct calibration *run, struct calibrate_file file, json_t *values,
                  struct error *error)
{
    char path[PATH_MAX];
    if (!file.array->values &&
        !calibrate_get_file(run, "control", "", calibration_roles[file.kind].key, path, error))
        return false;
    bool changes = file.array->values || (*path && sets_contain(run->sets, path));
    return calibrate_stage(run, file, changes ? values : NULL, error);
}

/* In one update, since each was checked only with the others. */
static bool save(struct calibration *run, const struct tuning_request *request,
                 const struct tuning *tuning, int frames, struct error *error)
{
    const struct array_card cards[] = {
        {CARD_LOOP_GAIN, "the control.gain that it is for", .number = request->gain},
        {"LAW", "that it is for", .text = law_names[request->law.kind]},
        {"DELAY", "[frames] that it is for", .number = delay_of_loop(request->law.delay)},
        {"MARGIN", "[dB] of stability", .number = request->margin_db},
        {"FRAMES", "frames judged", .number = frames},
    };
    const struct calibrate_file files[] = {
        {CALIBRATION_MODE_LEAKS, "", &tuning->mode_leaks, cards, COUNT_OF(cards)},
        {CALIBRATION_MODE_GAINS, "", &tuning->mode_gains, cards, COUNT_OF(cards)},
        {CALIBRATION_FILTER, "", &tuning->filter, cards, COUNT_OF(cards)}};
    json_t *values = json_object();
    if (!*run->fresh)
        calibrate_find_source(run);
    bool done = calibrate_write_number(run, CALIBRATION_GAIN, "", request->gain, error);
    for (size_t i = 0; done && i < COUNT_OF(files); i++)
        done = stage(run, files[i], values, error);
    done = done && client_succeeded(client_update(run->client, values, error));
    json_decref(values);
    return done;
}

bool tune_save(struct calibration *run, const struct tune_model *model, const struct tuning *tuning,
               int frames, bool *skipped, struct error *error)
{
    int claim = claim_sets(run, error);
    bool ready = claim >= 0 && tune_model_check_matrices(model, run, error);
    *skipped = !ready && error->kind == ERROR_RUNTIME;
    bool saved = ready && save(run, &model->request, tuning, frames, error);
    if (ready && !saved)
        run->fresh[0] = '\0'; /* it holds what is not in use, so it never becomes current */
    if (claim >= 0)
        close(claim);
    return saved;
}

bool tune_finish(struct calibration *run, struct error *error)
{
    if (!*run->fresh)
        return true;
    int claim = claim_sets(run, error);
    bool done = claim >= 0 && calibrate_commit(run, error);
    if (claim >= 0)
        close(claim);
    return done;
}
