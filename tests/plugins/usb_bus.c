/* Preloaded in place of libusb: a bus with one USB3 Vision camera, for Aravis's own USB code. */
#include "tests/plugins/stand_in.h"

#include <libusb-1.0/libusb.h>
#include <sys/file.h>

#define UNUSED __attribute__((unused))
#define CAMERA "usb"
#define PACKET_BYTES 1024
#define GUID_OFFSET 11

enum { CONTROL = 1, DATA = 2 };                          /* endpoints */
enum { READ_MEMORY = 0x800, COMMAND_HEADER_BYTES = 12 }; /* of GenCP */

struct libusb_device_handle {
    int registers, frames;
    uint64_t rest; /* of the transfer that the camera is sending */
    int answer_bytes;
    unsigned char answer[COMMAND_HEADER_BYTES + 65536];
};

static char anything;

int libusb_init(libusb_context **ctx)
{
    *ctx = (libusb_context *)&anything;
    return 0;
}

void libusb_exit(libusb_context *ctx UNUSED)
{
}

ssize_t libusb_get_device_list(libusb_context *ctx UNUSED, libusb_device ***list)
{
    static libusb_device *devices[] = {(libusb_device *)&anything, NULL};
    char names[MOST_CAMERAS][TEXT_BYTES];
    *list = devices;
    return stand_in_list(CAMERA, names);
}

void libusb_free_device_list(libusb_device **list UNUSED, int unref_devices UNUSED)
{
}

/* A text's index is its register's address over four. */
int libusb_get_device_descriptor(libusb_device *dev UNUSED, struct libusb_device_descriptor *desc)
{
    *desc = (struct libusb_device_descriptor){.bDeviceClass = 0xef,
                                              .bDeviceSubClass = 2,
                                              .bDeviceProtocol = 1,
                                              .iManufacturer = AT_VENDOR / 4,
                                              .iProduct = AT_MODEL / 4,
                                              .iSerialNumber = AT_SERIAL / 4};
    return 0;
}

int libusb_get_string_descriptor_ascii(libusb_device_handle *dev_handle, uint8_t desc_index,
                                       unsigned char *data, int length UNUSED)
{
    return (int)pread(dev_handle->registers, data, TEXT_BYTES, (off_t)4 * desc_index);
}

int libusb_get_config_descriptor(libusb_device *dev UNUSED, uint8_t config_index UNUSED,
                                 struct libusb_config_descriptor **config)
{
    static const unsigned char extra[20] = {[GUID_OFFSET] = AT_SERIAL / 4};
    static const struct libusb_endpoint_descriptor ends[] = {{.bEndpointAddress = CONTROL},
                                                             {.bEndpointAddress = DATA}};
    static const struct libusb_interface_descriptor settings[] = {{.bInterfaceClass = 0xef,
                                                                   .bInterfaceSubClass = 5,
                                                                   .endpoint = ends,
                                                                   .extra = extra,
                                                                   .extra_length = sizeof extra},
                                                                  {.bInterfaceClass = 0xef,
                                                                   .bInterfaceSubClass = 5,
                                                                   .endpoint = ends + 1,
                                                                   .bInterfaceProtocol = 2,
                                                                   .bInterfaceNumber = 1}};
    static const struct libusb_interface interfaces[] = {{settings, 1}, {settings + 1, 1}};
    static struct libusb_config_descriptor only = {.bNumInterfaces = 2, .interface = interfaces};
    *config = &only;
    return 0;
}

void libusb_free_config_descriptor(struct libusb_config_descriptor *config UNUSED)
{
}

int libusb_open(libusb_device *dev UNUSED, libusb_device_handle **dev_handle)
{
    int file = stand_in_open(CAMERA, "registers");
    if (file < 0)
        return LIBUSB_ERROR_NO_DEVICE;
    libusb_device_handle *made = *dev_handle = calloc(1, sizeof *made);
    insist(made);
    made->registers = file;
    made->frames = stand_in_open(CAMERA, "frames");
    return 0;
}

void libusb_close(libusb_device_handle *dev_handle)
{
    close(dev_handle->registers);
    close(dev_handle->frames);
    free(dev_handle);
}

int libusb_claim_interface(libusb_device_handle *dev_handle, int interface_number UNUSED)
{
    return flock(dev_handle->registers, LOCK_EX | LOCK_NB) ? LIBUSB_ERROR_BUSY : 0;
}

int libusb_release_interface(libusb_device_handle *dev_handle UNUSED, int interface_number UNUSED)
{
    return 0;
}

int libusb_set_auto_detach_kernel_driver(libusb_device_handle *dev_handle UNUSED, int enable UNUSED)
{
    return 0;
}

int libusb_control_transfer(libusb_device_handle *dev_handle UNUSED, uint8_t request_type UNUSED,
                            uint8_t bRequest UNUSED, uint16_t wValue UNUSED, uint16_t wIndex UNUSED,
                            unsigned char *data UNUSED, uint16_t wLength UNUSED,
                            unsigned int timeout UNUSED)
{
    return 0;
}

int libusb_clear_halt(libusb_device_handle *dev_handle UNUSED, unsigned char endpoint UNUSED)
{
    return 0;
}

int libusb_hotplug_register_callback(libusb_context *ctx UNUSED, int events UNUSED,
                                     int flags UNUSED, int vendor_id UNUSED, int product_id UNUSED,
                                     int dev_class UNUSED, libusb_hotplug_callback_fn cb_fn UNUSED,
                                     void *user_data UNUSED,
                                     libusb_hotplug_callback_handle *callback_handle UNUSED)
{
    return 0;
}

void libusb_hotplug_deregister_callback(libusb_context *ctx UNUSED,
                                        libusb_hotplug_callback_handle callback_handle UNUSED)
{
}

int libusb_handle_events_timeout(libusb_context *ctx UNUSED, struct timeval *tv)
{
    return usleep(tv->tv_usec);
}

static void obey(libusb_device_handle *handle, const unsigned char *bytes, int length)
{
    struct __attribute__((packed)) {
        uint32_t magic;
        uint16_t status, command, size, id;
        uint64_t address;
        uint16_t unused, count; /* of a read; a write has its bytes here */
    } request = {0};
    size_t data_at = sizeof request - 4;
    memcpy(&request, bytes, (size_t)length < sizeof request ? (size_t)length : sizeof request);
    unsigned char *data = handle->answer + COMMAND_HEADER_BYTES;
    if (request.command == READ_MEMORY)
        insist(pread(handle->registers, data, request.count, request.address) == request.count);
    else
        insist(pwrite(handle->registers, bytes + data_at, length - data_at, request.address) > 0);
    request.size = request.command++ == READ_MEMORY ? request.count : 4;
    request.status = 0;
    memcpy(handle->answer, &request, COMMAND_HEADER_BYTES);
    handle->answer_bytes = COMMAND_HEADER_BYTES + request.size;
}

/* A transfer ends when it is full or with a short packet, and else runs on into the camera's next.
 */
static int receive(libusb_device_handle *handle, unsigned char *data, int length, int *done,
                   int timeout_ms)
{
    do {
        if (!handle->rest && !stand_in_await(handle->frames, timeout_ms))
            return LIBUSB_ERROR_TIMEOUT;
        if (!handle->rest)
            stand_in_receive(handle->frames, &handle->rest, sizeof handle->rest);
        size_t count =
            handle->rest < (size_t)(length - *done) ? handle->rest : (size_t)(length - *done);
        stand_in_receive(handle->frames, data + *done, count);
        handle->rest -= count;
        *done += (int)count;
    } while (*done < length && *done % PACKET_BYTES == 0);
    return 0;
}

int libusb_bulk_transfer(libusb_device_handle *dev_handle, unsigned char endpoint,
                         unsigned char *data, int length, int *actual_length, unsigned int timeout)
{
    *actual_length = 0;
    if (!stand_in_is_there(dev_handle->registers))
        return LIBUSB_ERROR_NO_DEVICE;
    if (endpoint == (DATA | LIBUSB_ENDPOINT_IN))
        return receive(dev_handle, data, length, actual_length, (int)timeout);
    if (endpoint == CONTROL)
        obey(dev_handle, data, length);
    else
        memcpy(data, dev_handle->answer, length = dev_handle->answer_bytes);
    *actual_length = length;
    return 0;
}
