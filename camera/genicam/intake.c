#include "camera/genicam/intake.h"

#include "base/core/counter.h"
#include "camera/camera.h"

#define FULL_LOOK_FRAMES 256

/* A loss is ours if this host has dropped something since the loss before it. */
static void count_loss(struct intake *intake, uint64_t frames, uint32_t drops)
{
    counter_add(drops != intake->drops ? &intake->lost_overrun : &intake->lost_network, frames);
}

static void count_whole_frame(struct intake *intake, uint64_t number, uint32_t drops)
{
    uint64_t missing = number - intake->number - 1;
    bool gap = intake->numbered && missing < CAMERA_LONGEST_GAP && missing > intake->damaged;
    if (gap)
        count_loss(intake, missing - intake->damaged, drops);
    if (gap || intake->damaged || !intake->numbered)
        intake->drops = drops;
    intake->numbered = true;
    intake->number = number;
    intake->damaged = 0;
    counter_add(&intake->whole, 1);
}

/* False if there is no stream, or the one that was being read has ended. */
static bool join_session(struct intake *intake)
{
    unsigned session = intake->session, before = intake->joined;
    if (session == before)
        return session % 2;
    if (before % 2) {
        intake->joined = before + 1;
        return false;
    }
    intake->receiver->restart(intake);
    intake->numbered = false;
    intake->order_verdict = BYTE_ORDER_UNTOLD;
    intake->joined = session;
    return session % 2;
}

/* A faint star may never tell, and this lies on the latency path, so most frames get a glance. */
static enum byte_order_verdict judge(const struct intake *intake, const uint16_t *pixels)
{
    if (intake->whole % FULL_LOOK_FRAMES != 1 &&
        byte_order_judge(&intake->layout, pixels, BYTE_ORDER_GLANCE) != BYTE_ORDER_SWAPPED)
        return BYTE_ORDER_UNTOLD;
    return byte_order_judge(&intake->layout, pixels, BYTE_ORDER_SAMPLES);
}

/* Frames are judged until one tells. If it was read wrongly it is dropped; and if others were used
 * before it, the camera counts as lost, so that no loop stays closed across the change. */
static enum aortc_read_result check_byte_order(struct intake *intake, const void *pixels)
{
    if (!intake->judges_order || intake->order_verdict == BYTE_ORDER_RIGHT)
        return AORTC_READ_FRAME;
    enum byte_order_verdict verdict = judge(intake, pixels);
    if (verdict != BYTE_ORDER_SWAPPED) {
        if (verdict != BYTE_ORDER_UNTOLD)
            intake->order_verdict = verdict;
        return AORTC_READ_FRAME;
    }
    intake->swapped_frames = intake->whole - 1;
    intake->big_endian = !intake->big_endian;
    intake->order_verdict = BYTE_ORDER_RIGHT;
    return intake->swapped_frames ? AORTC_READ_LOST : AORTC_READ_DAMAGED;
}

enum aortc_read_result intake_read(struct intake *intake, struct aortc_frame *frame,
                                   struct aortc_loan *loan, int64_t timeout_ns)
{
    counter_add(&intake->reads, 1);
    if (!join_session(intake))
        return AORTC_READ_LOST;
    struct receipt receipt = intake->receiver->read(intake, frame, loan, timeout_ns);
    if (receipt.result == AORTC_READ_FRAME) {
        count_whole_frame(intake, frame->number, receipt.drops);
        return check_byte_order(intake, loan && loan->memory ? loan->pixels : frame->pixels);
    }
    if (receipt.result == AORTC_READ_DAMAGED) {
        count_loss(intake, 1, receipt.drops);
        intake->damaged++;
    }
    return receipt.result;
}

bool intake_is_live(struct intake *intake)
{
    unsigned session = intake->session;
    return session % 2 && intake->joined == session;
}
