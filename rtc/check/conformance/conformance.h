/* Tries a configuration's drivers against the rules of the plugin headers.
 * docs/how-to/drivers.md lists them. Drivers run in child processes, so a crash is only a finding.
 */
#pragma once

#include "base/os/isolation.h"
#include "rtc/parameters/setup.h"

#define CONFORMANCE_MOST_RULES 16 /* for one device */

enum outcome { OUTCOME_UNFINISHED, OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_SKIPPED };

struct finding {
    const char *section, *driver, *rule; /* from before the fork */
    enum outcome outcome;
    struct error detail;
};

/* Shared with the children. */
struct sheet {
    const char *section, *driver; /* of the device on trial */
    int count;
    struct finding findings[(MAX_CAMERAS + MAX_MIRRORS) * CONFORMANCE_MOST_RULES];
    struct mirror_config mirror_configs[MAX_MIRRORS]; /* of the mirrors that were left open */
};

struct trial {
    struct sheet *sheet;
    struct setup *setup;
    const struct rtc_check_drivers *wishes;
    int device;
};

/* Returns whether the rule holds. Either way it may leave a detail. */
typedef bool conformance_rule(void *subject, struct error *detail);

#define conformance_skip(detail, ...)                                                              \
    (error_format(detail, ERROR_NONE, __VA_ARGS__), error_failed())
#define conformance_pass(detail, ...)                                                              \
    (error_format(detail, ERROR_NONE, __VA_ARGS__), !error_failed())

bool conformance_try(struct sheet *sheet, const char *name, conformance_rule *rule, void *subject);

/* The rules that cameras and mirrors share. */
bool conformance_check_keys(const struct aortc_key *keys, size_t count, struct error *detail);
bool conformance_check_allocations(conformance_rule *call, void *subject, struct error *detail);
bool conformance_check_leaks(conformance_rule *reopen, void *subject, struct error *detail);

/* Each is one child's work on a trial. The second ends as a crash would, and the third follows. */
void conformance_camera(const void *context);
void conformance_mirrors(const void *context);
void conformance_mirrors_after_crash(const void *context);
