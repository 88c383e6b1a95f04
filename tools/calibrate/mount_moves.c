/* A mount's axes and lag, by moving it under the closed loop. A calibration source lies behind the
 * telescope, so this needs a star; and the loop keeps any sensor linear through a large move. */
#include "ao/estimate/mount_response.h"
#include "ao/linalg/floats.h"
#include "tools/calibrate/excitation.h"
#include "tools/calibrate/measure.h"
#include "tools/calibrate/mount.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_AMPLITUDE 1e-4   /* of the mount's range, since its units may be anything */
#define LARGEST_AMPLITUDE 0.25 /* likewise */
#define BLOCKS_PER_MOVE 32

struct trial {
    struct calibration *run;
    const struct mount_axes *axes;
    int actuator, period;
    uint64_t first_frame;
    struct mount_response response;
    struct matrix weights; /* one row: 1 / range for a giver's actuator, and otherwise 0 */
    struct matrix sum;     /* one row, of the block in hand */
    struct array pattern;
};

static void weigh_givers(const struct trial *trial)
{
    for (int m = 0; m < trial->run->layout.mirror_count; m++) {
        const struct layout_mirror *mirror = &trial->run->layout.mirrors[m];
        for (int i = 0; trial->axes->gives[m] && i < mirror->actuators; i++)
            trial->weights.values[mirror->first_actuator + i] = 1 / (mirror->max - mirror->min);
    }
}

static bool take_frame(struct trial *trial, struct error *error)
{
    const struct telemetry_record *record = calibrate_next_frame(trial->run, NULL, error);
    if (!record)
        return false;
    if (!trial->response.frames)
        trial->first_frame = record->frame;
    if (record->frame - trial->first_frame > INT32_MAX / 8)
        return error_runtime(error, "the camera began its numbering again during the measurement");
    const float *command = record->values + trial->run->size.slopes;
    for (int i = 0; i < trial->sum.columns; i++)
        trial->sum.values[i] += trial->weights.values[i] * command[i];
    return mount_response_add_frame(&trial->response, (int)(record->frame - trial->first_frame),
                                    command[trial->actuator], error);
}

static bool take_block(struct trial *trial, int move, int frames, struct error *error)
{
    struct mount_block block = {.move = move};
    memset(trial->sum.values, 0, trial->sum.columns * sizeof(double));
    for (int i = 0; i < frames; i++) {
        if (!take_frame(trial, error))
            return false;
        block.first = i ? block.first : trial->response.frames - 1;
    }
    block.end = trial->response.frames;
    matrix_scale_row(&trial->sum, 0, 1.0 / frames);
    return mount_response_add_block(&trial->response, block, &trial->sum, error);
}

/* The hold begins once the command has arrived, which takes periods under `max_step`. */
static bool make_move(struct trial *trial, int number, struct mount_move move, struct error *error)
{
    const struct mount_response *response = &trial->response;
    int first_row = response->held.rows - 1, frames = DIVIDE_UP(move.hold, BLOCKS_PER_MOVE);
    trial->pattern.values[trial->actuator] = (float)(number % 2 ? -move.amplitude : move.amplitude);
    if (!excitation_play(trial->run, &trial->pattern, &(struct playing){0}, error))
        return false;
    for (int still = 0; still <= GREATER(move.hold, trial->period);) {
        double before = response->commands[response->frames - 1];
        if (!take_block(trial, number, frames, error))
            return false;
        still = response->commands[response->frames - 1] == before ? still + frames : 0;
        if (mount_response_has_swung(response, first_row))
            break;
    }
    return true;
}

/* Only a frame moves a mount, so it is seen back to where it was, and left to settle. */
static bool come_back(struct trial *trial, int hold, struct error *error)
{
    if (!excitation_stop(trial->run, true, error))
        return false;
    telemetry_reader_catch_up(trial->run->reader);
    for (int i = 0; i < trial->period + hold; i++)
        if (!calibrate_next_frame(trial->run, NULL, error))
            return false;
    return true;
}

static bool make_moves(struct trial *trial, struct mount_move *move, struct error *error)
{
    struct calibration *run = trial->run;
    const struct layout_mirror *mount = trial->axes->mount;
    double range = mount->max - mount->min, given = run->options.amplitude;
    double largest = given ? given : LARGEST_AMPLITUDE * range;
    *move = (struct mount_move){fmin(FIRST_AMPLITUDE * range, largest), run->frames};
    if (!take_block(trial, 0, 1, error))
        return false;
    for (int number = 0; !number || mount_response_plan(&trial->response, move, largest);
         number++) {
        if (!make_move(trial, number, *move, error) || !mount_response_fit(&trial->response, error))
            return excitation_stop(run, false, error);
        calibrate_progress(
            run, (trial->actuator - mount->first_actuator + (number + 1.0) / MOUNT_MOST_MOVES) /
                     mount->actuators);
    }
    return come_back(trial, move->hold, error);
}

static bool judge(const struct trial *trial, struct mount_move move, struct error *error)
{
    return trial->response.error <= MOUNT_WORST_ERROR ||
           calibrate_doubt(trial->run, error,
                           "the loop did not see axis %d move by %g within %d frames; check that "
                           "the light comes through the telescope and that the mount takes its "
                           "commands, or give a slower one more --frames",
                           trial->actuator - trial->axes->mount->first_actuator, move.amplitude,
                           move.hold);
}

static bool measure_axis(struct trial *trial, struct mount_axes *axes, int axis, json_t *figures,
                         struct error *error)
{
    struct mount_response *response = &trial->response;
    struct mount_move move;
    *response = (struct mount_response){0};
    trial->actuator = axes->mount->first_actuator + axis;
    bool done = make_moves(trial, &move, error) && judge(trial, move, error);
    trial->pattern.values[trial->actuator] = 0;
    if (done) {
        memcpy(matrix_row(&axes->matrix, axis), response->shape.values,
               axes->matrix.columns * sizeof(double));
        axes->lag = fmax(axes->lag, mount_response_lag(response));
        json_array_append_new(
            figures,
            json_pack("{sisfsfsfsosi}", "axis", axis, "dead_time", response->dead_time,
                      "time_constant", response->time_constant, "amplitude", move.amplitude,
                      "error", json_from_number(response->error), "frames", response->frames));
    }
    mount_response_free(response);
    return done;
}

static bool measure_axes(struct trial *trial, struct mount_axes *axes, struct error *error)
{
    struct excitation free_axes = {0};
    json_t *figures = json_array();
    bool done = excitation_open(&free_axes, trial->run, axes->mount, error);
    for (int i = 0; done && i < free_axes.count; i++)
        done = measure_axis(trial, axes, free_axes.actuators[i] - axes->mount->first_actuator,
                            figures, error);
    json_object_set_new(calibrate_results(trial->run, axes->mount->name), "axes", figures);
    excitation_close(&free_axes);
    return done;
}

bool mount_measure(struct calibration *run, struct mount_axes *axes, struct error *error)
{
    int actuators = (int)run->size.actuators;
    double period = 1;
    struct trial trial = {.run = run, .axes = axes};
    bool done =
        calibrate_check_state(run, STATE_BIT(STATE_CLOSED), error) &&
        calibrate_get_number(run, "mirror", axes->mount->name, "mount_period", &period, error) &&
        matrix_zeros(&trial.weights, 1, actuators, error) &&
        matrix_zeros(&trial.sum, 1, actuators, error) &&
        floats_zeros(&trial.pattern, 1, actuators, error);
    trial.period = (int)period;
    run->states = STATE_BIT(STATE_CLOSED);
    if (done)
        weigh_givers(&trial);
    done = done && measure_axes(&trial, axes, error) &&
           mount_response_invert(&axes->matrix, trial.weights.values, error);
    matrix_free(&trial.weights);
    matrix_free(&trial.sum);
    array_free(&trial.pattern);
    return done;
}
