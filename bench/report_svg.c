/* The report as a plot: for each size, the share of frames that took longer than a given time. On
 * logarithmic axes, since the tail matters as much as the median. */
#include "bench/report.h"

#include "base/common.h"

#include <math.h>

#define WIDTH 940
#define HEADER 62
#define LEFT 84
#define PLOT_WIDTH 560
#define PLOT_HEIGHT 210
#define ABOVE_PLOT 34
#define BELOW_PLOT 50
#define LEGEND_STEP 17

/* Okabe and Ito's, which colour-blind readers can tell apart. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73",
                                      "#cc79a7", "#e69f00", "#56b4e9"};

struct panel {
    FILE *file;
    double low, high; /* decimal logarithms of the times at the ends */
    int decades;      /* of the share */
    int curves;
};

static void write_escaped(FILE *file, const char *text)
{
    for (; *text; text++)
        if (*text == '<' || *text == '>' || *text == '&')
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
}

static double x_of(const struct panel *panel, double time_us)
{
    return PLOT_WIDTH * (log10(time_us) - panel->low) / (panel->high - panel->low);
}

static double y_of(const struct panel *panel, double share)
{
    return PLOT_HEIGHT * LESSER(-log10(share) / panel->decades, 1);
}

static void write_axes(const struct panel *panel)
{
    FILE *file = panel->file;
    bool crowded = panel->high - panel->low > 4;
    for (int decade = (int)floor(panel->low); decade <= panel->high; decade++)
        for (int digit = 1; digit < 10; digit++) {
            double time_us = digit * pow(10, decade), x = x_of(panel, time_us);
            if (x < 0 || x > PLOT_WIDTH)
                continue;
            fprintf(file, "<path d='M%.1f 0V%d' stroke='%s'/>\n", x, PLOT_HEIGHT,
                    digit == 1 ? "#ccc" : "#eee");
            if (digit == 1 || (!crowded && (digit == 2 || digit == 5)))
                fprintf(file, "<text x='%.1f' y='%d' text-anchor='middle'>%.10g</text>\n", x,
                        PLOT_HEIGHT + 16, time_us);
        }
    for (int decade = 0; decade <= panel->decades; decade++) {
        double y = y_of(panel, pow(10, -decade));
        fprintf(file,
                "<path d='M0 %.1fH%d' stroke='#ccc'/>\n"
                "<text x='-6' y='%.1f' text-anchor='end'>%g%%</text>\n",
                y, PLOT_WIDTH, y + 4, pow(10, 2 - decade));
    }
    fprintf(file,
            "<rect width='%d' height='%d' fill='none' stroke='#666'/>\n"
            "<text x='%d' y='%d' text-anchor='middle'>latency, µs</text>\n"
            "<text transform='translate(-62 %d) rotate(-90)' text-anchor='middle'>"
            "frames that took longer</text>\n"
            "<text x='%d' y='4' text-anchor='end' fill='#666'>p50, µs</text>\n",
            PLOT_WIDTH, PLOT_HEIGHT, PLOT_WIDTH / 2, PLOT_HEIGHT + 33, PLOT_HEIGHT / 2,
            WIDTH - LEFT - 20);
}

/* The line in the legend is the curve's first stroke. */
static void write_curve(struct panel *panel, const struct stats *stats, const char *name,
                        const char *readout, const char *colour, const char *dashes)
{
    int y = ++panel->curves * LEGEND_STEP;
    fprintf(panel->file,
            "<text x='%d' y='%d'>%s %s</text><text x='%d' y='%d' text-anchor='end'>%.1f</text>\n"
            "<path fill='none' stroke='%s' stroke-width='1.8' stroke-dasharray='%s' "
            "d='M%d %dh28",
            PLOT_WIDTH + 50, y + 4, name, readout, WIDTH - LEFT - 20, y + 4, stats->p50_us, colour,
            dashes, PLOT_WIDTH + 16, y);
    size_t longer = stats->count;
    for (int bin = 0; bin < STATS_BINS; bin++) {
        if (!stats->bins[bin])
            continue;
        fprintf(panel->file, longer == stats->count ? "M%.1f 0" : "H%.1f",
                x_of(panel, stats_bin_us(bin)));
        longer -= stats->bins[bin];
        fprintf(panel->file, "L%.1f %.1f", x_of(panel, stats_bin_us(bin + 1)),
                y_of(panel, (double)longer / stats->count));
    }
    fputs("'/>\n", panel->file);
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
        frames = GREATER(frames, section->rows[i].plain.latency.count);
    return (struct panel){file, log10(stats_bin_us(first)) - 0.2, log10(stats_bin_us(end)) + 0.2,
                          (int)ceil(log10((double)frames) - 0.05), 0};
}

static void write_panel(FILE *file, const struct section *section, int readouts, int top)
{
    struct panel panel = fit_panel(file, section);
    fprintf(file, "<g transform='translate(%d %d)'>\n<text y='-10' font-size='14'>", LEFT,
            top + ABOVE_PLOT);
    fputs("<tspan font-weight='bold'>", file);
    write_escaped(file, section->title);
    fprintf(file, "</tspan>: %d slopes × %d actuators</text>\n", section->slopes,
            section->actuators);
    write_axes(&panel);
    for (int i = 0; i < section->row_count; i++) {
        const struct row *row = &section->rows[i];
        write_curve(&panel, &row->plain.latency, variant_label(row->variant).text,
                    readout_names[row->readout], colours[i / readouts % COUNT_OF(colours)],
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
    fprintf(file,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='28' font-size='18'>aortc: from the last pixel to the mirror</text>\n"
            "<text x='%d' y='48' fill='#666'>",
            WIDTH, height, WIDTH, height, LEFT, LEFT);
    write_escaped(file, report->machine.cpu);
    fputs(report->machine.gpu[0] ? "; " : "", file);
    write_escaped(file, report->machine.gpu);
    fputs("</text>\n", file);
    for (int i = 0, top = HEADER; i < report->section_count; i++) {
        write_panel(file, &report->sections[i], report->plan->readouts.count, top);
        top += panel_height(&report->sections[i]);
    }
    fputs("</svg>\n", file);
}
