#include "camera/aravis/diagnosis.h"

#include "base/os/clock.h"

#include <math.h>

#define UNANSWERED_NS (500 * NS_PER_MS) /* Aravis's first wait; a camera takes a millisecond */
#define LEAST_PATIENCE_S 1.0
#define PATIENCE_FRAMES 3

#define SAY(diagnosis, ...) snprintf((diagnosis)->problem, sizeof(diagnosis)->problem, __VA_ARGS__)

double diagnosis_needed_mbps(const struct accepted *accepted)
{
    return link_frame_bits(accepted->payload_bytes, (int)accepted->numbers[ARAVIS_PACKET_SIZE]) *
           accepted->numbers[ARAVIS_FRAME_RATE] / 1e6;
}

/* Time in which nobody reads, as while an engine is made, says nothing about the camera. */
static void look(struct diagnosis *diagnosis, struct intake *intake, int64_t now_ns)
{
    uint64_t reads = intake->reads, heard = intake->heard, whole = intake->whole;
    uint64_t wrong_layout = intake->wrong_layout;
    int64_t read_ns = reads != diagnosis->reads ? now_ns - diagnosis->looked_ns : 0;
    bool live = intake_is_live(intake);
    diagnosis->silent_ns = live && heard == diagnosis->heard ? diagnosis->silent_ns + read_ns : 0;
    diagnosis->broken_ns = live && whole == diagnosis->whole ? diagnosis->broken_ns + read_ns : 0;
    diagnosis->misshapen = diagnosis->broken_ns > 0 &&
                           (diagnosis->misshapen || wrong_layout != diagnosis->wrong_layout);
    diagnosis->reads = reads;
    diagnosis->heard = heard;
    diagnosis->whole = whole;
    diagnosis->wrong_layout = wrong_layout;
    diagnosis->looked_ns = now_ns;
}

/* fmax() passes over a NaN. */
static int64_t patience_ns(const struct accepted *accepted)
{
    double frame_s =
        fmax(1 / accepted->numbers[ARAVIS_FRAME_RATE], accepted->numbers[ARAVIS_EXPOSURE] / 1e6);
    return (int64_t)(fmin(fmax(PATIENCE_FRAMES * frame_s, LEAST_PATIENCE_S), 1e6) * NS_PER_S);
}

struct clause {
    char text[256];
};

static struct clause about_mtu(const struct accepted *accepted)
{
    struct clause clause;
    double size = accepted->numbers[ARAVIS_PACKET_SIZE];
    snprintf(clause.text, sizeof clause.text,
             size > accepted->link.mtu
                 ? "packet_size is %.0f, over the MTU of %s (%d): lower the one or raise the other"
                 : "packets of %.0f bytes are over the MTU of a switch on the way (%s has %d)",
             size, accepted->link.interface, accepted->link.mtu);
    return clause;
}

static void explain_silence(struct diagnosis *diagnosis, const struct accepted *accepted)
{
    SAY(diagnosis,
        "connected but no packets; likely causes: a firewall drops UDP from the camera to port %d "
        "on %s; %s; the camera waits for a trigger (trigger is %s)",
        accepted->port, accepted->link.interface, about_mtu(accepted).text,
        *accepted->trigger ? accepted->trigger : "off, but see its other trigger features");
}

static bool explain_overload(struct diagnosis *diagnosis, const struct accepted *accepted)
{
    double needed = diagnosis_needed_mbps(accepted), mbps = accepted->numbers[ARAVIS_LINK_MBPS];
    double rate_hz = accepted->numbers[ARAVIS_FRAME_RATE];
    if (!(needed > mbps))
        return false;
    SAY(diagnosis,
        "the link cannot carry this rate: %g Hz needs %.0f Mbit/s of %g, which is enough for %.4g "
        "Hz; lower frame_rate, shrink the region or use a packed pixel_format",
        rate_hz, needed, mbps, rate_hz * mbps / needed);
    return true;
}

static void explain_damage(struct diagnosis *diagnosis, const struct accepted *accepted,
                           bool direct)
{
    const struct wire_layout *layout = &accepted->layout;
    if (diagnosis->misshapen)
        SAY(diagnosis,
            "the camera's frames are not the plain %d x %d %s images that it promised; turn off "
            "multi-part or compressed output in `features`",
            layout->width, layout->height, layout->format->name);
    else if (!explain_overload(diagnosis, accepted))
        SAY(diagnosis,
            "packets come, but no whole frame; likely causes: %s; the link loses packets, or is "
            "full%s",
            about_mtu(accepted).text,
            direct ? ""
                   : "; the camera's packets are under half full, or its frames overlap, which "
                     "takes receiver = direct");
}

static void explain_byte_order(struct diagnosis *diagnosis, struct intake *intake)
{
    const char *order = intake->big_endian ? "big" : "little";
    if (intake->swapped_frames)
        SAY(diagnosis,
            "its pixels turned out to be %s-endian after %llu frames; set byte_order = %s, and "
            "repeat any calibration taken from those",
            order, (unsigned long long)intake->swapped_frames, order);
    else if (intake->order_verdict == BYTE_ORDER_DOUBTFUL)
        SAY(diagnosis,
            "read as %s-endian, every pixel is a multiple of 256; give it more light, or set "
            "byte_order",
            order);
}

void diagnosis_update(struct diagnosis *diagnosis, struct intake *intake,
                      const struct connection_thread_view *view, int64_t now_ns)
{
    const struct accepted *accepted = &view->accepted;
    look(diagnosis, intake, now_ns);
    diagnosis->problem[0] = '\0';
    if (!view->connected)
        SAY(diagnosis, "lost, and connecting again: %s", view->failure);
    else if (view->unanswered_ns > UNANSWERED_NS && diagnosis->silent_ns > UNANSWERED_NS / 2)
        SAY(diagnosis, "it neither sends nor answers; check its power and its cable");
    else if (diagnosis->silent_ns > patience_ns(accepted))
        explain_silence(diagnosis, accepted);
    else if (diagnosis->broken_ns > 2 * patience_ns(accepted))
        explain_damage(diagnosis, accepted, intake->receiver == &receiver_direct);
    else if (!explain_overload(diagnosis, accepted))
        explain_byte_order(diagnosis, intake);
}
