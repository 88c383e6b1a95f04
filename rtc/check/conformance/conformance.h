/* The contract suite: tries a configuration's drivers against the rules of the plugin headers.
 * docs/drivers.md lists them. Drivers run in child processes, so a crash is only a finding. */
#pragma once

#include "rtc/parameters/setup.h"

#define CONTRACT_MOST_RULES 16 /* for one device */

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
    struct finding findings[(MAX_CAMERAS + MAX_MIRRORS) * CONTRACT_MOST_RULES];
    struct mirror_recipe recipes[MAX_MIRRORS]; /* of the mirrors that were left open */
};

struct trial {
    struct sheet *sheet;
    struct setup *setup;
    const struct rtc_contract *wishes;
    int device;
};

/* Returns whether the rule holds. Either way it may leave a detail. */
typedef bool contract_rule(void *subject, struct error *detail);

#define contract_skip(detail, ...) (error_format(detail, ERROR_NONE, __VA_ARGS__), error_failed())
#define contract_pass(detail, ...) (error_format(detail, ERROR_NONE, __VA_ARGS__), !error_failed())

bool contract_try(struct sheet *sheet, const char *name, contract_rule *rule, void *subject);

/* A long rule says that the driver has not hung. */
void contract_beat(void);

/* The rules that cameras and mirrors share. */
bool contract_check_keys(const struct aortc_key *keys, size_t count, struct error *detail);
bool contract_check_allocations(contract_rule *call, void *subject, struct error *detail);
bool contract_check_leaks(contract_rule *reopen, void *subject, struct error *detail);

/* Each is one child's work. The second ends as a crash would, and the third follows it. */
void contract_camera(const struct trial *trial);
void contract_mirrors(const struct trial *trial);
void contract_mirrors_after_crash(const struct trial *trial);
