/* The boxes: where each sensor's spots or pupils lie. ao/spots finds them. */
#include "ao/modes/actuator_positions.h"
#include "base/core/log.h"
#include "base/layout/box_table.h"
#include "tools/calibrate/measure.h"
#include "tools/spots/report.h"

#include <stdlib.h>

struct finding {
    char name[CALIBRATION_KEY_BYTES]; /* the sensor's own lasts only until the boxes change */
    bool wanted;
    struct image frame;
    struct spot_map map;
};

static size_t spots_options(void *settings, struct command_option *rows)
{
    double *light_fraction = settings;
    *light_fraction = SPOT_MAP_LIGHT_FRACTION;
    rows[0] = spot_map_option_light_fraction(light_fraction);
    return 1;
}

static bool has_dark(const struct calibration *run, const struct layout_sensor *sensor)
{
    char path[PATH_MAX];
    return calibrate_get_file(run, "sensor", sensor->name, "dark", path, &(struct error){0}) &&
           *path;
}

static bool choose(struct calibration *run, const struct layout_sensor *sensor,
                   struct finding *finding, struct error *error)
{
    bool own = false;
    if (run->in_all && !calibrate_has_own_boxes(run, sensor, &own, error))
        return false;
    if (run->in_all && !has_dark(run, sensor))
        log_warning("the sensor %s%shas no dark, so a bias weakens its slopes; run `aortc "
                    "calibrate dark` first, with the shutter closed",
                    sensor->name, *sensor->name ? " " : "");
    snprintf(finding->name, sizeof finding->name, "%s", sensor->name);
    finding->wanted = calibrate_is_chosen(run, sensor) && !own;
    if (own)
        calibrate_report(run, sensor->name,
                         json_pack("{s:b s:i}", "kept", true, "boxes", sensor->box_count),
                         "kept the %d boxes that were given", sensor->box_count);
    return true;
}

/* A dark that was taken with the source on takes the spots away. */
static bool suspect_dark(const struct calibration *run, const struct layout_sensor *sensor,
                         struct error *error)
{
    struct error cause = *error;
    if (has_dark(run, sensor))
        error_format(error, cause.kind, "%s; and was the dark taken without light?", cause.text);
    return false;
}

/* A deformable mirror's only sensor that shows one spot has lost its lenslets. */
static bool may_be_tip_tilt(const struct calibration *run)
{
    return !run->in_all || run->layout.sensor_count > 1 || run->layout.actuators < MIN_PLACED;
}

static bool find(struct calibration *run, const struct average *average,
                 const struct layout_sensor *sensor, struct finding *finding, struct error *error)
{
    struct array frame = {0};
    struct spot_map_options options = {sensor_is_pyramid(sensor->method), *(double *)run->settings,
                                       may_be_tip_tilt(run), run->options.sky};
    const struct pixel_statistics pixels = calibrate_pixels(run, average, sensor);
    bool done = calibrate_clean_frame(run, &pixels, sensor, &frame, error);
    finding->frame = (struct image){sensor->area.width, sensor->area.height, frame.values};
    done = done && (spot_map_frame(&finding->map, &finding->frame, options, error) ||
                    suspect_dark(run, sensor, error));
    return done || (*sensor->name && error_prefix(error, "sensor %s: ", sensor->name));
}

static bool report(struct calibration *run, const struct finding *finding, const char *table,
                   const char *picture, struct error *error)
{
    const struct spot_map *map = &finding->map;
    json_t *figures = spot_map_json(map);
    if (!figures)
        return error_no_memory(error);
    json_object_set_new(figures, "kept", json_false());
    json_object_set_new(figures, "table", json_from_text(table));
    json_object_set_new(figures, "picture", json_from_text(picture));
    calibrate_report(run, finding->name, figures, "from %d frames; see %s", run->frames, picture);
    if (!run->options.json)
        spot_map_describe(map, "  ", stdout);
    fflush(stdout); /* ahead of a later step's error, where both go to one log */
    return true;
}

static bool save(struct calibration *run, const struct finding *finding, struct error *error)
{
    const struct spot_map *map = &finding->map;
    const char *name = finding->name;
    const struct array_card cards[] = {
        {"FRAMES", "frames averaged", .number = run->frames},
        {"LIGHTFRC", "least light, as a fraction of a well-lit box's",
         .number = *(double *)run->settings},
    };
    char table[PATH_MAX], picture[PATH_MAX];
    struct array boxes;
    struct calibrate_file file = {CALIBRATION_BOXES, name, &boxes, cards, COUNT_OF(cards)};
    bool done = box_table(&boxes, map->boxes, map->box_count, error) &&
                calibrate_path(run, "boxes", name, ".txt", table, error) &&
                spot_map_write_table(map, table, error) &&
                calibrate_path(run, "boxes", name, ".png", picture, error) &&
                spot_map_write_picture(map, &finding->frame, picture, error) &&
                calibrate_save(run, file, error) && report(run, finding, table, picture, error);
    array_free(&boxes);
    return done;
}

/* No sensor's boxes change unless all have been found. */
static bool run_spots(struct calibration *run, struct error *error)
{
    struct finding findings[MAX_SENSORS] = {0};
    struct average average = {0};
    size_t count = run->layout.sensor_count;
    bool done = true, any = false;
    for (size_t i = 0; done && i < count; i++) {
        done = choose(run, &run->layout.sensors[i], &findings[i], error);
        any |= findings[i].wanted;
    }
    done = done && (!any || calibrate_average_pixels(run, run->frames, true, &average, error));
    for (size_t i = 0; done && i < count; i++)
        done = !findings[i].wanted ||
               find(run, &average, &run->layout.sensors[i], &findings[i], error);
    for (size_t i = 0; i < count; i++) {
        done = done && (!findings[i].wanted || save(run, &findings[i], error));
        spot_map_free(&findings[i].map);
        free(findings[i].frame.values);
    }
    calibrate_free_average(&average);
    return done;
}

const struct calibrate_step calibrate_spots = {
    .name = "spots",
    .summary = "The boxes: where the spots, or a pyramid's pupils, lie",
    .about = "Turn the source on first. It saves the boxes also as a table to edit, and drawn on "
             "the frame.\nWhat was calibrated for other boxes goes out of use.",
    .example = "aortc calibrate spots --light-fraction 0.5",
    .frames = 30,
    .sky_share = 0.35,
    .states = STATE_BIT(STATE_IDLE) | STATE_BIT(STATE_OPEN) | STATE_BIT(STATE_PARKED),
    .each_sensor = true,
    .settings_bytes = sizeof(double),
    .options = spots_options,
    .run = run_spots,
};
