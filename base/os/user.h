/* The names of users, for messages. */
#pragma once

#include <sys/types.h>

struct user_name {
    char text[33];
};

/* From /etc/passwd, or else "user 1234". A directory service is not asked: one that is down would
 * hold up the caller, who may be about to park the mirror. */
struct user_name user_name_of(uid_t user);
