/* r0, the wind and the Strehl. It only reads. */
#include "ao/estimate/seeing.h"
#include "ao/estimate/wavefront_reader.h"
#include "ao/linalg/floats.h"
#include "rtc/parameters/method.h"
#include "rtc/supervisor/task.h"
#include "rtc/supervisor/task_model.h"

#define RAW_FRAMES 768
#define BLOCK_FRAMES 32
#define NEAR_ONE 0.1
#define MODEL_NEEDS (MODEL_NEEDS_STROKE | MODEL_NEEDS_DIAMETER)

/* What a sensor takes for a signal of the shapes that are too fine for it, over the fitting error.
 * It cannot see that itself, so these were measured on simulations. */
#define SHACK_HARTMANN_ALIASING 0.45
#define PYRAMID_ALIASING 0.05

struct kept {
    struct seeing *seeing;
    struct wavefront_reader reader;
    uint64_t revision, stamp; /* of the parameters and the model that the reader suits */
    bool is_pyramid, lacks_gains;
};

static bool is_set_anywhere(const struct config *config, enum config_kind kind, const char *key)
{
    for (int i = 0; i < config_device_count(config, kind); i++)
        if (config_number(config, CONFIG_KEY(config_section(config, kind, i), key)) != 0)
            return true;
    return false;
}

static bool check(const struct config *config, struct error *error)
{
    return task_model_check(config, MODEL_NEEDS, error) &&
           (config_text(config, "control.matrix") ||
            error_input(error, "control.matrix is not set; `aortc calibrate control` makes it"));
}

/* Whether what the sensors measure is what the target suffers. */
static bool sees_target(const struct config *config)
{
    return !is_set_anywhere(config, CONFIG_SENSOR, "x_arcsec") &&
           !is_set_anywhere(config, CONFIG_SENSOR, "y_arcsec") &&
           !is_set_anywhere(config, CONFIG_SENSOR, "height_m") &&
           !config_text(config, "target.directions");
}

static bool begin(struct kept *kept, const struct config *config, const struct system_model *model,
                  const struct influence *influence, const struct array *modes, struct error *error)
{
    const struct model_mirror *mirror = &model->mirrors[model->main_mirror];
    int count = modes->values ? (int)modes->shape[1] : mirror->actuators;
    if (count < SEEING_LEAST_MODES)
        return error_input(error, "it needs %d modes, and the loop has %d", SEEING_LEAST_MODES,
                           count);
    kept->is_pyramid = sensor_is_pyramid(model->sensors[model->main_sensor].method);
    kept->seeing = seeing_create(
        &(struct seeing_spec){influence->points, influence->places, model->diameter_m,
                              mirror->pitch_m, count,
                              kept->is_pyramid ? PYRAMID_ALIASING : SHACK_HARTMANN_ALIASING,
                              config_number(config, "atmosphere.outer_scale_m"),
                              1e-9 * config_number(config, "target.wavelength_nm")},
        error);
    return kept->seeing;
}

static bool suit_model(struct kept *kept, struct snapshot *snapshot,
                       const struct system_model *model, struct error *error)
{
    const struct array *matrix, *modes, *gains;
    struct influence influence = {0};
    bool done =
        (matrix = snapshot_array(snapshot, "control.matrix", error)) &&
        (modes = snapshot_array(snapshot, "control.modes", error)) &&
        (gains = snapshot_array(snapshot, "control.optical_gains", error)) &&
        influence_make(&influence, model, ORIGIN, SEEING_ACROSS, error) &&
        (kept->seeing || begin(kept, snapshot->setup.config, model, &influence, modes, error)) &&
        wavefront_reader_suit(&kept->reader, &influence, matrix, modes, gains, error);
    influence_free(&influence);
    if (!done)
        return false;
    if (kept->lacks_gains && gains->values)
        seeing_forget(kept->seeing);
    kept->lacks_gains = kept->is_pyramid && !gains->values;
    kept->revision = snapshot->revision;
    return true;
}

static bool follow_parameters(struct kept *kept, struct snapshot *snapshot, struct error *error)
{
    struct system_model *model = task_model(snapshot, MODEL_NEEDS, error);
    if (!model)
        return false;
    if (kept->stamp != task_model_stamp(model)) {
        seeing_destroy(kept->seeing);
        kept->seeing = NULL;
    }
    kept->stamp = task_model_stamp(model);
    if (snapshot_changed_at(snapshot, "control.modes") > kept->revision)
        floats_free(&kept->reader.projector);
    bool done =
        (kept->seeing && snapshot_changed_at(snapshot, "control.matrix") <= kept->revision &&
         snapshot_changed_at(snapshot, "control.optical_gains") <= kept->revision) ||
        suit_model(kept, snapshot, model, error);
    task_model_release(model);
    return done;
}

static void add_frames(struct kept *kept, const struct frames *frames)
{
    float measured[BLOCK_FRAMES * SEEING_ACROSS * SEEING_ACROSS], mirrors[COUNT_OF(measured)];
    for (int first = frames->count - frames->fresh; first < frames->count; first += BLOCK_FRAMES) {
        int count = LESSER(frames->count - first, BLOCK_FRAMES);
        wavefront_read(measured, &kept->reader.from_slopes,
                       frames->slopes + (size_t)first * frames->slope_count, count);
        wavefront_read(mirrors, &kept->reader.from_commands,
                       frames->seen + (size_t)first * frames->actuators, count);
        for (size_t i = 0, points = kept->reader.points; i < (size_t)count; i++)
            seeing_add(kept->seeing, measured + i * points, mirrors + i * points,
                       first + i > 0 && frames->follows[first + i]);
    }
}

/* The task optical-gain then sets no gains. */
static bool is_as_calibrated(const json_t *sky)
{
    return fabs(json_member_number(sky, "optical_gain") - 1) < NEAR_ONE;
}

static bool report(const struct task_input *input, struct task_result *result)
{
    const struct kept *kept = input->state;
    struct seeing_figures found = seeing_estimate(kept->seeing);
    const double wind[] = {found.wind.x * input->rate_hz, found.wind.y * input->rate_hz};
    const char *doubt = !sees_target(input->snapshot->setup.config)
                            ? "; no Strehl, as the sensors do not look through the target's air"
                        : kept->lacks_gains && !is_as_calibrated(input->sky)
                            ? "; no Strehl, as a pyramid's needs the task optical-gain"
                            : "";
    bool blows = place_known(found.wind) && input->rate_hz > 0;
    result->sky =
        json_pack("{so so so so so}", "r0_m", json_from_number(found.r0_m), "seeing_arcsec",
                  json_from_number(isinf(found.r0_m) ? NAN : seeing_arcsec(found.r0_m)), "wind_m_s",
                  blows ? json_from_numbers(wind, 2) : json_null(), "strehl",
                  json_from_number(*doubt ? NAN : found.strehl), "residual_nm",
                  json_from_number(*doubt ? NAN : 1e9 * found.residual_m));
    return task_report(result, "from the last %d frames%s%s", seeing_frames(kept->seeing),
                       isinf(found.r0_m) ? "; the air is still"
                       : blows           ? ""
                                         : "; no wind shows",
                       doubt);
}

/* It steps in every state, so that no figure outlives the loop that it describes. */
static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    struct kept *kept = input->state;
    if (input->loop->state != STATE_CLOSED) {
        if (kept->seeing && input->loop->state != STATE_HOLD)
            seeing_forget(kept->seeing);
        result->sky = json_object();
        return task_wait(result, "the state is %s", state_name(input->loop->state));
    }
    if (method_uses_the_model(input->snapshot->setup.config)) {
        if (kept->seeing)
            seeing_forget(kept->seeing);
        result->sky = json_object();
        return task_wait(result, "a minimum-variance matrix damps what the sensors see; the task "
                                 "profile gives these figures");
    }
    if (!follow_parameters(kept, input->snapshot, error))
        return false;
    add_frames(kept, input->frames);
    if (seeing_frames(kept->seeing) >= SEEING_LEAST_FRAMES)
        return report(input, result);
    return task_wait_for_frames(result, seeing_frames(kept->seeing), SEEING_LEAST_FRAMES);
}

static void release(void *own)
{
    struct kept *kept = own;
    seeing_destroy(kept->seeing);
    wavefront_reader_free(&kept->reader);
}

const struct task task_seeing = {
    .name = "seeing",
    .basis = (const char *const[]){"control.modes", "atmosphere.outer_scale_m",
                                   "target.wavelength_nm", NULL},
    .check = check,
    .period = 2,
    .states = ~0U,
    .raw_frames = RAW_FRAMES,
    .state_bytes = sizeof(struct kept),
    .release = release,
    .step = step,
};
