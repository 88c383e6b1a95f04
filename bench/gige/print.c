#include "bench/gige/rows.h"

#include "base/core/json.h"

static json_t *describe_row(const struct plan *plan, const struct gige_row *row, bool direct)
{
    json_t *object = json_pack(
        "{ss ss ss ss si sf si sI so so sb sb}", "size", row->size, "engine",
        plan_engine_names[PLAN_CPU], "receiver", row->receiver, "readout",
        readout_names[direct ? READOUT_STREAMED : READOUT_WHOLE], "packet_size", plan->packet_size,
        "rate_hz", row->schedule.rate_hz, "strips", direct ? row->schedule.strips : 1, "frames",
        (json_int_t)row->schedule.frames, "wire_us", json_from_number(row->wire_us), "speedup",
        json_from_number(row->speedup), "ingest_spins", row->ingest.spins, "output_spins",
        row->output.spins);
    return report_with_outcome(object, &row->outcome);
}

static void print_json(const struct plan *plan, const struct machine *machine,
                       const struct gige_row *rows, int count)
{
    json_t *results = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(results,
                              describe_row(plan, &rows[i], i % GIGE_RECEIVERS == GIGE_DIRECT));
    json_t *all = json_pack("{ss so so}", "version", AORTC_VERSION, "machine",
                            report_machine(machine), "results", results);
    json_print(all);
    json_decref(all);
}

static void print_row(const struct gige_row *row)
{
    printf("  %-6s %-8s %5g %6zu %7.0f", row->size, row->receiver, row->schedule.rate_hz,
           row->schedule.frames, row->wire_us);
    report_print_stats(stdout, &row->outcome.latency);
    printf(" %6zu %7.1e %7.2f\n", row->outcome.missed, row->outcome.verdict.error, row->speedup);
}

void gige_print(const struct plan *plan, const struct gige_row *rows, int count)
{
    struct machine machine;
    machine_describe(&machine, NULL);
    if (plan->json) {
        print_json(plan, &machine, rows, count);
        return;
    }
    report_print_machine(stdout, &machine);
    printf("\n  %-15s %5s %6s %7s %7s %7s %7s %7s %7s %6s %7s %7s\n", "Latency, us", "Hz", "frames",
           "wire", "p50", "p99", "p99.9", "p99.99", "max", "missed", "error", "speedup");
    for (int i = 0; i < count; i++)
        print_row(&rows[i]);
    printf(
        "\nLatency: from sending a frame's last pixels to the mirror driver, on the CPU engine.\n"
        "Packets: %d bytes on loopback, paced as 1 GbE. Wire: the median from first to last.\n"
        "Threads: output on core %d; ingest on core %d%s.\n",
        plan->packet_size, rows->output.core, rows->ingest.core,
        rows[GIGE_DIRECT].ingest.spins ? "" : ", which it shares with the sender");
}
