/* Sensors and mirrors have units of their own, which must not decide who counts. */
#include "ao/reconstruct/inversion.h"

#include "ao/linalg/vector.h"

#include <math.h>

#define ROUNDS 5 /* more would run away where a sensor sees only one of the mirrors */

/* Squares: of a block of the matrix, and of the factors for its rows and columns. */
struct balance {
    double blocks[MAX_SENSORS][MAX_MIRRORS];
    double sensors[MAX_SENSORS], mirrors[MAX_MIRRORS];
};

static double block_power(const struct array *interaction, const struct layout_sensor *sensor,
                          const struct layout_mirror *mirror)
{
    double sum = 0;
    for (int slope = 0; slope < sensor->slopes; slope++) {
        const float *row =
            interaction->values + (sensor->first_slope + slope) * interaction->shape[1];
        sum += pow(vector_float_norm(row + mirror->first_actuator, mirror->actuators), 2);
    }
    return sum;
}

/* Each actuator has the same response on average. */
static void balance_mirrors(struct balance *balance, const struct optics *optics)
{
    for (int j = 0; j < optics->layout->mirror_count; j++) {
        double power = 0;
        for (int i = 0; i < optics->layout->sensor_count; i++)
            power += balance->sensors[i] * balance->blocks[i][j];
        balance->mirrors[j] = power > 0 ? optics->layout->mirrors[j].actuators / power : 1;
    }
}

/* So has each slope. */
static void balance_sensors(struct balance *balance, const struct optics *optics)
{
    for (int i = 0; i < optics->layout->sensor_count; i++) {
        double power = 0;
        for (int j = 0; j < optics->layout->mirror_count; j++)
            power += balance->mirrors[j] * balance->blocks[i][j];
        balance->sensors[i] = power > 0 ? optics->layout->sensors[i].slopes / power : 1;
    }
}

static void find_balance(struct balance *balance, const struct reconstructor_request *request)
{
    const struct optics *optics = request->optics;
    bool several = optics->layout->sensor_count > 1 || optics->layout->mirror_count > 1;
    for (int i = 0; i < optics->layout->sensor_count; i++) {
        balance->sensors[i] = request->weights ? request->weights[i] * request->weights[i] : 1;
        for (int j = 0; several && j < optics->layout->mirror_count; j++)
            balance->blocks[i][j] = block_power(request->interaction, &optics->layout->sensors[i],
                                                &optics->layout->mirrors[j]);
    }
    balance_mirrors(balance, optics);
    for (int round = 0; round < ROUNDS && !request->weights; round++) {
        balance_sensors(balance, optics);
        balance_mirrors(balance, optics);
    }
}

static void fill(double *values, int count, double value)
{
    for (int i = 0; i < count; i++)
        values[i] = value;
}

bool reconstructor_balance(struct inversion *work, bool joint, struct error *error)
{
    const struct reconstructor_request *request = work->request;
    const struct optics *optics = request->optics;
    struct balance balance = {0};
    if (!matrix_zeros(&work->weights, 1, optics->layout->slopes, error) ||
        !matrix_zeros(&work->scales, 1, optics->layout->actuators, error))
        return false;
    find_balance(&balance, request);
    for (int i = 0; i < optics->layout->sensor_count; i++) {
        const struct layout_sensor *sensor = &optics->layout->sensors[i];
        work->result->weights[i] =
            request->weights ? request->weights[i] : sqrt(balance.sensors[i] / balance.sensors[0]);
        fill(work->weights.values + sensor->first_slope, sensor->slopes, work->result->weights[i]);
    }
    for (int j = 0; j < optics->layout->mirror_count; j++)
        fill(work->scales.values + optics->layout->mirrors[j].first_actuator,
             optics->layout->mirrors[j].actuators,
             joint ? sqrt(balance.mirrors[j] / balance.mirrors[0]) : 1);
    return true;
}
