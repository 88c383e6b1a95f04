#include "camera/inbox.h"

#include "base/core/common.h"
#include "base/os/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define EMPTYING_NS (20 * NS_PER_MS) /* at most, since a flood would never end */

/* A datagram can do without either. */
void inbox_attach(struct inbox *inbox, int socket)
{
    inbox->socket = socket;
    setsockopt(socket, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_RXQ_OVFL, &(int){1}, sizeof(int));
}

/* False for a failure; nothing waiting is none. */
static bool receive_batch(struct inbox *inbox)
{
    for (int i = 0; i < INBOX_BATCH; i++) {
        struct inbox_slot *slot = &inbox->slots[i];
        slot->vector = (struct iovec){slot->bytes, sizeof slot->bytes};
        inbox->messages[i].msg_hdr = (struct msghdr){
            .msg_name = &slot->sender,
            .msg_namelen = sizeof slot->sender,
            .msg_iov = &slot->vector,
            .msg_iovlen = 1,
            .msg_control = slot->control,
            .msg_controllen = sizeof slot->control,
        };
    }
    int count = recvmmsg(inbox->socket, inbox->messages, INBOX_BATCH, 0, NULL);
    inbox->received = GREATER(count, 0);
    inbox->taken = 0;
    if (count < 0)
        return errno == EAGAIN || errno == EINTR;
    inbox->unix_offset_ns = clock_unix_offset_ns();
    inbox->received_ns = clock_now_ns();
    return true;
}

/* The arrival is from the kernel's stamp, so that a stall of this thread is neither mistaken for
 * the sender's silence nor left out of the latency. */
static struct inbox_datagram next_datagram(struct inbox *inbox)
{
    struct mmsghdr *message = &inbox->messages[inbox->taken];
    const struct inbox_slot *slot = &inbox->slots[inbox->taken];
    struct inbox_datagram datagram = {slot->bytes, message->msg_len, &slot->sender,
                                      .arrival_ns = inbox->received_ns};
    struct timespec stamp = clock_timespec(inbox->received_ns + inbox->unix_offset_ns);
    for (struct cmsghdr *control = CMSG_FIRSTHDR(&message->msg_hdr); control;
         control = CMSG_NXTHDR(&message->msg_hdr, control)) {
        if (control->cmsg_type == SCM_TIMESTAMPNS)
            memcpy(&stamp, CMSG_DATA(control), sizeof stamp);
        else if (control->cmsg_type == SO_RXQ_OVFL)
            memcpy(&datagram.drops, CMSG_DATA(control), sizeof datagram.drops);
    }
    int64_t stamp_ns = stamp.tv_sec * NS_PER_S + stamp.tv_nsec - inbox->unix_offset_ns;
    datagram.arrival_ns = LESSER(datagram.arrival_ns, stamp_ns);
    return datagram;
}

static enum aortc_read_result take_batch(struct inbox *inbox, inbox_taker *take, void *context,
                                         struct aortc_frame *frame)
{
    enum aortc_read_result result = AORTC_READ_TIMEOUT;
    while (result == AORTC_READ_TIMEOUT && inbox->taken < inbox->received) {
        struct inbox_datagram datagram = next_datagram(inbox);
        result = take(context, frame, &datagram);
        inbox->taken += result != AORTC_READ_DAMAGED && result != AORTC_READ_LOST;
    }
    return result;
}

static void await_datagram(const struct inbox *inbox, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_now_ns();
    struct timespec left = clock_timespec(GREATER(left_ns, 0));
    ppoll(&(struct pollfd){.fd = inbox->socket, .events = POLLIN}, 1, &left, NULL);
}

enum aortc_read_result inbox_read(struct inbox *inbox, inbox_taker *take, void *context,
                                  struct aortc_frame *frame, int64_t timeout_ns)
{
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    enum aortc_read_result result = take_batch(inbox, take, context, frame);
    while (result == AORTC_READ_TIMEOUT) {
        if (!frame->spin)
            await_datagram(inbox, deadline_ns);
        if (!receive_batch(inbox))
            return AORTC_READ_LOST;
        result = take_batch(inbox, take, context, frame);
        if (clock_now_ns() >= deadline_ns)
            break;
    }
    return result;
}

void inbox_empty(struct inbox *inbox)
{
    int64_t deadline_ns = clock_now_ns() + EMPTYING_NS;
    do
        receive_batch(inbox);
    while (inbox->received == INBOX_BATCH && clock_now_ns() < deadline_ns);
    inbox->received = 0;
}
