/* aortc bench: measures what the plan asks for, size by size, and gives out the report. */
#include "tools/commands.h"

#include "base/common.h"
#include "base/draft.h"
#include "base/log.h"
#include "bench/measure.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool measure_engine(const struct plan *plan, const struct workload *workload,
                           enum plan_engine engine, struct section *section, struct error *error)
{
    for (int i = 0; i < plan->precisions.count; i++)
        for (int j = 0; j < (engine == PLAN_CPU ? plan->threads.count : 1); j++) {
            struct variant variant = {engine, plan->precisions.items[i],
                                      engine == PLAN_CPU ? plan->threads.items[j] : 1};
            if (!measure_loop(plan, workload, variant, section, error))
                return false;
        }
    return true;
}

/* sgemv has one thread and fp32, so it is paced like the slowest row. */
static double slowest_cpu_rate(const struct section *section)
{
    double rate_hz = 0;
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++)
        if (row->variant.engine == PLAN_CPU && (!rate_hz || row->schedule.rate_hz < rate_hz))
            rate_hz = row->schedule.rate_hz;
    return rate_hz;
}

/* The GPU's floors come first, so that CUDA's own memory is not counted as a row's. */
static bool measure_workload(const struct plan *plan, const struct workload *workload,
                             struct section *section, struct error *error)
{
    memcpy(section->name, workload->name, sizeof section->name);
    section->width = workload->spec.engine.width;
    section->height = workload->spec.engine.height;
    section->slopes = (int)workload_slopes(workload);
    section->actuators = (int)workload_actuators(workload);
    section->matrix_bytes = (double)workload_matrix_bytes(workload, ENGINE_FP32);
    if (!plan->quick && plan_gpu(plan) && !measure_gpu_floors(plan, workload, &section->gpu, error))
        return false;
    for (int i = 0; i < plan->engines.count; i++)
        if (!measure_engine(plan, workload, plan->engines.items[i], section, error))
            return false;
    return plan->quick || !picks_has(&plan->engines, PLAN_CPU) ||
           (measure_sgemv(plan, workload, slowest_cpu_rate(section), &section->sgemv, error) &&
            measure_cpu_floors(plan, workload, section, error));
}

static bool make_own_workload(struct workload *workload, const struct plan *plan,
                              struct error *error)
{
    struct loop_spec spec = setup_loop_spec(plan->setup);
    return workload_from_spec(workload, basename(plan->config_path), &spec, plan->shuffle,
                              &plan->all_cores, error);
}

/* `size` is NULL for the user's own system. */
static bool measure_section(struct report *report, const struct size *size, struct error *error)
{
    const struct plan *plan = report->plan;
    struct workload workload;
    measure_progress("making the arrays");
    bool done =
        (size ? workload_from_size(&workload, size, plan->shuffle, &plan->all_cores, error)
              : make_own_workload(&workload, plan, error)) &&
        measure_workload(plan, &workload, &report->sections[report->section_count++], error);
    workload_free(&workload);
    return done;
}

static bool measure_all(struct report *report, struct error *error)
{
    const struct plan *plan = report->plan;
    machine_describe(&report->machine, plan_gpu(plan));
    openblas_set_num_threads(1); /* its idle threads then sleep for good */
    int most_threads = 1;
    for (int i = 0; i < plan->threads.count; i++)
        most_threads = GREATER(most_threads, plan->threads.items[i]);
    cores_step_aside(&plan->cores, CORE_OUTPUT + most_threads);
    bool done = !plan->setup || measure_section(report, NULL, error);
    for (int i = 0; done && i < plan->sizes.count; i++)
        done = measure_section(report, &sizes[plan->sizes.items[i]], error);
    done = done && (plan->quick || measure_jitter(plan, &report->jitter, error));
    measure_progress("%s", "");
    return done;
}

/* Before the run, so that a bad path does not cost it. */
static bool check_path(const char *path, struct error *error)
{
    struct draft draft;
    if (path && !draft_open(&draft, path, error))
        return false;
    if (path)
        draft_discard(&draft);
    return true;
}

static bool save(const struct report *report, const char *path,
                 void (*write)(const struct report *report, FILE *file), struct error *error)
{
    if (!path)
        return true;
    char *content = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&content, &bytes);
    if (!file)
        return error_no_memory(error);
    write(report, file);
    bool done =
        (fclose(file) == 0 || error_no_memory(error)) && draft_save(path, content, bytes, error);
    free(content);
    return done;
}

static void warn_of_thin_checks(const struct section *section)
{
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++)
        if (row->checked < SAMPLES_WANTED)
            log_warning("%s, %s, %s: so many frames were skipped that only %d could be checked; "
                        "lower --rate, or use quieter cores",
                        section->name, variant_label(row->variant).text,
                        readout_names[row->readout], row->checked);
}

static bool check_error(const struct row *row, struct error *error)
{
    double found = row->verdict.steady_error, tolerance = verify_tolerance(row->variant.precision);
    if (isnan(found))
        return error_runtime(error, "the commands could not be checked: they are not numbers, or "
                                    "none came, or sensor.threshold or min_flux leaves no box lit");
    return found <= tolerance ||
           error_runtime(error,
                         "the commands are wrong: their error against float64 is %.2g, and "
                         "rounding explains %.0e",
                         found, tolerance);
}

static bool check_errors(const struct section *section, struct error *error)
{
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++)
        if (!check_error(row, error))
            return error_prefix(error, "%s, %s, %s: ", section->name,
                                variant_label(row->variant).text, readout_names[row->readout]);
    return true;
}

static bool give_out(const struct report *report, struct error *error)
{
    if (report->plan->json)
        report_json(report);
    else
        report_text(report, stdout);
    bool done = save(report, report->plan->csv_path, report_csv, error) &&
                save(report, report->plan->svg_path, report_svg, error);
    for (int i = 0; done && i < report->section_count; i++) {
        warn_of_thin_checks(&report->sections[i]);
        done = check_errors(&report->sections[i], error);
    }
    return done;
}

bool command_bench(int argc, char **argv, struct error *error)
{
    struct report *report = calloc(1, sizeof *report);
    if (!report)
        return error_no_memory(error);
    struct plan plan;
    report->plan = &plan;
    bool done = plan_make(&plan, argc, argv, error) && check_path(plan.csv_path, error) &&
                check_path(plan.svg_path, error) && measure_all(report, error) &&
                give_out(report, error);
    setup_free(plan.setup);
    free(report);
    return done;
}
