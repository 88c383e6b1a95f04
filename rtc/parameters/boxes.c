#include "rtc/parameters/boxes.h"

#include "base/layout/box_table.h"
#include "base/layout/grid.h"
#include "config/value.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COLUMNS 4

int boxes_count(const struct array *table)
{
    return table->values ? (int)(array_count(table) / COLUMNS) : 0;
}

struct box boxes_row(const struct array *table, int row)
{
    const float *values = table->values + (size_t)row * COLUMNS;
    return (struct box){(int)values[0], (int)values[1], (int)values[2], (int)values[3]};
}

static bool check_box(struct box box, struct box frame, struct error *error)
{
    if (box.width < 1 || box.height < 1)
        return error_input(error,
                           "a box of %d x %d pixels is empty; the columns are x, y, width, height",
                           box.width, box.height);
    if (box.x < 0 || box.y < 0 || box.x + box.width > frame.width ||
        box.y + box.height > frame.height)
        return error_input(error,
                           "the box of %d x %d pixels at x %d, y %d reaches outside the %d x %d "
                           "frame; x and y are its first pixel, counting from 0",
                           box.width, box.height, box.x, box.y, frame.width, frame.height);
    return true;
}

static bool check_row(const struct array *table, int row, struct box frame, bool pyramid,
                      struct error *error)
{
    for (int i = row * COLUMNS; i < (row + 1) * COLUMNS; i++) {
        float value = table->values[i];
        if (value != floorf(value))
            return error_input(error, "%g is not a whole number of pixels; round it", value);
        if (fabsf(value) > MAX_FRAME_SIDE)
            return error_input(error, "%g is outside the %d x %d frame", value, frame.width,
                               frame.height);
    }
    struct box box = boxes_row(table, row);
    if (pyramid && (box.width != 1 || box.height != 1))
        return error_input(error,
                           "the box is %d x %d pixels, but a pyramid's are single pixels; "
                           "`aortc calibrate spots` makes them, or set type = shack-hartmann",
                           box.width, box.height);
    return check_box(box, frame, error);
}

static bool check_count(struct sensor_layout layout, struct error *error)
{
    if (sensor_is_pyramid(layout.method) && layout.box_count % PYRAMID_PUPILS)
        return error_input(error,
                           "it has %d boxes, but a pyramid needs the same number of pixels from "
                           "each of its four pupils",
                           layout.box_count);
    return (layout.box_count > 0 && sensor_slope_count(layout) <= MAX_SLOPES) ||
           error_input(error, "it has %d boxes, which give %d slopes, but aortc takes at most %d%s",
                       layout.box_count, sensor_slope_count(layout), MAX_SLOPES,
                       layout.box_count ? "" : " and needs at least one");
}

bool boxes_check(const struct array *table, int sensor, const struct geometry *geometry,
                 struct error *error)
{
    const struct sensor_span *span = &geometry->sensors[sensor];
    enum sensor_method method = span->layout.method;
    for (int row = 0; row < boxes_count(table); row++)
        if (!check_row(table, row, geometry->cameras[span->camera], sensor_is_pyramid(method),
                       error))
            return error_prefix(error, "row %d (counting from 0): ", row);
    return check_count((struct sensor_layout){method, boxes_count(table)}, error);
}

/* A sensor's section, and the frame in which it draws. */
struct canvas {
    const struct config *config;
    const char *section;
    enum sensor_method method;
    struct box frame;
};

static double number_or(const struct canvas *canvas, const char *key, double otherwise)
{
    struct config_name name = config_name(canvas->section, key);
    return config_text(canvas->config, name.text) ? config_number(canvas->config, name.text)
                                                  : otherwise;
}

/* Takes the boxes over. */
static bool make_table(struct array *table, struct box *boxes, int count, struct box frame,
                       struct error *error)
{
    bool made = box_table(table, boxes, count, error);
    for (int i = 0; made && i < count; i++)
        made = check_box(boxes[i], frame, error);
    free(boxes);
    return made;
}

static bool draw_grid(struct array *table, const struct canvas *canvas, struct error *error)
{
    struct box frame = canvas->frame;
    int across = (int)number_or(canvas, "grid", 1);
    const char *pupil = config_text(canvas->config, CONFIG_KEY(canvas->section, "grid_pupil"));
    struct grid grid = {
        .across = across,
        .pitch =
            number_or(canvas, "grid_pitch", (double)LESSER(frame.width, frame.height) / across),
        .centre_x = number_or(canvas, "grid_x", (frame.width - 1) / 2.0),
        .centre_y = number_or(canvas, "grid_y", (frame.height - 1) / 2.0),
        .round = strcmp(pupil, "round") == 0,
        .obscuration = number_or(canvas, "grid_obscuration", 0),
    };
    int count = grid_boxes(&grid, NULL, 0);
    if (count < 1 || count > MAX_SLOPES / 2)
        return error_input(error, "the grid has %d boxes, but aortc takes 1 to %d", count,
                           MAX_SLOPES / 2);
    struct box *boxes = calloc(count, sizeof *boxes);
    if (!boxes)
        return error_no_memory(error);
    grid_boxes(&grid, boxes, count);
    if (make_table(table, boxes, count, frame, error) || error->kind != ERROR_INPUT)
        return table->values;
    return error_prefix(error, "%d boxes across at a pitch of %g px do not fit: ", grid.across,
                        grid.pitch);
}

static bool read_centres(const char *text, struct pupils *pupils, struct error *error)
{
    static const char separators[] = " \t,;()[]";
    static const struct config_key coordinate = {.type = CONFIG_NUMBER, .max = MAX_FRAME_SIDE};
    int count = 0;
    for (; *(text += strspn(text, separators)); count++, text += strcspn(text, separators)) {
        char word[80];
        struct config_value value;
        snprintf(word, sizeof word, "%.*s", (int)strcspn(text, separators), text);
        if (!value_convert(&coordinate, word, "", &value, error))
            return false;
        if (count < 2 * PYRAMID_PUPILS)
            pupils->centres[count / 2][count % 2] = value.number;
    }
    return count == 2 * PYRAMID_PUPILS ||
           error_input(error,
                       "it has %d numbers, but needs x,y of four centres, as in \"15.5,15.5 "
                       "47.5,15.5 15.5,47.5 47.5,47.5\"",
                       count);
}

static bool place_pupils(struct pupils *pupils, const struct canvas *canvas, struct error *error)
{
    struct config_name key = config_name(canvas->section, "pupils");
    const char *text = config_text(canvas->config, key.text);
    if (text)
        return read_centres(text, pupils, error) || config_blame(canvas->config, key.text, error);
    for (int pupil = 0; pupil < PYRAMID_PUPILS; pupil++) {
        pupils->centres[pupil][0] = canvas->frame.width * (pupil % 2 ? 0.75 : 0.25) - 0.5;
        pupils->centres[pupil][1] = canvas->frame.height * (pupil / 2 ? 0.75 : 0.25) - 0.5;
    }
    return true;
}

static bool check_apart(const struct pupils *pupils, struct error *error)
{
    for (int a = 0; a < PYRAMID_PUPILS; a++)
        for (int b = 0; b < a; b++) {
            double apart = hypot(pupils->centres[a][0] - pupils->centres[b][0],
                                 pupils->centres[a][1] - pupils->centres[b][1]);
            if (apart < pupils->diameter / 2)
                return error_input(error,
                                   "two pupils of %g px lie only %g px apart; give the diameter "
                                   "and the centres in pixels",
                                   pupils->diameter, apart);
        }
    return true;
}

static bool draw_pupils(struct array *table, const struct pupils *pupils,
                        const struct canvas *canvas, struct error *error)
{
    int count = grid_pupil_boxes(pupils, NULL, 0);
    if (!check_apart(pupils, error) ||
        !check_count((struct sensor_layout){canvas->method, count}, error))
        return false;
    struct box *boxes = calloc(count, sizeof *boxes);
    if (!boxes)
        return error_no_memory(error);
    grid_pupil_boxes(pupils, boxes, count);
    if (make_table(table, boxes, count, canvas->frame, error) || error->kind != ERROR_INPUT)
        return table->values;
    return error_input(error, "pupils of %g px do not fit in the %d x %d frame at these centres",
                       pupils->diameter, canvas->frame.width, canvas->frame.height);
}

const char *boxes_drawing_key(const struct config *config, int sensor)
{
    const char *section = config_section(config, CONFIG_SENSOR, sensor);
    return config_given(config, CONFIG_KEY(section, "grid"))             ? "grid"
           : config_given(config, CONFIG_KEY(section, "pupil_diameter")) ? "pupil_diameter"
                                                                         : NULL;
}

bool boxes_draw(struct array *table, const struct config *config, int sensor,
                const struct geometry *geometry, struct error *error)
{
    const struct sensor_span *span = &geometry->sensors[sensor];
    struct canvas canvas = {config, config_section(config, CONFIG_SENSOR, sensor),
                            span->layout.method, geometry->cameras[span->camera]};
    const char *key = boxes_drawing_key(config, sensor);
    if (!key)
        return true;
    struct pupils pupils = {.diameter = number_or(&canvas, "pupil_diameter", 0),
                            .obscuration = number_or(&canvas, "pupil_obscuration", 0)};
    bool pyramid = sensor_is_pyramid(canvas.method);
    if (pyramid && !place_pupils(&pupils, &canvas, error))
        return false;
    return (pyramid ? draw_pupils(table, &pupils, &canvas, error)
                    : draw_grid(table, &canvas, error)) ||
           config_blame(config, CONFIG_KEY(canvas.section, key), error);
}
