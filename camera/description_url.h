/* Where a GenTL port says that its GenICam description is:
 *
 *     local:name.zip;ADDRESS;LENGTH    in its registers; the numbers are hexadecimal
 *     file:///path/name.xml            on this host
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define DESCRIPTION_MOST_BYTES (64 << 20)

struct description_url {
    char path[PATH_MAX];      /* "" if it is in the registers */
    uint64_t address, length; /* there; the length is 1 to DESCRIPTION_MOST_BYTES */
};

/* False for any other URL. */
bool description_url_read(struct description_url *url, const char *text);
