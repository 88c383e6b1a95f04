#include "camera/genicam/accepted.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/os/clock.h"
#include "base/os/plugin.h"
#include "camera/genicam/feature.h"

#include <math.h>
#include <string.h>

#define LEAST_PATIENCE_S 1.0
#define PATIENCE_FRAMES 3

static double read_live(ArvCamera *camera, double (*get)(ArvCamera *, GError **))
{
    GError *cause = NULL;
    double number = get(camera, &cause);
    number = cause ? NAN : number;
    g_clear_error(&cause);
    return number;
}

/* On some cameras the rate that was set is only a ceiling, and another feature has the real one. */
static double get_real_rate(ArvCamera *camera, GError **cause)
{
    static const char *const names[] = {"BslResultingAcquisitionFrameRate", "ResultingFrameRate",
                                        "ResultingFrameRateAbs", "AcquisitionResultingFrameRate"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (ARV_IS_GC_FLOAT(feature_node(camera, names[i])) && feature_exists(camera, names[i]))
            return arv_camera_get_float(camera, names[i], cause);
    return arv_camera_get_frame_rate(camera, cause);
}

void accepted_read_live(ArvCamera *camera, struct accepted *accepted)
{
    accepted->numbers[GENICAM_EXPOSURE] = read_live(camera, arv_camera_get_exposure_time);
    accepted->numbers[GENICAM_GAIN] = read_live(camera, arv_camera_get_gain);
    accepted->numbers[GENICAM_FRAME_RATE] =
        *accepted->trigger ? NAN : read_live(camera, get_real_rate);
}

static void read_selected_trigger(ArvCamera *camera, struct accepted *accepted)
{
    if (!*accepted->trigger && strcmp(feature_text(camera, "TriggerMode"), "On") == 0)
        text_append(accepted->trigger, sizeof accepted->trigger, "%s",
                    feature_text(camera, "TriggerSource"));
}

/* A user set or a feature may have left any trigger selected. */
void accepted_read_trigger(ArvCamera *camera, struct accepted *accepted)
{
    read_selected_trigger(camera, accepted);
    if (*accepted->trigger || !feature_exists(camera, "TriggerSelector"))
        return;
    guint count = 0;
    const char **names = arv_camera_dup_available_triggers(camera, &count, NULL);
    for (guint i = 0; i < count && !*accepted->trigger; i++) {
        arv_camera_set_string(camera, "TriggerSelector", names[i], NULL);
        read_selected_trigger(camera, accepted);
    }
    g_free((void *)names);
}

/* The last is Aravis's name for the bit that every GigE Vision camera has for it. */
static bool claims_big_endian(ArvCamera *camera, const struct wire_format *format)
{
    static const char *const names[] = {"PixelBigEndian", "pgrPixelBigEndian",
                                        "ArvGevSCPSBigEndian"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (feature_exists(camera, names[i]) && arv_camera_get_boolean(camera, names[i], NULL))
            return true;
    return format->depth == 16 && byte_order_model_is_big(feature_text(camera, "DeviceModelName"));
}

static void read_identity(ArvCamera *camera, struct accepted *accepted)
{
    const char *serial =
        feature_exists(camera, "DeviceSerialNumber") ? "DeviceSerialNumber" : "DeviceID";
    if (!*accepted->identity) /* a GenTL producer has told it already */
        text_append(accepted->identity, sizeof accepted->identity, "%s %s %s",
                    feature_text(camera, "DeviceVendorName"),
                    feature_text(camera, "DeviceModelName"), feature_text(camera, serial));
    text_append(accepted->identity, sizeof accepted->identity, " %s", accepted->place);
    text_make_printable(accepted->identity);
    text_make_printable(accepted->features);
    text_make_printable(accepted->trigger);
}

/* DeviceLinkSpeed is in bytes a second. A small one is in some other unit. */
static void read_link(ArvCamera *camera, struct accepted *accepted)
{
    double bytes_per_s = feature_integer(camera, "DeviceLinkSpeed");
    accepted->numbers[GENICAM_LINK_MBPS] = bytes_per_s >= 1e6 ? 8 * bytes_per_s / 1e6 : NAN;
    accepted->numbers[GENICAM_PACKET_SIZE] = feature_integer(camera, "GevSCPSPacketSize");
    accepted->frame_bits = 8.0 * (double)wire_bytes(&accepted->layout);
}

static int read_layout(ArvCamera *camera, struct accepted *accepted, struct aortc_error *error)
{
    GError *cause = NULL;
    struct wire_layout *layout = &accepted->layout;
    gint x = 0, y = 0;
    arv_camera_get_region(camera, &x, &y, &layout->width, &layout->height, &cause);
    if (!cause)
        layout->format = wire_format_coded(arv_camera_get_pixel_format(camera, &cause));
    if (!cause && feature_node(camera, "PayloadSize"))
        accepted->payload_bytes = arv_camera_get_payload(camera, &cause);
    accepted->numbers[GENICAM_OFFSET_X] = x;
    accepted->numbers[GENICAM_OFFSET_Y] = y;
    accepted->numbers[GENICAM_BINNING] = feature_integer(camera, "BinningHorizontal");
    accepted->evenly_binned =
        accepted->numbers[GENICAM_BINNING] == feature_integer(camera, "BinningVertical");
    if (feature_check(&cause, PLUGIN_NO_KEY, "a question about its frames", error))
        return plugin_failed();
    if (!layout->format)
        return plugin_error(error, GENICAM_PIXEL_FORMAT,
                            "the camera sends %s; set pixel_format to " WIRE_FORMAT_NAMES,
                            feature_text(camera, "PixelFormat"));
    layout->big_endian = claims_big_endian(camera, layout->format);
    read_link(camera, accepted);
    return 0;
}

int accepted_read(ArvCamera *camera, struct accepted *accepted, struct aortc_error *error)
{
    accepted_read_live(camera, accepted);
    read_identity(camera, accepted);
    return read_layout(camera, accepted, error);
}

/* fmax() passes over a NaN. */
int64_t accepted_patience_ns(const struct accepted *accepted)
{
    double frame_s =
        fmax(1 / accepted->numbers[GENICAM_FRAME_RATE], accepted->numbers[GENICAM_EXPOSURE] / 1e6);
    return (int64_t)(fmin(fmax(PATIENCE_FRAMES * frame_s, LEAST_PATIENCE_S), 1e6) * NS_PER_S);
}

void accepted_describe(const struct accepted *accepted, char *text, size_t size)
{
    const struct wire_layout *layout = &accepted->layout;
    snprintf(text, size, "width %d, height %d, pixel_format %s", layout->width, layout->height,
             layout->format->name);
    for (int key = GENICAM_OFFSET_X; key <= GENICAM_PACKET_SIZE; key++)
        if (key == GENICAM_TRIGGER)
            text_append(text, size, ", trigger %s", *accepted->trigger ? accepted->trigger : "off");
        else if (!isnan(accepted->numbers[key]))
            text_append(text, size, ", %s %.7g", aravis_keys[key].name, accepted->numbers[key]);
    if (*accepted->features)
        text_append(text, size, "; %s", accepted->features);
}
