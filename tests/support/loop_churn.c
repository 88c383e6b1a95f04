#include "tests/support/loop_churn.h"

#include "base/core/common.h"

#include <inttypes.h>

/* More than there are banks, so that a bank left as it was shows. */
#define VARIANTS (ENGINE_BANKS + 1)

enum part { PART_MATRIX, PART_SENSOR, PART_GAIN, PART_OFFSET, PARTS };

/* The changes are seeded, so the checker knows each generation without being told. */
struct history {
    struct random random;
    uint64_t generation;
    int variants[PARTS];
};

static const struct history beginning = {.random = {7}, .generation = 1};

struct churn {
    struct loop_rig *rig;
    struct scene *scenes[VARIANTS];
    float *offsets[VARIANTS];
    struct loop_settings settings[VARIANTS];
    struct scene_frame *answers[VARIANTS][VARIANTS][PIXEL_FORMATS]; /* by sensor and matrix */

    struct thread swapper;
    atomic_bool quit, swap_failed;
    struct error swap_error;

    struct history checked;
    uint64_t records;
    int generations_seen;
    double *correction;
    struct error mismatch;
};

static enum part advance(struct history *history)
{
    enum part part = random_below(&history->random, PARTS);
    int step = 1 + random_below(&history->random, VARIANTS - 1);
    history->variants[part] = (history->variants[part] + step) % VARIANTS;
    history->generation++;
    return part;
}

static bool swap(struct churn *churn, enum part part, int variant, struct loop_change *change)
{
    struct loop *loop = churn->rig->loop;
    struct error *error = &churn->swap_error;
    if (part == PART_MATRIX)
        return loop_set_matrix(loop, churn->scenes[variant]->matrix, change, error);
    if (part == PART_SENSOR)
        return loop_set_sensor(loop, &churn->scenes[variant]->sensor, change, error);
    if (part == PART_GAIN)
        return loop_set_settings(loop, &churn->settings[variant], change, error);
    return loop_set_shape(loop, LOOP_OFFSET, churn->offsets[variant], change, error);
}

static void keep_swapping(void *argument)
{
    struct churn *churn = argument;
    struct history history = beginning;
    while (!churn->quit && !churn->swap_failed) {
        enum part part = advance(&history);
        struct loop_change change;
        churn->swap_failed = !(swap(churn, part, history.variants[part], &change) &&
                               (change.generation == history.generation ||
                                error_runtime(&churn->swap_error, "a generation was left out")));
    }
}

/* The same seed gives the same pixels, whatever the calibration. */
static void solve_answers(struct churn *churn, int sensor, int matrix)
{
    struct scene mixed = *churn->scenes[sensor];
    mixed.matrix = churn->scenes[matrix]->matrix;
    mixed.random = (struct random){99};
    for (int i = 0; i < PIXEL_FORMATS; i++)
        churn->answers[sensor][matrix][i] = scene_frame_create(&mixed, PIXEL_U8 + i);
}

static void prepare(struct churn *churn, const char *size)
{
    struct loop_rig *rig = churn->rig;
    loop_rig_prepare(rig, layout_named(size));
    int actuators = rig->mirror.actuators;
    churn->correction = must_allocate(actuators, sizeof(double));
    for (int variant = 0; variant < VARIANTS; variant++) {
        struct scene *scene = scene_create(layout_named(size), 10 + variant);
        churn->scenes[variant] = scene;
        churn->settings[variant] = rig->spec.settings;
        churn->settings[variant].gain = 0.2F * (float)(1 + variant);
        churn->offsets[variant] = must_allocate(actuators, sizeof(float));
        for (int i = 0; i < actuators; i++)
            churn->offsets[variant][i] = (float)random_uniform(&scene->random, -0.1, 0.1);
    }
    for (int pair = 0; pair < VARIANTS * VARIANTS; pair++)
        solve_answers(churn, pair / VARIANTS, pair % VARIANTS);
    rig->spec.sensor = churn->scenes[0]->sensor;
    rig->spec.matrix = churn->scenes[0]->matrix;
    rig->spec.settings = churn->settings[0];
    rig->spec.shapes[LOOP_OFFSET] = churn->offsets[0];
    rig->spec.start_closed = true;
}

static void release(struct churn *churn)
{
    for (int variant = 0; variant < VARIANTS; variant++) {
        scene_destroy(churn->scenes[variant]);
        free(churn->offsets[variant]);
        for (int i = 0; i < VARIANTS * PIXEL_FORMATS; i++)
            scene_frame_destroy(churn->answers[variant][i / PIXEL_FORMATS][i % PIXEL_FORMATS]);
    }
    free(churn->correction);
}

/* The relative 2-norm of the error in command - flat. */
static double command_error(const struct churn *churn, const float *command, const float *offset)
{
    double error_squares = 0, squares = 0;
    for (int i = 0; i < churn->rig->mirror.actuators; i++) {
        double expected = churn->correction[i] + offset[i];
        error_squares += pow((double)command[i] - churn->rig->flat[i] - expected, 2);
        squares += expected * expected;
    }
    return sqrt(error_squares / squares);
}

static bool check_record(struct churn *churn, uint64_t index)
{
    struct loop_rig *rig = churn->rig;
    const struct telemetry_record *record = loop_rig_record(rig, index);
    churn->generations_seen += record->generation > churn->checked.generation;
    while (churn->checked.generation < record->generation)
        advance(&churn->checked);
    const int *variants = churn->checked.variants;
    const struct scene_frame *answer =
        churn->answers[variants[PART_SENSOR]][variants[PART_MATRIX]][record->frame % PIXEL_FORMATS];
    loop_rig_integrate(rig, churn->correction, answer, &churn->settings[variants[PART_GAIN]]);

    const float *command = record->values + rig->scene->slope_count;
    double slopes_off = scene_slope_error(rig->scene, answer, record->values);
    double command_off = command_error(churn, command, churn->offsets[variants[PART_OFFSET]]);
    bool as_sent = index >= LOOP_RIG_COMMANDS || memcmp(command, loop_rig_command(rig, index),
                                                        rig->mirror.actuators * sizeof(float)) == 0;
    return (record->generation == churn->checked.generation && as_sent &&
            slopes_off <= SLOPE_TOLERANCE_PX && command_off <= PRODUCT_TOLERANCE) ||
           error_runtime(&churn->mismatch,
                         "record %" PRIu64 " of generation %" PRIu64 " (%s) is out by %g px in its "
                         "slopes and by %g in its command",
                         index, record->generation, as_sent ? "as sent" : "not as sent", slopes_off,
                         command_off);
}

static bool check_new_records(struct churn *churn)
{
    while (churn->records < ring_count(loop_records(churn->rig->loop)))
        if (!check_record(churn, churn->records++))
            return false;
    return true;
}

/* Frames come whole or in strips, and one in sixteen is abandoned halfway. */
static void send_frame(struct churn *churn, struct random *random)
{
    struct loop_rig *rig = churn->rig;
    const struct scene_frame *frame = churn->answers[0][0][rig->camera.number % PIXEL_FORMATS];
    int half = rig->spec.engine.height / 2;
    if (random_below(random, 16) == 0)
        loop_rig_play(rig, (struct cue){frame, half, half, .result = AORTC_READ_DAMAGED});
    else
        loop_rig_send(rig, frame, 1 + random_below(random, 4));
}

static bool all_counted(struct loop_rig *rig)
{
    struct loop_status status = loop_rig_status(rig);
    return status.frames + status.frames_lost + status.frames_skipped == rig->camera.number - 1;
}

/* Nothing fails the test while the swapper runs, short of a loop that has hung. */
static bool run(struct churn *churn, int generations)
{
    struct error error;
    assert_succeeds(thread_start(&churn->swapper, "swapper",
                                 (struct thread_wish){.core = THREAD_ANY_CORE}, keep_swapping,
                                 churn, &error),
                    error);
    struct random random = {3};
    bool right = true;
    for (int64_t until_ns = clock_now_ns() + 3 * LOOP_RIG_PATIENCE_NS;
         right && !churn->swap_failed && churn->generations_seen < generations &&
         clock_now_ns() < until_ns;) {
        send_frame(churn, &random);
        right = check_new_records(churn);
    }
    churn->quit = true;
    thread_join(&churn->swapper);
    return right;
}

void loop_churn_assert(struct loop_rig *rig, const char *size, int generations)
{
    struct churn churn = {.rig = rig, .checked = beginning};
    prepare(&churn, size);
    loop_rig_start(rig);
    assert_succeeds(run(&churn, generations), churn.mismatch);
    assert_succeeds(!churn.swap_failed, churn.swap_error);
    struct loop_status status = loop_rig_status(rig);
    require(status.state == STATE_CLOSED, "the loop fell open: %s", status.fault);
    assert_true(churn.generations_seen >= generations);
    loop_rig_await(all_counted(rig));
    assert_succeeds(check_new_records(&churn), churn.mismatch);
    assert_int_equal(rig->mirror.commands, churn.records);
    release(&churn);
}
