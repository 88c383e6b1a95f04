/* Lets real clients attach to the benchmark's loop: a control socket that answers their questions
 * as the service would, and takes no orders. There is one in a process. */
#pragma once

#include "bench/workload.h"

/* Opens the temporary folder, and gives the spec's rings names. After a failure too, call
 * mock_service_close(). */
bool mock_service_prepare(struct loop_spec *spec, struct error *error);

bool mock_service_open(const struct workload *workload, struct loop *loop, struct error *error);
void mock_service_close(void); /* before the loop goes; it does nothing if there is none */

const char *mock_service_socket(void);

/* How many have asked for the configuration, which is a recorder's last question. */
unsigned mock_service_recorders(void);
