/* The report as JSON, and its `results` as CSV. docs/how-to/benchmark.md has the fields. */
#include "bench/report.h"

#include "bench/outside.h"

#include "base/core/common.h"
#include "base/core/json.h"
#include "bench/laws.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

static void put(json_t *object, const char *name, double number)
{
    json_object_set_new(object, name, json_from_number(number));
}

static void put_count(json_t *object, const char *name, double count)
{
    json_object_set_new(object, name, isnan(count) ? json_null() : json_integer(llround(count)));
}

/* To the nanosecond: a float's further digits are noise. */
static void put_time(json_t *object, const char *name, double time_us)
{
    put(object, name, round(time_us * 1e3) / 1e3);
}

json_t *report_with_stats(json_t *object, const struct stats *stats)
{
    put_time(object, "p50_us", stats->p50_us);
    put_time(object, "p99_us", stats->p99_us);
    put_time(object, "p999_us", stats->p999_us);
    put_time(object, "p9999_us", stats->p9999_us);
    put_time(object, "max_us", stats->max_us);
    put(object, "resolved_percentile", stats_resolved_percentile(stats));
    return object;
}

json_t *report_with_outcome(json_t *object, const struct outcome *outcome)
{
    put_count(object, "missed", (double)outcome->missed);
    report_with_stats(object, &outcome->latency);
    put(object, "error", outcome->verdict.error);
    put_count(object, "frames_checked", outcome->checked);
    return object;
}

static json_t *describe_load(const struct row *row, enum load load)
{
    json_t *object = report_with_outcome(json_object(), &row->under[load]);
    put(object, "p99_ratio", row_p99_ratio(row, load));
    return object;
}

static json_t *describe_neighbour(const struct stats *times)
{
    return report_with_stats(json_pack("{si}", "kernels", (int)times->count), times);
}

/* Takes `part` over. A row stays flat, for the CSV. */
static void put_prefixed(json_t *object, const char *prefix, json_t *part)
{
    const char *name;
    json_t *value;
    json_object_foreach (part, name, value) {
        char whole_name[64];
        snprintf(whole_name, sizeof whole_name, "%s_%s", prefix, name);
        json_object_set(object, whole_name, value);
    }
    json_decref(part);
}

static json_t *with_loads(json_t *object, const struct plan *plan, const struct row *row)
{
    if (plan->loads[LOAD_SWAPS]) {
        put_count(object, "swaps", (double)row->swaps);
        put_prefixed(object, "swap", describe_load(row, LOAD_SWAPS));
    }
    if (plan->loads[LOAD_CLIENTS]) {
        put_prefixed(object, "watched", describe_load(row, LOAD_CLIENTS));
        put(object, "dashboard_updates_hz", round(row->clients.updates_hz * 10) / 10);
        put_count(object, "frames_recorded", row->clients.recorded);
        put_count(object, "frames_unread", row->clients.unread);
    }
    if (plan->loads[LOAD_SOLVES]) {
        put_prefixed(object, "solving", describe_load(row, LOAD_SOLVES));
        put(object, "least_squares_s", row->solved.least_squares_s);
        put(object, "minimum_variance_s", row->solved.minimum_variance_s);
    }
    if (plan->loads[LOAD_NEIGHBOUR]) {
        put_prefixed(object, "shared", describe_load(row, LOAD_NEIGHBOUR));
        put_prefixed(object, "neighbour", describe_neighbour(&row->neighbour));
    }
    return object;
}

static json_t *describe_row(const struct section *section, const struct row *row)
{
    json_t *object = json_pack(
        "{ss ss ss ss ss si sf si si si}", "size", section->name, "sensor", section->sensor,
        "engine", plan_engine_names[row->variant.engine], "readout", readout_names[row->readout],
        "precision", precision_names[row->variant.precision], "threads", row->variant.threads,
        "rate_hz", row->schedule.rate_hz, "strips", row->schedule.strips, "warm_up_frames",
        (int)row->schedule.warm_up, "frames", (int)row->schedule.frames);
    json_object_set_new(object, "law", json_from_text(laws_names[row->variant.law]));
    json_object_set_new(object, "order", json_from_text(section->order));
    put(object, "readout_share", row->schedule.readout_share);
    report_with_outcome(object, &row->under[LOAD_NONE]);
    put(object, "speedup", row_speedup(section, row));
    put_time(object, "ingest_us", row->ingest_us);
    put_time(object, "product_us", row->product_us);
    put_time(object, "command_us", row->command_us);
    put(object, "max_rate_hz", round(row->max_rate_hz * 10) / 10);
    put_count(object, "matrix_bytes", row->matrix_bytes);
    put_count(object, "device_bytes", row->device_bytes);
    put_count(object, "host_peak_bytes", row->host_peak_bytes);
    put_count(object, "host_growth_bytes", row->host_growth_bytes);
    put(object, "max_kernel_ms", row->max_kernel_ms);
    json_object_set_new(object, "device", json_from_text(row->device));
    json_object_set_new(object, "placement", json_from_text(row_placement(row).text));
    return object;
}

static json_t *describe_rows(const struct report *report)
{
    json_t *rows = json_array();
    for (int i = 0; i < report->section_count; i++) {
        const struct section *section = &report->sections[i];
        for (const struct row *row = section->rows; row < section->rows + section->row_count; row++)
            json_array_append_new(rows, with_loads(describe_row(section, row), report->plan, row));
    }
    return rows;
}

/* Takes `figures` over, and puts before them what tells this section from the others. */
static json_t *of_section(const struct section *section, json_t *figures)
{
    json_t *object = json_pack("{ss ss ss}", "size", section->name, "sensor", section->sensor,
                               "order", section->order);
    json_object_update_new(object, figures);
    return object;
}

static json_t *describe_sgemv(const struct section *section)
{
    const struct sgemv *sgemv = &section->sgemv;
    return report_with_stats(json_pack("{ss ss ss sf si}", "name", "sgemv", "kernel",
                                       openblas_get_corename(), "layout", sgemv->layout, "rate_hz",
                                       sgemv->rate_hz, "frames", (int)sgemv->time.count),
                             &sgemv->time);
}

static json_t *with_bandwidth(json_t *object, const struct section *section, double gb_per_s)
{
    put(object, "gb_per_s", round(gb_per_s * 10) / 10);
    put_time(object, "matrix_us", floor_us(section->matrix_bytes, gb_per_s));
    return object;
}

static json_t *describe_gpu_floors(const struct section *section)
{
    json_t *object = of_section(section, json_object());
    put_time(object, "doorbell_us", section->gpu.doorbell.p50_us);
    put_time(object, "frame_us", section->gpu.frame.p50_us);
    put_time(object, "strip_us", section->gpu.strip.p50_us);
    json_object_set_new(object, "strip", report_with_stats(json_object(), &section->gpu.strip));
    return with_bandwidth(object, section, section->gpu.gb_per_s);
}

static json_t *describe_floors(const struct report *report)
{
    const struct plan *plan = report->plan;
    if (plan->quick)
        return json_null();
    json_t *gpu = json_array(), *cpu = json_array();
    for (int i = 0; i < report->section_count; i++) {
        const struct section *section = &report->sections[i];
        if (plan_gpu(plan))
            json_array_append_new(gpu, describe_gpu_floors(section));
        for (int j = 0; picks_has(&plan->engines, PLAN_CPU) && j < plan->threads.count; j++) {
            json_t *floor =
                of_section(section, json_pack("{si}", "threads", plan->threads.items[j]));
            json_array_append_new(cpu, with_bandwidth(floor, section, section->cpu_gb_per_s[j]));
        }
    }
    return json_pack("{so so so}", "host_jitter", report_with_stats(json_object(), &report->jitter),
                     "gpu", gpu, "cpu", cpu);
}

json_t *report_machine(const struct machine *machine)
{
    json_t *object =
        json_pack("{so si so sb so}", "cpu", json_from_text(machine->cpu), "cores", machine->cores,
                  "kernel", json_from_text(machine->kernel), "virtual", machine->is_virtual, "gpu",
                  json_from_text(machine->gpu[0] ? machine->gpu : NULL));
    put_count(object, "memory_bytes", machine->memory_bytes);
    return object;
}

void report_json(const struct report *report)
{
    json_t *systems = json_array(), *baselines = json_array();
    for (int i = 0; i < report->section_count; i++) {
        const struct section *section = &report->sections[i];
        json_array_append_new(
            systems,
            of_section(section, json_pack("{si si si si sb}", "width", section->width, "height",
                                          section->height, "slopes", section->slopes, "actuators",
                                          section->actuators, "shuffled", report->plan->shuffle)));
        if (section->sgemv.time.count)
            json_array_append_new(baselines, of_section(section, describe_sgemv(section)));
    }
    json_t *all =
        json_pack("{ss so so so so so}", "version", AORTC_VERSION, "machine",
                  report_machine(&report->machine), "sizes", systems, "results",
                  describe_rows(report), "baselines", baselines, "floors", describe_floors(report));
    if (report->plan->loads[LOAD_NEIGHBOUR])
        json_object_set_new(all, "neighbour_alone", describe_neighbour(&report->neighbour_alone));
    if (report->plan->drivers.count)
        json_object_set_new(all, "drivers", outside_describe(report));
    json_print(all);
    json_decref(all);
}

/* A leading apostrophe keeps a spreadsheet from running a text as a formula. */
static void write_cell(const json_t *value, FILE *file)
{
    const char *text = json_string_value(value);
    if (json_is_number(value))
        fprintf(file, "%.15g", json_number_value(value));
    if (!text)
        return;
    fputs(*text && strchr("=+-@", *text) ? "\"'" : "\"", file);
    for (; *text; text++)
        fprintf(file, *text == '"' ? "%c\"" : "%c", *text);
    fputc('"', file);
}

static void write_line(json_t *row, bool titles, FILE *file)
{
    const char *name, *separator = "";
    json_t *value;
    json_object_foreach (row, name, value) {
        fprintf(file, "%s%s", separator, titles ? name : "");
        if (!titles)
            write_cell(value, file);
        separator = ",";
    }
    fputc('\n', file);
}

void report_csv(const struct report *report, FILE *file)
{
    json_t *rows = describe_rows(report);
    write_line(json_array_get(rows, 0), true, file);
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_line(json_array_get(rows, i), false, file);
    json_decref(rows);
}
