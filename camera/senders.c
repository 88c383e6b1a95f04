#include "camera/senders.h"

#include "camera/assembly.h"

struct sender sender_at(const struct sockaddr_storage *address)
{
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    if (address->ss_family == AF_INET6)
        return (struct sender){AF_INET6, six->sin6_port, six->sin6_addr};
    return (struct sender){AF_INET, four->sin_port, {.s6_addr32 = {four->sin_addr.s_addr}}};
}

static bool same(struct sender one, struct sender other)
{
    return one.family == other.family && one.port == other.port &&
           IN6_ARE_ADDR_EQUAL(&one.host, &other.host);
}

static enum sender_verdict hear_another(struct senders *senders, struct sender from, bool continues,
                                        int64_t arrival_ns)
{
    /* A rival's numbers may pass through the stream's. */
    bool is_rival =
        same(from, senders->rival) && arrival_ns - senders->rival_ns < ASSEMBLY_SILENCE_NS;
    if (continues && !is_rival) {
        senders->former = senders->current;
        return SENDER_FOLLOWED;
    }
    /* If the former one speaks again, it had not handed its stream over. */
    bool takes_over =
        same(from, senders->former) || arrival_ns - senders->current_ns >= ASSEMBLY_SILENCE_NS;
    senders->rival = takes_over ? senders->current : from;
    senders->rival_ns = takes_over ? senders->current_ns : arrival_ns;
    if (!takes_over)
        return SENDER_IGNORED;
    senders->former = (struct sender){0};
    return SENDER_CHANGED;
}

enum sender_verdict senders_judge(struct senders *senders, struct sender from, bool continues,
                                  int64_t arrival_ns)
{
    enum sender_verdict verdict = !senders->current.family || same(from, senders->current)
                                      ? SENDER_FOLLOWED
                                      : hear_another(senders, from, continues, arrival_ns);
    if (verdict != SENDER_IGNORED) {
        senders->current = from;
        senders->current_ns = arrival_ns;
    }
    return verdict;
}
