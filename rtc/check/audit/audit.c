#include "rtc/check/audit/parts.h"
#include "rtc/gpu_users.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct audit_text audit_format(const char *format, ...)
{
    struct audit_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

void audit_report(struct audit *audit, const char *topic, const char *seen, const char *fix)
{
    json_array_append_new(audit->findings,
                          json_pack("{sssoso}", "topic", topic, "seen", json_from_text(seen), "fix",
                                    json_from_text(fix)));
}

struct audit_text audit_read(const struct audit *audit, const char *path_format, ...)
{
    char path[512];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    struct audit_text content = {""};
    FILE *file = fopen(audit_format("%s%s", audit->subject->root, path).text, "re");
    if (!file)
        return content;
    size_t size = fread(content.text, 1, sizeof content.text - 1, file);
    fclose(file);
    if (size && content.text[size - 1] == '\n')
        content.text[size - 1] = '\0';
    return content;
}

long long audit_number(const char *text, long long otherwise)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    return end == text ? otherwise : number;
}

bool audit_capable(const struct audit *audit, int capability)
{
    /* Root in a user namespace has every capability, and none of them counts. */
    struct audit_text users = audit_read(audit, "/proc/self/uid_map");
    if (*users.text && !strstr(users.text, "4294967295"))
        return false;
    struct audit_text status = audit_read(audit, "/proc/self/status");
    const char *line = strstr(status.text, "CapEff:");
    return line && strtoull(line + strlen("CapEff:"), NULL, 16) >> capability & 1;
}

json_t *audit_run(const struct audit_subject *subject)
{
    const struct loop_spec *spec = subject->spec;
    struct audit audit = {
        .subject = subject,
        .gpu_number = engine_pick_gpu(spec->engine.device, subject->gpus, subject->gpu_count),
        .thread_count = 2,
        .threads = {spec->ingest, spec->output},
        .findings = json_array()};
    if (audit.gpu_number < subject->gpu_count)
        audit.gpu = &subject->gpus[audit.gpu_number];
    for (int i = 0; i < spec->cameras.count; i++)
        audit.threads[audit.thread_count++] = spec->cameras.members[i].wish;
    for (int i = 0; !audit.gpu && i < spec->engine.worker_count; i++)
        audit.threads[audit.thread_count++] = spec->engine.workers[i];
    audit_cores(&audit);
    audit_limits(&audit);
    audit_gpu(&audit);
    audit_network(&audit);
    return audit.findings;
}

json_t *audit_host(const struct loop_spec *spec, bool lock_memory, struct audit_streams streams)
{
    struct audit_subject subject = {.spec = spec,
                                    .lock_memory = lock_memory,
                                    .streams = streams,
                                    .root = "",
                                    .nvml = NVML_NAME};
    struct error why_none;
    if (strcmp(spec->engine.name, "cpu") != 0)
        subject.gpu_count = engine_list_gpus(subject.gpus, AUDIT_MAX_GPUS, &why_none);
    struct ifaddrs *interfaces = NULL;
    if (streams.count > 0 && getifaddrs(&interfaces) == 0)
        subject.interfaces = interfaces;
    json_t *findings = audit_run(&subject);
    if (subject.interfaces)
        freeifaddrs(interfaces);
    return findings;
}
