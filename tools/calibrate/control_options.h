/* The options of `aortc calibrate control`. */
#pragma once

#include "ao/reconstruct/method.h"
#include "ao/reconstruct/reconstructor.h"
#include "tools/options.h"

struct reconstructor_options {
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

#define RECONSTRUCTOR_FILE_OPTIONS 5 /* the last rows, from --interaction on */

/* For struct calibrate_step; `settings` is one of the above. */
size_t reconstructor_list_options(void *settings, struct command_option *rows);
bool reconstructor_check_options(void *settings, bool *offline, struct error *error);
