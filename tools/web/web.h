/* What the dashboard's threads share. docs/how-to/dashboard.md has its requests. */
#pragma once

#include "tools/monitor/frame_summary.h"
#include "tools/monitor/spectra.h"
#include "tools/monitor/timing.h"
#include "tools/web/gate.h"
#include "tools/web/job.h"
#include "tools/web/job_table.h"

#include <semaphore.h>

/* Requests that are worked on at once, but for changes of state, which never wait. It leaves the
 * service, which takes 64 clients, room for a Park. */
#define WEB_TURNS 32

struct science {
    int64_t attached_ns, due_ns;
    json_t *size; /* NULL while there is no image */
    float *pixels;
    size_t count;
};

struct web {
    struct gate gate;
    sem_t turns;
    json_t *tasks;
    struct job jobs[GROUPS];
    atomic_bool changed; /* by a request, since the last update */

    /* A change takes neither lock, so `park` never waits for a picture. */
    struct {
        pthread_mutex_t lock;
        struct monitor monitor;
        struct timing timing;
        struct frame_summary summary;
        struct science science;
    } frames;

    /* With a link of their own, since a large matrix takes seconds to read. */
    struct {
        pthread_mutex_t lock;
        struct monitor monitor;
        struct projection projection;
    } spectra;
};

/* Each answers one request, as http_send() does. */
typedef bool web_handler(struct web *web, struct exchange *exchange);

web_handler web_route;                                 /* routes.c */
web_handler web_update, web_setup, web_spectra;        /* update.c */
web_handler web_metrics;                               /* metrics.c */
web_handler web_state, web_set, web_start, web_cancel; /* actions.c */
web_handler web_jobs, web_events, web_files, web_file; /* actions.c */
