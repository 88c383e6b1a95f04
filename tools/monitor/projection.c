#include "tools/monitor/projection.h"

#include "ao/modes/projector.h"
#include "ao/modes/zernike.h"
#include "base/files/array_file.h"

#include <stdlib.h>
#include <string.h>

#define MOST_MODES 200
#define MOST_ZERNIKES 44 /* up to radial order 8 */
#define POINTS_PER_ZERNIKE 3
#define RIDGE 1e-9 /* of the largest mode, so that one which repeats others does no harm */

void projection_free(struct projection *projection)
{
    free(projection->of_slopes);
    free(projection->of_command);
    memset(projection, 0, sizeof *projection);
}

/* Overwrites the modes with their projector, and gives a copy for the caller to free. */
static float *make_fit(struct matrix *modes, const char *name, struct error *error)
{
    struct array fit = {0};
    if (projector_make(modes, RIDGE, name, error))
        matrix_to_array(&fit, modes, AS_IS, error);
    return fit.values;
}

/* Its rows must be the actuators. */
static bool read_control_array(struct array *array, const json_t *path, size_t actuators,
                               struct error *error)
{
    return array_read(array, json_string_value(path), (size_t)MAX_ACTUATORS * MAX_SLOPES, error) &&
           (array_count(array) % actuators == 0 ||
            error_input(error, "%s no longer suits the mirror", json_string_value(path)));
}

static bool fit_modes(struct projection *projection, const json_t *path, size_t actuators,
                      struct error *error)
{
    struct array file = {0};
    struct matrix modes = {0};
    bool read = read_control_array(&file, path, actuators, error);
    size_t count = read ? array_count(&file) / actuators : 0;
    if (read && matrix_zeros(&modes, LESSER(count, MOST_MODES), (int)actuators, error)) {
        for (int mode = 0; mode < modes.rows; mode++)
            for (size_t i = 0; i < actuators; i++)
                matrix_row(&modes, mode)[i] = file.values[i * count + mode];
        projection->of_command = make_fit(&modes, "control.modes", error);
        projection->modes = modes.rows;
        snprintf(projection->note, sizeof projection->note,
                 "The first %d of the %zu modes in control.modes, fitted to the command "
                 "(correction) and to control.matrix times the slopes (residual)",
                 modes.rows, count);
    }
    matrix_free(&modes);
    array_free(&file);
    return projection->of_command;
}

static bool fit_matrix(struct projection *projection, const json_t *path, struct ring_geometry size,
                       struct error *error)
{
    struct array matrix = {0};
    int slopes = (int)size.slopes, actuators = (int)size.actuators;
    bool done =
        read_control_array(&matrix, path, actuators, error) &&
        (array_count(&matrix) == (size_t)actuators * slopes ||
         error_input(error, "%s no longer suits the boxes", json_string_value(path))) &&
        ((projection->of_slopes = calloc((size_t)projection->modes * slopes, sizeof(float))) ||
         error_no_memory(error));
    if (done)
        matrix_float_product(projection->of_slopes,
                             (struct float_factor){projection->of_command, actuators, AS_IS},
                             (struct float_factor){matrix.values, slopes, AS_IS}, projection->modes,
                             actuators, slopes);
    array_free(&matrix);
    return done;
}

static bool fit_zernikes(struct projection *projection, const struct layout_sensor *sensor,
                         int slopes, struct error *error)
{
    int count = LESSER(GREATER(layout_points(sensor) / POINTS_PER_ZERNIKE, 2), MOST_ZERNIKES);
    struct matrix modes = {0};
    if (matrix_zeros(&modes, count, slopes, error) && zernike_draw_slopes(&modes, sensor, error))
        projection->of_slopes = make_fit(&modes, "the Zernike fit", error);
    projection->modes = projection->of_slopes ? count : 0;
    matrix_free(&modes);
    return projection->modes;
}

static void fall_back(struct projection *projection, const struct monitor *monitor,
                      const char *reason)
{
    const struct layout_sensor *sensor = monitor->system.layout.sensors;
    struct error error = {ERROR_RUNTIME, "there are no boxes yet"};
    bool fitted =
        monitor->system.layout.sensor_count && sensor->box_count &&
        fit_zernikes(projection, sensor, (int)ring_geometry(monitor->records).slopes, &error);
    projection->basis = fitted ? "Zernike fit" : "none";
    projection->unit = system_slope_unit(sensor);
    if (fitted)
        snprintf(
            projection->note, sizeof projection->note,
            "The rms slope of each Zernike in the first sensor's slopes, from Noll's 2 (mode 0 "
            "is tip, 1 tilt, 2 focus), since %s",
            reason);
    else
        snprintf(projection->note, sizeof projection->note, "No modes: %s", error.text);
}

void projection_update(struct projection *projection, const struct monitor *monitor)
{
    const json_t *modes = system_value(&monitor->system, "control", "", "modes"),
                 *matrix = system_value(&monitor->system, "control", "", "matrix");
    uint64_t sources[] = {system_file_stamp(modes), system_file_stamp(matrix),
                          monitor->attached_ns};
    /* A task's matrix has no file until it is asked for, and differs little from the last. */
    bool unwritten = json_is_string(matrix) && !sources[1];
    sources[1] = unwritten ? projection->sources[1] : sources[1];
    if (memcmp(sources, projection->sources, sizeof sources) == 0)
        return;
    json_t *reply =
        unwritten ? client_request(monitor->client,
                                   json_pack("{ssss}", "command", "get", "key", "control.matrix"),
                                   &(struct error){0})
                  : NULL;
    matrix = reply ? json_object_get(reply, "value") : matrix;
    sources[1] = system_file_stamp(matrix);
    projection_free(projection);
    struct ring_geometry size = ring_geometry(monitor->records);
    struct error error = {ERROR_INPUT, "control.modes and control.matrix do not both name a file"};
    if (sources[0] && sources[1] && fit_modes(projection, modes, size.actuators, &error) &&
        fit_matrix(projection, matrix, size, &error)) {
        projection->basis = "";
        projection->unit = "command";
    } else {
        projection_free(projection);
        fall_back(projection, monitor, error.text);
    }
    memcpy(projection->sources, sources, sizeof sources);
    json_decref(reply);
}

void projection_update_zernikes(struct projection *projection, const struct monitor *monitor)
{
    if (projection->sources[2] == (uint64_t)monitor->attached_ns)
        return;
    projection_free(projection);
    fall_back(projection, monitor, "they need no file");
    projection->sources[2] = monitor->attached_ns;
}
