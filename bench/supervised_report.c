#include "bench/supervised.h"

static json_t *describe(const struct outcome *outcome)
{
    return report_with_stats(json_pack("{sI}", "missed", (json_int_t)outcome->missed),
                             &outcome->latency);
}

static void print_json(const struct machine *machine, const struct supervised_row *row)
{
    json_t *report = json_pack(
        "{sos[{sssssisisfsososososososososOsO}]}", "machine", report_machine(machine), "supervisor",
        "size", row->size->name, "engine", plan_engine_names[row->variant.engine], "slopes",
        row->slopes, "actuators", row->size->actuators, "rate_hz", row->schedule.rate_hz, "plain",
        describe(&row->plain), "supervised", describe(&row->supervised), "p50_ratio",
        json_from_number(row->supervised.latency.p50_us / row->plain.latency.p50_us), "p99_ratio",
        json_from_number(row->supervised.latency.p99_us / row->plain.latency.p99_us), "round_s",
        json_from_number(row->round_s), "added_bytes", json_from_number(row->added_bytes),
        "peak_added_bytes", json_from_number(row->peak_added_bytes), "frames",
        json_integer((json_int_t)row->schedule.frames), "tasks", row->tasks, "sky", row->sky);
    json_print(report);
    json_decref(report);
}

static void print_latency(const char *name, const struct outcome *outcome)
{
    const struct stats *stats = &outcome->latency;
    printf("  %-14s %8.1f %8.1f %8.1f %8.1f %7zu\n", name, stats->p50_us, stats->p99_us,
           stats->p999_us, stats->max_us, outcome->missed);
}

static void print_text(const struct machine *machine, const struct supervised_row *row)
{
    report_print_machine(stdout, machine);
    printf("\n%s: %d slopes, %d actuators; %s, streamed at %g Hz, in closed loop\n\n",
           row->size->name, row->slopes, row->size->actuators, variant_label(row->variant).text,
           row->schedule.rate_hz);
    printf("  %-14s %8s %8s %8s %8s %7s\n", "Latency, us", "p50", "p99", "p99.9", "max", "missed");
    print_latency("no task", &row->plain);
    print_latency("all tasks", &row->supervised);
    printf("  %-14s %8.2f %8.2f\n\n  %-14s %8s %8s %8s\n", "ratio",
           row->supervised.latency.p50_us / row->plain.latency.p50_us,
           row->supervised.latency.p99_us / row->plain.latency.p99_us, "Task", "steps", "changes",
           "mean s");
    const char *name;
    json_t *task;
    json_object_foreach (row->tasks, name, task)
        printf("  %-14s %8.0f %8.0f %8.3f  %s\n", name, json_member_number(task, "steps"),
               json_member_number(task, "changes"), json_member_number(task, "step_s"),
               json_member_text(task, "last"));
    printf(
        "  %-32s %8.3f\n\n  The tasks added %.0f MB to the host's memory, and %.0f MB at most.\n",
        "a round of all", row->round_s, row->added_bytes / 1e6, row->peak_added_bytes / 1e6);
}

void supervised_print(const struct plan *plan, const struct supervised_row *row)
{
    struct machine machine;
    machine_describe(&machine, plan_gpu(plan));
    (plan->json ? print_json : print_text)(&machine, row);
}
