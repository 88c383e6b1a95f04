#include "base/os/user.h"

#include <pwd.h>
#include <stdio.h>

struct user_name user_name_of(uid_t user)
{
    struct user_name name;
    snprintf(name.text, sizeof name.text, "user %u", user);
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return name;
    struct passwd entry, *found = NULL;
    char room[1024];
    while (fgetpwent_r(file, &entry, room, sizeof room, &found) == 0 && found->pw_uid != user)
        ;
    if (found)
        snprintf(name.text, sizeof name.text, "%s", found->pw_name);
    fclose(file);
    return name;
}
