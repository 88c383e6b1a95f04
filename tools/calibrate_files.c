/* The folder of a calibration set, and its files. */
#include "base/common.h"
#include "tools/calibrate.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define COMMON_CARDS 4

/* Sets errno on failure. */
static bool make_folders(const char *folder)
{
    char *path = strdup(folder);
    bool made = path;
    for (size_t end = 1; made && folder[end - 1]; end++) {
        if (folder[end] && folder[end] != '/')
            continue;
        path[end] = '\0';
        made = mkdir(path, 0777) == 0 || errno == EEXIST;
        path[end] = folder[end];
    }
    free(path);
    return made;
}

int calibrate_claim_folder(const char *folder, struct error *error)
{
    bool writable = make_folders(folder) && access(folder, W_OK) == 0;
    int claim = writable ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (claim < 0) {
        error_runtime(error, "cannot save in %s: %s; service.calibration names the folder", folder,
                      strerror(errno));
        return -1;
    }
    /* A file system without locks is no reason to refuse. */
    if (flock(claim, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return claim;
    close(claim);
    error_runtime(error, "another calibration is at work in %s; wait for it to end", folder);
    return -1;
}

bool calibrate_path(const struct calibration *run, const char *name, const char *ending,
                    char path[PATH_MAX], struct error *error)
{
    return snprintf(path, PATH_MAX, "%s/%s%s", run->folder, name, ending) < PATH_MAX ||
           error_input(error, "the path of service.calibration is too long");
}

static bool read_exactly(const char *path, size_t count, struct array *array, struct error *error)
{
    if (!*path) {
        *array =
            (struct array){.rank = 1, .shape = {count}, .values = calloc(count, sizeof(float))};
        return array->values || error_no_memory(error);
    }
    if (!array_read(array, path, count, error))
        return false;
    return array_count(array) == count ||
           error_input(error, "%s has %zu values, not %zu", path, array_count(array), count);
}

bool calibrate_read_in_use(struct calibration *run, const char *key, size_t count,
                           struct array *array, struct error *error)
{
    json_t *reply = client_get(run->client, key, error);
    if (!reply)
        return false;
    bool done = read_exactly(json_member_text(reply, "value"), count, array, error);
    json_decref(reply);
    return done || error_prefix(error,
                                "cannot read the %s that is in use (restore it, or take it away "
                                "with `aortc ctl set %s \"\"`): ",
                                key, key);
}

static bool write_with_cards(const struct calibration *run, const struct array *array,
                             const char *path, const struct array_card *settings, size_t count,
                             struct error *error)
{
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now, &(struct tm){0}));
    struct array_card cards[COMMON_CARDS + CALIBRATE_MAX_CARDS] = {
        {"CREATOR", "the program", .text = "aortc " AORTC_VERSION},
        {"CALVERS", "version of the calibration format", .number = FORMAT_VERSION},
        {"CALSTEP", "what this file holds", .text = run->step->name},
        {"DATE", "when it was made (UTC)", .text = date},
    };
    assert(count <= CALIBRATE_MAX_CARDS);
    memcpy(cards + COMMON_CARDS, settings, count * sizeof *settings);
    return array_write(array, path, cards, COMMON_CARDS + count, error);
}

/* With a hard link there is no moment without a file at `path`. Not every file system has them. */
static bool replace(const char *path, const char *fresh, const char *previous, struct error *error)
{
    if (access(path, F_OK) == 0) {
        unlink(previous);
        if (link(path, previous) != 0 && rename(path, previous) != 0)
            return error_runtime(error, "cannot keep the old file as %s: %s; the new one is %s",
                                 previous, strerror(errno), fresh);
    }
    return rename(fresh, path) == 0 ||
           error_runtime(error, "cannot rename %s to %s: %s", fresh, path, strerror(errno));
}

static bool put_into_use(struct calibration *run, const char *path, struct error *error)
{
    json_t *reply = client_set(run->client, run->step->key, path, error);
    if (!reply)
        return error_prefix(error, "%s is saved but not in use: ", path);
    json_decref(reply);
    return true;
}

bool calibrate_save(struct calibration *run, const struct array *array,
                    const struct array_card *cards, size_t card_count, struct error *error)
{
    const char *name = run->step->name;
    char path[PATH_MAX], fresh[PATH_MAX], previous[PATH_MAX];
    if (!calibrate_path(run, name, ".fits", path, error) ||
        !calibrate_path(run, name, ".new.fits", fresh, error) ||
        !calibrate_path(run, name, ".previous.fits", previous, error) ||
        !write_with_cards(run, array, fresh, cards, card_count, error) ||
        !replace(path, fresh, previous, error))
        return false;
    json_object_set_new(run->results, name, json_pack("{so}", "file", json_from_text(path)));
    return !run->step->key || put_into_use(run, path, error);
}
