#include "rtc/control/live.h"

#include "base/log.h"

#include <string.h>

/* A change on its way. It owns the array. */
struct update {
    struct config_change change;
    enum array_role role; /* ROLE_OFFSET for any offset; ROLES if it is no array */
    struct array array;
    struct geometry geometry; /* a copy, for use outside the service */
};

static enum array_role role_of(const struct config_change *change)
{
    for (enum array_role role = 0; role < ROLE_OFFSET; role++)
        if (strcmp(roles[role].key, change->name) == 0)
            return role;
    return strcmp(change->key->section, "offset") == 0 ? ROLE_OFFSET : ROLES;
}

static bool propose(struct service *service, const char *name, const char *text, const char *folder,
                    struct update *update, struct error *error)
{
    const struct config *config = service->setup->config;
    const struct config_key *key = config_find(config, name, error);
    if (!key)
        return false;
    char path[PATH_MAX];
    if (key->live && (key->type == CONFIG_ARRAY || key->type == CONFIG_PATH) && *text &&
        *text != '/') {
        if (*folder != '/' || snprintf(path, sizeof path, "%s/%s", folder, text) >= PATH_MAX)
            return error_input(error, "%s: give the file's absolute path", name);
        text = path;
    }
    if (!config_propose(config, name, text, &update->change, error))
        return false;
    update->role = role_of(&update->change);
    update->geometry = service->setup->geometry;
    return true;
}

static bool load_array(struct update *update, struct error *error)
{
    const char *path = update->change.value.text;
    return update->role == ROLES || !*path ||
           (arrays_read(&update->array, path, update->role, error) &&
            arrays_check(&update->array, path, update->role, &update->geometry, error));
}

static void commit(struct service *service, const struct config_change *change)
{
    pthread_mutex_lock(&service->config_lock);
    config_commit(service->setup->config, change);
    pthread_mutex_unlock(&service->config_lock);
}

/* What the loop would be given if the change were made. The configuration keeps its old value. */
static void preview(struct service *service, const struct update *update,
                    struct loop_settings *settings, struct engine_sensor *sensor)
{
    struct config *config = service->setup->config;
    pthread_mutex_lock(&service->config_lock);
    struct config_change old = {.key = update->change.key,
                                .value.number = config_number(config, update->change.name)};
    const char *text = config_text(config, update->change.name);
    snprintf(old.value.text, sizeof old.value.text, "%s", text ? text : "");
    config_commit(config, &update->change);
    if (settings)
        *settings = setup_settings(config);
    if (sensor)
        *sensor = setup_sensor(service->setup);
    config_commit(config, &old);
    pthread_mutex_unlock(&service->config_lock);
}

static bool apply_settings(struct service *service, struct update *update,
                           struct loop_change *where, struct error *error)
{
    struct loop_settings settings;
    preview(service, update, &settings, NULL);
    return loop_set_settings(service->loop, &settings, where, error);
}

static void swap_array(struct setup *setup, struct update *update)
{
    if (update->role == ROLES)
        return;
    struct array other = setup->arrays[update->role];
    setup->arrays[update->role] = update->array;
    update->array = other;
}

/* The loop takes the sensor's parameters all together, so the setup keeps their arrays. */
static bool apply_sensor(struct service *service, struct update *update, struct loop_change *where,
                         struct error *error)
{
    struct engine_sensor sensor;
    swap_array(service->setup, update);
    preview(service, update, NULL, &sensor);
    if (loop_set_sensor(service->loop, &sensor, where, error))
        return true;
    swap_array(service->setup, update);
    return false;
}

static bool apply_matrix(struct service *service, struct update *update, struct loop_change *where,
                         struct error *error)
{
    return loop_set_matrix(service->loop, update->array.values, where, error);
}

/* For a change that the loop knows nothing of: the next frame is the first that can have it. */
static struct loop_change next_frame(struct service *service)
{
    struct loop_status status;
    loop_status(service->loop, &status);
    return (struct loop_change){status.generation, ring_count(loop_records(service->loop)),
                                status.last_frame + 1};
}

static bool apply_offset(struct service *service, struct update *update, struct loop_change *where,
                         struct error *error)
{
    int channel;
    pthread_mutex_lock(&service->config_lock);
    bool placed = config_place_offset(service->setup->config, &update->change, &channel, error);
    pthread_mutex_unlock(&service->config_lock);
    if (placed && channel >= 0)
        return loop_set_shape(service->loop, LOOP_OFFSET + channel, update->array.values, where,
                              error);
    *where = next_frame(service);
    return placed;
}

static bool apply_shape(struct service *service, struct update *update, struct loop_change *where,
                        struct error *error)
{
    if (update->role == ROLE_OFFSET)
        return apply_offset(service, update, where, error);
    if (update->role == ROLE_DISTURBANCE)
        return loop_set_disturbance(
            service->loop, setup_disturbance(&update->array, &update->geometry), where, error);
    if (update->role == ROLE_FLAT && !update->array.values &&
        !service->setup->devices.mirror.driver->has_default_limits)
        return error_input(error, "this mirror cannot do without a flat; name another file");
    enum loop_shape which = update->role == ROLE_FLAT ? LOOP_FLAT : LOOP_PARK;
    return loop_set_shape(service->loop, which, update->array.values, where, error);
}

static bool apply_camera(struct service *service, struct update *update, struct loop_change *where,
                         struct error *error)
{
    if (!devices_set(&service->setup->devices, &update->change, error))
        return false;
    *where = next_frame(service);
    return true;
}

static enum turn turn_of(const struct update *update)
{
    if (update->role == ROLE_OFFSET) /* first, since its key may be getting another name */
        return TURN_SHAPES;
    if (update->change.key->of_driver)
        return TURN_CAMERA;
    if (strcmp(update->change.key->section, "sensor") == 0)
        return TURN_SENSOR;
    return update->role == ROLES         ? TURN_SETTINGS
           : update->role == ROLE_MATRIX ? TURN_MATRIX
                                         : TURN_SHAPES;
}

static bool apply(struct service *service, struct update *update, struct loop_change *where,
                  struct error *error)
{
    static bool (*const appliers[TURNS])(struct service *, struct update *, struct loop_change *,
                                         struct error *) = {[TURN_SETTINGS] = apply_settings,
                                                            [TURN_SENSOR] = apply_sensor,
                                                            [TURN_MATRIX] = apply_matrix,
                                                            [TURN_SHAPES] = apply_shape,
                                                            [TURN_CAMERA] = apply_camera};
    if (!service_enter(error))
        return false;
    enum turn turn = turn_of(update);
    pthread_mutex_lock(&service->turns[turn]);
    bool applied = appliers[turn](service, update, where, error);
    if (applied)
        commit(service, &update->change);
    pthread_mutex_unlock(&service->turns[turn]);
    service_leave();
    return applied;
}

bool live_set(struct service *service, const char *key, const char *text, const char *folder,
              struct loop_change *where, struct error *error)
{
    if (!service_enter(error))
        return false;
    struct update update = {0};
    pthread_mutex_lock(&service->config_lock);
    bool proposed = propose(service, key, text, folder, &update, error);
    pthread_mutex_unlock(&service->config_lock);
    service_leave();
    if (!proposed)
        return false;
    bool done = load_array(&update, error) && apply(service, &update, where, error);
    array_free(&update.array);
    return done || error_prefix(error, "%s: ", update.change.name);
}

bool live_poke(struct service *service, int connection, const float *shape,
               struct loop_change *where, struct error *error)
{
    pthread_mutex_lock(&service->turns[TURN_SHAPES]);
    bool done = loop_set_shape(service->loop, LOOP_POKE, shape, where, error);
    if (done)
        service->poker = shape ? connection : -1;
    pthread_mutex_unlock(&service->turns[TURN_SHAPES]);
    return done;
}

void live_end_poke(struct service *service, int connection)
{
    struct error error;
    pthread_mutex_lock(&service->turns[TURN_SHAPES]);
    if (service->poker == connection) {
        service->poker = -1;
        if (!loop_set_shape(service->loop, LOOP_POKE, NULL, NULL, &error))
            log_warning("a client's poke outlasts it: %s", error.text);
    }
    pthread_mutex_unlock(&service->turns[TURN_SHAPES]);
}
