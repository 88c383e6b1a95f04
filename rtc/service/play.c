#include "rtc/service/play.h"

#include "base/core/log.h"
#include "rtc/parameters/arrays.h"
#include "rtc/parameters/spec.h"

static const struct parameter_id disturbance_id = {PARAMETER_DISTURBANCE, 0};

static bool has_disturbance(struct service *service)
{
    pthread_mutex_lock(&service->store.config_lock);
    const struct config *config = service->store.setup->config;
    bool has = parameter_path(config, disturbance_id);
    pthread_mutex_unlock(&service->store.config_lock);
    return has;
}

/* These two are under LOCK_SHAPES. */
static bool begin(struct service *service, int connection, const char *path, struct array *steps,
                  struct loop_change *where, struct error *error)
{
    if (has_disturbance(service))
        return error_runtime(error, "a disturbance moves the mirror; run `aortc ctl set "
                                    "mirror.disturbance \"\"` first");
    if (service->store.player >= 0 && service->store.player != connection)
        return error_runtime(error, "another client is playing shapes; wait for it to end");
    pthread_mutex_lock(&service->store.config_lock);
    struct geometry geometry = service->store.setup->geometry;
    pthread_mutex_unlock(&service->store.config_lock);
    if (!arrays_fit(steps, path, disturbance_id, &geometry, error) ||
        !loop_set_disturbance(service->store.loop, setup_disturbance(steps, &geometry), where,
                              error))
        return false;
    service->store.player = connection;
    return true;
}

static bool end(struct service *service, int connection, struct loop_change *where,
                struct error *error)
{
    if (service->store.player != connection)
        return true;
    service->store.player = -1;
    return loop_set_disturbance(service->store.loop, (struct disturbance){0}, where, error);
}

bool play_file(struct service *service, int connection, const char *path, struct loop_change *where,
               struct error *error)
{
    struct array steps = {0};
    *where = (struct loop_change){0};
    if (path && *path != '/')
        return error_input(error, "\"file\" must be an absolute path, or null");
    bool done = (!path || arrays_read(&steps, path, PARAMETER_DISTURBANCE, error)) &&
                store_enter(&service->store, error);
    if (done) {
        pthread_mutex_lock(&service->store.locks[LOCK_SHAPES]);
        done = path ? begin(service, connection, path, &steps, where, error)
                    : end(service, connection, where, error);
        pthread_mutex_unlock(&service->store.locks[LOCK_SHAPES]);
        store_leave(&service->store);
    }
    array_free(&steps);
    return done;
}

void play_end(struct service *service, int connection)
{
    struct error error;
    pthread_mutex_lock(&service->store.locks[LOCK_SHAPES]);
    if (!end(service, connection, NULL, &error))
        log_warning("a client's shapes outlast it: %s", error.text);
    pthread_mutex_unlock(&service->store.locks[LOCK_SHAPES]);
}
