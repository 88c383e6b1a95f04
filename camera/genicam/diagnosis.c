#include "camera/genicam/diagnosis.h"

#include "base/core/text.h"
#include "base/os/clock.h"

#define UNANSWERED_NS (500 * NS_PER_MS) /* Aravis's first wait; a camera takes a millisecond */

#define SAY(diagnosis, ...) snprintf((diagnosis)->problem, sizeof(diagnosis)->problem, __VA_ARGS__)

double diagnosis_needed_mbps(const struct accepted *accepted)
{
    return accepted->frame_bits * accepted->numbers[GENICAM_FRAME_RATE] / 1e6;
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

static void explain_silence(struct diagnosis *diagnosis, const struct accepted *accepted)
{
    if (accepted->transport->explain_silence)
        accepted->transport->explain_silence(accepted, diagnosis->problem,
                                             sizeof diagnosis->problem);
    else
        SAY(diagnosis, "connected but no frames; likely causes: the %s is down or too slow",
            accepted->transport->medium);
    text_append(diagnosis->problem, sizeof diagnosis->problem,
                "; the camera waits for a trigger (trigger is %s)",
                *accepted->trigger ? accepted->trigger : "off, but see its other trigger features");
}

static bool explain_overload(struct diagnosis *diagnosis, const struct accepted *accepted)
{
    double needed = diagnosis_needed_mbps(accepted), mbps = accepted->numbers[GENICAM_LINK_MBPS];
    double rate_hz = accepted->numbers[GENICAM_FRAME_RATE];
    if (!(needed > mbps))
        return false;
    SAY(diagnosis,
        "the link cannot carry this rate: %g Hz needs %.0f Mbit/s of %g, which is enough for %.4g "
        "Hz; lower frame_rate, shrink the region or use a packed pixel_format",
        rate_hz, needed, mbps, rate_hz * mbps / needed);
    return true;
}

static void explain_damage(struct diagnosis *diagnosis, const struct accepted *accepted,
                           const struct intake *intake)
{
    const struct wire_layout *layout = &accepted->layout;
    if (diagnosis->misshapen)
        SAY(diagnosis,
            "the camera's frames are not the plain %d x %d %s images that it promised; turn off "
            "multi-part, chunk, GenDC or compressed output in `features`",
            layout->width, layout->height, layout->format->name);
    else if (explain_overload(diagnosis, accepted))
        return;
    else if (accepted->transport->explain_damage)
        accepted->transport->explain_damage(accepted, intake, diagnosis->problem,
                                            sizeof diagnosis->problem);
    else
        SAY(diagnosis,
            "frames come, but no whole frame; check the cable, and that the %s carries this rate",
            accepted->transport->medium);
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
    else if (diagnosis->silent_ns > accepted_patience_ns(accepted))
        explain_silence(diagnosis, accepted);
    else if (diagnosis->broken_ns > 2 * accepted_patience_ns(accepted))
        explain_damage(diagnosis, accepted, intake);
    else if (!explain_overload(diagnosis, accepted))
        explain_byte_order(diagnosis, intake);
}
