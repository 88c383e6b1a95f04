/* An update's way from its values to the loop, and into the store. */
#include "rtc/parameters/store.h"

#include "base/core/log.h"
#include "rtc/parameters/changes.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/offloads.h"
#include "rtc/parameters/sensors.h"
#include "rtc/parameters/source_files.h"
#include "rtc/parameters/spec.h"

#include <string.h>

struct pending {
    struct transaction *transaction;
    const struct update *update; /* without changes for a calibration set */
    struct config_change last;   /* of them */
    struct loop_change *where;
    struct store *store;
    bool wanted[UPDATE_LOCKS], held[UPDATE_LOCKS]; /* those of its changes and of what it read */
};

/* For a change that the loop knows nothing of: the next frame is the first that can have it. */
static struct loop_change next_frame(struct store *store)
{
    struct loop_status status;
    loop_status(store->loop, &status);
    return (struct loop_change){status.generation, ring_count(loop_records(store->loop)),
                                status.last_frame + 1};
}

static unsigned law_news_of(const struct transaction *transaction)
{
    return NEW_MATRIX * transaction_replaces(transaction, PARAMETER_MATRIX) |
           NEW_MODES * transaction_replaces(transaction, PARAMETER_MODES) |
           NEW_INTERACTION * transaction_replaces(transaction, PARAMETER_INTERACTION) |
           NEW_PREDICTION * transaction_replaces(transaction, PARAMETER_PREDICTION);
}

static void add_shapes(struct loop_update *values, const struct transaction *transaction)
{
    values->shapes[LOOP_FLAT] = transaction->next.arrays[PARAMETER_FLAT].values;
    values->reshapes[LOOP_FLAT] = transaction->rejoined[PARAMETER_FLAT];
    /* Where only some mirrors have a park shape, the others' flats are part of it. */
    values->shapes[LOOP_PARK] = transaction->next.arrays[PARAMETER_PARK].values;
    values->reshapes[LOOP_PARK] = transaction->rejoined[PARAMETER_PARK];
    for (int channel = 0; channel < MAX_OFFSETS; channel++) {
        values->shapes[LOOP_OFFSET + channel] =
            transaction->next.arrays[PARAMETER_OFFSET + channel].values;
        values->reshapes[LOOP_OFFSET + channel] =
            transaction_replaces(transaction, PARAMETER_OFFSET + channel);
    }
}

static void take_locks(struct pending *pending, enum update_lock end)
{
    for (enum update_lock lock = 0; lock < end; lock++)
        if (pending->wanted[lock] && !pending->held[lock]) {
            pthread_mutex_lock(&pending->store->locks[lock]);
            pending->held[lock] = true;
        }
}

/* What it has only read is locked just for the switch, so that a gain never waits for a folding. */
static bool confirm_basis(void *context, struct error *error)
{
    struct pending *pending = context;
    take_locks(pending, UPDATE_LOCKS);
    pthread_mutex_lock(&pending->store->config_lock);
    bool holds = changes_check_basis(pending->store->setup->config, pending->update, error);
    pthread_mutex_unlock(&pending->store->config_lock);
    return holds;
}

/* In one generation, so that no frame has one set's matrix and another's reference. It gives the
 * loop only what belongs to the locks that it needs. */
static bool apply_to_loop(struct store *store, struct pending *pending,
                          const bool locks[UPDATE_LOCKS], struct error *error)
{
    const struct transaction *transaction = pending->transaction;
    const struct setup *next = &transaction->next;
    struct loop_settings settings = setup_settings(next->config);
    struct engine_sensor sensor = setup_sensor(next);
    struct law_spec law = laws_spec(next);
    struct offload_spec offload = offloads_spec(next);
    struct disturbance disturbance =
        setup_disturbance(&next->arrays[PARAMETER_DISTURBANCE], &next->geometry);
    unsigned news = law_news_of(transaction);
    law.keeps_matrix |= !(news & NEW_MATRIX); /* the service's, until the change is committed */
    struct loop_update values = {
        .settings = locks[LOCK_SETTINGS] ? &settings : NULL,
        .sensor = locks[LOCK_SENSOR] ? &sensor : NULL,
        .law = locks[LOCK_MATRIX] ? &law : NULL,
        .matrix = next->arrays[PARAMETER_MATRIX].values,
        .news = news,
        .offload =
            news & NEW_INTERACTION || transaction_replaces(transaction, PARAMETER_OFFLOAD_MATRIX)
                ? &offload
                : NULL,
        .disturbance =
            transaction_replaces(transaction, PARAMETER_DISTURBANCE) ? &disturbance : NULL,
        .confirm = confirm_basis,
        .context = pending};
    add_shapes(&values, transaction);
    return loop_update(store->loop, &values, pending->where, error);
}

/* An emptied key comes with its last number, so that a driver which reads only that keeps it. */
static bool tell_driver(struct store *store, struct config_change change, struct error *error)
{
    pthread_mutex_lock(&store->config_lock);
    bool had_value = config_text(store->setup->config, change.name);
    if (!*change.value.text)
        change.value.number = config_number(store->setup->config, change.name);
    pthread_mutex_unlock(&store->config_lock);
    return (!had_value && !*change.value.text) ||
           devices_set(&store->setup->devices, &change, error);
}

/* A driver's key always comes alone. */
static bool put_into_use(struct store *store, struct pending *pending,
                         const bool locks[UPDATE_LOCKS], struct error *error)
{
    if (!locks[LOCK_CAMERA] && memchr(locks, true, UPDATE_LOCKS))
        return apply_to_loop(store, pending, locks, error);
    if (locks[LOCK_CAMERA] && !tell_driver(store, pending->last, error))
        return false;
    *pending->where = next_frame(store);
    return true;
}

static bool blame_update(const struct pending *pending, struct error *error)
{
    return pending->update->count == 1 && error_prefix(error, "%s: ", pending->last.name);
}

static bool complete(struct store *store, struct pending *pending, struct error *error)
{
    pthread_mutex_lock(&store->config_lock);
    bool caught_up = changes_check_basis(store->setup->config, pending->update, error) &&
                     transaction_catch_up(pending->transaction, store->setup, error);
    pthread_mutex_unlock(&store->config_lock);
    return (caught_up || blame_update(pending, error)) &&
           transaction_complete(pending->transaction, error);
}

static void commit(struct store *store, const struct pending *pending)
{
    struct transaction *transaction = pending->transaction;
    bool may_stale = transaction_replaces(transaction, PARAMETER_DARK) ||
                     transaction_needs_lock(transaction, LOCK_CAMERA);
    struct error warnings[MAX_SENSORS];
    int count = 0;
    pthread_mutex_lock(&store->config_lock);
    if (transaction_replaces(transaction, PARAMETER_DISTURBANCE))
        store->player = -1; /* its sequence had that place in the loop */
    transaction_commit(transaction, store->setup,
                       (struct config_stamp){++store->revision, pending->update->by_task});
    if (pending->update->revision)
        *pending->update->revision = store->revision;
    store->generation = GREATER(store->generation, pending->where->generation);
    int sensors = config_device_count(store->setup->config, CONFIG_SENSOR);
    for (int sensor = 0; may_stale && sensor < sensors; sensor++)
        count += source_files_dark_is_stale(store->setup, sensor, &warnings[count]);
    pthread_mutex_unlock(&store->config_lock);
    event_signal(&store->changed);
    for (int i = 0; i < count; i++)
        log_warning("%s", warnings[i].text);
}

static bool check_state(struct store *store, const struct pending *pending, struct error *error)
{
    struct loop_status status;
    loop_status(store->loop, &status);
    const struct transaction *transaction = pending->transaction;
    if (pending->update->count && transaction_replaces(transaction, PARAMETER_BOXES))
        return loop_may_suspend(store->loop, error);
    if (status.state != STATE_CLOSED)
        return true;
    if (transaction_replaces(transaction, PARAMETER_MATRIX) &&
        !config_text(transaction->next.config, "control.matrix"))
        return error_runtime(error, "the closed loop would be left without a control matrix; "
                                    "`aortc ctl open` first");
    return sensors_check_ready(&transaction->next, error);
}

/* The gain and the mode gains have different locks, so that neither waits for the other. A change
 * is therefore checked against what the other may be about to become, too. */
static bool claim_gains(struct store *store, const struct setup *next,
                        const bool locks[UPDATE_LOCKS], struct error *error)
{
    pthread_mutex_lock(&store->config_lock);
    struct gains now = gains_of(store->setup), *claimed = &store->claimed_gains;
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
        raises |= worst.mode_gain > now.mode_gain ||
                  gains_largest_leak(next, now.leak) > gains_largest_leak(store->setup, now.leak);
    }
    raises |= config_integer(next->config, "control.law") !=
              config_integer(store->setup->config, "control.law");
    pthread_mutex_unlock(&store->config_lock);
    return !raises || gains_check(next, worst, error);
}

static bool check_stability(struct store *store, const struct pending *pending,
                            const bool locks[UPDATE_LOCKS], struct error *error)
{
    const struct setup *next = &pending->transaction->next, *earlier = pending->update->restores;
    if (!pending->update->by_task || !(locks[LOCK_MATRIX] || locks[LOCK_SETTINGS]))
        return true;
    pthread_mutex_lock(&store->config_lock);
    struct snapshot *now = snapshot_create(store->setup, 0, 0, error);
    pthread_mutex_unlock(&store->config_lock);
    bool stable = now && (gains_check_change(&now->setup, next, error) ||
                          (earlier && gains_check_change(earlier, next, error)));
    snapshot_release(now);
    return stable;
}

static void release_gains(struct store *store, const bool locks[UPDATE_LOCKS])
{
    pthread_mutex_lock(&store->config_lock);
    if (locks[LOCK_SETTINGS])
        store->claimed_gains.gain = store->claimed_gains.leak = 0;
    if (locks[LOCK_MATRIX])
        store->claimed_gains.mode_gain = 0;
    pthread_mutex_unlock(&store->config_lock);
}

static bool apply_under_locks(struct store *store, struct pending *pending, struct error *error)
{
    const struct config *config = pending->transaction->next.config;
    bool needed[UPDATE_LOCKS];
    enum update_lock end = UPDATE_LOCKS;
    for (enum update_lock lock = 0; lock < UPDATE_LOCKS; lock++) {
        needed[lock] = transaction_needs_lock(pending->transaction, lock) &&
                       !(lock == LOCK_SETTINGS && changes_only_read_gains(config, pending->update));
        pending->wanted[lock] = needed[lock] || changes_read_under(config, pending->update, lock);
        end = needed[LOCK_MATRIX] && needed[lock] ? lock + 1 : end;
    }
    pending->store = store;
    take_locks(pending, end);
    bool applied =
        complete(store, pending, error) &&
        ((check_state(store, pending, error) && check_stability(store, pending, needed, error) &&
          claim_gains(store, &pending->transaction->next, needed, error) &&
          put_into_use(store, pending, needed, error)) ||
         blame_update(pending, error));
    if (applied)
        commit(store, pending);
    release_gains(store, needed);
    for (enum update_lock lock = 0; lock < UPDATE_LOCKS; lock++)
        if (pending->held[lock])
            pthread_mutex_unlock(&store->locks[lock]);
    return applied;
}

static bool apply_with_new_loop(struct store *store, struct pending *pending, struct error *error)
{
    /* Before any large file is read, since a request to park has to wait meanwhile. */
    if (!loop_may_suspend(store->loop, error))
        return blame_update(pending, error);
    if (!complete(store, pending, error))
        return false;
    if (!store->rebuild(store->owner, pending->transaction, error))
        return blame_update(pending, error);
    *pending->where = next_frame(store);
    commit(store, pending);
    return true;
}

static bool apply(struct store *store, struct pending *pending, struct error *error)
{
    bool rebuilds = transaction_moves_boxes(pending->transaction);
    if (!(rebuilds ? store_enter_alone(store, error) : store_enter(store, error)))
        return false;
    bool applied = (rebuilds ? apply_with_new_loop : apply_under_locks)(store, pending, error);
    store_leave(store);
    return applied;
}

static struct transaction *begin(struct store *store, struct error *error)
{
    if (!store_enter(store, error))
        return NULL;
    pthread_mutex_lock(&store->config_lock);
    struct transaction *transaction = transaction_begin(store->setup, error);
    pthread_mutex_unlock(&store->config_lock);
    store_leave(store);
    return transaction;
}

bool store_update(struct store *store, const struct update *update, struct loop_change *where,
                  struct error *error)
{
    struct pending pending = {begin(store, error), update, .where = where};
    bool done = pending.transaction &&
                changes_propose(pending.transaction, update, &pending.last, error) &&
                (!store->check || store->check(pending.transaction->next.config, error) ||
                 blame_update(&pending, error)) &&
                apply(store, &pending, error);
    transaction_free(pending.transaction);
    return done;
}

bool store_use_calibration(struct store *store, struct loop_change *where, struct error *error)
{
    struct pending pending = {begin(store, error), &(struct update){0}, .where = where};
    bool done = pending.transaction && transaction_load_set(pending.transaction, error) &&
                apply(store, &pending, error);
    transaction_free(pending.transaction);
    return done;
}
