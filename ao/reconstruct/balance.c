/* Sensors and mirrors have units of their own, which must not decide who counts. */
#include "ao/linalg/floats.h"
#include "ao/reconstruct/inversion.h"

#include "ao/linalg/vector.h"

#include <math.h>

#define ROUNDS 5 /* more would run away where a sensor sees only one of the mirrors */

/* Squares: of a block of the matrix, and of the factors for its rows and columns. */
struct balance {
    double blocks[MAX_SENSORS][MAX_MIRRORS];
    double sensors[MAX_SENSORS], mirrors[MAX_MIRRORS];
};

/* Each actuator has the same response on average. */
static void balance_mirrors(struct balance *balance, const struct system_layout *layout)
{
    for (int j = 0; j < layout->mirror_count; j++) {
        double power = 0;
        for (int i = 0; i < layout->sensor_count; i++)
            power += balance->sensors[i] * balance->blocks[i][j];
        balance->mirrors[j] = power > 0 ? layout->mirrors[j].actuators / power : 1;
    }
}

/* So has each slope. */
static void balance_sensors(struct balance *balance, const struct system_layout *layout)
{
    for (int i = 0; i < layout->sensor_count; i++) {
        double power = 0;
        for (int j = 0; j < layout->mirror_count; j++)
            power += balance->mirrors[j] * balance->blocks[i][j];
        balance->sensors[i] = power > 0 ? layout->sensors[i].slopes / power : 1;
    }
}

static void find_balance(struct balance *balance, const struct reconstructor_request *request)
{
    const struct system_layout *layout = request->optics->layout;
    bool several = layout->sensor_count > 1 || layout->mirror_count > 1;
    for (int i = 0; i < layout->sensor_count; i++) {
        const struct layout_sensor *sensor = &layout->sensors[i];
        balance->sensors[i] = request->weights ? request->weights[i] * request->weights[i] : 1;
        for (int j = 0; several && j < layout->mirror_count; j++)
            balance->blocks[i][j] =
                floats_squares(request->interaction, sensor->first_slope, sensor->slopes,
                               layout->mirrors[j].first_actuator, layout->mirrors[j].actuators);
    }
    balance_mirrors(balance, layout);
    for (int round = 0; round < ROUNDS && !request->weights; round++) {
        balance_sensors(balance, layout);
        balance_mirrors(balance, layout);
    }
}

bool reconstructor_balance(struct inversion *work, bool joint, struct error *error)
{
    const struct reconstructor_request *request = work->request;
    const struct system_layout *layout = request->optics->layout;
    struct balance balance = {0};
    if (!matrix_zeros(&work->weights, 1, layout->slopes, error) ||
        !matrix_zeros(&work->scales, 1, layout->actuators, error))
        return false;
    find_balance(&balance, request);
    for (int i = 0; i < layout->sensor_count; i++) {
        const struct layout_sensor *sensor = &layout->sensors[i];
        work->result->weights[i] =
            request->weights ? request->weights[i] : sqrt(balance.sensors[i] / balance.sensors[0]);
        vector_fill(work->weights.values + sensor->first_slope, sensor->slopes,
                    work->result->weights[i]);
    }
    for (int j = 0; j < layout->mirror_count; j++)
        vector_fill(work->scales.values + layout->mirrors[j].first_actuator,
                    layout->mirrors[j].actuators,
                    joint ? sqrt(balance.mirrors[j] / balance.mirrors[0]) : 1);
    return true;
}
