#include "camera/genicam/live.h"

#include "base/os/plugin.h"
#include "camera/genicam/feature.h"

#include <math.h>
#include <string.h>

#define TOLERANCE 0.01

static const char *const automatics[GENICAM_KEYS] = {
    [GENICAM_EXPOSURE] = "ExposureAuto", [GENICAM_GAIN] = "GainAuto"};

static bool is_automatic(ArvCamera *camera, enum genicam_key key)
{
    const char *mode = automatics[key] ? feature_text(camera, automatics[key]) : "";
    return *mode && strcmp(mode, "Off") != 0;
}

static int stop_automatic(ArvCamera *camera, enum genicam_key key, struct aortc_error *error)
{
    if (!is_automatic(camera, key))
        return 0;
    GError *cause = NULL;
    arv_camera_set_string(camera, automatics[key], "Off", &cause);
    char what[32];
    snprintf(what, sizeof what, "%s = Off", automatics[key]);
    return feature_check(&cause, key, what, error);
}

int live_stop_automatics(ArvCamera *camera, struct aortc_error *error)
{
    return stop_automatic(camera, GENICAM_EXPOSURE, error) ||
           stop_automatic(camera, GENICAM_GAIN, error);
}

static int refuse_rate(const struct accepted *accepted, struct aortc_error *error)
{
    return plugin_error(error, GENICAM_FRAME_RATE, "the trigger on %s sets the rate",
                        accepted->trigger);
}

/* An automatic exposure or gain would undo the value. */
static int set_live(ArvCamera *camera, enum genicam_key key, double number,
                    struct aortc_error *error)
{
    if (stop_automatic(camera, key, error))
        return plugin_failed();
    GError *cause = NULL;
    if (key == GENICAM_EXPOSURE)
        arv_camera_set_exposure_time(camera, number, &cause);
    else if (key == GENICAM_GAIN)
        arv_camera_set_gain(camera, number, &cause);
    else
        arv_camera_set_frame_rate(camera, number, &cause);
    char what[32];
    snprintf(what, sizeof what, "%g", number);
    return feature_check(&cause, key, what, error);
}

/* Some cameras let their present rate limit the exposure, and others the reverse. So the rate goes
 * first as far as it will, and again last. */
int live_set_all(ArvCamera *camera, const double *numbers, const struct accepted *accepted,
                 struct aortc_error *error)
{
    if (*accepted->trigger && !isnan(numbers[GENICAM_FRAME_RATE]))
        return refuse_rate(accepted, error); /* Aravis would turn the trigger off */
    if (!isnan(numbers[GENICAM_FRAME_RATE]) && !isnan(numbers[GENICAM_EXPOSURE]))
        arv_camera_set_frame_rate(camera, numbers[GENICAM_FRAME_RATE], NULL);
    for (int key = GENICAM_EXPOSURE; key <= GENICAM_FRAME_RATE; key++)
        if (!isnan(numbers[key]) && set_live(camera, key, numbers[key], error))
            return plugin_failed();
    return 0;
}

/* Aravis would take the nearest rate without a word. */
static int check_rate(ArvCamera *camera, double rate_hz, const struct accepted *accepted,
                      struct aortc_error *error)
{
    if (*accepted->trigger)
        return refuse_rate(accepted, error);
    GError *cause = NULL;
    double least = 0, most = 0;
    arv_camera_get_frame_rate_bounds(camera, &least, &most, &cause);
    if (feature_check(&cause, GENICAM_FRAME_RATE, "a question about its rates", error))
        return plugin_failed();
    if (rate_hz < least || rate_hz > most)
        return plugin_error(error, GENICAM_FRAME_RATE,
                            "with this exposure and region the camera takes %g to %g Hz", least,
                            most);
    return 0;
}

/* A camera whose rate is only a ceiling takes any, and then says what it can really do. */
static int change_rate(ArvCamera *camera, double rate_hz, struct accepted *accepted,
                       struct aortc_error *error)
{
    double before_hz =
        fmax(arv_camera_get_frame_rate(camera, NULL), accepted->numbers[GENICAM_FRAME_RATE]);
    if (check_rate(camera, rate_hz, accepted, error) ||
        set_live(camera, GENICAM_FRAME_RATE, rate_hz, error))
        return plugin_failed();
    accepted_read_live(camera, accepted);
    double real_hz = accepted->numbers[GENICAM_FRAME_RATE];
    if (!(real_hz < (1 - TOLERANCE) * arv_camera_get_frame_rate(camera, NULL)))
        return 0;
    arv_camera_set_frame_rate(camera, before_hz, NULL);
    accepted_read_live(camera, accepted);
    return plugin_error(error, GENICAM_FRAME_RATE,
                        "with this exposure and region the camera reaches only %g Hz", real_hz);
}

int live_change(ArvCamera *camera, enum genicam_key key, double number, struct accepted *accepted,
                struct aortc_error *error)
{
    if (key == GENICAM_FRAME_RATE)
        return change_rate(camera, number, accepted, error);
    if (set_live(camera, key, number, error))
        return plugin_failed();
    accepted_read_live(camera, accepted);
    return 0;
}

int live_restore(ArvCamera *camera, const double *asked, const struct accepted *before,
                 struct accepted *accepted, struct aortc_error *error)
{
    double numbers[GENICAM_KEYS];
    bool changed = false;
    for (int key = GENICAM_EXPOSURE; key <= GENICAM_FRAME_RATE; key++) {
        bool differs =
            fabs(accepted->numbers[key] - before->numbers[key]) > TOLERANCE * before->numbers[key];
        bool restored = differs && isnan(asked[key]) && !is_automatic(camera, key);
        numbers[key] = restored ? before->numbers[key] : asked[key];
        changed |= restored;
    }
    if (!changed)
        return 0;
    int status = live_set_all(camera, numbers, accepted, error);
    accepted_read_live(camera, accepted);
    return status;
}
