#include "rtc/parameters/sharing.h"

#include <pthread.h>
#include <stdlib.h>

/* One for each owner of some values but the first. */
struct share {
    const float *values;
    struct share *next;
};

static struct share *shares;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool sharing_copy(struct array *copy, const struct array *array, struct error *error)
{
    if (array->values) {
        struct share *share = malloc(sizeof *share);
        if (!share)
            return error_no_memory(error);
        pthread_mutex_lock(&lock);
        *share = (struct share){array->values, shares};
        shares = share;
        pthread_mutex_unlock(&lock);
    }
    *copy = *array;
    return true;
}

void sharing_free(struct array *array)
{
    pthread_mutex_lock(&lock);
    struct share **link = &shares;
    while (*link && (*link)->values != array->values)
        link = &(*link)->next;
    struct share *share = *link;
    if (share) {
        *link = share->next;
        array->values = NULL;
    }
    pthread_mutex_unlock(&lock);
    free(share);
    array_free(array);
}
