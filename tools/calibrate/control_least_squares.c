/* `aortc calibrate control --method least-squares`: the matrix and its modes. */
#include "base/core/log.h"
#include "base/files/array_file.h"
#include "base/os/free_memory.h"
#include "base/os/interrupt.h"
#include "tools/calibrate/control_lasers.h"
#include "tools/calibrate/control_law.h"
#include "tools/calibrate/control_options.h"
#include "tools/calibrate/control_report.h"
#include "tools/calibrate/sets.h"

#include <string.h>

static size_t list_cards(const struct control_options *options,
                         const struct reconstructor *reconstructor, struct array_card *cards)
{
    const struct reconstructor_part *part = &reconstructor->parts[reconstructor->part_count - 1];
    int kept = 0;
    for (int i = 0; i < reconstructor->part_count; i++)
        kept += reconstructor->parts[i].kept;
    const struct array_card list[] = {
        {"MODES", "singular values kept", .number = kept},
        {"CONDNUM", "the largest over the smallest kept", .number = part->condition},
        {"CUTOFF", "relative to the largest", .number = part->cutoff},
        {"TIKHONOV", "relative to the largest", .number = options->request.tikhonov},
        {"BASIS", "of the modes", .text = part->basis},
        {"PISTON", "what became of it", .text = part->removed[UNSEEN_PISTON] ? "removed" : "kept"},
        {"WAFFLE", "what became of it", .text = part->removed[UNSEEN_WAFFLE] ? "removed" : "kept"},
        {"SLAVING", "below this part of the median response", .number = options->request.slaving},
        {CARD_MASK, "actuators left alone on request", .text = options->mask ? options->mask : ""},
    };
    memcpy(cards, list, sizeof list);
    return COUNT_OF(list);
}

/* FITS, unless the name's ending asks for another format. */
static bool write_file(const struct array *array, const char *path, const struct array_card *cards,
                       size_t count, struct error *error)
{
    enum array_file_kind kind = array_file_kind(path);
    return kind == ARRAY_FILE_FITS || kind == ARRAY_FILE_OTHER
               ? array_write(array, path, cards, count, error)
               : array_save(array, path, NULL, error);
}

static bool write_files(struct calibration *run, const struct reconstructor *reconstructor,
                        struct error *error)
{
    const struct control_options *options = run->settings;
    struct array_card cards[CALIBRATE_MAX_CARDS];
    size_t count = list_cards(options, reconstructor, cards);
    json_object_set_new(calibrate_results(run, ""), "file", json_from_text(options->out));
    return (!options->modes_out ||
            write_file(&reconstructor->modes, options->modes_out, cards, count, error)) &&
           write_file(&reconstructor->control, options->out, cards, count, error);
}

/* Modes that the user has put into use stay there, with their gains and limits, unless a basis is
 * asked for. */
static bool ask_if_learnt(struct calibration *run, const char *key, bool *learnt,
                          struct error *error)
{
    json_t *reply = client_get(run->client, key, error);
    *learnt = json_is_true(json_object_get(reply, "by_task"));
    json_decref(reply);
    return reply;
}

/* One that a task has moved ends with the service, and the set's does not suit the new matrix. */
static bool save_interaction(struct calibration *run, struct calibrate_file file,
                             struct error *error)
{
    const struct control_options *options = run->settings;
    bool learnt;
    return ask_if_learnt(run, "control.interaction", &learnt, error) &&
           (!(learnt || options->interaction) || calibrate_save(run, file, error));
}

static bool save_modes(struct calibration *run, struct calibrate_file modes, struct error *error)
{
    const struct control_options *options = run->settings;
    char in_use[PATH_MAX];
    bool learnt;
    if (!calibrate_get_file(run, "control", "", "modes", in_use, error) ||
        !ask_if_learnt(run, "control.modes", &learnt, error))
        return false;
    bool own = *in_use && !learnt && !sets_contain(run->sets, in_use) && !options->basis;
    return (own ? calibrate_write : calibrate_save)(run, modes, error);
}

/* Gains and a predictor were tuned for the old modes. */
static bool save(struct calibration *run, const struct array *measured,
                 const struct reconstructor *reconstructor, struct error *error)
{
    const struct control_options *options = run->settings;
    struct array_card cards[CALIBRATE_MAX_CARDS];
    size_t count = list_cards(options, reconstructor, cards);
    char tuned[PATH_MAX];
    if (calibrate_find(run, CALIBRATION_MODE_GAINS, "", tuned, error) && *tuned)
        log_warning("the tuned gains were for the old modes; run `aortc tune` again");
    const struct calibrate_file interaction = {CALIBRATION_INTERACTION, .array = measured};
    const struct calibrate_file modes = {CALIBRATION_MODES, "", &reconstructor->modes, cards,
                                         count};
    const struct calibrate_file control = {CALIBRATION_CONTROL, "", &reconstructor->control, cards,
                                           count};
    return calibrate_drop(run, CALIBRATION_MODE_GAINS, "", error) &&
           save_interaction(run, interaction, error) && save_modes(run, modes, error) &&
           control_law_save_least_squares(run, control, error);
}

static bool show_progress(void *run, double fraction, struct error *error)
{
    calibrate_progress(run, fraction);
    return interrupt_check(error);
}

bool control_least_squares_run(struct calibration *run, const struct array *interaction,
                               struct error *error)
{
    struct control_options *options = run->settings;
    struct reconstructor_request request = options->request;
    struct reconstructor reconstructor = {0};
    struct array believed = {0};
    bool done = reconstructor_check_memory(request.optics->layout, free_memory(), error) &&
                (!run->client || control_lasers_remove(&believed, run, interaction, error));
    request.interaction = believed.values ? &believed : interaction;
    request.modes_unwanted = !run->client && !options->modes_out;
    request.progress = show_progress;
    request.context = run;
    done = done && reconstructor_make(&reconstructor, &request, error) &&
           (run->client ? save(run, interaction, &reconstructor, error)
                        : write_files(run, &reconstructor, error));
    if (done)
        control_report(run, &reconstructor, &request);
    reconstructor_free(&reconstructor);
    array_free(&believed);
    return done;
}
