#include "camera/genicam/configure.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/os/plugin.h"
#include "camera/genicam/feature.h"
#include "camera/genicam/live.h"

#include <math.h>
#include <string.h>

/* Many cameras lack or lock what they cannot change, so a value that is there is not written. */
static int set_integer(ArvCamera *camera, const char *feature, double number, int key,
                       struct aortc_error *error)
{
    if (isnan(number) || feature_integer(camera, feature) == number)
        return 0;
    if (feature_check_step(camera, feature, (gint64)number, key, error))
        return plugin_failed();
    GError *cause = NULL;
    arv_camera_set_integer(camera, feature, (gint64)number, &cause);
    char what[64];
    snprintf(what, sizeof what, "%s = %.0f", feature, number);
    return feature_check(&cause, key, what, error);
}

/* The offset limits the size, so it goes to 0 first. One that was left out is put back. */
static int set_axis(ArvCamera *camera, const char *size_name, int size, const char *offset_name,
                    double offset, int key, struct aortc_error *error)
{
    double present = feature_integer(camera, offset_name);
    if (isnan(present))
        return set_integer(camera, size_name, size ? (double)size : NAN, PLUGIN_NO_KEY, error) ||
               set_integer(camera, offset_name, offset == 0 ? NAN : offset, key, error);
    return (size && (set_integer(camera, offset_name, 0, key, error) ||
                     set_integer(camera, size_name, size, PLUGIN_NO_KEY, error))) ||
           set_integer(camera, offset_name, isnan(offset) ? present : offset, key, error);
}

static int set_geometry(ArvCamera *camera, const struct genicam_settings *settings,
                        struct aortc_error *error)
{
    const struct wire_layout *layout = &settings->layout;
    GError *cause = NULL;
    if (layout->format)
        arv_camera_set_pixel_format_from_string(camera, layout->format->name, &cause);
    if (feature_check_choice(camera, "PixelFormat", &cause, GENICAM_PIXEL_FORMAT, "the format",
                             error))
        return plugin_failed();
    double binning = settings->numbers[GENICAM_BINNING];
    if (binning == 1 && !arv_camera_is_binning_available(camera, NULL))
        binning = NAN;
    return set_integer(camera, "BinningVertical", binning, GENICAM_BINNING, error) ||
           set_integer(camera, "BinningHorizontal", binning, GENICAM_BINNING, error) ||
           set_axis(camera, "Width", layout->width, "OffsetX", settings->numbers[GENICAM_OFFSET_X],
                    GENICAM_OFFSET_X, error) ||
           set_axis(camera, "Height", layout->height, "OffsetY",
                    settings->numbers[GENICAM_OFFSET_Y], GENICAM_OFFSET_Y, error);
}

static int set_trigger(ArvCamera *camera, const char *source, struct aortc_error *error)
{
    arv_camera_set_acquisition_mode(camera, ARV_ACQUISITION_MODE_CONTINUOUS, NULL);
    GError *cause = NULL;
    if (*source)
        arv_camera_set_trigger(camera, source, &cause);
    return feature_check_choice(camera, "TriggerSource", &cause, GENICAM_TRIGGER, "the trigger",
                                error);
}

static int set_packet_size(struct connection *connection, double size, struct aortc_error *error)
{
    const struct transport *transport = connection->accepted.transport;
    if (transport->set_packet_size)
        return transport->set_packet_size(connection, size, error);
    if (!isnan(size) && !feature_exists(connection->camera, "GevSCPSPacketSize"))
        return plugin_error(error, GENICAM_PACKET_SIZE,
                            "only a GigE Vision camera has one; leave it out");
    return set_integer(connection->camera, "GevSCPSPacketSize", size, GENICAM_PACKET_SIZE, error);
}

/* Each is read back at once, since a later selector may change what its name means. */
static int set_feature(ArvCamera *camera, const struct genicam_feature *feature,
                       struct accepted *accepted, struct aortc_error *error)
{
    const char *prefix = genicam_module_prefixes[feature->module];
    ArvGcNode *node = feature_node(camera, feature->name);
    if (!ARV_IS_GC_FEATURE_NODE(node))
        return plugin_error(error, GENICAM_FEATURES,
                            "the %s has no feature %s%s; mind the capitals, and see `arv-tool-0.8 "
                            "features` or its maker's viewer",
                            *prefix ? "producer" : "camera", prefix, feature->name);
    if (feature->valued == ARV_IS_GC_COMMAND(node))
        return plugin_error(error, GENICAM_FEATURES, "%s %s", feature->name,
                            feature->valued ? "is a command; give its name alone"
                                            : "needs a value; write it as Name=Value");
    if (ARV_IS_GC_INTEGER_NODE(node) &&
        feature_check_step(camera, feature->name, g_ascii_strtoll(feature->value, NULL, 0),
                           GENICAM_FEATURES, error))
        return plugin_failed();
    GError *cause = NULL;
    arv_camera_set_access_check_policy(camera, ARV_ACCESS_CHECK_POLICY_ENABLE);
    if (feature->valued)
        arv_gc_feature_node_set_value_from_string(ARV_GC_FEATURE_NODE(node), feature->value,
                                                  &cause);
    else
        arv_gc_command_execute(ARV_GC_COMMAND(node), &cause);
    arv_camera_set_access_check_policy(camera, ARV_ACCESS_CHECK_POLICY_DISABLE);
    if (feature_check_choice(camera, feature->name, &cause, GENICAM_FEATURES, feature->name, error))
        return plugin_failed();
    const char *value =
        feature->valued ? arv_gc_feature_node_get_value_as_string(ARV_GC_FEATURE_NODE(node), &cause)
                        : NULL;
    text_append(accepted->features, sizeof accepted->features, "%s%s%s%s%s",
                *accepted->features ? ", " : "", prefix, feature->name, value && !cause ? "=" : "",
                value && !cause ? value : "");
    g_clear_error(&cause);
    return 0;
}

/* Boxes and calibrations are for one place on the sensor, so nothing near it will do. */
static int check_layout(const struct genicam_settings *settings, const struct accepted *accepted,
                        struct aortc_error *error)
{
    const struct wire_layout *asked = &settings->layout, *got = &accepted->layout;
    if (GREATER(got->width, got->height) > MAX_FRAME_SIDE || LESSER(got->width, got->height) < 1)
        return plugin_error(error, PLUGIN_NO_KEY,
                            "the camera's region is %d x %d; set width and height, to at most %d",
                            got->width, got->height, MAX_FRAME_SIDE);
    if ((asked->width && asked->width != got->width) ||
        (asked->height && asked->height != got->height) ||
        (asked->format && asked->format != got->format))
        return plugin_error(error, PLUGIN_NO_KEY,
                            "the camera made its frames %d x %d %s; ask for that in width, height "
                            "and pixel_format, and look at `features`",
                            got->width, got->height, got->format->name);
    for (int key = GENICAM_OFFSET_X; key <= GENICAM_BINNING; key++)
        if (fabs(settings->numbers[key] - accepted->numbers[key]) > 0)
            return plugin_error(error, key, "the camera made it %.0f; ask for that",
                                accepted->numbers[key]);
    return 0;
}

static int set_features(struct connection *connection, const struct genicam_settings *settings,
                        int first, int end, struct aortc_error *error)
{
    struct accepted *accepted = &connection->accepted;
    for (int i = first; i < end; i++) {
        const struct genicam_feature *feature = &settings->features[i];
        GError *cause = NULL;
        ArvCamera *owner =
            feature->module == MODULE_CAMERA
                ? connection->camera
                : accepted->transport->open_module(connection, feature->module, &cause);
        if (feature_check(&cause, GENICAM_FEATURES, feature->name, error) ||
            set_feature(owner, feature, accepted, error))
            return plugin_failed();
    }
    return 0;
}

/* A user set overwrites everything, so the features that lead up to it go before the keys. */
static int count_early_features(const struct genicam_settings *settings)
{
    int count = settings->feature_count;
    while (count > 0 && strcmp(settings->features[count - 1].name, "UserSetLoad") != 0)
        count--;
    return count;
}

static int check_trigger(const struct genicam_settings *settings, const struct accepted *accepted,
                         struct aortc_error *error)
{
    if (*settings->trigger && !*accepted->trigger)
        return plugin_error(error, GENICAM_TRIGGER,
                            "the camera has it off again; look at `features`");
    return 0;
}

/* A crashed run leaves it streaming and locked, and a trigger that is on may lock the rate, which
 * Aravis turns off before it sets one. A camera without these features runs freely anyway. */
static void release(ArvCamera *camera)
{
    arv_camera_stop_acquisition(camera, NULL);
    feature_lock_transport(camera, false, NULL);
    arv_camera_clear_triggers(camera, NULL);
}

static int read_back(struct connection *connection, double link_mbps, struct aortc_error *error)
{
    struct accepted *accepted = &connection->accepted;
    if (accepted_read(connection->camera, accepted, error) ||
        (accepted->transport->survey && accepted->transport->survey(connection, error)))
        return plugin_failed();
    if (!isnan(link_mbps))
        accepted->numbers[GENICAM_LINK_MBPS] = link_mbps;
    return 0;
}

int configure_camera(struct connection *connection, const struct genicam_settings *settings,
                     struct aortc_error *error)
{
    ArvCamera *camera = connection->camera;
    struct accepted *accepted = &connection->accepted;
    const double *numbers = settings->numbers;
    int early = count_early_features(settings);
    release(camera);
    arv_camera_set_range_check_policy(camera, ARV_RANGE_CHECK_POLICY_ENABLE);
    if (set_features(connection, settings, 0, early, error))
        return plugin_failed();
    if (early && (*settings->trigger || !isnan(numbers[GENICAM_FRAME_RATE])))
        release(camera);
    if (set_geometry(camera, settings, error) || set_trigger(camera, settings->trigger, error) ||
        set_packet_size(connection, numbers[GENICAM_PACKET_SIZE], error) ||
        live_stop_automatics(camera, error) ||
        set_features(connection, settings, early, settings->feature_count, error))
        return plugin_failed();
    accepted_read_trigger(camera, accepted);
    return check_trigger(settings, accepted, error) ||
           live_set_all(camera, numbers, accepted, error) ||
           read_back(connection, numbers[GENICAM_LINK_MBPS], error) ||
           check_layout(settings, accepted, error);
}
