#include "ao/model/facts.h"

#include <stdio.h>

struct source {
    double (*number)(void *context, const char *key);
    void *context;
};

static double read_or_zero(struct source source, const char *kind, const char *name,
                           const char *key)
{
    char text[128];
    snprintf(text, sizeof text, "%s.%s%s%s", kind, name, *name ? "." : "", key);
    double value = source.number(source.context, text);
    return isnan(value) ? 0 : value;
}

void model_facts_read(struct model_facts *facts, const struct system_layout *layout,
                      double (*number)(void *context, const char *key), void *context)
{
    struct source source = {number, context};
    *facts = (struct model_facts){.diameter_m = read_or_zero(source, "telescope", "", "diameter_m"),
                                  .obscuration = number(context, "telescope.obscuration")};
    for (int i = 0; i < layout->sensor_count; i++) {
        const char *name = layout->sensors[i].name;
        facts->sensors[i].pixel_arcsec = read_or_zero(source, "sensor", name, "pixel_arcsec");
        facts->sensors[i].height_m = read_or_zero(source, "sensor", name, "height_m");
        facts->sensors[i].star_arcsec =
            (struct place){read_or_zero(source, "sensor", name, "x_arcsec"),
                           read_or_zero(source, "sensor", name, "y_arcsec")};
    }
    for (int i = 0; i < layout->mirror_count; i++) {
        const char *name = layout->mirrors[i].name;
        facts->mirrors[i].stroke_m = read_or_zero(source, "mirror", name, "stroke_m");
        facts->mirrors[i].height_m = read_or_zero(source, "mirror", name, "height_m");
    }
}

bool model_facts_equal(const struct model_facts *a, const struct model_facts *b)
{
    bool equal =
        a->diameter_m == b->diameter_m &&
        (a->obscuration == b->obscuration || (isnan(a->obscuration) && isnan(b->obscuration)));
    for (int i = 0; i < MAX_SENSORS; i++)
        equal &= a->sensors[i].pixel_arcsec == b->sensors[i].pixel_arcsec &&
                 a->sensors[i].height_m == b->sensors[i].height_m &&
                 place_distance(a->sensors[i].star_arcsec, b->sensors[i].star_arcsec) == 0;
    for (int i = 0; i < MAX_MIRRORS; i++)
        equal &= a->mirrors[i].stroke_m == b->mirrors[i].stroke_m &&
                 a->mirrors[i].height_m == b->mirrors[i].height_m;
    return equal;
}
