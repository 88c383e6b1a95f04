#include "base/telemetry/group.h"

#include "base/telemetry/ring.h"

#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

/* An entry lists the members, of whom a site may have thousands. */
#define ENTRY_BYTES ((size_t)1 << 20)

bool group_find(const char *name, gid_t *group, struct error *error)
{
    *group = RING_NO_GROUP;
    if (!name || !*name)
        return true;
    char *room = malloc(ENTRY_BYTES), *end;
    if (!room)
        return error_no_memory(error);
    struct group entry, *found = NULL;
    getgrnam_r(name, &entry, room, ENTRY_BYTES, &found);
    free(room);
    unsigned long number = strtoul(name, &end, 10);
    if (!found && (*end || number >= RING_NO_GROUP))
        return error_input(error, "there is no group \"%s\"; `id -Gn` lists yours", name);
    *group = found ? entry.gr_gid : (gid_t)number;
    return geteuid() == 0 || *group == getegid() || group_member(*group) ||
           error_input(error, "this user is not in the group \"%s\"; `id -Gn` lists yours", name);
}
