/* The report for a terminal, 100 columns wide. */
#include "bench/report.h"

#include "base/core/common.h"
#include "bench/neighbour.h"
#include "bench/outside.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

#define NAME_WIDTH 22
#define HISTOGRAM_COLUMNS 64
#define MB 1e6

void report_print_number(FILE *file, int width, int decimals, double number)
{
    if (isnan(number))
        fprintf(file, " %*s", width, "-");
    else
        fprintf(file, " %*.*f", width, decimals, number);
}

static void print_time(FILE *file, double time_us)
{
    report_print_number(file, 7, time_us < 1000 ? 1 : 0, time_us);
}

/* The readout is cut short where a long label leaves it too little room. */
static void print_name(FILE *file, const struct row *row)
{
    struct label label = variant_label(row->variant);
    int room = GREATER(NAME_WIDTH - 1 - (int)strlen(label.text), 1);
    fprintf(file, "  %s %-*.*s", label.text, room, room, readout_names[row->readout]);
}

void report_print_stats(FILE *file, const struct stats *stats)
{
    double resolved = stats_resolved_percentile(stats);
    print_time(file, stats->p50_us);
    print_time(file, resolved >= 99 ? stats->p99_us : NAN);
    print_time(file, resolved >= 99.9 ? stats->p999_us : NAN);
    print_time(file, resolved >= 99.99 ? stats->p9999_us : NAN);
    print_time(file, stats->max_us);
}

static void print_latencies(FILE *file, const struct section *section)
{
    fprintf(file, "  %-*s %5s %6s %7s %7s %7s %7s %7s %6s %7s %7s\n", NAME_WIDTH, "Latency, us",
            "Hz", "frames", "p50", "p99", "p99.9", "p99.99", "max", "missed", "error", "speedup");
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        print_name(file, row);
        fprintf(file, " %5g %6zu", row->schedule.rate_hz, row->schedule.frames);
        report_print_stats(file, &row->under[LOAD_NONE].latency);
        fprintf(file, " %6zu %7.1e", row->under[LOAD_NONE].missed,
                row->under[LOAD_NONE].verdict.error);
        report_print_number(file, 7, 2, row_speedup(section, row));
        fputc('\n', file);
    }
    const struct stats *strip = &section->gpu.strip;
    if (strip->count) {
        fprintf(file, "  %-*s %5s %6zu", NAME_WIDTH, "floor: the last strip", "", strip->count);
        report_print_stats(file, strip);
        fputc('\n', file);
    }
    const struct sgemv *sgemv = &section->sgemv;
    if (!sgemv->time.count)
        return;
    fprintf(file, "  %-*s %5g %6zu", NAME_WIDTH, "bare sgemv", sgemv->rate_hz, sgemv->time.count);
    report_print_stats(file, &sgemv->time);
    fprintf(file, "  %s\n", sgemv->layout);
}

static void print_tail(FILE *file, const struct stats *stats)
{
    print_time(file, stats_resolved_percentile(stats) >= 99 ? stats->p99_us : NAN);
    print_time(file, stats->max_us);
}

/* Of a table that sets each row under a load beside itself without. */
static void print_comparison_heading(FILE *file, const char *title, const char *first_extra,
                                     const char *second_extra)
{
    fprintf(file, "\n  %-*s %22s %22s\n", NAME_WIDTH, "", "------ without -------",
            "------- with ---------");
    fprintf(file, "  %-*s %6s %7s %7s %6s %7s %7s %7s %7s %7s\n", NAME_WIDTH, title, "missed",
            "p99", "max", "missed", "p99", "max", "p99 x", first_extra, second_extra);
}

static void print_comparison(FILE *file, const struct row *row, enum load load)
{
    const struct outcome *loaded = &row->under[load];
    print_name(file, row);
    fprintf(file, " %6zu", row->under[LOAD_NONE].missed);
    print_tail(file, &row->under[LOAD_NONE].latency);
    fprintf(file, " %6zu", loaded->missed);
    print_tail(file, &loaded->latency);
    report_print_number(file, 7, 2, row_p99_ratio(row, load));
}

static void print_swaps(FILE *file, const struct section *section)
{
    print_comparison_heading(file, "Matrix swaps, us", "swaps", "error");
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        print_comparison(file, row, LOAD_SWAPS);
        fprintf(file, " %7zu %7.1e\n", row->swaps, row->under[LOAD_SWAPS].verdict.error);
    }
}

static void print_solves(FILE *file, const struct section *section)
{
    print_comparison_heading(file, "Beside the solver, us", "LS, s", "MV, s");
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        print_comparison(file, row, LOAD_SOLVES);
        fprintf(file, " %7.3f %7.3f\n", row->solved.least_squares_s,
                row->solved.minimum_variance_s);
    }
}

static void print_clients(FILE *file, const struct section *section)
{
    print_comparison_heading(file, "Watched, us", "page/s", "unread");
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        print_comparison(file, row, LOAD_CLIENTS);
        fprintf(file, " %7.1f %7.0f\n", row->clients.updates_hz, row->clients.unread);
    }
}

static void print_neighbour_times(FILE *file, const struct stats *times)
{
    fprintf(file, " %7zu", times->count);
    print_time(file, times->p50_us);
    print_tail(file, times);
    fputc('\n', file);
}

static void print_sharing(FILE *file, const struct section *section, const struct stats *alone)
{
    fprintf(file, "\n  %-*s %38s %31s\n", NAME_WIDTH, "", "-------------- the loop --------------",
            "-------- the neighbour --------");
    fprintf(file, "  %-*s %6s %7s %7s %7s %7s %7s %7s %7s %7s\n", NAME_WIDTH, "A shared GPU, us",
            "missed", "p50", "p99", "max", "error", "kernels", "p50", "p99", "max");
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        const struct outcome *sharing = &row->under[LOAD_NEIGHBOUR];
        print_name(file, row);
        fprintf(file, " %6zu", sharing->missed);
        print_time(file, sharing->latency.p50_us);
        print_tail(file, &sharing->latency);
        fprintf(file, " %7.1e", sharing->verdict.error);
        print_neighbour_times(file, &row->neighbour);
    }
    fprintf(file, "  %-*s %38s", NAME_WIDTH, "no loop", "");
    print_neighbour_times(file, alone);
}

static void print_stages(FILE *file, const struct section *section)
{
    fprintf(file, "\n  %-*s %7s %7s %7s %8s   %-3s %7s %7s %7s %7s\n", NAME_WIDTH, "Stages, us",
            "ingest", "engine", "law", "max Hz", "MB:", "matrix", "GPU", "host", "growth");
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        print_name(file, row);
        print_time(file, row->ingest_us);
        print_time(file, row->product_us - row->ingest_us);
        print_time(file, row->command_us - row->product_us);
        report_print_number(file, 8, 0, row->max_rate_hz);
        report_print_number(file, 13, 1, row->matrix_bytes / MB);
        report_print_number(file, 7, 1, row->device_bytes ? row->device_bytes / MB : NAN);
        report_print_number(file, 7, 1, row->host_peak_bytes / MB);
        report_print_number(file, 7, 2, row->host_growth_bytes / MB);
        fputc('\n', file);
    }
}

/* One character for each `step` bins, so that all rows can be compared at a glance. */
static void print_histogram(FILE *file, const struct stats *stats, int first, int end, int step)
{
    fputs(" |", file);
    for (int bin = first; bin < end; bin += step) {
        double count = 0;
        for (int i = bin; i < LESSER(bin + step, STATS_BINS); i++)
            count += stats->bins[i];
        double share = count / stats->count;
        fputc(" .:+*#"[(share > 0) + (share >= 0.001) + (share >= 0.01) + (share >= 0.1) +
                       (share >= 0.4)],
              file);
    }
    fputs("|\n", file);
}

/* All rows share one logarithmic axis, with a label at the start of every eighth column. */
static void print_histograms(FILE *file, const struct section *section)
{
    int first, end;
    section_bins(section, &first, &end);
    int step = DIVIDE_UP(end - first, HISTOGRAM_COLUMNS);
    fprintf(file, "\n  %-*s  ", NAME_WIDTH, "Histogram, us");
    for (int bin = first; bin < end; bin += 8 * step) {
        double time_us = stats_bin_us(bin);
        fprintf(file, "%-*.*f", bin + 8 * step < end ? 8 : 0, time_us < 100 ? 1 : 0, time_us);
    }
    fputc('\n', file);
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++) {
        print_name(file, row);
        print_histogram(file, &row->under[LOAD_NONE].latency, first, end, step);
    }
    if (!section->sgemv.time.count)
        return;
    fprintf(file, "  %-*s", NAME_WIDTH, "bare sgemv");
    print_histogram(file, &section->sgemv.time, first, end, step);
}

static void print_floors(FILE *file, const struct plan *plan, const struct section *section)
{
    const struct gpu_floors *gpu = &section->gpu;
    fputc('\n', file);
    if (plan_gpu(plan))
        fprintf(file,
                "  GPU floors, us: doorbell %.1f; moving a frame %.1f, the last strip %.1f; "
                "matrix %.1f at %.0f GB/s\n",
                gpu->doorbell.p50_us, gpu->frame.p50_us, gpu->strip.p50_us,
                floor_us(section->matrix_bytes, gpu->gb_per_s), gpu->gb_per_s);
    for (int i = 0; picks_has(&plan->engines, PLAN_CPU) && i < plan->threads.count; i++)
        if (!isnan(section->cpu_gb_per_s[i]))
            fprintf(file, "  CPU floor, us: matrix %.1f at %.1f GB/s on %d thread%s\n",
                    floor_us(section->matrix_bytes, section->cpu_gb_per_s[i]),
                    section->cpu_gb_per_s[i], plan->threads.items[i],
                    plan->threads.items[i] > 1 ? "s" : "");
}

static void print_section(FILE *file, const struct report *report, const struct section *section)
{
    const struct plan *plan = report->plan;
    fprintf(file, "\n%s: %d x %d pixels, %d slopes x %d actuators%s\n\n", section->title,
            section->width, section->height, section->slopes, section->actuators,
            plan->shuffle ? ", boxes shuffled" : "");
    print_latencies(file, section);
    if (plan->loads[LOAD_SWAPS])
        print_swaps(file, section);
    if (plan->loads[LOAD_SOLVES])
        print_solves(file, section);
    if (plan->loads[LOAD_CLIENTS])
        print_clients(file, section);
    if (plan->loads[LOAD_NEIGHBOUR])
        print_sharing(file, section, &report->neighbour_alone);
    print_stages(file, section);
    outside_print(section, file);
    if (plan->quick)
        return;
    print_histograms(file, section);
    print_floors(file, plan, section);
}

void report_print_machine(FILE *file, const struct machine *machine)
{
    fprintf(file, "aortc " AORTC_VERSION " on %s, %d cores, %.0f GB, %s%s\n", machine->cpu,
            machine->cores, machine->memory_bytes / 1e9, machine->kernel,
            machine->is_virtual ? ", virtual" : "");
}

static void print_machine(FILE *file, const struct report *report)
{
    report_print_machine(file, &report->machine);
    const struct section *section = &report->sections[0];
    for (int i = 0; i < section->row_count; i += report->plan->readouts.count) {
        const struct row *row = &section->rows[i];
        if (row->variant.precision == section->rows[0].variant.precision &&
            row->variant.law == section->rows[0].variant.law)
            fprintf(file, "  %-12s %s; %s\n", plan_engine_names[row->variant.engine], row->device,
                    row_placement(row).text);
    }
    if (section->sgemv.time.count)
        fprintf(file, "  %-12s OpenBLAS, %s kernel, 1 thread\n", "sgemv", openblas_get_corename());
    const struct stats *jitter = &report->jitter;
    if (jitter->count)
        fprintf(file, "  %-12s p50 %.2f, p99 %.1f, p99.9 %.1f, p99.99 %.1f, max %.1f us\n",
                "host jitter", jitter->p50_us, jitter->p99_us, jitter->p999_us, jitter->p9999_us,
                jitter->max_us);
}

void report_text(const struct report *report, FILE *file)
{
    print_machine(file, report);
    for (int i = 0; i < report->section_count; i++)
        print_section(file, report, &report->sections[i]);
    fprintf(
        file,
        "\nLatency: from the last pixel's due time to the mirror driver, after 0.1 s or more "
        "of warm-up.\n"
        "Streamed: %d strips (one a row at most) in %.0f%% of the period. A percentile is - for "
        "too few frames.\n"
        "Speedup: the p50 of whole-frame cuda-launch (for cuda) or of sgemv (for cpu), over "
        "the row's.\n"
        "Stages: medians; law includes the guard. Max Hz: whole frames, each sent once the "
        "last is answered.\n",
        report->plan->strips, 100 * report->plan->readout_share);
    if (report->plan->max_kernel_ms && picks_has(&report->plan->engines, PLAN_CUDA))
        fprintf(file, "The cuda engine's kernel leaves the GPU every %g ms.\n",
                report->plan->max_kernel_ms);
    if (report->plan->loads[LOAD_NEIGHBOUR])
        fprintf(file,
                "Neighbour: a process that fills the GPU for %d us every %d ms; from launch to "
                "completion.\n",
                NEIGHBOUR_BUSY_US, NEIGHBOUR_PERIOD_MS);
    if (!report->plan->quick)
        fputs("Histogram, share of frames:  . under 0.1%   : under 1%   + under 10%   "
              "* under 40%   # more\n",
              file);
}
