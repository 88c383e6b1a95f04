/* What loop.c and loop_access.c share. */
#pragma once

#include "rtc/loop/retained_state.h"

struct loop {
    struct intake intake;
    struct ingest ingest;
    struct output output;
    struct pool pool;
    alignas(CACHE_LINE) struct event news;
    alignas(CACHE_LINE) struct generations generations;
    pthread_mutex_t requesting;
    uint64_t requests; /* so far; under that lock */
    struct engine *engine;
    struct joined *joined;
    struct watch *watch, *own_watch;
    struct retained_state retained;
};
