/* A GenTL producer with one interface. It aborts when it is misused, or closed with anything still
 * open. Once $STAND_IN_CAMERAS/daemon has gone, nothing works until the library is closed. */
#include "camera/gentl/api.h"
#include "tests/plugins/stand_in.h"

#include <sys/file.h>

#define DECLARE(name, ...) int32_t name(__VA_ARGS__);
GENTL_FUNCTIONS(DECLARE)

#define UNTOLD UINT64_MAX
#define MOST_BUFFERS 64
#define URL_BYTES 512
#define UNUSED __attribute__((unused))

/* Registers by which a test steers this: 64-bit words, and then the URLs. */
enum { AT_STREAM_INFO = 0x800, AT_STATUS = 0x900, AT_STATUS_CALLS = 0x908, AT_URLS = 0x1000 };

/* What precedes a frame's bytes in the pipe: the answers about it. */
struct heading {
    uint64_t bytes, part_count, info[32], parts[2][16];
};

struct buffer {
    char *bytes;
    size_t size;
    bool queued;
    struct heading heading;
};

struct port {
    struct device *device;
    int first_url, urls;
};

struct device {
    struct port camera, stream;
    int registers, frames;
    bool stream_open, event_open, acquiring;
    struct buffer buffers[MOST_BUFFERS], *queue[MOST_BUFFERS];
    unsigned announced, revoked, pushed, popped;
};

static struct {
    bool started, system_open, interface_open;
    int daemon, devices_open;
    uint32_t count;
    char names[MOST_CAMERAS][TEXT_BYTES];
} library;

static _Atomic int32_t last_status;

static int32_t fail(int32_t status)
{
    last_status = status;
    return status;
}

static int32_t answer(const void *from, size_t bytes, void *value, size_t *size)
{
    insist(*size >= bytes);
    memcpy(value, from, *size = bytes);
    return GC_ERR_SUCCESS;
}

static int32_t answer_text(const char *text, void *value, size_t *size)
{
    return answer(text, strlen(text) + 1, value, size);
}

static int32_t answer_number(uint64_t number, bool flag, void *value, size_t *size)
{
    return number == UNTOLD ? fail(GC_ERR_NOT_IMPLEMENTED)
                            : answer(&number, flag ? 1 : sizeof number, value, size);
}

static int32_t answer_register(int file, off_t address, void *value, size_t *size)
{
    char text[URL_BYTES + 1] = "";
    return pread(file, text, URL_BYTES, address) > 0 ? answer_text(text, value, size)
                                                     : fail(GC_ERR_IO);
}

static uint64_t word(const struct device *device, off_t address)
{
    uint64_t value = 0;
    insist(pread(device->registers, &value, sizeof value, address) == sizeof value);
    return value;
}

static struct device *device_of(gentl_handle port)
{
    return ((struct port *)port)->device;
}

static bool works(const struct device *device)
{
    return stand_in_is_there(library.daemon) && stand_in_is_there(device->registers);
}

static int32_t toggle(bool *is_open, bool opening, gentl_handle *handle)
{
    insist(*is_open != opening);
    *is_open = opening;
    if (handle)
        *handle = is_open;
    return GC_ERR_SUCCESS;
}

int32_t GCInitLib(void)
{
    insist(!library.started);
    library.daemon = stand_in_open(".", "daemon");
    return library.daemon < 0 ? fail(GC_ERR_IO) : toggle(&library.started, true, NULL);
}

int32_t GCCloseLib(void)
{
    insist(!library.system_open);
    close(library.daemon);
    return toggle(&library.started, false, NULL);
}

int32_t GCGetLastError(int32_t *code, char *text, size_t *size)
{
    *code = last_status;
    return answer_text("the stand-in's own words", text, size);
}

int32_t TLOpen(gentl_handle *system)
{
    return toggle(&library.system_open, true, system);
}

int32_t TLClose(gentl_handle system)
{
    insist(!library.interface_open);
    return toggle(system, false, NULL);
}

int32_t TLUpdateInterfaceList(gentl_handle system UNUSED, uint8_t *changed,
                              uint64_t timeout_ms UNUSED)
{
    *changed = true;
    return stand_in_is_there(library.daemon) ? GC_ERR_SUCCESS : fail(GC_ERR_IO);
}

int32_t TLGetNumInterfaces(gentl_handle system UNUSED, uint32_t *count)
{
    *count = 1;
    return GC_ERR_SUCCESS;
}

int32_t TLGetInterfaceID(gentl_handle system UNUSED, uint32_t index UNUSED, char *id, size_t *size)
{
    return answer_text("grabber", id, size);
}

int32_t TLOpenInterface(gentl_handle system UNUSED, const char *id UNUSED, gentl_handle *interface)
{
    return toggle(&library.interface_open, true, interface);
}

int32_t IFClose(gentl_handle interface)
{
    insist(library.devices_open == 0);
    return toggle(interface, false, NULL);
}

int32_t IFUpdateDeviceList(gentl_handle interface UNUSED, uint8_t *changed,
                           uint64_t timeout_ms UNUSED)
{
    library.count = stand_in_list("cxp", library.names);
    *changed = true;
    return GC_ERR_SUCCESS;
}

int32_t IFGetNumDevices(gentl_handle interface UNUSED, uint32_t *count)
{
    *count = library.count;
    return GC_ERR_SUCCESS;
}

int32_t IFGetDeviceID(gentl_handle interface UNUSED, uint32_t index, char *id, size_t *size)
{
    return answer_text(library.names[index], id, size);
}

int32_t IFGetDeviceInfo(gentl_handle interface UNUSED, const char *id, int32_t what, GENTL_ANSWER)
{
    *type = 0;
    if (what == DEVICE_INFO_TLTYPE)
        return answer_text("CXP", value, size);
    if (what == DEVICE_INFO_USER_DEFINED_NAME)
        return fail(GC_ERR_NOT_IMPLEMENTED);
    int file = stand_in_open(id, "registers");
    off_t address = what == DEVICE_INFO_VENDOR  ? AT_VENDOR
                    : what == DEVICE_INFO_MODEL ? AT_MODEL
                                                : AT_SERIAL;
    int32_t status = answer_register(file, address, value, size);
    close(file);
    return status;
}

int32_t IFOpenDevice(gentl_handle interface UNUSED, const char *id, int32_t access UNUSED,
                     gentl_handle *device)
{
    int file = stand_in_open(id, "registers");
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) != 0) {
        close(file);
        return fail(file < 0 ? GC_ERR_IO : GC_ERR_ACCESS_DENIED);
    }
    struct device *made = *device = calloc(1, sizeof *made);
    insist(made);
    made->camera = (struct port){made, 1, 2};
    made->stream = (struct port){made, 0, 1};
    made->registers = file;
    made->frames = stand_in_open(id, "frames");
    library.devices_open++;
    return GC_ERR_SUCCESS;
}

int32_t DevClose(gentl_handle device)
{
    struct device *own = device;
    insist(!own->stream_open);
    close(own->registers);
    close(own->frames);
    free(own);
    library.devices_open--;
    return GC_ERR_SUCCESS;
}

int32_t DevGetPort(gentl_handle device, gentl_handle *port)
{
    *port = &device_of(device)->camera;
    return GC_ERR_SUCCESS;
}

int32_t GCGetNumPortURLs(gentl_handle port, uint32_t *count)
{
    *count = ((struct port *)port)->urls;
    return GC_ERR_SUCCESS;
}

int32_t GCGetPortURLInfo(gentl_handle port, uint32_t index, int32_t what UNUSED, GENTL_ANSWER)
{
    *type = 0;
    off_t address = AT_URLS + (off_t)(((struct port *)port)->first_url + index) * URL_BYTES;
    return answer_register(device_of(port)->registers, address, value, size);
}

/* The test's status for as many calls as it says. For a timeout they hang. */
static int32_t port_status(const struct device *device)
{
    while ((int32_t)word(device, AT_STATUS) == GC_ERR_TIMEOUT && works(device))
        usleep(10000);
    uint64_t calls = word(device, AT_STATUS_CALLS);
    if (!calls--)
        return works(device) ? GC_ERR_SUCCESS : fail(GC_ERR_IO);
    insist(pwrite(device->registers, &calls, sizeof calls, AT_STATUS_CALLS) > 0);
    return fail((int32_t)word(device, AT_STATUS));
}

int32_t GCReadPort(gentl_handle port, uint64_t address, void *bytes, size_t *size)
{
    int32_t status = port_status(device_of(port));
    *size = status ? 0 : pread(device_of(port)->registers, bytes, *size, (off_t)address);
    return status;
}

int32_t GCWritePort(gentl_handle port, uint64_t address, const void *bytes, size_t *size)
{
    int32_t status = port_status(device_of(port));
    *size = status ? 0 : pwrite(device_of(port)->registers, bytes, *size, (off_t)address);
    return status;
}

int32_t DevGetDataStreamID(gentl_handle device UNUSED, uint32_t index UNUSED, char *id,
                           size_t *size)
{
    return answer_text("stream", id, size);
}

int32_t DevOpenDataStream(gentl_handle device, const char *id UNUSED, gentl_handle *stream)
{
    *stream = &device_of(device)->stream;
    return toggle(&device_of(device)->stream_open, true, NULL);
}

int32_t DSClose(gentl_handle stream)
{
    struct device *device = device_of(stream);
    insist(!device->acquiring && !device->event_open && device->revoked == device->announced);
    return toggle(&device->stream_open, false, NULL);
}

static uint64_t stream_info(gentl_handle stream, int32_t what, uint64_t fallback)
{
    uint64_t number = word(device_of(stream), AT_STREAM_INFO + (off_t)8 * what);
    return number == UNTOLD ? fallback : number;
}

int32_t DSGetInfo(gentl_handle stream, int32_t what, GENTL_ANSWER)
{
    *type = 0;
    return answer_number(stream_info(stream, what, UNTOLD), what == STREAM_INFO_DEFINES_PAYLOADSIZE,
                         value, size);
}

int32_t DSAnnounceBuffer(gentl_handle stream, void *bytes, size_t size, void *user UNUSED,
                         gentl_handle *buffer)
{
    struct device *device = device_of(stream);
    insist(device->announced < MOST_BUFFERS);
    insist((uintptr_t)bytes % stream_info(stream, STREAM_INFO_BUF_ALIGNMENT, 1) == 0);
    device->buffers[device->announced] = (struct buffer){bytes, .size = size};
    *buffer = &device->buffers[device->announced++];
    return GC_ERR_SUCCESS;
}

int32_t DSRevokeBuffer(gentl_handle stream, gentl_handle buffer, void **bytes UNUSED,
                       void **user UNUSED)
{
    insist(!((struct buffer *)buffer)->queued);
    device_of(stream)->revoked++;
    return GC_ERR_SUCCESS;
}

/* The buffer is the producer's from now on, and this shows it at once. */
int32_t DSQueueBuffer(gentl_handle stream, gentl_handle buffer)
{
    memset(((struct buffer *)buffer)->bytes, 0xa5, 32);
    struct device *device = device_of(stream);
    device->queue[device->pushed++ % MOST_BUFFERS] = buffer;
    return toggle(&((struct buffer *)buffer)->queued, true, NULL);
}

int32_t DSFlushQueue(gentl_handle stream, int32_t operation)
{
    struct device *device = device_of(stream);
    insist(operation == ACQ_QUEUE_ALL_DISCARD && !device->acquiring);
    while (device->popped < device->pushed)
        device->queue[device->popped++ % MOST_BUFFERS]->queued = false;
    return GC_ERR_SUCCESS;
}

int32_t DSStartAcquisition(gentl_handle stream, int32_t flags UNUSED, uint64_t frames UNUSED)
{
    struct device *device = device_of(stream);
    insist(device->announced >= stream_info(stream, STREAM_INFO_BUF_ANNOUNCE_MIN, 1));
    return toggle(&device->acquiring, true, NULL);
}

int32_t DSStopAcquisition(gentl_handle stream, int32_t flags UNUSED)
{
    return toggle(&device_of(stream)->acquiring, false, NULL);
}

int32_t GCRegisterEvent(gentl_handle source, int32_t kind UNUSED, gentl_handle *event)
{
    *event = source;
    return toggle(&device_of(source)->event_open, true, NULL);
}

int32_t GCUnregisterEvent(gentl_handle source, int32_t kind UNUSED)
{
    return toggle(&device_of(source)->event_open, false, NULL);
}

/* A camera that is unplugged just falls silent; a daemon that ends takes its events along. */
int32_t EventGetData(gentl_handle event, void *data, size_t *size, uint64_t timeout_ms)
{
    struct device *device = device_of(event);
    if (!stand_in_await(device->frames, (int)timeout_ms))
        return fail(stand_in_is_there(library.daemon) ? GC_ERR_TIMEOUT : GC_ERR_IO);
    insist(device->popped < device->pushed);
    struct buffer *buffer = device->queue[device->popped++ % MOST_BUFFERS];
    buffer->queued = false;
    stand_in_receive(device->frames, &buffer->heading, sizeof buffer->heading);
    insist(buffer->heading.bytes <= buffer->size);
    stand_in_receive(device->frames, buffer->bytes, buffer->heading.bytes);
    return answer(&(struct gentl_new_buffer){buffer, NULL}, sizeof(struct gentl_new_buffer), data,
                  size);
}

int32_t DSGetBufferInfo(gentl_handle stream UNUSED, gentl_handle buffer, int32_t what, GENTL_ANSWER)
{
    *type = 0;
    bool flag = what == BUFFER_INFO_IS_INCOMPLETE || what == BUFFER_INFO_IMAGEPRESENT;
    return answer_number(((struct buffer *)buffer)->heading.info[what], flag, value, size);
}

int32_t DSGetNumBufferParts(gentl_handle stream UNUSED, gentl_handle buffer, uint32_t *count)
{
    *count = ((struct buffer *)buffer)->heading.part_count;
    return GC_ERR_SUCCESS;
}

int32_t DSGetBufferPartInfo(gentl_handle stream UNUSED, gentl_handle buffer, uint32_t part,
                            int32_t what, GENTL_ANSWER)
{
    const struct buffer *own = buffer;
    *type = 0;
    uintptr_t base = what == BUFFER_PART_INFO_BASE ? (uintptr_t)own->bytes : 0;
    return answer_number(base + own->heading.parts[part][what], false, value, size);
}
