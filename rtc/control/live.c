#include "rtc/control/live.h"

#include "base/log.h"

#include <string.h>

/* A change on its way. It owns the array. */
struct update {
    struct config_change change;
    char name[256];       /* of the key */
    enum array_role role; /* or ROLES */
    struct array array;
    struct geometry geometry; /* a copy, for use outside the service */
};

static bool propose(struct service *service, const char *name, const char *text, const char *folder,
                    struct update *update, struct error *error)
{
    const struct config *config = service->setup->config;
    const struct config_key *key = config_find(config, name, error);
    if (!key)
        return false;
    snprintf(update->name, sizeof update->name, "%s.%s", key->section, key->name);
    char path[PATH_MAX];
    if (key->live && (key->type == CONFIG_ARRAY || key->type == CONFIG_PATH) && *text &&
        *text != '/') {
        if (*folder != '/' || snprintf(path, sizeof path, "%s/%s", folder, text) >= PATH_MAX)
            return error_input(error, "%s: give the file's absolute path", update->name);
        text = path;
    }
    for (update->role = 0; update->role < ROLES; update->role++)
        if (strcmp(roles[update->role].key, update->name) == 0)
            break;
    update->geometry = service->setup->geometry;
    return config_propose(config, name, text, &update->change, error);
}

static bool load_array(struct update *update, struct error *error)
{
    const char *path = update->change.value.text;
    return update->role == ROLES || !*path ||
           (arrays_read(&update->array, path, error) &&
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
    struct config_change old = {update->change.key,
                                {.number = config_number(config, update->name)}};
    const char *text = config_text(config, update->name);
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

static bool apply_shape(struct service *service, struct update *update, struct loop_change *where,
                        struct error *error)
{
    if (update->role == ROLE_FLAT && !update->array.values &&
        !service->setup->devices.mirror.driver->has_default_limits)
        return error_input(error, "this mirror cannot do without a flat; name another file");
    enum loop_shape which = update->role == ROLE_FLAT   ? LOOP_FLAT
                            : update->role == ROLE_PARK ? LOOP_PARK
                                                        : LOOP_OFFSET;
    return loop_set_shape(service->loop, which, update->array.values, where, error);
}

/* The loop knows nothing of it, so the next frame is the first that can have the change. */
static bool apply_camera(struct service *service, struct update *update, struct loop_change *where,
                         struct error *error)
{
    if (!devices_set(&service->setup->devices, &update->change, error))
        return false;
    struct loop_status status;
    loop_status(service->loop, &status);
    *where = (struct loop_change){status.generation, ring_count(loop_records(service->loop)),
                                  status.last_frame + 1};
    return true;
}

static bool is_drivers(const struct config_key *key)
{
    for (size_t i = 0; i < config_key_count; i++)
        if (!strcmp(config_keys[i].section, key->section) &&
            !strcmp(config_keys[i].name, key->name))
            return false;
    return true;
}

static enum turn turn_of(const struct update *update)
{
    if (is_drivers(update->change.key))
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
    return done || error_prefix(error, "%s: ", update.name);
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
