/* The audit of the cores that the real-time threads would run on. */
#include "rtc/check/audit/parts.h"

#include "base/os/topology.h"

#include <string.h>

#define CPUS "/sys/devices/system/cpu"

struct cores {
    cpu_set_t online, isolated;
    cpu_set_t near;         /* on the GPU's NUMA node; all, where that makes no difference */
    cpu_set_t named;        /* by the configuration, and online */
    int node;               /* the GPU's, or -1 */
    int unpinned;           /* threads */
    struct audit_text plan; /* good cores for every thread: the fix for any bad choice */
};

static struct audit_text format_list(const cpu_set_t *set)
{
    struct audit_text list;
    topology_format_list(list.text, sizeof list.text, set);
    return list;
}

static struct audit_text name_cores(const cpu_set_t *set)
{
    return audit_format("core%s %s", CPU_COUNT(set) == 1 ? "" : "s", format_list(set).text);
}

/* The lowest, and an isolated one if there is any; -1 if there is none. */
static int take_core(const struct cores *cores, cpu_set_t *spare)
{
    cpu_set_t best;
    CPU_AND(&best, spare, &cores->isolated);
    if (!CPU_COUNT(&best))
        best = *spare;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &best)) {
            cpu_set_t siblings = topology_siblings(core);
            *spare = topology_without(spare, &siblings);
            return core;
        }
    return -1;
}

/* A physical core for each thread, near the GPU. Core 0 is left to the system. */
static struct audit_text plan_cores(const struct audit *audit, const struct cores *cores)
{
    cpu_set_t system = topology_siblings(0), spare = topology_without(&cores->near, &system),
              workers = {0};
    int chosen[2] = {0}, first_worker = 2 + audit->subject->spec->cameras.count;
    struct audit_text readers = {""};
    for (int i = 0; i < audit->thread_count; i++) {
        int core = take_core(cores, &spare);
        if (core < 0)
            return audit_format("%suse a machine with more cores: the %d threads need a physical "
                                "core each, and this one can spare %d",
                                i >= first_worker ? "lower compute.threads, or " : "",
                                audit->thread_count, i);
        if (i < 2)
            chosen[i] = core;
        else if (i < first_worker)
            readers = audit_format("%s; in [%s], core = %d", readers.text,
                                   audit->subject->spec->sections.cameras[i - 2], core);
        else
            CPU_SET(core, &workers);
    }
    return audit_format("in [realtime], set ingest_core = %d, output_core = %d%s%s%s", chosen[0],
                        chosen[1], CPU_COUNT(&workers) ? ", worker_cores = " : "",
                        format_list(&workers).text, readers.text);
}

static void find_near(const struct audit *audit, struct cores *cores)
{
    cores->near = cores->online;
    cores->node = -1;
    if (!audit->gpu)
        return;
    cores->node = topology_pci_node(audit->subject->root, audit->gpu->pci_address);
    cpu_set_t local = topology_node_cores(cores->node);
    if (CPU_COUNT(&local))
        CPU_AND(&cores->near, &cores->online, &local);
}

static void check_choice(struct audit *audit, struct cores *cores)
{
    cpu_set_t absent = {0};
    for (int i = 0; i < audit->thread_count; i++) {
        int core = audit->threads[i].core;
        if (core == THREAD_ANY_CORE)
            cores->unpinned++;
        else
            CPU_SET(core, CPU_ISSET(core, &cores->online) ? &cores->named : &absent);
    }
    if (cores->unpinned)
        audit_report(audit, "unpinned",
                     audit_format("no core is named for %d of the %d real-time threads, so each "
                                  "frame waits for a wake-up",
                                  cores->unpinned, audit->thread_count)
                         .text,
                     cores->plan.text);
    if (CPU_COUNT(&absent))
        audit_report(audit, "offline",
                     audit_format("the configuration names %s, but this machine has %s online",
                                  name_cores(&absent).text, name_cores(&cores->online).text)
                         .text,
                     cores->plan.text);
}

static void check_sharing(struct audit *audit, const struct cores *cores)
{
    cpu_set_t crowded = {0};
    for (int i = 0; i < audit->thread_count; i++) {
        int core = audit->threads[i].core;
        if (core == THREAD_ANY_CORE)
            continue;
        cpu_set_t siblings = topology_siblings(core);
        for (int j = 0; j < audit->thread_count; j++)
            if (j != i && CPU_ISSET(audit->threads[j].core, &siblings))
                CPU_SET(core, &crowded);
    }
    if (CPU_COUNT(&crowded))
        audit_report(audit, "siblings",
                     audit_format("real-time threads share a physical core, or its hyperthreads, "
                                  "and slow each other: %s",
                                  name_cores(&crowded).text)
                         .text,
                     cores->plan.text);
}

static void check_node(struct audit *audit, const struct cores *cores)
{
    cpu_set_t far = topology_without(&cores->named, &cores->near);
    if (CPU_COUNT(&far))
        audit_report(
            audit, "numa",
            audit_format(
                "GPU %d is on NUMA node %d with %s, so every frame from %s crosses between nodes",
                audit->gpu_number, cores->node, name_cores(&cores->near).text,
                name_cores(&far).text)
                .text,
            cores->plan.text);
}

static void check_isolation(struct audit *audit, const struct cores *cores)
{
    cpu_set_t exposed = topology_without(&cores->named, &cores->isolated), wanted;
    if (!CPU_COUNT(&exposed))
        return;
    CPU_OR(&wanted, &cores->named, &cores->isolated);
    struct audit_text list = format_list(&wanted);
    struct audit_text boot = audit_format(
        "put \"isolcpus=managed_irq,domain,%s nohz_full=%s rcu_nocbs=%s\" in GRUB_CMDLINE_LINUX in "
        "/etc/default/grub, run `sudo update-grub`, and reboot",
        list.text, list.text, list.text);
    /* Core 0 keeps the time and boots the machine; it cannot be freed of the system's work. */
    audit_report(audit, "isolation",
                 audit_format("other programs may run on %s, for lack of isolation",
                              name_cores(&exposed).text)
                     .text,
                 CPU_ISSET(0, &exposed)
                     ? audit_format("leave core 0 to the system; %s", cores->plan.text).text
                     : boot.text);
}

static void check_governor(struct audit *audit, const struct cores *cores)
{
    const cpu_set_t *used = cores->unpinned ? &cores->online : &cores->named;
    cpu_set_t slow = {0};
    struct audit_text seen = {""};
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, used))
            continue;
        struct audit_text governor =
            audit_read(audit, CPUS "/cpu%d/cpufreq/scaling_governor", core);
        if (*governor.text && strcmp(governor.text, "performance") != 0) {
            CPU_SET(core, &slow);
            seen = governor;
        }
    }
    if (CPU_COUNT(&slow))
        audit_report(audit, "governor",
                     audit_format("the %s governor lowers the clock of %s between frames",
                                  seen.text, name_cores(&slow).text)
                         .text,
                     audit_format("sudo cpupower -c %s frequency-set -g performance",
                                  format_list(&slow).text)
                         .text);
}

void audit_cores(struct audit *audit)
{
    struct cores cores = {.online = topology_parse_list(audit_read(audit, CPUS "/online").text),
                          .isolated =
                              topology_parse_list(audit_read(audit, CPUS "/isolated").text)};
    if (!CPU_COUNT(&cores.online))
        return;
    find_near(audit, &cores);
    cores.plan = plan_cores(audit, &cores);
    check_choice(audit, &cores);
    check_sharing(audit, &cores);
    check_node(audit, &cores);
    check_isolation(audit, &cores);
    check_governor(audit, &cores);
}
