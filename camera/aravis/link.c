#include "camera/aravis/link.h"

#include "base/core/common.h"
#include "camera/aravis/registers.h"
#include "camera/gvsp.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LEADER_AND_TRAILER_BYTES 46

bool link_route(struct in_addr camera, struct in_addr *host)
{
    struct sockaddr_in address = {AF_INET, htons(CONTROL_PORT), .sin_addr = camera};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool routed = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                  getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0;
    int cause = errno;
    close(fd);
    errno = cause;
    *host = address.sin_addr;
    return routed;
}

static void name_interface(struct link *link)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            ((const struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr == link->host.s_addr)
            snprintf(link->interface, sizeof link->interface, "%.*s",
                     (int)strcspn(each->ifa_name, ":"), each->ifa_name);
    freeifaddrs(all);
}

struct link link_survey(struct in_addr host, struct in_addr camera)
{
    struct link link = {host, camera, .interface = "this host"};
    name_interface(&link);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return link;
    struct ifreq request = {0};
    memcpy(request.ifr_name, link.interface, sizeof link.interface);
    if (ioctl(fd, SIOCGIFMTU, &request) == 0)
        link.mtu = request.ifr_mtu;
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    request.ifr_data = (void *)&settings;
    if (ioctl(fd, SIOCETHTOOL, &request) == 0 &&
        ethtool_cmd_speed(&settings) != (uint32_t)SPEED_UNKNOWN)
        link.mbps = ethtool_cmd_speed(&settings);
    close(fd);
    return link;
}

double link_frame_bits(size_t payload_bytes, int packet_size)
{
    size_t headers = GVSP_IP_UDP_BYTES + GVSP_HEADER_BYTES;
    size_t packets = DIVIDE_UP(payload_bytes, packet_size - headers) + 2;
    return 8.0 * (double)(payload_bytes + LEADER_AND_TRAILER_BYTES +
                          packets * (headers + LINK_ETHERNET_BYTES));
}
