#include "bench/supervised.h"

#include <math.h>

static json_t *describe(const struct outcome *outcome)
{
    return report_with_stats(json_pack("{sI}", "missed", (json_int_t)outcome->missed),
                             &outcome->latency);
}

static void print_json(const struct supervised_row *row)
{
    json_t *report = json_pack(
        "{sssos[{sssssisisfsososososososososOsO}]}", "version", AORTC_VERSION, "machine",
        report_machine(&row->machine), "supervisor", "size", row->size->name, "engine",
        plan_engine_names[row->variant.engine], "slopes", row->slopes, "actuators",
        row->size->actuators, "rate_hz", row->schedule.rate_hz, "plain", describe(&row->plain),
        "supervised", describe(&row->supervised), "p50_ratio",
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
    printf("  %-14s", name);
    report_print_stats(stdout, &outcome->latency);
    printf(" %7zu\n", outcome->missed);
}

static void print_text(const struct supervised_row *row)
{
    report_print_machine(stdout, &row->machine);
    printf("\n%s: %d slopes, %d actuators; %s, streamed at %g Hz, in closed loop\n\n",
           row->size->name, row->slopes, row->size->actuators, variant_label(row->variant).text,
           row->schedule.rate_hz);
    printf("  %-14s %7s %7s %7s %7s %7s %7s\n", "Latency, us", "p50", "p99", "p99.9", "p99.99",
           "max", "missed");
    print_latency("no task", &row->plain);
    print_latency("all tasks", &row->supervised);
    printf("  %-14s %7.2f %7.2f\n\n  %-14s %8s %8s %8s\n", "ratio",
           row->supervised.latency.p50_us / row->plain.latency.p50_us,
           row->supervised.latency.p99_us / row->plain.latency.p99_us, "Task", "steps", "changes",
           "mean s");
    const char *name;
    json_t *task;
    json_object_foreach (row->tasks, name, task) {
        double steps = json_member_number(task, "steps");
        printf("  %-14s %8.0f %8.0f", name, steps, json_member_number(task, "changes"));
        report_print_number(stdout, 8, 3, steps ? json_member_number(task, "step_s") : NAN);
        printf("  %s\n", json_member_text(task, "last"));
    }
    printf("  %-32s", "a round of all");
    report_print_number(stdout, 8, 3, row->round_s);
    printf("\n\n  The tasks added %.0f MB to the host's memory, and %.0f MB at most.\n",
           row->added_bytes / 1e6, row->peak_added_bytes / 1e6);
}

void supervised_print(const struct plan *plan, const struct supervised_row *row)
{
    (plan->json ? print_json : print_text)(row);
}
