/* Lets real clients attach to the benchmark's loop: a control socket that answers their questions
 * as the service would, and takes no orders. There is one in a process. */
#pragma once

#include "bench/workload.h"

/* Makes a temporary folder, and gives the spec's rings names. Until standin_close(), a signal that
 * ends the process removes all of these. Call that after a failure too. */
bool standin_prepare(struct loop_spec *spec, struct error *error);

bool standin_open(const struct workload *workload, struct loop *loop, struct error *error);
void standin_close(void); /* before the loop goes; it does nothing if there is no stand-in */

const char *standin_socket(void);
const char *standin_recording(void); /* a path in the folder */

/* How many have asked for the configuration, which is a recorder's last question. */
unsigned standin_recorders(void);
