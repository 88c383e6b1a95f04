#include "camera/aravis/feature.h"

#include "base/plugin.h"
#include "base/text.h"

#include <math.h>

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
    ArvGcNode *node = arv_device_get_feature(arv_camera_get_device(camera), feature);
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
