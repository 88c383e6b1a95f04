#include "tools/top/screen.h"

#if __has_include(<curses.h>)

#include "tools/sky_text.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SHADES 10
#define LETTERS_PER_CELL 2 /* which makes it square */

enum pair { PAIR_OFFLINE = 1, PAIR_STATE, PAIR_SHADE = PAIR_STATE + STATE_FAULT + 1 };

static const char ramp[SHADES + 1] = "_.:-=+*#%@";

void screen_choose_colours(void)
{
    static const short states[] = {COLOR_WHITE,  COLOR_CYAN,  COLOR_GREEN,
                                   COLOR_YELLOW, COLOR_WHITE, COLOR_RED};
    static const short viridis[SHADES] = {53, 54, 60, 24, 30, 36, 72, 77, 148, 226}; /* xterm's */
    if (!has_colors())
        return;
    start_color();
    use_default_colors();
    init_pair(PAIR_OFFLINE, COLOR_MAGENTA, -1);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        init_pair(PAIR_STATE + i, states[i], -1);
    for (int i = 0; i < SHADES && COLORS >= 256; i++)
        init_pair(PAIR_SHADE + i, viridis[i], viridis[i]);
}

static void draw_banner(int pair, const char *heading, const char *reason)
{
    attron(COLOR_PAIR(pair) | A_REVERSE | A_BOLD);
    printw(" %s  %s", heading, reason);
    printw("%*s", COLS - getcurx(stdscr), "");
    attrset(A_NORMAL);
}

static void draw_state(const struct top *top)
{
    static const char *const headings[] = {"IDLE", "OPEN", "CLOSED", "HOLD", "PARKED", "FAULT"};
    const json_t *status = top->monitor.status;
    enum state state = LESSER(client_state(status), STATE_FAULT);
    const char *reason = json_member_text(status, state == STATE_FAULT ? "fault" : "held");
    draw_banner(PAIR_STATE + state, headings[state],
                *reason || top->has_frame ? reason : "No frames come from the camera");
}

static double control_value(const struct top *top, const char *key)
{
    return json_number_value(system_value(&top->monitor.system, "control", "", key));
}

static void draw_counts(const struct top *top)
{
    const json_t *status = top->monitor.status, *latency = json_object_get(status, "latency_us");
    printw(LABEL "%s on %s, gain %g, leak %g\n", "control", json_member_text(status, "law"),
           json_member_text(status, "engine"), control_value(top, "gain"),
           control_value(top, "leak"));
    printw(LABEL "%.1f Hz; %.0f used, %.0f lost, %.0f skipped\n", "frames",
           top->has_frame ? top->timing.rate_hz : 0, json_member_number(status, "frames"),
           json_member_number(status, "frames_lost"), json_member_number(status, "frames_skipped"));
    printw(LABEL "%.0f sent, %.0f clipped; %.0f trips\n", "commands",
           json_member_number(status, "commands"), json_member_number(status, "commands_clipped"),
           json_member_number(status, "trips"));
    printw(LABEL "p50 %.1f, p99 %.1f, p99.9 %.1f, max %.1f us\n", "latency",
           json_member_number(latency, "p50"), json_member_number(latency, "p99"),
           json_member_number(latency, "p999"), json_member_number(latency, "max"));
    const char *name;
    json_t *value;
    if (json_object_size(json_object_get(status, "readings"))) {
        printw(LABEL, "readings");
        json_object_foreach (json_object_get(status, "readings"), name, value)
            printw("%s %.4g  ", name, json_number_value(value));
        addch('\n');
    }
    size_t i;
    json_array_foreach (json_object_get(status, "warnings"), i, value)
        printw(LABEL "%s\n", "warning", json_string_value(value));
    json_array_foreach (json_object_get(status, "cameras"), i, value)
        if (*json_member_text(json_object_get(value, "notes"), "problem"))
            printw(LABEL "%s\n", "problem",
                   json_member_text(json_object_get(value, "notes"), "problem"));
}

static int shade_of(double value, double low, double high)
{
    return high > low ? (int)fmin(fmax(SHADES * (value - low) / (high - low), 0), SHADES - 1) : 0;
}

void screen_draw_spark(const double *values, int count, int stride)
{
    double high = 0;
    for (int i = 0; i < count; i++)
        high = fmax(high, values[(ptrdiff_t)i * stride]);
    for (int i = 0; i < count; i++)
        addch(isnan(values[(ptrdiff_t)i * stride])
                  ? ' '
                  : ramp[shade_of(values[(ptrdiff_t)i * stride], 0, high)]);
}

void screen_print_line(const char *label, const char *text)
{
    printw(LABEL "%.*s\n", label, GREATER(COLS - LABEL_WIDTH - 1, 0), text);
}

static void draw_histogram(const struct timing *timing)
{
    int first, end;
    timing_range(timing, &first, &end);
    int room = GREATER(COLS - LABEL_WIDTH - 24, 1),
        merged = GREATER(DIVIDE_UP(end - first, room), 1);
    double heights[TIMING_BINS] = {0};
    for (int bin = first; bin < end; bin++)
        heights[(bin - first) / merged] += (double)timing->counts[bin];
    for (int i = 0; i < TIMING_BINS; i++)
        heights[i] = heights[i] ? 2 + log(heights[i]) : 0;
    printw(LABEL "%.1f ", "histogram", timing_edge_us(first));
    screen_draw_spark(heights, DIVIDE_UP(end - first, merged), 1);
    printw(" %.1f us\n", timing_edge_us(end));
}

static void draw_frame(const struct top *top)
{
    const struct system *system = &top->monitor.system;
    draw_histogram(&top->timing);
    printw(LABEL "%.4g counts a box; %u pixels saturated\n", "light", top->summary.record->light,
           top->summary.record->saturated);
    printw(LABEL, "residual");
    for (int i = 0; i < system->layout.sensor_count; i++)
        printw("%s%s%.4f %s rms  ", system->layout.sensors[i].name,
               *system->layout.sensors[i].name ? " " : "", top->summary.residuals[i],
               system_slope_unit(&system->layout.sensors[i]));
    int shown = LESSER(top->residual_count, COLS - getcurx(stdscr) - 1);
    if (shown > 0)
        screen_draw_spark(top->residuals + shown - 1, shown, -1);
    addch('\n');
}

/* Values at points of a plane, fitted into part of the screen. */
struct map {
    struct box room, extent;
    double low, high;
};

static void draw_cell(const struct map *map, int x, int y, double value, enum actuator_mark mark)
{
    double scale = fmin(1, fmin((double)map->room.width / LETTERS_PER_CELL / map->extent.width,
                                (double)map->room.height / map->extent.height));
    int shade = shade_of(value, map->low, map->high);
    chtype letter = ramp[shade] | (COLORS >= 256 ? COLOR_PAIR(PAIR_SHADE + shade) : 0);
    if (mark)
        letter =
            mark == MARK_CLIPPED ? 'X' | A_REVERSE | COLOR_PAIR(PAIR_STATE + STATE_FAULT) : 'o';
    mvhline(map->room.y + (int)((y - map->extent.y) * scale),
            map->room.x + LETTERS_PER_CELL * (int)((x - map->extent.x) * scale), letter,
            LETTERS_PER_CELL);
}

static void draw_light(const struct layout_sensor *sensor, const float *light, struct box room)
{
    int left = INT32_MAX, top = INT32_MAX, right = 0, bottom = 0;
    struct map map = {.room = room};
    for (int i = 0; i < sensor->box_count; i++) {
        left = LESSER(left, sensor->boxes[i].x);
        top = LESSER(top, sensor->boxes[i].y);
        right = GREATER(right, sensor->boxes[i].x);
        bottom = GREATER(bottom, sensor->boxes[i].y);
        map.high = fmax(map.high, light[i]);
    }
    int pitch = sensor->boxes[0].width;
    map.extent.width = (right - left + pitch / 2) / pitch + 1;
    map.extent.height = (bottom - top + pitch / 2) / pitch + 1;
    mvprintw(room.y - 1, room.x, "light per box, 0 to %.4g", map.high);
    for (int i = 0; i < sensor->box_count; i++)
        draw_cell(&map, (sensor->boxes[i].x - left + pitch / 2) / pitch,
                  (sensor->boxes[i].y - top + pitch / 2) / pitch, light[i], MARK_NONE);
}

static void draw_mirror(const struct layout_mirror *mirror, const struct frame_summary *summary,
                        struct box room)
{
    const float *command = summary->record->values + summary->size.slopes + mirror->first_actuator;
    const unsigned char *marks = summary->marks + mirror->first_actuator;
    struct map map = {room, {0, 0, mirror->columns, mirror->rows}, INFINITY, -INFINITY};
    for (int i = 0; i < mirror->actuators; i++) {
        map.low = fmin(map.low, command[i]);
        map.high = fmax(map.high, command[i]);
    }
    mvprintw(room.y - 1, room.x, "mirror%s, %.2g to %.2g", mirror->guessed ? " (a guess)" : "",
             map.low, map.high);
    for (int marked = 0; marked < 2; marked++) /* last, so that no neighbour covers a mark */
        for (int i = 0; i < mirror->actuators; i++)
            if (!marks[i] == !marked)
                draw_cell(&map, mirror->cells[i] % mirror->columns,
                          mirror->cells[i] / mirror->columns, command[i], marks[i]);
}

/* Of the first sensor and the largest mirror. */
static void draw_maps(const struct top *top)
{
    const struct system *system = &top->monitor.system;
    struct box room = {0, getcury(stdscr) + 1, COLS / 2 - 1, LINES - getcury(stdscr) - 2};
    if (room.height < 3 || room.width < 30)
        return;
    if (system->layout.sensor_count && system->layout.sensors[0].box_count)
        draw_light(&system->layout.sensors[0], top->summary.light, room);
    const struct layout_mirror *largest = system->layout.mirrors;
    for (int i = 1; i < system->layout.mirror_count; i++)
        if (system->layout.mirrors[i].actuators > largest->actuators)
            largest = &system->layout.mirrors[i];
    room.x = COLS / 2;
    if (largest->actuators)
        draw_mirror(largest, &top->summary, room);
}

static void draw_loop(const struct top *top)
{
    draw_counts(top);
    sky_text_figures(top->monitor.status, screen_print_line);
    if (top->has_frame) {
        draw_frame(top);
        draw_maps(top);
    }
}

static void draw_footer(const struct top *top)
{
    const char *keys =
        "Open  Close  Hold  Park  Reset  Gain  Leak (type the capital)  s sky  q quits";
    const char *text = top->refusal.kind ? top->refusal.text : keys;
    move(GREATER(LINES - 1 - (top->asking ? 0 : (int)strlen(text) / COLS), LINES / 2), 0);
    clrtobot();
    attron(top->refusal.kind || top->asking ? A_BOLD : A_DIM);
    if (top->asking)
        printw("%s (Enter sets it, Esc does not): %s", top->asking, top->typed);
    else
        addstr(text);
    attrset(A_NORMAL);
}

void screen_draw(const struct top *top)
{
    erase();
    if (top->online)
        draw_state(top);
    else
        draw_banner(PAIR_OFFLINE, "NO SERVICE", top->absence.text);
    if (top->online && top->shows_sky)
        sky_page_draw(&top->sky, top->monitor.status);
    else if (top->online)
        draw_loop(top);
    draw_footer(top);
    refresh();
}

#endif
