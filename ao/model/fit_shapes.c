/* A mirror without bumps is taken to make tilts and focus, as the finest sensor that sees it shows
 * them. */
#include "ao/linalg/vector.h"
#include "ao/model/fitting.h"

#include <stdlib.h>

#define LEAST_SEEN 0.1 /* of what another sensor shows, or this one is not behind the mirror */
#define RIDGE 1e-6     /* a single spot shows no focus */

/* Makes (shapes, x and y of each point), with the sensor's gain. */
static bool draw_shapes(struct matrix *drawn, const struct model_sensor *sensor,
                        struct error *error)
{
    struct responder responder;
    int *points = calloc(sensor->points, sizeof *points);
    bool done = responder_begin(&responder, sensor, error) && (points || error_no_memory(error)) &&
                matrix_zeros(drawn, MODEL_SHAPES, 2 * sensor->points, error);
    for (int i = 0; done && i < sensor->points; i++)
        points[i] = i;
    for (int shape = 0; done && shape < MODEL_SHAPES; shape++) {
        struct wave wave = wave_of_zernike(sensor, MODEL_FIRST_NOLL + shape);
        response_at(&responder, &wave, points, sensor->points,
                    (struct place *)matrix_row(drawn, shape));
        matrix_scale_row(drawn, shape, sensor->gain);
    }
    responder_free(&responder);
    free(points);
    return done;
}

/* Makes (shapes, actuators), and the view's misfit. */
static bool fit_to_sensor(struct matrix *shapes, const struct fitting *fitting, int sensor,
                          int index, struct error *error)
{
    const struct model_mirror *mirror = &fitting->model->mirrors[index];
    struct matrix drawn = {0}, measured = {0}, gram = {0};
    bool done = draw_shapes(&drawn, &fitting->model->sensors[sensor], error) &&
                matrix_zeros(&measured, mirror->actuators, drawn.columns, error);
    for (int i = 0; done && i < mirror->actuators; i++)
        for (int point = 0; point < drawn.columns / 2; point++)
            ((struct place *)matrix_row(&measured, i))[point] =
                fitting_measured(fitting, sensor, mirror->first_actuator + i, point);
    done = done && matrix_gram(&gram, &drawn, AS_IS, error) &&
           matrix_product(shapes, &drawn, AS_IS, &measured, TRANSPOSED, error);
    if (done) {
        matrix_add_to_diagonal(&gram, RIDGE * matrix_largest_diagonal(&gram));
        matrix_solve(&gram, shapes); /* which leaves zeros for a blind sensor */
        double whole = vector_norm(measured.values, (int)matrix_count(&measured));
        matrix_add_product(&measured, -1, shapes, TRANSPOSED, &drawn, AS_IS);
        fitting->model->views[sensor][index].misfit =
            whole > 0 ? vector_norm(measured.values, (int)matrix_count(&measured)) / whole : 1;
    }
    matrix_free(&drawn);
    matrix_free(&measured);
    matrix_free(&gram);
    return done;
}

bool fit_shapes(const struct fitting *fitting, int index, struct error *error)
{
    struct system_model *model = fitting->model;
    struct matrix shapes[MAX_SENSORS] = {0};
    double sizes[MAX_SENSORS] = {0}, largest = 0;
    bool done = true;
    for (int i = 0; done && i < model->sensor_count; i++) {
        done = fit_to_sensor(&shapes[i], fitting, i, index, error);
        sizes[i] = done ? vector_norm(shapes[i].values, (int)matrix_count(&shapes[i])) : 0;
        largest = fmax(largest, sizes[i]);
    }
    for (int i = 0, most = 0; done && i < model->sensor_count; i++) {
        bool sees = sizes[i] > LEAST_SEEN * largest;
        model->views[i][index].gain = sees ? model->sensors[i].gain : 0;
        if (!sees || model->sensors[i].points <= most)
            continue;
        most = model->sensors[i].points;
        for (int actuator = 0; actuator < shapes[i].columns; actuator++)
            for (int shape = 0; shape < MODEL_SHAPES; shape++)
                model->mirrors[index].shapes[actuator][shape] =
                    matrix_row(&shapes[i], shape)[actuator];
    }
    for (int i = 0; i < MAX_SENSORS; i++)
        matrix_free(&shapes[i]);
    return done;
}
