#include "camera/aravis/accepted.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "base/os/plugin.h"
#include "camera/aravis/feature.h"
#include "camera/gvsp.h"

#include <arpa/inet.h>
#include <math.h>
#include <string.h>

#define USUAL_MBPS 1000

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
    accepted->numbers[ARAVIS_EXPOSURE] = read_live(camera, arv_camera_get_exposure_time);
    accepted->numbers[ARAVIS_GAIN] = read_live(camera, arv_camera_get_gain);
    accepted->numbers[ARAVIS_FRAME_RATE] =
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
    char address[INET_ADDRSTRLEN] = "";
    inet_ntop(AF_INET, &accepted->link.camera, address, sizeof address);
    const char *serial =
        feature_exists(camera, "DeviceSerialNumber") ? "DeviceSerialNumber" : "DeviceID";
    text_append(accepted->identity, sizeof accepted->identity, "%s %s %s at %s",
                feature_text(camera, "DeviceVendorName"), feature_text(camera, "DeviceModelName"),
                feature_text(camera, serial), address);
    text_make_printable(accepted->identity);
    text_make_printable(accepted->features);
    text_make_printable(accepted->trigger);
}

/* The slower end's. fmin() passes over a NaN. */
static double link_speed(ArvCamera *camera, const struct link *link)
{
    double own = feature_integer(camera, "GevLinkSpeed");
    double mbps = fmin(own > 0 ? own : NAN, link->mbps > 0 ? link->mbps : NAN);
    return isnan(mbps) ? USUAL_MBPS : mbps;
}

static int read_layout(ArvCamera *camera, struct accepted *accepted, struct aortc_error *error)
{
    GError *cause = NULL;
    struct wire_layout *layout = &accepted->layout;
    gint x = 0, y = 0;
    arv_camera_get_region(camera, &x, &y, &layout->width, &layout->height, &cause);
    if (!cause)
        layout->format = wire_format_coded(arv_camera_get_pixel_format(camera, &cause));
    if (!cause)
        accepted->payload_bytes = arv_camera_get_payload(camera, &cause);
    if (!cause)
        accepted->numbers[ARAVIS_PACKET_SIZE] = arv_camera_gv_get_packet_size(camera, &cause);
    accepted->numbers[ARAVIS_OFFSET_X] = x;
    accepted->numbers[ARAVIS_OFFSET_Y] = y;
    accepted->numbers[ARAVIS_BINNING] = feature_integer(camera, "BinningHorizontal");
    accepted->evenly_binned =
        accepted->numbers[ARAVIS_BINNING] == feature_integer(camera, "BinningVertical");
    if (feature_check(&cause, PLUGIN_NO_KEY, "a question about its frames", error))
        return plugin_failed();
    if (!layout->format)
        return plugin_error(error, ARAVIS_PIXEL_FORMAT,
                            "the camera sends %s; set pixel_format to " WIRE_FORMAT_NAMES,
                            feature_text(camera, "PixelFormat"));
    layout->big_endian = claims_big_endian(camera, layout->format);
    if (accepted->numbers[ARAVIS_PACKET_SIZE] < GVSP_SMALLEST_PACKET)
        return plugin_error(error, ARAVIS_PACKET_SIZE, "the camera has %.0f; set it to the MTU",
                            accepted->numbers[ARAVIS_PACKET_SIZE]);
    return 0;
}

int accepted_read(ArvCamera *camera, double link_mbps, struct accepted *accepted,
                  struct aortc_error *error)
{
    accepted_read_live(camera, accepted);
    read_identity(camera, accepted);
    accepted->numbers[ARAVIS_LINK_MBPS] =
        isnan(link_mbps) ? link_speed(camera, &accepted->link) : link_mbps;
    return read_layout(camera, accepted, error);
}

void accepted_describe(const struct accepted *accepted, char *text, size_t size)
{
    const struct wire_layout *layout = &accepted->layout;
    snprintf(text, size, "width %d, height %d, pixel_format %s", layout->width, layout->height,
             layout->format->name);
    for (int key = ARAVIS_OFFSET_X; key <= ARAVIS_PACKET_SIZE; key++)
        if (key == ARAVIS_TRIGGER)
            text_append(text, size, ", trigger %s", *accepted->trigger ? accepted->trigger : "off");
        else if (!isnan(accepted->numbers[key]))
            text_append(text, size, ", %s %.7g", aravis_keys[key].name, accepted->numbers[key]);
    if (*accepted->features)
        text_append(text, size, "; %s", accepted->features);
}
