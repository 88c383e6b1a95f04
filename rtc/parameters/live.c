#include "rtc/parameters/live.h"

#include "base/core/log.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/sources.h"
#include "rtc/service/rebuild.h"

#include <string.h>

struct update {
    struct transaction *transaction;
    const struct config_change *change; /* NULL for a calibration set */
    struct loop_change *where;
};

/* For a change that the loop knows nothing of: the next frame is the first that can have it. */
static struct loop_change next_frame(struct service *service)
{
    struct loop_status status;
    loop_status(service->loop, &status);
    return (struct loop_change){status.generation, ring_count(loop_records(service->loop)),
                                status.last_frame + 1};
}

static unsigned law_news_of(const struct transaction *transaction)
{
    return NEW_MATRIX * transaction_replaces(transaction, ROLE_MATRIX) |
           NEW_MODES * transaction_replaces(transaction, ROLE_MODES) |
           NEW_INTERACTION * transaction_replaces(transaction, ROLE_INTERACTION);
}

static void add_shapes(struct loop_update *values, const struct transaction *transaction)
{
    values->shapes[LOOP_FLAT] = transaction->next.arrays[ROLE_FLAT].values;
    values->reshapes[LOOP_FLAT] = transaction->rejoined[ROLE_FLAT];
    /* Where only some mirrors have a park shape, the others' flats are part of it. */
    values->shapes[LOOP_PARK] = transaction->next.arrays[ROLE_PARK].values;
    values->reshapes[LOOP_PARK] = transaction->rejoined[ROLE_PARK];
}

/* In one generation, so that no frame has one set's matrix and another's reference. It gives the
 * loop only what belongs to the turns that it holds. */
static bool apply_to_loop(struct service *service, struct update *update,
                          const bool locks[UPDATE_LOCKS], struct error *error)
{
    const struct transaction *transaction = update->transaction;
    const struct setup *next = &transaction->next;
    struct loop_settings settings = setup_settings(next->config);
    struct engine_sensor sensor = setup_sensor(next);
    struct law_spec law = laws_spec(next);
    struct offload_spec offload = offloads_spec(next);
    struct disturbance disturbance =
        setup_disturbance(&next->arrays[ROLE_DISTURBANCE], &next->geometry);
    unsigned news = law_news_of(transaction);
    law.keeps_matrix |= !(news & NEW_MATRIX); /* the service's, until the change is committed */
    struct loop_update values = {
        .settings = locks[LOCK_SETTINGS] ? &settings : NULL,
        .sensor = locks[LOCK_SENSOR] ? &sensor : NULL,
        .law = locks[LOCK_MATRIX] ? &law : NULL,
        .matrix = next->arrays[ROLE_MATRIX].values,
        .news = news,
        .offload = news & NEW_INTERACTION ? &offload : NULL,
        .disturbance = transaction_replaces(transaction, ROLE_DISTURBANCE) ? &disturbance : NULL};
    add_shapes(&values, transaction);
    return loop_update(service->loop, &values, update->where, error);
}

/* An emptied key comes with its last number, so that a driver which reads only that keeps it. */
static bool tell_driver(struct service *service, struct config_change change, struct error *error)
{
    pthread_mutex_lock(&service->config_lock);
    bool had_value = config_text(service->setup->config, change.name);
    if (!*change.value.text)
        change.value.number = config_number(service->setup->config, change.name);
    pthread_mutex_unlock(&service->config_lock);
    return (!had_value && !*change.value.text) ||
           devices_set(&service->setup->devices, &change, error);
}

/* A driver's key always comes alone. */
static bool put_into_use(struct service *service, struct update *update,
                         const bool locks[UPDATE_LOCKS], struct error *error)
{
    if (!locks[LOCK_CAMERA] && memchr(locks, true, UPDATE_LOCKS))
        return apply_to_loop(service, update, locks, error);
    if (locks[LOCK_CAMERA] && !tell_driver(service, *update->change, error))
        return false;
    *update->where = next_frame(service);
    return true;
}

static bool blame_update(const struct update *update, struct error *error)
{
    return update->change && error_prefix(error, "%s: ", update->change->name);
}

static bool complete(struct service *service, struct update *update, struct error *error)
{
    pthread_mutex_lock(&service->config_lock);
    bool caught_up = transaction_catch_up(update->transaction, service->setup, error);
    pthread_mutex_unlock(&service->config_lock);
    return (caught_up || blame_update(update, error)) &&
           transaction_complete(update->transaction, error);
}

static void commit(struct service *service, struct transaction *transaction)
{
    bool may_stale = transaction_replaces(transaction, ROLE_DARK) ||
                     transaction_needs_lock(transaction, LOCK_CAMERA);
    struct error warnings[MAX_SENSORS];
    int count = 0;
    pthread_mutex_lock(&service->config_lock);
    if (transaction_replaces(transaction, ROLE_DISTURBANCE))
        service->player = -1; /* its sequence had that place in the loop */
    transaction_commit(transaction, service->setup);
    int sensors = config_device_count(service->setup->config, CONFIG_SENSOR);
    for (int sensor = 0; may_stale && sensor < sensors; sensor++)
        count += sources_dark_is_stale(service->setup, sensor, &warnings[count]);
    pthread_mutex_unlock(&service->config_lock);
    for (int i = 0; i < count; i++)
        log_warning("%s", warnings[i].text);
}

static bool check_state(struct service *service, const struct update *update, struct error *error)
{
    struct loop_status status;
    loop_status(service->loop, &status);
    const struct transaction *transaction = update->transaction;
    if (update->change && transaction_replaces(transaction, ROLE_BOXES))
        return loop_may_suspend(service->loop, error);
    if (status.state != STATE_CLOSED)
        return true;
    if (transaction_replaces(transaction, ROLE_MATRIX) &&
        !config_text(transaction->next.config, "control.matrix"))
        return error_runtime(error, "the closed loop would be left without a control matrix; "
                                    "`aortc ctl open` first");
    return sensors_check_ready(&transaction->next, error);
}

/* The gain and the mode gains have different turns, so that neither waits for the other. A change
 * is therefore checked against what the other may be about to become, too. */
static bool claim_gains(struct service *service, const struct setup *next,
                        const bool locks[UPDATE_LOCKS], struct error *error)
{
    pthread_mutex_lock(&service->config_lock);
    struct gains now = gains_of(service->setup), *claimed = &service->claimed_gains;
    struct gains worst = {GREATER(now.gain, claimed->gain), GREATER(now.leak, claimed->leak),
                          GREATER(now.mode_gain, claimed->mode_gain)};
    bool raises = false;
    if (locks[LOCK_SETTINGS]) {
        worst.gain = claimed->gain = config_number(next->config, "control.gain");
        worst.leak = claimed->leak = config_number(next->config, "control.leak");
        raises = worst.gain > now.gain || worst.leak > now.leak;
    }
    if (locks[LOCK_MATRIX]) {
        worst.mode_gain = claimed->mode_gain = gains_largest_of_modes(next);
        raises |= worst.mode_gain > now.mode_gain;
    }
    pthread_mutex_unlock(&service->config_lock);
    return !raises || gains_check(next, worst, error);
}

static void release_gains(struct service *service, const bool locks[UPDATE_LOCKS])
{
    pthread_mutex_lock(&service->config_lock);
    if (locks[LOCK_SETTINGS])
        service->claimed_gains.gain = service->claimed_gains.leak = 0;
    if (locks[LOCK_MATRIX])
        service->claimed_gains.mode_gain = 0;
    pthread_mutex_unlock(&service->config_lock);
}

static bool apply_under_locks(struct service *service, struct update *update, struct error *error)
{
    bool needed[UPDATE_LOCKS];
    for (enum update_lock lock = 0; lock < UPDATE_LOCKS; lock++)
        if ((needed[lock] = transaction_needs_lock(update->transaction, lock)))
            pthread_mutex_lock(&service->locks[lock]);
    bool applied = complete(service, update, error) &&
                   ((check_state(service, update, error) &&
                     claim_gains(service, &update->transaction->next, needed, error) &&
                     put_into_use(service, update, needed, error)) ||
                    blame_update(update, error));
    if (applied)
        commit(service, update->transaction);
    release_gains(service, needed);
    for (enum update_lock lock = 0; lock < UPDATE_LOCKS; lock++)
        if (needed[lock])
            pthread_mutex_unlock(&service->locks[lock]);
    return applied;
}

static bool apply_with_new_loop(struct service *service, struct update *update, struct error *error)
{
    /* Before any large file is read, since a request to park has to wait meanwhile. */
    if (!loop_may_suspend(service->loop, error))
        return blame_update(update, error);
    if (!complete(service, update, error))
        return false;
    if (!rebuild_loop(service, update->transaction, error))
        return blame_update(update, error);
    commit(service, update->transaction);
    *update->where = next_frame(service);
    return true;
}

static bool apply(struct service *service, struct update *update, struct error *error)
{
    bool rebuilds = transaction_moves_boxes(update->transaction);
    if (!(rebuilds ? service_enter_alone(error) : service_enter(error)))
        return false;
    bool applied = (rebuilds ? apply_with_new_loop : apply_under_locks)(service, update, error);
    service_leave();
    return applied;
}

/* Its channel is chosen in its turn, in the service's own configuration. */
static bool place_offset(struct service *service, struct config_change *change, struct array *shape,
                         struct loop_change *where, struct error *error)
{
    struct setup *setup = service->setup;
    int channel;
    pthread_mutex_lock(&service->config_lock);
    bool placed = config_place_offset(setup->config, change, &channel, error);
    pthread_mutex_unlock(&service->config_lock);
    *where = next_frame(service);
    if (!placed || channel < 0)
        return placed;
    if (!loop_set_shape(service->loop, LOOP_OFFSET + channel, shape->values, where, error))
        return false;
    pthread_mutex_lock(&service->config_lock);
    config_commit(setup->config, change);
    array_free(&setup->arrays[ROLE_OFFSET + channel]);
    setup->arrays[ROLE_OFFSET + channel] = *shape;
    pthread_mutex_unlock(&service->config_lock);
    *shape = (struct array){0};
    return true;
}

static bool set_offset(struct service *service, struct config_change *change,
                       const struct geometry *geometry, struct loop_change *where,
                       struct error *error)
{
    const char *path = change->value.text;
    struct array shape = {0};
    bool done =
        (!*path || (arrays_read(&shape, path, ROLE_OFFSET, error) &&
                    arrays_check(&shape, path, (struct slot){ROLE_OFFSET, 0}, geometry, error))) &&
        service_enter(error);
    if (done) {
        pthread_mutex_lock(&service->locks[LOCK_SHAPES]);
        done = place_offset(service, change, &shape, where, error);
        pthread_mutex_unlock(&service->locks[LOCK_SHAPES]);
        service_leave();
    }
    array_free(&shape);
    return done || error_prefix(error, "%s: ", change->name);
}

static struct transaction *begin(struct service *service, struct error *error)
{
    if (!service_enter(error))
        return NULL;
    pthread_mutex_lock(&service->config_lock);
    struct transaction *transaction = transaction_begin(service->setup, error);
    pthread_mutex_unlock(&service->config_lock);
    service_leave();
    return transaction;
}

static bool propose(const struct config *config, const char *name, const char *text,
                    struct client_folders folders, struct config_change *change,
                    struct error *error)
{
    const struct config_key *key = config_find(config, name, error);
    if (!key)
        return false;
    char path[PATH_MAX];
    if (key->live && (key->type == CONFIG_ARRAY || key->type == CONFIG_PATH) && *text &&
        *text != '/') {
        bool at_home = strncmp(text, "~/", 2) == 0;
        const char *folder = at_home ? folders.home : folders.working;
        if (*folder != '/' ||
            snprintf(path, sizeof path, "%s/%s", folder, at_home ? text + 2 : text) >= PATH_MAX)
            return error_input(error, "%s: give the file's absolute path", name);
        text = path;
    }
    return config_propose(config, name, text, change, error);
}

bool live_set(struct service *service, const char *key, const char *text,
              struct client_folders folders, struct loop_change *where, struct error *error)
{
    struct transaction *transaction = begin(service, error);
    struct config_change change;
    bool done =
        transaction && propose(transaction->next.config, key, text, folders, &change, error);
    if (done && strcmp(change.key->section, "offset") == 0)
        done = set_offset(service, &change, &transaction->next.geometry, where, error);
    else if (done)
        done = transaction_set(transaction, &change, error) &&
               apply(service, &(struct update){transaction, &change, where}, error);
    transaction_free(transaction);
    return done;
}

bool live_use_calibration(struct service *service, struct loop_change *where, struct error *error)
{
    struct transaction *transaction = begin(service, error);
    bool done = transaction && transaction_load_set(transaction, error) &&
                apply(service, &(struct update){transaction, NULL, where}, error);
    transaction_free(transaction);
    return done;
}

bool live_poke(struct service *service, int connection, const float *shape,
               struct loop_change *where, struct error *error)
{
    pthread_mutex_lock(&service->locks[LOCK_SHAPES]);
    bool done = loop_set_shape(service->loop, LOOP_POKE, shape, where, error);
    if (done)
        service->poker = shape ? connection : -1;
    if (done && shape)
        memcpy(service->poke, shape, service->setup->geometry.actuators * sizeof *shape);
    pthread_mutex_unlock(&service->locks[LOCK_SHAPES]);
    return done;
}

void live_end_poke(struct service *service, int connection)
{
    struct error error;
    pthread_mutex_lock(&service->locks[LOCK_SHAPES]);
    if (service->poker == connection) {
        service->poker = -1;
        if (!loop_set_shape(service->loop, LOOP_POKE, NULL, NULL, &error))
            log_warning("a client's poke outlasts it: %s", error.text);
    }
    pthread_mutex_unlock(&service->locks[LOCK_SHAPES]);
}
