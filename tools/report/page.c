#include "tools/report/page.h"

#include "base/core/common.h"
#include "base/core/date.h"
#include "base/core/quantile.h"
#include "base/files/svg.h"
#include "tools/report/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_OF_A_KIND 2000 /* in the table, which a script's flood of changes must not swamp */
#define NO_SKY                                                                                     \
    "Not measured: it needs a closed loop, and the task <code>seeing</code> with its keys."

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><meta charset='utf-8'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n<style>\n"
    "body{max-width:1150px;margin:24px auto;padding:0 16px;font:14px/1.4 "
    "system-ui,sans-serif;color:#222;background:#fff;overflow-wrap:anywhere}\n"
    "h1{margin:0;font-size:22px} h2{margin:12px 0 0;font-size:15px}\n"
    "small,dt,.absent,.by{color:#666;font-weight:400} .absent{margin:2px 0}\n"
    "dl{display:flex;flex-wrap:wrap;gap:8px 28px} dt{font-size:12px} dd{margin:0;font-size:19px}\n"
    "svg{display:block;width:100%;font-size:11px;break-inside:avoid} path{fill:none}\n"
    ".range{opacity:.3} .mean{stroke-width:1.3} .trip{stroke:#c22;stroke-dasharray:3 3}\n"
    ".mark{fill:#456} .grave{fill:#c22} .key{padding:0 6px;color:#fff;background:var(--state)}\n"
    ".idle{--state:#999} .open{--state:#27b} .closed{--state:#285} .hold{--state:#c80}\n"
    ".parked{--state:#556} .fault{--state:#c22} rect{fill:var(--state,none)}\n"
    "table{width:100%;border-collapse:collapse;font-size:13px}\n"
    "td{padding:2px 12px 2px 0;border-top:1px solid #e4e4e4;vertical-align:top}\n"
    "td:nth-child(-n+2){white-space:nowrap} .by{width:24%} .warning{color:#a13a00} "
    ":target{background:#ffd}\n"
    "</style>\n";

static const struct chart charts[] = {
    {"Seeing", "arcseconds at 500 nm", NO_SKY, .first = FIGURE_SEEING},
    {"Strehl", "estimated for the target", NO_SKY, .first = FIGURE_STREHL},
    {"Residual wavefront", "nm rms", NO_SKY, .first = FIGURE_RESIDUAL},
    {"Residual slopes", "rms", .first = FIGURE_SLOPES},
    {"Light", "counts in a box", .first = FIGURE_LIGHT},
    {"Latency",
     "µs, in each second:",
     NULL,
     FIGURE_LATENCY_P50,
     {"median", "p99", "maximum"},
     true},
    {"Frames missed", "in each second", .first = FIGURE_MISSED},
};

static json_t *quantile_of(const struct timeline *timeline, enum figure figure, double fraction)
{
    const struct series *series = &timeline->series[figure];
    double *values = calloc(series->count + 1, sizeof *values);
    for (size_t i = 0; values && i < series->count; i++)
        values[i] = series->points[i].value;
    double value = values ? quantile(values, series->count, fraction) : NAN;
    free(values);
    return json_from_number(value);
}

json_t *page_summary(const struct timeline *timeline)
{
    json_int_t trips = 0;
    for (size_t i = 0; i < json_array_size(timeline->events); i++)
        trips += strcmp(json_member_text(json_array_get(timeline->events, i), "kind"), "trip") == 0;
    return json_pack("{sf sf sf sI sI sI sf sI sI so so so so sO}", "start", timeline->start_s,
                     "end", timeline->end_s, "recorded_s", timeline->recorded_s, "files",
                     (json_int_t)timeline->files, "frames", (json_int_t)timeline->frames, "missed",
                     (json_int_t)timeline->missed, "closed_fraction",
                     (double)timeline->closed_frames / (double)timeline->frames, "events",
                     (json_int_t)json_array_size(timeline->events), "trips", trips, "seeing_arcsec",
                     quantile_of(timeline, FIGURE_SEEING, 0.5), "strehl",
                     quantile_of(timeline, FIGURE_STREHL, 0.5), "latency_p99_us",
                     quantile_of(timeline, FIGURE_LATENCY_P99, 0.5), "latency_max_us",
                     quantile_of(timeline, FIGURE_LATENCY_MAX, 1), "damaged", timeline->damaged);
}

static void write_summary(FILE *file, const json_t *summary)
{
    static const struct {
        const char *member, *name, *unit;
        int decimals;
        double scale;
    } figures[] = {{"frames", "Frames", "", 0, 1},
                   {"missed", "Missed", "", 0, 1},
                   {"closed_fraction", "Closed", "%", 1, 100},
                   {"trips", "Trips", "", 0, 1},
                   {"seeing_arcsec", "Median seeing", "″", 2, 1},
                   {"strehl", "Median Strehl", "", 2, 1},
                   {"latency_p99_us", "Latency, usual p99", " µs", 1, 1},
                   {"latency_max_us", "Longest", " µs", 0, 1}};
    long seconds = lround(json_member_number(summary, "recorded_s"));
    fprintf(file, "<dl><div><dt>Recorded<dd>%ld:%02ld:%02ld</div>\n", seconds / 3600,
            seconds / 60 % 60, seconds % 60);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        const json_t *value = json_object_get(summary, figures[i].member);
        if (json_is_number(value))
            fprintf(file, "<div><dt>%s<dd>%.*f%s</div>\n", figures[i].name, figures[i].decimals,
                    json_number_value(value) * figures[i].scale, figures[i].unit);
    }
    fputs("</dl>\n", file);
}

static void write_element(FILE *file, const char *opening, const char *text, const char *closing)
{
    fputs(opening, file);
    svg_text(file, text);
    fputs(closing, file);
}

static void write_events(FILE *file, const json_t *events)
{
    json_t *counts = json_object();
    size_t left_out = 0;
    fputs("<h2>Events</h2>\n<table id='events'>\n", file);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *kind = json_member_text(event, "kind");
        double before = json_member_number(counts, kind);
        json_object_set_new(counts, kind, json_real(before + 1));
        left_out += before >= MOST_OF_A_KIND;
        if (before >= MOST_OF_A_KIND)
            continue;
        fprintf(file, "<tr id='e%zu'%s><td>%s", i,
                strcmp(json_member_text(event, "level"), "info") ? " class='warning'" : "",
                date_precise("%F %T", json_member_number(event, "time")).text);
        write_element(file, "<td>", kind, "");
        write_element(file, "<td>", json_member_text(event, "text"), "");
        write_element(file, "<td class='by'>", json_member_text(event, "by"), "\n");
    }
    fputs("</table>\n", file);
    if (left_out)
        fprintf(file,
                "<p>The table has the first %d of each kind; %zu more are in the folder.</p>\n",
                MOST_OF_A_KIND, left_out);
    json_decref(counts);
}

void page_write(FILE *file, const struct timeline *timeline, const json_t *summary,
                const char *folder)
{
    struct date_text start = date_text("%F %T", (time_t)timeline->start_s);
    fprintf(file, "%s<title>aortc: %s</title>\n<h1>%s to %s UTC</h1>\n", head, start.text,
            start.text, date_text("%F %T", (time_t)timeline->end_s).text);
    write_element(
        file, "<small>", folder,
        ". A line is the mean and its shade the range; dashed lines are trips.</small>\n");
    write_summary(file, summary);
    for (size_t i = 0; i < json_array_size(timeline->damaged); i++)
        write_element(file, "<p class='warning'>",
                      json_string_value(json_array_get(timeline->damaged, i)), "</p>\n");
    chart_draw_events(file, timeline);
    for (size_t i = 0; i < COUNT_OF(charts); i++)
        chart_draw(file, timeline, &charts[i]);
    write_events(file, timeline->events);
    fputs("</html>\n", file);
}
