/* Which of a file's arrays is meant, and the list of them for a message. */
#pragma once

#include "base/core/array.h"

struct member_list {
    char text[600];
};

/* Adds "[number] name (shape)". A negative number or a NULL array is left out. */
void member_list_add(struct member_list *list, long number, const char *name,
                     const struct array *array);

/* Yield false. `matches` is how many have the name that was asked for. */
bool member_list_refuse_name(const struct member_list *list, const char *name, int matches,
                             struct error *error);
bool member_list_refuse_several(const struct member_list *list, long example, struct error *error);

struct members {
    const char *wanted; /* what stood in the brackets, or "" */
    long count, chosen; /* numbered from 0 */
    int fit, matches;   /* of the best so far, and how many fit as well */
    struct array array; /* of the chosen one, without values */
    const char *flaw;   /* likewise */
    struct member_list list;
};

/* Offers an array of numbers, whose rank may be too high. `flaw` is NULL, or what it holds that
 * cannot be taken. Returns whether it is the best so far. */
bool members_offer(struct members *members, const char *name, struct array array, const char *flaw);

/* Whether the best is the one. Without brackets, lone numbers beside an array are passed over. */
bool members_settle(const struct members *members, struct error *error);
