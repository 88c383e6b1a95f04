#include "rtc/check/conformance/conformance.h"

#include "mirror/lock.h"
#include "rtc/parameters/loading.h"
#include "rtc/service/instance_lock.h"

#include <sys/mman.h>
#include <unistd.h>

static struct finding *begin_finding(struct sheet *sheet, const char *rule)
{
    struct finding *finding = &sheet->findings[sheet->count++];
    *finding = (struct finding){sheet->section, sheet->driver, .rule = rule};
    return finding;
}

bool conformance_try(struct sheet *sheet, const char *name, conformance_rule *rule, void *subject)
{
    struct finding *finding = begin_finding(sheet, name);
    isolation_beat();
    bool holds = rule(subject, &finding->detail);
    finding->outcome = holds                  ? OUTCOME_PASSED
                       : finding->detail.kind ? OUTCOME_FAILED
                                              : OUTCOME_SKIPPED;
    return holds;
}

static bool run_child(void (*work)(const void *trial), const struct trial *trial,
                      struct error *error)
{
    struct sheet *sheet = trial->sheet;
    int first = sheet->count;
    struct error death;
    if (!isolation_run(work, trial, &death, error))
        return false;
    if (!death.kind)
        return true;
    bool within_rule = sheet->count > first && !sheet->findings[sheet->count - 1].outcome;
    struct finding *finding =
        within_rule ? &sheet->findings[sheet->count - 1] : begin_finding(sheet, "survival");
    finding->outcome = OUTCOME_FAILED;
    error_runtime(&finding->detail, "the driver %s", death.text);
    return true;
}

static bool try_mirrors(const struct trial *trial, struct error *error)
{
    struct devices *devices = &trial->setup->devices;
    int locks = 0;
    while (locks < devices->mirror_count &&
           (devices->mirrors[locks].lock = mirror_lock_create(error)) >= 0)
        locks++;
    bool tried = locks == devices->mirror_count && run_child(conformance_mirrors, trial, error) &&
                 run_child(conformance_mirrors_after_crash, trial, error);
    while (locks > 0)
        close(devices->mirrors[--locks].lock);
    return tried;
}

/* The first command steps from the park shape. A service that runs is kept off by the lock. */
static bool check_parked(const struct config *config, struct error *error)
{
    struct instance_lock instance;
    struct error taken;
    bool left = instance_lock_take(&instance, config_text(config, "service.socket"), RING_NO_GROUP,
                                   &taken) &&
                access(instance.journal_path, F_OK) == 0;
    instance_lock_release(&instance);
    return !left || error_runtime(error,
                                  "the last service may have left the mirror driven; run `aortc "
                                  "park %s` before --move",
                                  config_path(config));
}

static bool try_all(struct trial *trial, struct error *error)
{
    if (trial->wishes->mirrors && trial->wishes->move && !check_parked(trial->setup->config, error))
        return false;
    for (; trial->wishes->cameras && trial->device < trial->setup->devices.camera_count;
         trial->device++)
        if (!run_child(conformance_camera, trial, error))
            return false;
    return !trial->wishes->mirrors || try_mirrors(trial, error);
}

static json_t *summarise(const struct sheet *sheet)
{
    static const char *const outcomes[] = {
        [OUTCOME_PASSED] = "passed", [OUTCOME_FAILED] = "failed", [OUTCOME_SKIPPED] = "skipped"};
    json_t *rules = json_array();
    bool ok = true;
    for (const struct finding *each = sheet->findings; each < sheet->findings + sheet->count;
         each++) {
        ok &= each->outcome != OUTCOME_FAILED;
        json_array_append_new(
            rules, json_pack("{so so ss ss so}", "section", json_from_text(each->section), "driver",
                             json_from_text(each->driver), "rule", each->rule, "outcome",
                             outcomes[each->outcome], "detail", json_from_text(each->detail.text)));
    }
    return json_pack("{sbso}", "ok", ok, "rules", rules);
}

static json_t *try_setup(struct setup *setup, const struct rtc_check_drivers *wishes,
                         struct error *error)
{
    struct sheet *sheet =
        mmap(NULL, sizeof *sheet, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sheet == MAP_FAILED) {
        error_no_memory(error);
        return NULL;
    }
    json_t *summary = NULL;
    if (try_all(&(struct trial){sheet, setup, wishes, 0}, error)) {
        json_watch_begin();
        summary = json_watch_finish(summarise(sheet), error);
    }
    munmap(sheet, sizeof *sheet);
    return summary;
}

json_t *rtc_check_drivers(const struct rtc_options *options, const struct rtc_check_drivers *wishes,
                          struct error *error)
{
    struct config *config =
        config_read(options->config_path, options->overrides, options->override_count, error);
    struct setup *setup = config ? setup_begin(config, error) : NULL;
    json_t *summary = setup ? try_setup(setup, wishes, error) : NULL;
    setup_free(setup);
    return summary;
}
