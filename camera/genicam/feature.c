#include "camera/genicam/feature.h"

#include "base/core/text.h"
#include "base/os/plugin.h"

#include <math.h>

ArvCamera *feature_adopt(ArvDevice *device, GError **error)
{
    if (!device)
        return NULL;
    ArvCamera *camera = arv_camera_new_with_device(device, error);
    g_object_unref(device);
    return camera;
}

ArvGcNode *feature_node(ArvCamera *camera, const char *feature)
{
    return arv_device_get_feature(arv_camera_get_device(camera), feature);
}

bool feature_exists(ArvCamera *camera, const char *feature)
{
    return arv_camera_is_feature_available(camera, feature, NULL);
}

double feature_integer(ArvCamera *camera, const char *feature)
{
    return feature_exists(camera, feature) ? (double)arv_camera_get_integer(camera, feature, NULL)
                                           : NAN;
}

const char *feature_text(ArvCamera *camera, const char *feature)
{
    const char *text =
        feature_exists(camera, feature) ? arv_camera_get_string(camera, feature, NULL) : NULL;
    return text ? text : "";
}

/* Steps count from the minimum, but descriptions with a minimum of 1 mean multiples. */
gint64 feature_round_down(ArvCamera *camera, const char *feature, gint64 value, gint64 *step)
{
    gint64 least = 0;
    arv_camera_get_integer_bounds(camera, feature, &least, NULL, NULL);
    *step = arv_camera_get_integer_increment(camera, feature, NULL);
    if (*step <= 1 || value < least || (least == 1 && value % *step == 0))
        return value;
    return value - (gint64)(((guint64)value - (least == G_MININT64 ? 0 : least)) % *step);
}

int feature_check_step(ArvCamera *camera, const char *feature, gint64 value, int key,
                       struct aortc_error *error)
{
    gint64 step = 0, below = feature_round_down(camera, feature, value, &step);
    if (below == value)
        return 0;
    return plugin_error(
        error, key, "the camera's %s goes in steps of %lld; ask for %lld or %lld, not %lld",
        feature, (long long)step, (long long)below, (long long)below + step, (long long)value);
}

void feature_lock_transport(ArvCamera *camera, bool locked, GError **cause)
{
    if (ARV_IS_GC_INTEGER(feature_node(camera, "TLParamsLocked")))
        arv_camera_set_integer(camera, "TLParamsLocked", locked, cause);
}

int feature_check(GError **cause, int key, const char *what, struct aortc_error *error)
{
    if (!*cause)
        return 0;
    bool silent = g_error_matches(*cause, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_TIMEOUT);
    int status = plugin_error(error, silent ? PLUGIN_NO_KEY : key, "the camera %s %s: %s",
                              silent ? "fell silent over" : "refused", what, (*cause)->message);
    g_clear_error(cause);
    return status;
}

int feature_check_choice(ArvCamera *camera, const char *feature, GError **cause, int key,
                         const char *what, struct aortc_error *error)
{
    if (feature_check(cause, key, what, error) == 0)
        return 0;
    ArvGcNode *node = feature_node(camera, feature);
    if (error->key == PLUGIN_NO_KEY || !ARV_IS_GC_ENUMERATION(node))
        return plugin_failed();
    guint count = 0;
    const char **names =
        arv_camera_dup_available_enumerations_as_strings(camera, feature, &count, NULL);
    for (guint i = 0; i < count; i++)
        text_append(error->text, sizeof error->text, "%s%s", i ? ", " : "; it offers ", names[i]);
    g_free((void *)names);
    return plugin_failed();
}
