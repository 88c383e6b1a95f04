#include "rtc/service/rebuild.h"

#include "base/core/log.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/source_files.h"
#include "rtc/parameters/sources.h"
#include "rtc/service/history.h"

static bool build(struct service *service, const struct setup *setup, struct error *error)
{
    struct loop_spec spec = service_loop_spec(service, setup);
    return loop_resume(service->store.loop, &spec, error);
}

/* It may have been in the old engine alone. */
static void read_matrix_again(struct setup *setup)
{
    struct parameter_id id = {PARAMETER_MATRIX, 0};
    struct array *matrix = setup_array(setup, id);
    struct error error;
    setup->running = true;
    if (!parameter_path(setup->config, id) || matrix->values ||
        source_files_read_again(setup, id, matrix, &error))
        return;
    log_warning("going on without %s", error.text);
    sources_name_file(setup->config, id, "");
}

static bool go_back(struct service *service, struct error *error)
{
    struct error second;
    read_matrix_again(service->store.setup);
    bool restored = build(service, service->store.setup, &second);
    setup_free_consumed(service->store.setup);
    if (restored) {
        error_format_prefix(error, "the old boxes stay in use: ");
        return true;
    }
    error_format_prefix(error,
                        "the service ends, as the old boxes failed too (%.300s): ", second.text);
    service_give_up(error);
    return false;
}

static void log_outcome(const struct service *service, const struct transaction *transaction)
{
    const struct config *old = service->store.setup->config, *next = transaction->next.config;
    log_info("new boxes, with %d slopes", transaction->next.geometry.slopes);
    FOR_EACH_PARAMETER (id, next) {
        struct config_name key = parameter_key(next, id);
        if (id.kind != PARAMETER_BOXES && transaction->replaced[id.kind][id.device] &&
            config_text(old, key.text) && !config_text(next, key.text))
            log_warning("%s was for the old boxes, and is no longer in use", key.text);
    }
}

bool rebuild_loop(void *owner, const struct transaction *transaction, struct error *error)
{
    struct service *service = owner;
    if (!loop_suspend(service->store.loop, error))
        return false;
    service->store.player = -1; /* its sequence ends with the old loop */
    history_stop();             /* its last look is at the old rings */
    bool built = build(service, &transaction->next, error);
    if (!built && !go_back(service, error))
        return false;
    history_start(service);
    service_lock_memory(service);
    if (built)
        log_outcome(service, transaction);
    return built;
}
