/* A damaged file can crash cfitsio, so a child process reads the recordings. One child serves for
 * all of them unless it dies, since a night has tens of thousands. */
#pragma once

#include "tools/report/timeline.h"

#include <dirent.h>

struct worker {
    const char *folder;
    struct dirent **entries;
    int count;
    bool with_events;

    pid_t child; /* these begin as zeros */
    FILE *news;
};

/* As tables_read(), for each entry in turn. */
bool worker_read(struct worker *worker, struct timeline *timeline, int entry, struct error *error);
void worker_stop(struct worker *worker);
