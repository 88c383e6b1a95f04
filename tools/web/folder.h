/* The calibration folder, beyond which no path from the page leads. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "tools/client.h"

#include <linux/limits.h>

struct folder {
    char path[PATH_MAX]; /* without links, once it exists */
};

bool folder_find(struct folder *folder, struct client *client, struct error *error);
bool folder_make(struct folder *folder, struct error *error); /* unless it is there */

/* The real path of an ordinary file that lies within, once every link and ".." has been followed.
 * `name` is absolute, or relative to the folder. */
bool folder_resolve(const struct folder *folder, const char *name, char path[PATH_MAX],
                    struct error *error);

/* Whether anything but a set has this name, even a link that leads nowhere. */
bool folder_has(const struct folder *folder, const char *name);

/* Whether a program that works in the folder could take this text for a path that leaves it. */
bool folder_is_path(const char *text);

/* The files of the folder and of the sets in it, and the name of the current set. */
json_t *folder_list(const struct folder *folder);
