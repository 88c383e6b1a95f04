/* The options of `aortc calibrate control`, and the methods that they choose among. */
#pragma once

#include "ao/reconstruct/reconstructor.h"
#include "base/files/control_method.h"
#include "tools/calibrate/calibrate.h"

struct control_options {
    const char *method, *basis, *removal[UNSEEN_SHAPES], *mask, *weight_list; /* as typed */
    const char *interaction, *out, *modes_out, *boxes, *map;                  /* files */
    bool predict;
    int past_frames, watch;

    /* What they come to. The request points to the arrays, and lacks what is in files. */
    struct reconstructor_request request;
    enum control_method kind;
    bool masked[MAX_ACTUATORS];
    double weights[MAX_SENSORS];
    int weight_count;
};

#define CONTROL_FILE_OPTIONS 5 /* the last rows, from --interaction on */

/* For struct calibrate_step; `settings` is one of the above. */
size_t control_list_options(void *settings, struct command_option *rows);
bool control_check_options(void *settings, bool *offline, struct error *error);

/* A method makes the matrix, saves it, puts it into use and reports. It may clear the far entries
 * of `interaction`. The masks and slaves are those of the options' request. */
typedef bool control_method_run(struct calibration *run, const struct array *interaction,
                                struct error *error);

#define CONTROL_METHOD_DECLARATION(constant, name, function) control_method_run function;
CONTROL_METHOD_ROWS(CONTROL_METHOD_DECLARATION)
