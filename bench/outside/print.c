#include "bench/outside.h"

void outside_print(const struct section *section, FILE *file)
{
    if (section->outside_count == 0)
        return;
    fprintf(file, "\n  %-32s %7s %7s %7s %7s %7s %6s %7s %7s\n", "From outside the service, us",
            "p50", "p99", "p99.9", "p99.99", "max", "missed", "error", "own p50");
    bool spins = true;
    for (int i = 0; i < section->outside_count; i++) {
        const struct outside_row *row = &section->outside[i];
        fprintf(file, "  %-3s %-19s %-8s", plan_driver_names[row->driver],
                variant_label(row->inside->variant).text, readout_names[row->inside->readout]);
        report_print_stats(file, &row->outcome.latency);
        fprintf(file, " %6zu %7.1e %7.1f\n", row->outcome.missed, row->outcome.verdict.error,
                row->own_p50_us);
        spins &= row->spins;
    }
    if (!spins)
        fputs("  With no core to spare, the sender and the ingest thread sleep between looks.\n",
              file);
}

static json_t *describe_row(const struct section *section, const struct outside_row *row)
{
    const struct row *inside = row->inside;
    json_t *object = json_pack(
        "{ss ss ss ss ss ss si sf si sI so so sb}", "driver", plan_driver_names[row->driver],
        "size", section->name, "order", section->order, "engine",
        plan_engine_names[inside->variant.engine], "readout", readout_names[inside->readout],
        "precision", precision_names[inside->variant.precision], "threads", inside->variant.threads,
        "rate_hz", inside->schedule.rate_hz, "strips", inside->schedule.strips, "frames",
        (json_int_t)inside->schedule.frames, "own_p50_us", json_from_number(row->own_p50_us),
        "inside_p50_us", json_from_number(inside->under[LOAD_NONE].latency.p50_us), "spins",
        row->spins);
    return report_with_outcome(object, &row->outcome);
}

json_t *outside_describe(const struct report *report)
{
    json_t *rows = json_array();
    for (int i = 0; i < report->section_count; i++)
        for (int j = 0; j < report->sections[i].outside_count; j++)
            json_array_append_new(
                rows, describe_row(&report->sections[i], &report->sections[i].outside[j]));
    return rows;
}
