/* A real `aortc run` of a workload, in the temporary folder. */
#pragma once

#include "bench/outside/link.h"
#include "bench/report.h"

struct outside_service {
    struct child child;
    struct client *client;
};

/* Returns once the loop is closed. `wishes` has the engine and the threads. After a failure too,
 * call outside_service_stop(). */
bool outside_service_start(struct outside_service *service, const struct loop_spec *wishes,
                           const struct link *link, struct error *error);

/* The service's own median, from its status. Fails unless the loop is still closed. */
bool outside_service_ask(struct outside_service *service, double *p50_us, struct error *error);
void outside_service_stop(struct outside_service *service);
