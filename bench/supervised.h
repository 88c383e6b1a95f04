/* aortc bench --supervisor: a closed loop on bench/sky.h, without tasks and then with all. */
#pragma once

#include "bench/report.h"

struct supervised_row {
    struct machine machine;
    const struct size *size;
    struct variant variant;
    struct schedule schedule;
    int slopes;
    struct outcome plain, supervised;     /* whose commands are not checked */
    double added_bytes, peak_added_bytes; /* of the host's memory */
    json_t *tasks;                        /* by name: what each did in the timed frames */
    double round_s;                       /* the sum of their mean steps */
    json_t *sky;
};

/* Once in a process, like the supervisor. */
bool supervised_bench(const struct plan *plan, struct error *error);

void supervised_print(const struct plan *plan, const struct supervised_row *row);
