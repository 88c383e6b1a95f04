#include "tools/report/chart.h"

#include "base/core/common.h"
#include "base/core/date.h"
#include "base/files/svg.h"

#include <math.h>
#include <string.h>

#define WIDTH 1000 /* columns, in each of which a line shows its mean and its range */
#define HEIGHT 110
#define ROW 15

static double x_of(const struct timeline *timeline, double time_s)
{
    return WIDTH * (time_s - timeline->start_s) / fmax(timeline->end_s - timeline->start_s, 1e-3);
}

static int column_of(const struct timeline *timeline, double time_s)
{
    return (int)fmin(fmax(x_of(timeline, time_s), 0), WIDTH - 1);
}

/* -1 for one from before or after the frames. */
static int column_of_event(const struct timeline *timeline, const json_t *event)
{
    double time_s = json_member_number(event, "time");
    bool near = time_s > timeline->start_s - 1 && time_s < timeline->end_s + 2;
    return near ? column_of(timeline, time_s) : -1;
}

static void begin_picture(FILE *file, const struct timeline *timeline, int height, const char *name)
{
    static const int steps[] = {1,   2,   5,    10,   30,   60,    120,  300,
                                600, 900, 1800, 3600, 7200, 21600, 43200};
    double span_s = timeline->end_s - timeline->start_s, step_s = 86400 * ceil(span_s / 864000);
    for (int i = COUNT_OF(steps) - 1; i >= 0 && span_s / steps[i] <= 12; i--)
        step_s = steps[i];
    const char *format = step_s < 60 ? "%T" : step_s < 21600 ? "%R" : "%m-%d %R";
    fprintf(file, "<svg viewBox='-76 -8 %d %d' role='img' aria-label='%s'>\n", WIDTH + 106,
            height + 28, name);
    for (time_t tick = (time_t)(ceil(timeline->start_s / step_s) * step_s);
         (double)tick <= timeline->end_s; tick += (time_t)step_s) {
        double x = x_of(timeline, (double)tick);
        fprintf(file,
                "<path d='M%.1f 0V%d' stroke='#e4e4e4'/>"
                "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n",
                x, height, x, height + 15, date_text(format, tick).text);
    }
}

static void end_picture(FILE *file, int height)
{
    fprintf(file, "<rect width='%d' height='%d' fill='none' stroke='#888'/></svg>\n", WIDTH,
            height);
}

static void draw_trips(FILE *file, const struct timeline *timeline)
{
    int last = -1;
    for (size_t i = 0; i < json_array_size(timeline->events); i++) {
        const json_t *event = json_array_get(timeline->events, i);
        int column = column_of_event(timeline, event);
        if (column > last && strcmp(json_member_text(event, "kind"), "trip") == 0)
            fprintf(file, "<path class='trip' d='M%d.5 0V%d'/>\n", last = column, HEIGHT);
    }
}

struct scale {
    double low, high, step; /* decimal logarithms, if it is logarithmic */
    bool logarithmic;
};

static double y_of(struct scale scale, double value)
{
    double level = scale.logarithmic ? log10(fmax(value, 1e-30)) : value;
    return HEIGHT * fmin(fmax((scale.high - level) / (scale.high - scale.low), 0), 1);
}

static struct scale choose_scale(const struct series *lines, int count, bool logarithmic)
{
    double low = INFINITY, high = -INFINITY;
    for (const struct series *line = lines; line < lines + count; line++)
        for (size_t i = 0; i < line->count; i++) {
            double value = line->points[i].value;
            low = value > 0 || !logarithmic ? fmin(low, value) : low;
            high = fmax(high, value);
        }
    if (logarithmic) {
        low = high > 0 ? floor(log10(low)) : 0;
        return (struct scale){low, fmax(ceil(log10(fmax(high, 1e-30))), low + 1), 1, true};
    }
    low = fmin(low, 0);
    high = high > low ? fmax(high, 0) : low + 1;
    double rough = (high - low) / 4, decade = pow(10, floor(log10(rough)));
    double step = decade * (rough > 5 * decade   ? 10
                            : rough > 2 * decade ? 5
                            : rough > decade     ? 2
                                                 : 1);
    return (struct scale){floor(low / step) * step, ceil(high / step) * step, step, false};
}

static void draw_line(FILE *file, const struct timeline *timeline, const struct series *series,
                      struct scale scale, const char *colour)
{
    struct column {
        double low, high, sum, count;
    } columns[WIDTH] = {0};
    for (const struct point *point = series->points; point < series->points + series->count;
         point++)
        for (int x = column_of(timeline, point->start_s); x <= column_of(timeline, point->end_s);
             x++) {
            struct column *at = &columns[x];
            at->low = at->count ? fmin(at->low, point->value) : point->value;
            at->high = at->count ? fmax(at->high, point->value) : point->value;
            at->sum += point->value;
            at->count++;
        }
    fprintf(file, "<path class='range' stroke='%s' d='", colour);
    for (int x = 0; x < WIDTH; x++)
        if (columns[x].high > columns[x].low)
            fprintf(file, "M%d.5 %.1fV%.1f", x, y_of(scale, columns[x].low),
                    y_of(scale, columns[x].high));
    fprintf(file, "'/>\n<path class='mean' stroke='%s' d='", colour);
    for (int x = 0; x < WIDTH; x++)
        if (columns[x].count) {
            bool follows = x > 0 && columns[x - 1].count;
            fprintf(file, follows ? "L%d.5 %.1f" : "M%d %.1fh1", x,
                    y_of(scale, columns[x].sum / columns[x].count));
        }
    fputs("'/>\n", file);
}

void chart_draw(FILE *file, const struct timeline *timeline, const struct chart *chart)
{
    const struct series *lines = &timeline->series[chart->first];
    int count = 0;
    fprintf(file, "<h2>%s <small>%s", chart->title, chart->note);
    for (; count < CHART_MOST_LINES && chart->names[count]; count++)
        fprintf(file, " <b style='color:%s'>%s</b>", svg_colours[count], chart->names[count]);
    fputs("</small></h2>\n", file);
    if (lines->count == 0) {
        fprintf(file, "<p class='absent'>%s</p>\n",
                chart->absent ? chart->absent : "Not recorded.");
        return;
    }
    count = GREATER(count, 1);
    struct scale scale = choose_scale(lines, count, chart->logarithmic);
    begin_picture(file, timeline, HEIGHT, chart->title);
    for (int i = 0; i < 100 && scale.low + (i - 0.5) * scale.step < scale.high; i++) {
        double level = scale.low + i * scale.step,
               value = scale.logarithmic ? pow(10, level) : level;
        svg_level(&(struct svg_panel){file, WIDTH, HEIGHT, 0, 0}, y_of(scale, value), value, "");
    }
    draw_trips(file, timeline);
    for (int i = count - 1; i >= 0; i--)
        draw_line(file, timeline, &lines[i], scale, svg_colours[i]);
    end_picture(file, HEIGHT);
}

/* In a column with several, the gravest shows. */
static void draw_states(FILE *file, const struct timeline *timeline)
{
    static const int gravity[] = {[STATE_CLOSED] = 1,
                                  [STATE_OPEN] = 2,
                                  [STATE_IDLE] = 3,
                                  [STATE_PARKED] = 4,
                                  [STATE_HOLD] = 5,
                                  [STATE_FAULT] = 6,
                                  3};
    struct {
        int gravity;
        enum state state;
    } columns[WIDTH + 1] = {0};
    const struct series *runs = &timeline->series[FIGURE_STATE];
    for (const struct point *run = runs->points; run < runs->points + runs->count; run++)
        for (int x = column_of(timeline, run->start_s); x <= column_of(timeline, run->end_s); x++)
            if (gravity[(int)run->value] > columns[x].gravity) {
                columns[x].state = (enum state)run->value;
                columns[x].gravity = gravity[columns[x].state];
            }
    for (int start = 0, end = 1; end <= WIDTH; end++) {
        if (columns[end].gravity == columns[start].gravity)
            continue;
        const char *name = state_name(columns[start].state);
        if (columns[start].gravity)
            fprintf(file,
                    "<rect class='%s' x='%d' width='%d' height='%d'><title>%s</title></rect>\n",
                    name, start, end - start, ROW, name);
        start = end;
    }
}

static void draw_marks(FILE *file, const struct timeline *timeline, const char *kind, int y)
{
    fprintf(file, "<text x='-6' y='%d' text-anchor='end'>%s</text>\n", y + ROW - 4, kind);
    int last = -1;
    for (size_t i = 0; i < json_array_size(timeline->events); i++) {
        const json_t *event = json_array_get(timeline->events, i);
        int column = column_of_event(timeline, event);
        if (column <= last || strcmp(json_member_text(event, "kind"), kind) != 0)
            continue;
        last = column;
        fprintf(file,
                "<a href='#e%zu'><rect class='%s' x='%d' y='%d' width='3' height='%d'><title>%s ",
                i, strcmp(json_member_text(event, "level"), "info") ? "grave" : "mark", column - 1,
                y + 2, ROW - 4, date_precise("%T", json_member_number(event, "time")).text);
        svg_text(file, json_member_text(event, "text"));
        fputs("</title></rect></a>\n", file);
    }
}

void chart_draw_events(FILE *file, const struct timeline *timeline)
{
    static const char *const kinds[] = {"state", "trip",       "set",     "calibration",
                                        "note",  "supervisor", "message", "recorder"};
    int height = (1 + COUNT_OF(kinds)) * ROW;
    fputs("<h2>States and events <small>", file);
    for (enum state state = STATE_IDLE; state <= STATE_FAULT; state++)
        fprintf(file, " <span class='key %s'>%s</span>", state_name(state), state_name(state));
    fputs("</small></h2>\n", file);
    begin_picture(file, timeline, height, "States and events");
    fprintf(file, "<text x='-6' y='%d' text-anchor='end'>loop</text>\n", ROW - 4);
    draw_states(file, timeline);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        draw_marks(file, timeline, kinds[i], (1 + (int)i) * ROW);
    end_picture(file, height);
}
