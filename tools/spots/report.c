#include "tools/spots/report.h"

#include "base/files/array_file.h"
#include "base/layout/box_table.h"

struct command_option spot_map_option_light_fraction(double *light_fraction)
{
    return (struct command_option){
        "light-fraction",
        "F",
        "Leave out boxes with less of a well-lit one's light (default: 0.4)",
        .number = light_fraction,
        .min = 0,
        .max = 1};
}

static double angle_deg(const struct spot_map *map)
{
    return carg(map->basis.a) * 180 / M_PI;
}

static const char *lattice_name(const struct spot_map *map)
{
    const struct basis *basis = &map->basis;
    double a = cabs(basis->a), b = cabs(basis->b);
    return map->spot_count == 1                                 ? "single"
           : basis_is_hexagonal(basis)                          ? "hexagonal"
           : fabs(point_dot(basis->a, basis->b)) > 0.05 * a * b ? "oblique"
           : fabs(a - b) > 0.02 * a                             ? "rectangular"
                                                                : "square";
}

static json_t *point_json(point at)
{
    return json_pack("[f f]", round(creal(at) * 1000) / 1000, round(cimag(at) * 1000) / 1000);
}

static json_t *pupils_json(const struct spot_map *map)
{
    const point *at = map->pupils;
    return json_pack("{s:s s:[o o o o] s:f s:i s:f s:i}", "sensor", "pyramid", "pupils",
                     point_json(at[0]), point_json(at[1]), point_json(at[2]), point_json(at[3]),
                     "diameter", map->diameter_px, "valid_pixels", map->box_count / PYRAMID_PUPILS,
                     "misregistration_px", map->misregistration_px, "boxes", map->box_count);
}

static json_t *spots_json(const struct spot_map *map)
{
    json_t *spots = json_array();
    for (int k = 0; k < map->spot_count; k++)
        json_array_append_new(spots, point_json(map->spots[k].at));
    return json_pack("{s:s s:s s:[f f] s:f s:f s:b s:o s:i s:i s:i s:i s:o}", "sensor",
                     "shack-hartmann", "lattice", lattice_name(map), "pitch", cabs(map->basis.a),
                     cabs(map->basis.b), "angle_deg", angle_deg(map), "scatter_px", map->scatter_px,
                     "distorted", map->distorted, "snr", json_from_number(map->signal_to_noise),
                     "seen", map->spot_count, "dim", map->dim_count, "cut", map->cut_count, "boxes",
                     map->box_count, "spots", spots);
}

json_t *spot_map_json(const struct spot_map *map)
{
    json_watch_begin();
    json_t *json = map->pyramid ? pupils_json(map) : spots_json(map);
    if (json_watch_end())
        return json;
    json_decref(json);
    return NULL;
}

static void describe_pupils(const struct spot_map *map, const char *prefix, FILE *stream)
{
    fprintf(stream, "%s4 pupils of %.2f px at", prefix, map->diameter_px);
    for (int k = 0; k < PYRAMID_PUPILS; k++)
        fprintf(stream, " (%.2f, %.2f)", creal(map->pupils[k]), cimag(map->pupils[k]));
    fprintf(stream, "\n%s%d valid pixels in each, in step to %.2f px\n", prefix,
            map->box_count / PYRAMID_PUPILS, map->misregistration_px);
}

static void describe_spots(const struct spot_map *map, const char *prefix, FILE *stream)
{
    fprintf(stream, "%s%d spots on a%s %s lattice: pitch %.3f and %.3f px, angle %.2f degrees\n",
            prefix, map->spot_count, *lattice_name(map) == 'o' ? "n" : "", lattice_name(map),
            cabs(map->basis.a), cabs(map->basis.b), angle_deg(map));
    fprintf(stream, "%sthey lie %.2f px rms from it, with a signal-to-noise ratio of %.0f\n",
            prefix, map->scatter_px, map->signal_to_noise);
    fprintf(stream, "%s%d boxes%s; left out: %d dim, %d at the chip's edge\n", prefix,
            map->box_count, map->distorted ? ", following the distortion" : "", map->dim_count,
            map->cut_count);
}

static void describe_single(const struct spot_map *map, const char *prefix, FILE *stream)
{
    fprintf(stream, "%sa single spot at (%.2f, %.2f), with a signal-to-noise ratio of %.0f\n",
            prefix, creal(map->spots->at), cimag(map->spots->at), map->signal_to_noise);
    fprintf(stream, "%s1 box of %d x %d px, which measures only tip and tilt\n", prefix,
            map->boxes->width, map->boxes->height);
}

void spot_map_describe(const struct spot_map *map, const char *prefix, FILE *stream)
{
    (map->pyramid           ? describe_pupils
     : map->spot_count == 1 ? describe_single
                            : describe_spots)(map, prefix, stream);
}

static void print_heading(const struct spot_map *map, FILE *stream)
{
    spot_map_describe(map, "# ", stream);
    fputs(map->pyramid ? "# The same pixels of each pupil in turn: delete a row from all four.\n"
                       : "# One box a row. Move, resize, add or delete any.\n",
          stream);
    fputs("# x is the column and y the row of a box's first pixel, counting from 0.\n"
          "#   x     y width height\n",
          stream);
}

bool spot_map_write_table(const struct spot_map *map, const char *path, struct error *error)
{
    char heading[1024];
    FILE *stream = fmemopen(heading, sizeof heading, "w");
    if (!stream)
        return error_no_memory(error);
    print_heading(map, stream);
    fclose(stream);
    struct array boxes;
    bool done = box_table(&boxes, map->boxes, map->box_count, error) &&
                array_save(&boxes, path, heading, error);
    array_free(&boxes);
    return done;
}
