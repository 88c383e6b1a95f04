#include "base/files/svg.h"

#include <math.h>
#include <stdbool.h>

const char *const svg_colours[SVG_COLOURS] = {"#0072b2", "#d55e00", "#009e73",
                                              "#cc79a7", "#e69f00", "#56b4e9"};

void svg_begin(FILE *file, int width, int height, const char *title)
{
    fprintf(file,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='28' font-size='18'>",
            width, height, width, height, SVG_LEFT);
    svg_text(file, title);
    fprintf(file, "</text>\n<text x='%d' y='48' fill='#666'>", SVG_LEFT);
}

void svg_text(FILE *file, const char *text)
{
    for (; *text; text++)
        if (*text == '<' || *text == '>' || *text == '&')
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
}

double svg_x(const struct svg_panel *panel, double value)
{
    return panel->width * (log10(value) - panel->low) / (panel->high - panel->low);
}

void svg_level(const struct svg_panel *panel, double y, double number, const char *unit)
{
    fprintf(panel->file,
            "<path d='M0 %.1fH%d' stroke='#ccc'/>\n"
            "<text x='-6' y='%.1f' text-anchor='end'>%g%s</text>\n",
            y, panel->width, y + 4, number, unit);
}

void svg_axes(const struct svg_panel *panel, const char *x_name, const char *y_name)
{
    FILE *file = panel->file;
    bool crowded = panel->high - panel->low > 4;
    for (int decade = (int)floor(panel->low); decade <= panel->high; decade++)
        for (int digit = 1; digit < 10; digit++) {
            double value = digit * pow(10, decade), x = svg_x(panel, value);
            if (x < 0 || x > panel->width)
                continue;
            fprintf(file, "<path d='M%.1f 0V%d' stroke='%s'/>\n", x, panel->height,
                    digit == 1 ? "#ccc" : "#eee");
            if (digit == 1 || (!crowded && (digit == 2 || digit == 5)))
                fprintf(file, "<text x='%.1f' y='%d' text-anchor='middle'>%.10g</text>\n", x,
                        panel->height + 16, value);
        }
    fprintf(file,
            "<rect width='%d' height='%d' fill='none' stroke='#666'/>\n"
            "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n"
            "<text transform='translate(-62 %d) rotate(-90)' text-anchor='middle'>%s</text>\n",
            panel->width, panel->height, panel->width / 2, panel->height + 33, x_name,
            panel->height / 2, y_name);
}
