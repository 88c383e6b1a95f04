#include "bench/report.h"

#include "base/core/common.h"
#include "bench/laws.h"

#include <math.h>
#include <string.h>

void section_bins(const struct section *section, int *first, int *end)
{
    *first = STATS_BINS - 1;
    *end = STATS_BINS;
    for (int bin = 0; bin < STATS_BINS; bin++) {
        bool used = section->sgemv.time.bins[bin];
        for (int i = 0; i < section->row_count; i++)
            used |= section->rows[i].under[LOAD_NONE].latency.bins[bin] > 0;
        if (used) {
            *first = LESSER(*first, bin);
            *end = bin + 1;
        }
    }
}

double row_speedup(const struct section *section, const struct row *row)
{
    if (row->variant.engine == PLAN_CPU && section->sgemv.time.count)
        return section->sgemv.time.p50_us / row->under[LOAD_NONE].latency.p50_us;
    for (int i = 0; row->variant.engine == PLAN_CUDA && i < section->row_count; i++) {
        const struct row *other = &section->rows[i];
        if (other->variant.engine == PLAN_CUDA_LAUNCH && other->readout == READOUT_WHOLE &&
            other->variant.precision == ENGINE_FP32 && other->variant.law == row->variant.law)
            return other->under[LOAD_NONE].latency.p50_us / row->under[LOAD_NONE].latency.p50_us;
    }
    return NAN;
}

struct label variant_label(struct variant variant)
{
    struct label label;
    char threads[16] = "";
    bool usual = variant.law == LAW_INTEGRATOR;
    if (variant.threads > 1)
        snprintf(threads, sizeof threads, " x%d", variant.threads);
    snprintf(label.text, sizeof label.text, "%s%s%s%s%s", plan_engine_names[variant.engine],
             threads, variant.precision == ENGINE_FP16 ? " fp16" : "", usual ? "" : " ",
             usual ? "" : laws_names[variant.law]);
    return label;
}

struct label row_placement(const struct row *row)
{
    struct label label = {"cores"};
    char *end = strchr(label.text, 0);
    int spinning = 0, priority = row->threads[0].priority;
    for (const struct thread_report *thread = row->threads;
         thread < row->threads + row->thread_count; thread++) {
        end += thread->core == THREAD_ANY_CORE ? sprintf(end, " any")
                                               : sprintf(end, " %d", thread->core);
        spinning += thread->spins;
        priority = LESSER(priority, thread->priority);
    }
    end += sprintf(end, "; %d of %d threads spin; ", spinning, row->thread_count);
    if (priority)
        sprintf(end, "SCHED_FIFO %d", priority);
    else
        sprintf(end, "ordinary priority");
    return label;
}
