#include "tools/top/screen.h"

#if __has_include(<curses.h>)

#include "tools/monitor/spectra.h"
#include "tools/sky_text.h"

#include <complex.h>
#include <curses.h>
#include <math.h>
#include <string.h>

#define DECADES 3       /* that the spectrum spans */
#define LEAST_RANGE 0.1 /* of a trace */
#define PICTURE_ROWS 9
#define PICTURE_WIDTH 21
#define PICTURE_RADIUS 5 /* pitches, of the mirror that it draws */

static const struct {
    const char *field, *label;
} traces[SKY_TRACES] = {
    {"strehl", "Strehl"}, {"seeing_arcsec", "seeing"}, {"optical_gain", "opt. gain"}};

static bool is_due(int64_t *due_ns)
{
    if (clock_now_ns() < *due_ns)
        return false;
    *due_ns = clock_now_ns() + NS_PER_S;
    return true;
}

void sky_page_note(struct sky_page *page, const json_t *status)
{
    if (!is_due(&page->note_due_ns))
        return;
    for (int i = 0; i < SKY_TRACES; i++) {
        const json_t *value = json_object_get(json_object_get(status, "sky"), traces[i].field);
        memmove(page->traces[i] + 1, page->traces[i], (SKY_HISTORY - 1) * sizeof(double));
        page->traces[i][0] = json_is_number(value) ? json_number_value(value) : NAN;
    }
    page->count = LESSER(page->count + 1, SKY_HISTORY);
}

void sky_page_take_spectrum(struct sky_page *page, const struct monitor *monitor)
{
    if (!is_due(&page->spectrum_due_ns))
        return;
    projection_update_zernikes(&page->projection, monitor);
    memset(page->power, 0, sizeof page->power);
    for (int mode = 0; mode < 2; mode++) {
        json_t *spectra = spectra_describe(&page->projection, monitor, mode);
        const json_t *power =
            json_object_get(json_array_get(json_object_get(spectra, "series"), 0), "power");
        page->bins = (int)LESSER(json_array_size(power), SKY_BINS);
        page->step_hz = json_member_number(spectra, "step_hz");
        for (int i = 0; i < page->bins; i++)
            page->power[i] += sky_number_at(power, i);
        json_decref(spectra);
    }
}

static void draw_trace(const char *label, const double *values, int count)
{
    double low = NAN, high = NAN, above[SKY_HISTORY];
    for (int i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    if (isnan(high))
        return;
    low = fmax(fmin(low - (high - low) / 8, high - LEAST_RANGE), 0);
    for (int i = 0; i < count; i++)
        above[i] = values[i] - low;
    printw(LABEL, label);
    screen_draw_spark(above + count - 1, count, -1);
    printw(" %.2f-%.2f\n", low, high);
}

/* Under it, a ^ marks each line that is being rejected. */
static void draw_spectrum(const struct sky_page *page, const json_t *lines, int room)
{
    int merged = DIVIDE_UP(page->bins, room), count = DIVIDE_UP(page->bins, merged);
    double heights[SKY_BINS] = {0}, high = 0;
    for (int i = 0; i < page->bins; i++) {
        heights[i / merged] = fmax(heights[i / merged], page->power[i]);
        high = fmax(high, page->power[i]);
    }
    for (int i = 0; i < count; i++)
        heights[i] = fmax(DECADES + log10(heights[i] / high), 0);
    printw(LABEL, "tilt power");
    screen_draw_spark(heights, count, 1);
    printw(" %.0f Hz\n", page->bins * page->step_hz);
    int row = getcury(stdscr);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        double bin =
            fmin(fmax(round(sky_number_at(lines, i) / page->step_hz) - 1, 0), page->bins - 1);
        mvaddch(row, LABEL_WIDTH + (int)bin / merged, '^');
    }
    move(row + 1, 0);
}

static void plot(int top, double complex place, chtype letter)
{
    double x = round(creal(place) / PICTURE_RADIUS * 8),
           y = round(cimag(place) / PICTURE_RADIUS * 3.5);
    if (fabs(x) < PICTURE_WIDTH / 2.0 && fabs(y) < PICTURE_ROWS / 2.0)
        mvaddch(top + PICTURE_ROWS / 2 + (int)y, COLS - 2 - PICTURE_WIDTH / 2 + (int)x, letter);
}

/* The mirror's rim and centre, as calibrated and as now. Letters are coarse, so shifts count
 * double. */
static void draw_registration(const json_t *registration, int top)
{
    const json_t *shift = json_object_get(registration, "shift");
    double complex centre = 2 * (sky_number_at(shift, 0) + I * sky_number_at(shift, 1));
    double complex turn = json_member_number(registration, "magnification") *
                          cexp(I * json_member_number(registration, "rotation_deg") * M_PI / 180);
    for (int row = 0; row < PICTURE_ROWS; row++)
        mvhline(top + row, COLS - 3 - PICTURE_WIDTH, ' ', PICTURE_WIDTH + 3);
    for (int i = 0; i < 24; i++)
        plot(top, PICTURE_RADIUS * cexp(I * i * M_PI / 12), '.');
    plot(top, 0, '.');
    for (int i = 0; i < 8; i++)
        plot(top, centre + turn * PICTURE_RADIUS * cexp(I * i * M_PI / 4),
             (i ? 'o' : 'x') | A_BOLD);
    plot(top, centre, '+' | A_BOLD);
}

void sky_page_draw(const struct sky_page *page, const json_t *status)
{
    const json_t *sky = json_object_get(status, "sky");
    const json_t *registration = json_object_get(sky, "registration");
    bool has_picture = json_is_object(registration) && COLS >= 3 * PICTURE_WIDTH;
    int room = GREATER(COLS - LABEL_WIDTH - 11 - has_picture * (PICTURE_WIDTH + 3), 1);
    sky_text_figures(status, screen_print_line);
    int top = getcury(stdscr);
    addch('\n');
    for (int i = 0; i < SKY_TRACES; i++)
        draw_trace(traces[i].label, page->traces[i], LESSER(page->count, room));
    if (page->bins)
        draw_spectrum(page, json_object_get(sky, "vibrations_hz"), room);
    if (has_picture) {
        draw_registration(registration, top);
        move(top + PICTURE_ROWS, 0);
    }
    sky_text_tasks(status, screen_print_line);
}

#endif
