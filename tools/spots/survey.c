#include "tools/spots/survey.h"

#include "ao/spots/defects.h"
#include "base/core/common.h"
#include "base/files/array_file.h"

#include <stdlib.h>
#include <string.h>

struct command_option survey_option_light_fraction(double *light_fraction)
{
    return (struct command_option){
        "light-fraction",
        "F",
        "Leave out boxes with less of a well-lit one's light (default: 0.4)",
        .number = light_fraction,
        .min = 0,
        .max = 1};
}

bool survey_frame(struct survey *survey, const struct image *frame, struct survey_options options,
                  struct error *error)
{
    *survey = (struct survey){.pyramid = options.pyramid};
    struct image mended;
    if (!defects_fill_holes(&mended, frame))
        return error_no_memory(error);
    bool found = options.pyramid
                     ? pupils_find(survey, &mended, options.light_fraction, error)
                     : spots_find(survey, &mended, error) &&
                           spots_place_boxes(survey, frame, options.light_fraction, error);
    free(mended.values);
    if (found && survey->box_count == 0)
        return error_runtime(error,
                             "nothing is left for a box: all that was found is at the "
                             "chip's edge or too dim; move the image, or lower --light-fraction");
    int most = options.pyramid ? 2 * MAX_SLOPES : MAX_SLOPES / 2;
    if (found && survey->box_count > most)
        return error_input(error, "it needs %d boxes, and the limit is %d; crop or bin the frame",
                           survey->box_count, most);
    return found;
}

void survey_free(struct survey *survey)
{
    free(survey->boxes);
    free(survey->spots);
    *survey = (struct survey){0};
}

static double angle_deg(const struct survey *survey)
{
    return carg(survey->basis.a) * 180 / M_PI;
}

static const char *lattice_name(const struct survey *survey)
{
    const struct basis *basis = &survey->basis;
    double a = cabs(basis->a), b = cabs(basis->b);
    return basis_is_hexagonal(basis)                            ? "hexagonal"
           : fabs(point_dot(basis->a, basis->b)) > 0.05 * a * b ? "oblique"
           : fabs(a - b) > 0.02 * a                             ? "rectangular"
                                                                : "square";
}

static json_t *point_json(point at)
{
    return json_pack("[f f]", round(creal(at) * 1000) / 1000, round(cimag(at) * 1000) / 1000);
}

static json_t *pupils_json(const struct survey *survey)
{
    const point *at = survey->pupils;
    return json_pack("{s:s s:[o o o o] s:f s:i s:f s:i}", "sensor", "pyramid", "pupils",
                     point_json(at[0]), point_json(at[1]), point_json(at[2]), point_json(at[3]),
                     "diameter", survey->diameter_px, "valid_pixels",
                     survey->box_count / PYRAMID_PUPILS, "misregistration_px",
                     survey->misregistration_px, "boxes", survey->box_count);
}

static json_t *spots_json(const struct survey *survey, bool with_spots)
{
    json_t *spots = with_spots ? json_array() : NULL;
    for (int k = 0; spots && k < survey->spot_count; k++)
        json_array_append_new(spots, point_json(survey->spots[k].at));
    return json_pack("{s:s s:s s:[f f] s:f s:f s:b s:o s:i s:i s:i s:i s:o*}", "sensor",
                     "shack-hartmann", "lattice", lattice_name(survey), "pitch",
                     cabs(survey->basis.a), cabs(survey->basis.b), "angle_deg", angle_deg(survey),
                     "scatter_px", survey->scatter_px, "distorted", survey->distorted, "snr",
                     json_from_number(survey->signal_to_noise), "seen", survey->spot_count, "dim",
                     survey->dim_count, "cut", survey->cut_count, "boxes", survey->box_count,
                     "spots", spots);
}

json_t *survey_json(const struct survey *survey, bool with_spots)
{
    json_watch_begin();
    json_t *json = survey->pyramid ? pupils_json(survey) : spots_json(survey, with_spots);
    if (json_watch_end())
        return json;
    json_decref(json);
    return NULL;
}

static void describe_pupils(const struct survey *survey, const char *prefix, FILE *stream)
{
    fprintf(stream, "%s4 pupils of %.2f px at", prefix, survey->diameter_px);
    for (int k = 0; k < PYRAMID_PUPILS; k++)
        fprintf(stream, " (%.2f, %.2f)", creal(survey->pupils[k]), cimag(survey->pupils[k]));
    fprintf(stream, "\n%s%d valid pixels in each, in step to %.2f px\n", prefix,
            survey->box_count / PYRAMID_PUPILS, survey->misregistration_px);
}

static void describe_spots(const struct survey *survey, const char *prefix, FILE *stream)
{
    fprintf(stream, "%s%d spots on a%s %s lattice: pitch %.3f and %.3f px, angle %.2f degrees\n",
            prefix, survey->spot_count, *lattice_name(survey) == 'o' ? "n" : "",
            lattice_name(survey), cabs(survey->basis.a), cabs(survey->basis.b), angle_deg(survey));
    fprintf(stream, "%sthey lie %.2f px rms from it, with a signal-to-noise ratio of %.0f\n",
            prefix, survey->scatter_px, survey->signal_to_noise);
    fprintf(stream, "%s%d boxes%s; left out: %d dim, %d at the chip's edge\n", prefix,
            survey->box_count, survey->distorted ? ", following the distortion" : "",
            survey->dim_count, survey->cut_count);
}

void survey_describe(const struct survey *survey, const char *prefix, FILE *stream)
{
    (survey->pyramid ? describe_pupils : describe_spots)(survey, prefix, stream);
}

bool survey_boxes(const struct survey *survey, struct array *boxes, struct error *error)
{
    size_t count = survey->box_count;
    *boxes = (struct array){2, {count, 4}, calloc(4 * count, sizeof(float)), PIXEL_F32};
    if (!boxes->values)
        return error_no_memory(error);
    for (size_t k = 0; k < count; k++) {
        struct box box = survey->boxes[k];
        const float row[] = {box.x, box.y, box.width, box.height};
        memcpy(boxes->values + k * COUNT_OF(row), row, sizeof row);
    }
    return true;
}

static void print_heading(const struct survey *survey, FILE *stream)
{
    survey_describe(survey, "# ", stream);
    fputs(survey->pyramid ? "# The same pixels of each pupil in turn: delete a row from all four.\n"
                          : "# One box a row. Move, resize, add or delete any.\n",
          stream);
    fputs("# x is the column and y the row of a box's first pixel, counting from 0.\n"
          "#   x     y width height\n",
          stream);
}

bool survey_write_table(const struct survey *survey, const char *path, struct error *error)
{
    char heading[1024];
    FILE *stream = fmemopen(heading, sizeof heading, "w");
    if (!stream)
        return error_no_memory(error);
    print_heading(survey, stream);
    fclose(stream);
    struct array boxes;
    bool done = survey_boxes(survey, &boxes, error) && array_save(&boxes, path, heading, error);
    array_free(&boxes);
    return done;
}
