#include "tools/calibrate/control_options.h"

#include "ao/control/prediction.h"
#include "ao/tomography/survey.h"
#include "base/files/array_name.h"
#include "config/value.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLAVING_UNSET (-1)

size_t control_list_options(void *settings, struct command_option *rows)
{
    struct control_options *options = settings;
    struct reconstructor_request *request = &options->request;
    request->slaving = SLAVING_UNSET;
    const struct command_option table[] = {
        {"method", "NAME", "least-squares (the default) or minimum-variance",
         .text = &options->method},
        {"predict", NULL, "With minimum-variance: predict from past frames",
         .flag = &options->predict},
        {"past", "N", "With --predict: from so many (default: 12)",
         .integer = &options->past_frames, .min = 1, .max = PREDICTION_MOST_FRAMES},
        {"watch", "N", "With minimum-variance: frames that show the sky (default: 2000 or fewer)",
         .integer = &options->watch, .min = 100, .max = SURVEY_FRAMES},
        {"cutoff", "F",
         "Keep singular values above this fraction of the largest (default: 0.05 or less)",
         .number = &request->cutoff, .min = RECONSTRUCTOR_MIN_CUTOFF, .max = 1},
        {"modes", "N", "Keep this many singular values instead, or modes of --basis",
         .integer = &request->modes, .min = 1, .max = MAX_ACTUATORS},
        {"tikhonov", "F", "Damp singular values below this fraction of the largest",
         .number = &request->tikhonov, .min = RECONSTRUCTOR_MIN_CUTOFF, .max = 1},
        {"basis", "B", "zernike, kl, svd, or a file of (actuators, modes)",
         .text = &options->basis},
        {"piston", "HOW", "remove, keep, or auto: remove it if the sensor hardly sees it",
         .text = &options->removal[UNSEEN_PISTON]},
        {"waffle", "HOW", "remove, keep or auto, as for piston",
         .text = &options->removal[UNSEEN_WAFFLE]},
        {"slave", "F", "Slave actuators under this fraction of the median response (default: 0.25)",
         .number = &request->slaving, .min = 0, .max = 1},
        {"mask", "LIST", "Actuators to leave alone, such as 3,17-19", .text = &options->mask},
        {"weights", "LIST", "Of each sensor's slopes (default: balanced)",
         .text = &options->weight_list},
        {"joint", NULL, "Invert several mirrors as one", .flag = &request->joint},
        {"interaction", "FILE", "A (slopes, actuators) matrix of your own",
         .text = &options->interaction},
        {"out", "FILE", "Write the control matrix here, and use no service", .text = &options->out},
        {"modes-out", "FILE", "With --out: and its modes here", .text = &options->modes_out},
        {"map", "FILE", "With --out: the mirror's map", .text = &options->map},
        {"boxes", "FILE", "With --out: the sensor's boxes, to find the actuators without a map",
         .text = &options->boxes},
    };
    memcpy(rows, table, sizeof table);
    return COUNT_OF(table);
}

static bool read_method(struct control_options *options, struct error *error)
{
    while (options->method && strcasecmp(options->method, control_methods[options->kind]) != 0)
        if (++options->kind == CONTROL_METHODS)
            return error_input(error, "--method takes %s, not \"%s\"", CONTROL_METHOD_CHOICES,
                               options->method);
    return true;
}

static bool check_method(struct control_options *options, struct error *error)
{
    const struct reconstructor_request *request = &options->request;
    const struct {
        const char *name;
        bool given;
        enum control_method method;
    } uses[] = {{"predict", options->predict, CONTROL_MINIMUM_VARIANCE},
                {"watch", options->watch, CONTROL_MINIMUM_VARIANCE},
                {"cutoff", request->cutoff != 0, CONTROL_LEAST_SQUARES},
                {"modes", request->modes, CONTROL_LEAST_SQUARES},
                {"tikhonov", request->tikhonov != 0, CONTROL_LEAST_SQUARES},
                {"basis", options->basis, CONTROL_LEAST_SQUARES},
                {"piston", options->removal[UNSEEN_PISTON], CONTROL_LEAST_SQUARES},
                {"waffle", options->removal[UNSEEN_WAFFLE], CONTROL_LEAST_SQUARES},
                {"slave", request->slaving != SLAVING_UNSET, CONTROL_LEAST_SQUARES},
                {"weights", options->weight_list, CONTROL_LEAST_SQUARES},
                {"joint", request->joint, CONTROL_LEAST_SQUARES},
                {"out", options->out, CONTROL_LEAST_SQUARES}};
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (uses[i].given && uses[i].method != options->kind)
            return error_input(error, "--%s goes with --method %s", uses[i].name,
                               control_methods[uses[i].method]);
    if (options->predict && !options->past_frames)
        options->past_frames = PREDICTION_USUAL_FRAMES;
    return options->predict || !options->past_frames ||
           error_input(error, "--past goes with --predict");
}

static bool read_basis(struct control_options *options, struct error *error)
{
    static const char *const names[] = {[BASIS_AUTO] = "auto",
                                        [BASIS_SVD] = "svd",
                                        [BASIS_ZERNIKE] = "zernike",
                                        [BASIS_KARHUNEN_LOEVE] = "kl"};
    enum reconstructor_basis *basis = &options->request.basis;
    if (!options->basis)
        return true;
    while (*basis < BASIS_OWN && strcasecmp(options->basis, names[*basis]) != 0)
        ++*basis;
    return *basis != BASIS_OWN || access(array_name_split(options->basis).file, F_OK) == 0 ||
           error_input(error,
                       "--basis takes zernike, kl, svd or a file, and there is no file \"%s\"",
                       options->basis);
}

/* The user's own modes are left as they are, unless more is asked for. */
static bool read_removal(struct control_options *options, enum unseen_shape shape,
                         struct error *error)
{
    static const char *const names[] = {
        [REMOVE_IF_UNSEEN] = "auto", [REMOVE_ALWAYS] = "remove", [REMOVE_NEVER] = "keep"};
    const char *text = options->removal[shape];
    if (!text)
        text = names[options->request.basis == BASIS_OWN ? REMOVE_NEVER : REMOVE_IF_UNSEEN];
    for (enum removal removal = 0; removal < COUNT_OF(names); removal++)
        if (strcasecmp(text, names[removal]) == 0) {
            options->request.removal[shape] = removal;
            return true;
        }
    return error_input(error, "--%s takes remove, keep or auto, not \"%s\"",
                       shape == UNSEEN_PISTON ? "piston" : "waffle", text);
}

static bool read_mask(struct control_options *options, struct error *error)
{
    static const struct config_key key = {.type = CONFIG_ACTUATORS, .max = MAX_ACTUATORS - 1};
    options->request.masked = options->masked;
    return !options->mask || value_actuators(&key, options->mask, options->masked, error) ||
           error_prefix(error, "--mask: ");
}

static bool read_weights(struct control_options *options, struct error *error)
{
    static const struct command_option weights = {"weights", .max = 1e30};
    options->request.weights = options->weight_list ? options->weights : NULL;
    return options_read_numbers(&weights, options->weight_list, options->weights, MAX_SENSORS,
                                &options->weight_count, error);
}

static bool check_together(const struct control_options *options, struct error *error)
{
    const struct reconstructor_request *request = &options->request;
    bool built_in = request->basis == BASIS_ZERNIKE || request->basis == BASIS_KARHUNEN_LOEVE;
    if (request->cutoff && request->modes && !built_in && request->basis != BASIS_OWN)
        return error_input(error, "give --cutoff or --modes, not both");
    if (request->joint && built_in)
        return error_input(error, "--basis %s is for one mirror, so it does not go with --joint",
                           options->basis);
    if (options->out && !options->interaction)
        return error_input(error, "--out needs --interaction FILE");
    if (!options->out && (options->modes_out || options->boxes || options->map))
        return error_input(error, "--modes-out, --map and --boxes go with --out; a running service "
                                  "has mirror.map and its own boxes");
    return true;
}

bool control_check_options(void *settings, bool *offline, struct error *error)
{
    struct control_options *options = settings;
    *offline |= options->out != NULL;
    if (!read_method(options, error) || !check_method(options, error) ||
        !read_basis(options, error))
        return false;
    if (options->request.slaving == SLAVING_UNSET)
        options->request.slaving =
            options->request.basis == BASIS_OWN ? 0 : RECONSTRUCTOR_DEFAULT_SLAVING;
    return read_removal(options, UNSEEN_PISTON, error) &&
           read_removal(options, UNSEEN_WAFFLE, error) && read_mask(options, error) &&
           read_weights(options, error) && check_together(options, error);
}
