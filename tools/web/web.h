/* What the dashboard's threads share. docs/dashboard.md has its requests. */
#pragma once

#include "tools/monitor/glance.h"
#include "tools/monitor/timing.h"
#include "tools/web/gate.h"
#include "tools/web/job.h"
#include "tools/web/projection.h"
#include "tools/web/tasks.h"

struct science {
    int64_t attached_ns, due_ns;
    json_t *size; /* NULL while there is no image */
    float *pixels;
    size_t count;
};

struct web {
    struct gate gate;
    json_t *tasks;
    struct job jobs[GROUPS];
    atomic_bool changed; /* by a request, since the last update */

    /* A change takes neither lock, so `park` never waits for a picture. */
    struct {
        pthread_mutex_t lock;
        struct monitor monitor;
        struct timing timing;
        struct glance glance;
        struct science science;
    } frames;

    /* With a link of their own, since a large matrix takes seconds to read. */
    struct {
        pthread_mutex_t lock;
        struct monitor monitor;
        struct projection projection;
    } spectra;
};

/* Each answers one request, and returns its status. */
typedef int web_handler(struct web *web, struct mg_connection *connection);

web_handler web_route;                                 /* routes.c */
web_handler web_update, web_setup;                     /* update.c */
web_handler web_spectra;                               /* spectra.c */
web_handler web_state, web_set, web_start, web_cancel; /* actions.c */
web_handler web_jobs, web_files, web_file;             /* actions.c */
