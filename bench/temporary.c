#include "bench/temporary.h"

#include "base/core/common.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PASSES 3 /* after a signal the children still run, and may add a file */

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
static sighandler_t before[COUNT_OF(endings)];
static char folder[PATH_MAX - NAME_MAX], rings[TEMPORARY_RINGS][32];

/* With system calls alone, for the signal handler. It follows no link. */
// NOLINTBEGIN(bugprone-signal-handler,misc-no-recursion)
static void remove_tree(int parent, const char *name)
{
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(parent, name, 0) == 0)
        return;
    int inside = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (inside < 0)
        return;
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t bytes; (bytes = getdents64(inside, entries, sizeof entries)) > 0;)
        for (char *at = entries; at < entries + bytes; at += ((struct dirent64 *)at)->d_reclen)
            remove_tree(inside, ((struct dirent64 *)at)->d_name);
    close(inside);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_all(void)
{
    for (int i = 0; i < TEMPORARY_RINGS; i++)
        shm_unlink(rings[i]);
    for (int pass = 0; pass < PASSES; pass++)
        remove_tree(AT_FDCWD, folder);
}
// NOLINTEND(bugprone-signal-handler,misc-no-recursion)

static void end(int signal_number)
{
    remove_all();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

bool temporary_open(struct error *error)
{
    const char *wished = getenv("TMPDIR"), *parent = wished && *wished ? wished : P_tmpdir;
    snprintf(folder, sizeof folder, "%s/aortc-bench-XXXXXX", parent);
    if (!mkdtemp(folder)) {
        *folder = '\0';
        return error_input(error, "cannot make a folder in %s: %m; set $TMPDIR", parent);
    }
    for (int i = 0; i < TEMPORARY_RINGS; i++)
        snprintf(rings[i], sizeof rings[i], "%.19s-%d", strrchr(folder, '/'), i);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if ((before[i] = signal(endings[i], end)) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    return true;
}

void temporary_close(void)
{
    if (!*folder)
        return;
    remove_all();
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], before[i]);
    *folder = '\0';
}

struct temporary_path temporary_path(const char *name)
{
    struct temporary_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

const char *temporary_ring(int index)
{
    return rings[index];
}

void temporary_remove(const char *name)
{
    if (*folder)
        remove_tree(AT_FDCWD, temporary_path(name).text);
}
