#include "tools/sky_text.h"

#include <stdarg.h>
#include <string.h>

struct line {
    char text[400];
};

__attribute__((format(printf, 2, 3))) static void add(struct line *line, const char *format, ...)
{
    size_t length = strlen(line->text);
    if (length && length + 2 < sizeof line->text)
        length += snprintf(line->text + length, 3, ", ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}

static void finish(struct line *line, const char *label, line_printer *print)
{
    if (*line->text)
        print(label, line->text);
    *line->text = '\0';
}

static void add_air(struct line *line, const json_t *sky)
{
    const json_t *wind = json_object_get(sky, "wind_m_s");
    if (json_is_number(json_object_get(sky, "seeing_arcsec")))
        add(line, "seeing %.2f arcsec", json_member_number(sky, "seeing_arcsec"));
    if (json_is_number(json_object_get(sky, "r0_m")))
        add(line, "r0 %.1f cm", 100 * json_member_number(sky, "r0_m"));
    if (json_is_array(wind))
        add(line, "wind (%.1f, %.1f) m/s", sky_number_at(wind, 0), sky_number_at(wind, 1));
}

static void add_quality(struct line *line, const json_t *sky)
{
    if (json_is_number(json_object_get(sky, "strehl")))
        add(line, "Strehl %.2f", json_member_number(sky, "strehl"));
    if (json_is_number(json_object_get(sky, "residual_nm")))
        add(line, "%.0f nm rms", json_member_number(sky, "residual_nm"));
    if (json_is_number(json_object_get(sky, "optical_gain")))
        add(line, "optical gain %.2f", json_member_number(sky, "optical_gain"));
}

static void add_registration(struct line *line, const json_t *registration)
{
    const json_t *shift = json_object_get(registration, "shift");
    if (shift)
        add(line, "shift (%.2f, %.2f) pitch, rotation %.2f deg, magnification %.3f",
            sky_number_at(shift, 0), sky_number_at(shift, 1),
            json_member_number(registration, "rotation_deg"),
            json_member_number(registration, "magnification"));
}

void sky_text_figures(const json_t *status, line_printer *print)
{
    const json_t *sky = json_object_get(status, "sky"), *each;
    struct line line = {""};
    size_t i;
    add_air(&line, sky);
    finish(&line, "air", print);
    add_quality(&line, sky);
    finish(&line, "estimate", print);
    add_registration(&line, json_object_get(sky, "registration"));
    finish(&line, "drift", print);
    json_array_foreach (json_object_get(sky, "vibrations_hz"), i, each)
        add(&line, "%.1f Hz", json_number_value(each));
    finish(&line, "vibrations", print);
    json_array_foreach (json_object_get(sky, "layers"), i, each)
        if (sky_number_at(each, 1) >= 0.005)
            add(&line, "%.0f%% at %.3g km", 100 * sky_number_at(each, 1),
                sky_number_at(each, 0) / 1000);
    finish(&line, "layers", print);
}

void sky_text_tasks(const json_t *status, line_printer *print)
{
    const char *name;
    json_t *task;
    json_object_foreach (json_object_get(status, "tasks"), name, task) {
        const char *reason = json_member_text(task, "reason");
        struct line line = {""};
        add(&line, "%s, %s: %s", name, json_member_text(task, "state"),
            *reason ? reason : json_member_text(task, "last"));
        finish(&line, "task", print);
    }
}
