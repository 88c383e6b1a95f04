/* aortc bench: measures what the plan asks for, size by size, and gives out the report. */
#include "tools/commands.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/core/text.h"
#include "base/files/atomic_file.h"
#include "bench/gige.h"
#include "bench/laws.h"
#include "bench/measure.h"
#include "bench/outside.h"
#include "bench/supervised.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/spec.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* cuda-launch has no half precision, and is left to say so only if nothing else was asked for. */
static bool is_left_out(const struct plan *plan, struct variant variant)
{
    return variant.engine == PLAN_CUDA_LAUNCH && variant.precision == ENGINE_FP16 &&
           plan->engines.count * plan->precisions.count > 1;
}

static bool measure_engine(const struct plan *plan, const struct workload *workload,
                           enum plan_engine engine, const struct neighbour *neighbour,
                           struct section *section, struct error *error)
{
    for (int i = 0; i < plan->precisions.count; i++)
        for (int j = 0; j < (engine == PLAN_CPU ? plan->threads.count : 1); j++) {
            struct variant variant = {engine, plan->precisions.items[i],
                                      engine == PLAN_CPU ? plan->threads.items[j] : 1,
                                      laws_number(&workload->spec.law)};
            if (!is_left_out(plan, variant) &&
                !measure_loop(plan, workload, variant, neighbour, section, error))
                return false;
        }
    return true;
}

static bool measure_law(const struct plan *plan, const struct workload *plain, int law,
                        const struct neighbour *neighbour, struct section *section,
                        struct error *error)
{
    struct workload workload;
    bool done = laws_apply(&workload, plain, law, error);
    for (int i = 0; done && i < plan->engines.count; i++)
        done = measure_engine(plan, &workload, plan->engines.items[i], neighbour, section, error);
    workload_free(&workload);
    return done;
}

/* sgemv has one thread, fp32 and whole frames, so it is paced like the slowest such row. */
static double slowest_cpu_rate(const struct plan *plan, const struct section *section)
{
    enum readout readout =
        picks_has(&plan->readouts, READOUT_WHOLE) ? READOUT_WHOLE : READOUT_STREAMED;
    double rate_hz = INFINITY;
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++)
        if (row->variant.engine == PLAN_CPU && row->readout == readout)
            rate_hz = fmin(rate_hz, row->schedule.rate_hz);
    return rate_hz;
}

/* The GPU's floors come first, so that CUDA's own memory is not counted as a row's. */
static bool measure_workload(const struct plan *plan, const struct workload *workload,
                             const struct neighbour *neighbour, struct section *section,
                             struct error *error)
{
    int variants =
        (plan->engines.count + plan->threads.count) * plan->precisions.count * plan->laws.count;
    if (!(section->rows = calloc(variants, READOUTS * sizeof *section->rows)))
        return error_no_memory(error);
    memcpy(section->name, workload->name, sizeof section->name);
    section->sensor = workload->sensor ? workload->sensor : "configured";
    bool usual = !workload->sensor || workload->sensor == plan->kinds[0].name;
    snprintf(section->title, sizeof section->title, "%s%s%s", workload->name, usual ? "" : ", ",
             usual ? "" : workload->sensor);
    section->order = workload->order;
    if (workload->indices)
        text_append(section->title, sizeof section->title, ", %s order", workload->order);
    section->width = workload->spec.engine.width;
    section->height = workload->spec.engine.height;
    section->slopes = (int)workload_slopes(workload);
    section->actuators = (int)workload_actuators(workload);
    section->matrix_bytes = (double)workload_matrix_bytes(workload, ENGINE_FP32);
    if (!plan->quick && plan_gpu(plan) && !measure_gpu_floors(plan, workload, &section->gpu, error))
        return false;
    for (int i = 0; i < plan->laws.count; i++)
        if (!measure_law(plan, workload, plan->laws.items[i], neighbour, section, error))
            return false;
    if (!outside_measure(plan, workload, section, error))
        return false;
    return plan->quick || !picks_has(&plan->engines, PLAN_CPU) ||
           (measure_sgemv(plan, workload, slowest_cpu_rate(plan, section), &section->sgemv,
                          error) &&
            measure_cpu_floors(plan, workload, section, error));
}

static bool make_own_workload(struct workload *workload, const struct plan *plan,
                              struct error *error)
{
    struct loop_spec spec = setup_loop_spec(plan->setup);
    return workload_from_spec(workload, basename(plan->config_path), &spec, plan->shuffle,
                              &plan->all_cores, error) &&
           workload_follow_map(workload, spec.cameras.count ? NULL : spec.camera.map, error);
}

/* `size` is NULL for the user's own system. */
static bool measure_section(struct report *report, const struct size *size,
                            const struct sensor_kind *kind, enum readout_order order,
                            const struct neighbour *neighbour, struct error *error)
{
    const struct plan *plan = report->plan;
    struct workload workload;
    measure_progress("making the arrays");
    bool done =
        (size ? workload_from_size(&workload, size, kind, plan->shuffle, &plan->all_cores, error) &&
                    workload_reorder(&workload, order, error)
              : make_own_workload(&workload, plan, error)) &&
        measure_workload(plan, &workload, neighbour, &report->sections[report->section_count++],
                         error);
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
    struct neighbour neighbour = {0};
    bool done = !plan->loads[LOAD_NEIGHBOUR] ||
                (neighbour_spawn(&neighbour, plan->device, error) &&
                 measure_neighbour(&neighbour, &report->neighbour_alone, error));
    done = done &&
           (!plan->setup || measure_section(report, NULL, NULL, ORDER_TOP_DOWN, &neighbour, error));
    for (int i = 0; done && i < plan->sizes.count; i++)
        for (int j = 0; done && j < plan->sensors.count; j++)
            for (int k = 0; done && k < plan->orders.count; k++)
                done = measure_section(report, &plan->sizes.items[i],
                                       &plan->kinds[plan->sensors.items[j]], plan->orders.items[k],
                                       &neighbour, error);
    neighbour_dismiss(&neighbour);
    done = done && (plan->quick || measure_jitter(plan, &report->jitter, error));
    measure_progress("%s", "");
    return done;
}

/* Before the run, so that a bad path does not cost it. */
static bool check_paths(const struct plan *plan, struct error *error)
{
    if (atomic_file_is_same_file(plan->csv_path, plan->svg_path))
        return error_input(error, "--csv and --svg name one file; give each its own");
    return atomic_file_check(plan->csv_path, error) && atomic_file_check(plan->svg_path, error);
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
    bool done = (fclose(file) == 0 || error_no_memory(error)) &&
                atomic_file_save(path, content, bytes, error);
    free(content);
    return done;
}

static bool check_load(const struct section *section, const struct row *row, enum load load,
                       struct error *error)
{
    const struct outcome *outcome = &row->under[load];
    char name[sizeof section->title + 2 * sizeof(struct label)];
    snprintf(name, sizeof name, "%s, %s, %s%s", section->title, variant_label(row->variant).text,
             readout_names[row->readout], load_phrases[load]);
    if (outcome->checked < SAMPLES_WANTED)
        log_warning("%s: so many frames were skipped that only %d could be checked; "
                    "lower --rate, or use quieter cores",
                    name, outcome->checked);
    if (load == LOAD_SWAPS && row->swaps == 0)
        log_warning("%s: the row ended before a swap did; raise --frames", name);
    return verify_check(outcome->verdict, row->variant.precision, error) ||
           error_prefix(error, "%s: ", name);
}

static bool check_rows(const struct plan *plan, const struct section *section, struct error *error)
{
    for (const struct row *row = section->rows; row < section->rows + section->row_count; row++)
        for (int load = 0; load < LOADS; load++)
            if (plan->loads[load] && !check_load(section, row, load, error))
                return false;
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
    for (int i = 0; done && i < report->section_count; i++)
        done = check_rows(report->plan, &report->sections[i], error);
    return done;
}

bool command_bench(int argc, char **argv, struct error *error)
{
    if (argc == 3 && strcmp(argv[1], NEIGHBOUR_OPTION) == 0)
        return neighbour_serve(argv[2], error);
    struct report *report = calloc(1, sizeof *report);
    if (!report)
        return error_no_memory(error);
    struct plan plan;
    report->plan = &plan;
    bool done = plan_make(&plan, argc, argv, error) && check_paths(&plan, error) &&
                (plan.gige         ? gige_bench(&plan, error)
                 : plan.supervisor ? supervised_bench(&plan, error)
                                   : measure_all(report, error) && give_out(report, error));
    setup_free(plan.setup);
    for (int i = 0; i < report->section_count; i++) {
        free(report->sections[i].rows);
        free(report->sections[i].outside);
    }
    free(report);
    return done;
}
