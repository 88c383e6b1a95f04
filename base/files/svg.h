/* The parts that the program's plots share. */
#pragma once

#include <stdio.h>

#define SVG_LEFT 84 /* where the title and the panels begin */
#define SVG_COLOURS 6

/* Okabe and Ito's, which colour-blind readers can tell apart. */
extern const char *const svg_colours[SVG_COLOURS];

/* A white page with a title, and a grey line under it for svg_text() to fill and "</text>" to end.
 */
void svg_begin(FILE *file, int width, int height, const char *title);

/* Any text, as text. */
void svg_text(FILE *file, const char *text);

/* A plot with its top left corner at the origin, and a logarithmic x axis. */
struct svg_panel {
    FILE *file;
    int width, height;
    double low, high; /* decimal logarithms of the values at the ends */
};

double svg_x(const struct svg_panel *panel, double value);

/* A line of the grid across the panel, with its number. */
void svg_level(const struct svg_panel *panel, double y, double number, const char *unit);

/* The x axis's grid and numbers, the frame, and the names of both axes. */
void svg_axes(const struct svg_panel *panel, const char *x_name, const char *y_name);
