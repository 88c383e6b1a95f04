/* What the parts of the audit share. */
#pragma once

#include "rtc/check/audit/audit.h"

struct audit {
    const struct audit_subject *subject;
    const struct gpu_info *gpu; /* the one that the engine would take, or NULL */
    int gpu_number;
    int thread_count;
    struct thread_wish
        threads[2 + MAX_CAMERAS + ENGINE_MAX_WORKERS]; /* ingest, output, readers, workers */
    json_t *findings;
};

/* Returned by value, so that one can be an argument: `audit_read(...).text`. */
struct audit_text {
    char text[2048];
};

#define AUDIT_PRINTF(format_place) __attribute__((format(printf, format_place, (format_place) + 1)))

struct audit_text audit_format(const char *format, ...) AUDIT_PRINTF(1);
void audit_report(struct audit *audit, const char *topic, const char *seen, const char *fix);

/* The start of a file, without its last newline. Empty if it is not there: what this kernel does
 * not show gives no finding. */
struct audit_text audit_read(const struct audit *audit, const char *path_format, ...)
    AUDIT_PRINTF(2);

/* The number that a text begins with, or `otherwise`. */
long long audit_number(const char *text, long long otherwise);

/* Whether this process holds a capability, such as CAP_SYS_NICE, over the machine itself. */
bool audit_capable(const struct audit *audit, int capability);

void audit_cores(struct audit *audit);
void audit_limits(struct audit *audit);
void audit_gpu(struct audit *audit);
void audit_network(struct audit *audit);
