#include "rtc/service/poke.h"

#include "base/core/log.h"

#include <string.h>

bool poke_set(struct store *store, int connection, const float *shape, struct loop_change *where,
              struct error *error)
{
    pthread_mutex_lock(&store->locks[LOCK_SHAPES]);
    bool done = loop_set_shape(store->loop, LOOP_POKE, shape, where, error);
    if (done)
        store->poker = shape ? connection : -1;
    if (done && shape)
        memcpy(store->poke, shape, store->setup->geometry.actuators * sizeof *shape);
    pthread_mutex_unlock(&store->locks[LOCK_SHAPES]);
    return done;
}

void poke_end(struct store *store, int connection)
{
    struct error error;
    pthread_mutex_lock(&store->locks[LOCK_SHAPES]);
    if (store->poker == connection) {
        store->poker = -1;
        if (!loop_set_shape(store->loop, LOOP_POKE, NULL, NULL, &error))
            log_warning("a client's poke outlasts it: %s", error.text);
    }
    pthread_mutex_unlock(&store->locks[LOCK_SHAPES]);
}
