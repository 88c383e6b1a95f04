/* The store's door, and its snapshots. update.c has the updates. */
#include "rtc/parameters/store.h"

void store_init(struct store *store)
{
    *store = (struct store){.revision = 1, .generation = 1, .poker = -1, .player = -1};
    pthread_rwlock_init(&store->door, NULL);
    pthread_mutex_init(&store->config_lock, NULL);
    for (int i = 0; i < UPDATE_LOCKS; i++)
        pthread_mutex_init(&store->locks[i], NULL);
}

static bool enter(struct store *store, int (*lock)(pthread_rwlock_t *), struct error *error)
{
    /* Looking first keeps a stream of newcomers from holding the door open. */
    if (!store->closed && lock(&store->door) == 0) {
        if (!store->closed)
            return true;
        store_leave(store);
    }
    return error_runtime(error, "the service is stopping");
}

bool store_enter(struct store *store, struct error *error)
{
    return enter(store, pthread_rwlock_rdlock, error);
}

bool store_try_enter(struct store *store)
{
    return enter(store, pthread_rwlock_tryrdlock, &(struct error){0});
}

bool store_enter_alone(struct store *store, struct error *error)
{
    return enter(store, pthread_rwlock_wrlock, error);
}

void store_leave(struct store *store)
{
    pthread_rwlock_unlock(&store->door);
}

void store_close(struct store *store)
{
    store->closed = true;
    pthread_rwlock_wrlock(&store->door);
    pthread_rwlock_unlock(&store->door);
}

uint64_t store_revision(struct store *store)
{
    pthread_mutex_lock(&store->config_lock);
    uint64_t revision = store->revision;
    pthread_mutex_unlock(&store->config_lock);
    return revision;
}

struct snapshot *store_snapshot(struct store *store, struct error *error)
{
    if (!store_enter(store, error))
        return NULL;
    pthread_mutex_lock(&store->config_lock);
    struct snapshot *snapshot =
        snapshot_create(store->setup, store->revision, store->generation, error);
    pthread_mutex_unlock(&store->config_lock);
    store_leave(store);
    return snapshot;
}
