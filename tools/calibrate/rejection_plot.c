#include "tools/calibrate/rejection_plot.h"

#include "base/core/common.h"
#include "base/files/atomic_file.h"
#include "base/files/svg.h"

#include <stdlib.h>

#define WIDTH 940
#define HEIGHT 470
#define TOP 70
#define PLOT_WIDTH 620
#define PLOT_HEIGHT 340
#define LEGEND_STEP 20
#define GRID_DB 10
#define DEEPEST_DB (-80)

struct plot {
    struct svg_panel axes;
    const struct rejection *rejection;
    double top_db, bottom_db;
    int entries; /* in the legend */
};

static double decibels(double complex value)
{
    return fmin(fmax(20 * log10(cabs(value)), DEEPEST_DB), -DEEPEST_DB);
}

static double y_of(const struct plot *plot, double db)
{
    double part = (plot->top_db - db) / (plot->top_db - plot->bottom_db);
    return PLOT_HEIGHT * fmin(fmax(part, 0), 1);
}

static double x_of(const struct plot *plot, const struct tone *tone)
{
    return svg_x(&plot->axes, tone->frequency * plot->rejection->rate_hz);
}

static void make_room(struct plot *plot, double complex value)
{
    plot->top_db = fmax(plot->top_db, GRID_DB * ceil(decibels(value) / GRID_DB));
    plot->bottom_db = fmin(plot->bottom_db, GRID_DB * floor(decibels(value) / GRID_DB));
}

static int add_entry(struct plot *plot, const char *name)
{
    int y = ++plot->entries * LEGEND_STEP;
    fprintf(plot->axes.file, "<text x='%d' y='%d'>%s</text>\n", PLOT_WIDTH + 50, y + 4, name);
    return y;
}

static void write_curve(struct plot *plot, const char *name, const char *dashes,
                        double complex (*value)(const struct rejection *, const struct tone *))
{
    int y = add_entry(plot, name);
    fprintf(plot->axes.file,
            "<path fill='none' stroke='%s' stroke-width='1.8' stroke-dasharray='%s' d='M%d %dh28",
            svg_colours[plot->entries - 1], dashes, PLOT_WIDTH + 16, y);
    for (int i = 0; i < REJECTION_POINTS; i++) {
        const struct tone *point = &plot->rejection->curve[i];
        fprintf(plot->axes.file, "%c%.1f %.1f", i ? 'L' : 'M', x_of(plot, point),
                y_of(plot, decibels(value(plot->rejection, point))));
    }
    fputs("'/>\n", plot->axes.file);
}

static void write_tones(struct plot *plot)
{
    static const char dot[] = "<circle cx='%.1f' cy='%.1f' r='3'/>\n";
    fprintf(plot->axes.file, dot, PLOT_WIDTH + 30.0, (double)add_entry(plot, "measured"));
    for (int i = 0; i < plot->rejection->tone_count; i++) {
        const struct tone *tone = &plot->rejection->tones[i];
        fprintf(plot->axes.file, dot, x_of(plot, tone), y_of(plot, decibels(tone->measured)));
    }
}

static void write_plot(FILE *file, const struct rejection *rejection, const char *law)
{
    struct plot plot = {{file, PLOT_WIDTH, PLOT_HEIGHT,
                         log10(rejection->curve[0].frequency * rejection->rate_hz),
                         log10(rejection->rate_hz / 2)},
                        rejection,
                        GRID_DB,
                        -GRID_DB,
                        0};
    for (int i = 0; i < REJECTION_POINTS; i++)
        make_room(&plot, rejection_in_theory(rejection, &rejection->curve[i]));
    for (int i = 0; i < rejection->tone_count; i++)
        make_room(&plot, rejection->tones[i].measured);
    svg_begin(file, WIDTH, HEIGHT, "aortc: what the loop leaves of a disturbance");
    svg_text(file, law);
    fprintf(file,
            " at %.4g frames a second; bandwidth %.3g Hz; %.1f%% rms from the theory</text>\n"
            "<g transform='translate(%d %d)'>\n",
            rejection->rate_hz, rejection->bandwidth * rejection->rate_hz, 100 * rejection->error,
            SVG_LEFT, TOP);
    for (int db = (int)plot.bottom_db; db <= plot.top_db; db += GRID_DB)
        svg_level(&plot.axes, y_of(&plot, db), db, "");
    svg_axes(&plot.axes, "frequency, Hz", "rejection, dB");
    char name[96];
    snprintf(name, sizeof name, "theory: delay %.2f", rejection->stated_delay);
    write_curve(&plot, name, "none", rejection_in_theory);
    snprintf(name, sizeof name, "fit: delay %.2f, gain × %.2f", rejection->delay,
             rejection->loop_gain);
    write_curve(&plot, name, "6 3", rejection_as_fitted);
    write_tones(&plot);
    fputs("</g>\n</svg>\n", file);
}

bool rejection_plot(const struct rejection *rejection, const char *law, const char *path,
                    struct error *error)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&text, &bytes);
    if (!file)
        return error_no_memory(error);
    write_plot(file, rejection, law);
    bool done =
        (fclose(file) == 0 || error_no_memory(error)) && atomic_file_save(path, text, bytes, error);
    free(text);
    return done;
}
