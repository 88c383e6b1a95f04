#include "base/files/members.h"

#include "base/core/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum fit { NO_FIT, LONE_NUMBER, UNNAMED, BY_LAST_PART, BY_NUMBER, IN_ANY_CASE, EXACTLY };

void member_list_add(struct member_list *list, long number, const char *name,
                     const struct array *array)
{
    char label[32] = "";
    if (number >= 0)
        snprintf(label, sizeof label, "[%ld] ", number);
    size_t used = strlen(list->text), room = sizeof list->text - used;
    int length = snprintf(list->text + used, room, "%s%s%s%s%s", used ? ", " : "", label, name,
                          *name && array ? " " : "",
                          array ? array_shape_text(array->rank, array->shape).text : "");
    text_make_ascii(list->text + used, '?');
    if (length >= (int)room)
        memcpy(list->text + sizeof list->text - sizeof "...", "...", sizeof "...");
}

bool member_list_refuse_name(const struct member_list *list, const char *name, int matches,
                             struct error *error)
{
    return error_input(error,
                       "%s of its arrays is \"%s\"; put the number of one in the brackets: %s",
                       matches ? "more than one" : "none", name, list->text);
}

bool member_list_refuse_several(const struct member_list *list, long example, struct error *error)
{
    return error_input(error,
                       "it holds several arrays: %s; put the name or number of one in brackets "
                       "after the file's name, as in \"file[%ld]\"",
                       list->text, example);
}

static enum fit judge(const char *wanted, long number, const char *name, const struct array *array)
{
    if (!*wanted)
        return array->rank <= ARRAY_MAX_RANK && array_count(array) == 1 ? LONE_NUMBER : UNNAMED;
    wanted += *wanted == '/';
    size_t length = strlen(name), asked = strlen(wanted);
    char digits[24];
    snprintf(digits, sizeof digits, "%ld", number);
    bool ends_so = length > asked && strchr("/.:", name[length - asked - 1]) &&
                   strcasecmp(name + length - asked, wanted) == 0;
    return strcmp(name, wanted) == 0       ? EXACTLY
           : strcasecmp(name, wanted) == 0 ? IN_ANY_CASE
           : strcmp(digits, wanted) == 0   ? BY_NUMBER
           : ends_so                       ? BY_LAST_PART
                                           : NO_FIT;
}

bool members_offer(struct members *members, const char *name, struct array array, const char *flaw)
{
    if (array.rank <= ARRAY_MAX_RANK && array_count(&array) == 0)
        return false;
    long number = members->count++;
    member_list_add(&members->list, number, name, &array);
    int fit = judge(members->wanted, number, name, &array);
    members->matches += fit != NO_FIT && fit == members->fit;
    if (fit <= members->fit)
        return false;
    members->fit = fit;
    members->matches = 1;
    members->chosen = number;
    members->array = array;
    members->flaw = flaw;
    return true;
}

bool members_settle(const struct members *members, struct error *error)
{
    if (members->count == 0)
        return error_input(error, "it holds no array of numbers");
    if (members->matches != 1)
        return *members->wanted
                   ? member_list_refuse_name(&members->list, members->wanted, members->matches,
                                             error)
                   : member_list_refuse_several(&members->list, members->chosen, error);
    if (members->array.rank > ARRAY_MAX_RANK)
        return error_input(error, "it has %d axes, and the limit is %d", members->array.rank,
                           ARRAY_MAX_RANK);
    return !members->flaw ||
           error_input(error, "it holds %s; save a plain array of real numbers", members->flaw);
}
