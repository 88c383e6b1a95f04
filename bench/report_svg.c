/* The report as a plot: for each size, the share of frames that took longer than a given time. On
 * logarithmic axes, since the tail matters as much as the median. */
#include "bench/report.h"

#include "base/core/common.h"
#include "base/files/svg.h"

#include <math.h>

#define WIDTH 940
#define HEADER 62
#define PLOT_WIDTH 560
#define PLOT_HEIGHT 210
#define ABOVE_PLOT 34
#define BELOW_PLOT 50
#define LEGEND_STEP 17

struct panel {
    struct svg_panel axes;
    int decades; /* of the share */
    int curves;
};

static double y_of(const struct panel *panel, double share)
{
    return PLOT_HEIGHT * LESSER(-log10(share) / panel->decades, 1);
}

static void write_axes(const struct panel *panel)
{
    for (int decade = 0; decade <= panel->decades; decade++)
        svg_level(&panel->axes, y_of(panel, pow(10, -decade)), pow(10, 2 - decade), "%");
    svg_axes(&panel->axes, "latency, µs", "frames that took longer");
    fprintf(panel->axes.file, "<text x='%d' y='4' text-anchor='end' fill='#666'>p50, µs</text>\n",
            WIDTH - SVG_LEFT - 20);
}

/* The line in the legend is the curve's first stroke. */
static void write_curve(struct panel *panel, const struct stats *stats, const char *name,
                        const char *readout, const char *colour, const char *dashes)
{
    int y = ++panel->curves * LEGEND_STEP;
    fprintf(panel->axes.file,
            "<text x='%d' y='%d'>%s %s</text><text x='%d' y='%d' text-anchor='end'>%.1f</text>\n"
            "<path fill='none' stroke='%s' stroke-width='1.8' stroke-dasharray='%s' "
            "d='M%d %dh28",
            PLOT_WIDTH + 50, y + 4, name, readout, WIDTH - SVG_LEFT - 20, y + 4, stats->p50_us,
            colour, dashes, PLOT_WIDTH + 16, y);
    size_t longer = stats->count;
    for (int bin = 0; bin < STATS_BINS; bin++) {
        if (!stats->bins[bin])
            continue;
        fprintf(panel->axes.file, longer == stats->count ? "M%.1f 0" : "H%.1f",
                svg_x(&panel->axes, stats_bin_us(bin)));
        longer -= stats->bins[bin];
        fprintf(panel->axes.file, "L%.1f %.1f", svg_x(&panel->axes, stats_bin_us(bin + 1)),
                y_of(panel, (double)longer / stats->count));
    }
    fputs("'/>\n", panel->axes.file);
}

static int panel_height(const struct section *section)
{
    return ABOVE_PLOT + GREATER(PLOT_HEIGHT + BELOW_PLOT, (section->row_count + 2) * LEGEND_STEP);
}

static struct panel fit_panel(FILE *file, const struct section *section)
{
    int first, end;
    section_bins(section, &first, &end);
    size_t frames = 10;
    for (int i = 0; i < section->row_count; i++)
        frames = GREATER(frames, section->rows[i].under[LOAD_NONE].latency.count);
    return (struct panel){{file, PLOT_WIDTH, PLOT_HEIGHT, log10(stats_bin_us(first)) - 0.2,
                           log10(stats_bin_us(end)) + 0.2},
                          (int)ceil(log10((double)frames) - 0.05),
                          0};
}

static void write_panel(FILE *file, const struct section *section, int readouts, int top)
{
    struct panel panel = fit_panel(file, section);
    fprintf(file, "<g transform='translate(%d %d)'>\n<text y='-10' font-size='14'>", SVG_LEFT,
            top + ABOVE_PLOT);
    fputs("<tspan font-weight='bold'>", file);
    svg_text(file, section->title);
    fprintf(file, "</tspan>: %d slopes × %d actuators</text>\n", section->slopes,
            section->actuators);
    write_axes(&panel);
    for (int i = 0; i < section->row_count; i++) {
        const struct row *row = &section->rows[i];
        write_curve(&panel, &row->under[LOAD_NONE].latency, variant_label(row->variant).text,
                    readout_names[row->readout], svg_colours[i / readouts % SVG_COLOURS],
                    row->readout == READOUT_WHOLE ? "6 3" : "none");
    }
    if (section->sgemv.time.count)
        write_curve(&panel, &section->sgemv.time, "bare", "sgemv", "#555", "2 2");
    fputs("</g>\n", file);
}

void report_svg(const struct report *report, FILE *file)
{
    int height = HEADER;
    for (int i = 0; i < report->section_count; i++)
        height += panel_height(&report->sections[i]);
    svg_begin(file, WIDTH, height, "aortc: from the last pixel to the mirror");
    svg_text(file, report->machine.cpu);
    fputs(report->machine.gpu[0] ? "; " : "", file);
    svg_text(file, report->machine.gpu);
    fputs("</text>\n", file);
    for (int i = 0, top = HEADER; i < report->section_count; i++) {
        write_panel(file, &report->sections[i], report->plan->readouts.count, top);
        top += panel_height(&report->sections[i]);
    }
    fputs("</svg>\n", file);
}
