/* As much of the GenTL standard's C interface as this driver uses. Its names are the standard's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *gentl_handle;

enum {
    GC_ERR_SUCCESS = 0,
    GC_ERR_ERROR = -1001,
    GC_ERR_NOT_INITIALIZED = -1002,
    GC_ERR_NOT_IMPLEMENTED = -1003,
    GC_ERR_RESOURCE_IN_USE = -1004,
    GC_ERR_ACCESS_DENIED = -1005,
    GC_ERR_IO = -1010,
    GC_ERR_TIMEOUT = -1011,
    GC_ERR_ABORT = -1012,
    GC_ERR_BUSY = -1022,
};

enum {
    DEVICE_INFO_VENDOR = 1,
    DEVICE_INFO_MODEL = 2,
    DEVICE_INFO_TLTYPE = 3,
    DEVICE_INFO_USER_DEFINED_NAME = 6,
    DEVICE_INFO_SERIAL_NUMBER = 7,
};

enum {
    STREAM_INFO_NUM_UNDERRUN = 2,
    STREAM_INFO_PAYLOAD_SIZE = 7,
    STREAM_INFO_DEFINES_PAYLOADSIZE = 9,
    STREAM_INFO_BUF_ANNOUNCE_MIN = 12,
    STREAM_INFO_BUF_ALIGNMENT = 13,
};

enum {
    BUFFER_INFO_IS_INCOMPLETE = 7,
    BUFFER_INFO_SIZE_FILLED = 9,
    BUFFER_INFO_WIDTH = 10,
    BUFFER_INFO_HEIGHT = 11,
    BUFFER_INFO_XPADDING = 14,
    BUFFER_INFO_FRAMEID = 16,
    BUFFER_INFO_IMAGEPRESENT = 17,
    BUFFER_INFO_IMAGEOFFSET = 18,
    BUFFER_INFO_PAYLOADTYPE = 19,
    BUFFER_INFO_PIXELFORMAT = 20,
    BUFFER_INFO_PIXELFORMAT_NAMESPACE = 21,
    BUFFER_INFO_DELIVERED_IMAGEHEIGHT = 22,
    BUFFER_INFO_PIXEL_ENDIANNESS = 26,
};

enum {
    BUFFER_PART_INFO_BASE = 0,
    BUFFER_PART_INFO_DATA_SIZE = 1,
    BUFFER_PART_INFO_DATA_TYPE = 2,
    BUFFER_PART_INFO_DATA_FORMAT = 3,
    BUFFER_PART_INFO_DATA_FORMAT_NAMESPACE = 4,
    BUFFER_PART_INFO_WIDTH = 5,
    BUFFER_PART_INFO_HEIGHT = 6,
    BUFFER_PART_INFO_XPADDING = 9,
    BUFFER_PART_INFO_DELIVERED_IMAGEHEIGHT = 11,
};

enum {
    PAYLOAD_TYPE_UNKNOWN = 0,
    PAYLOAD_TYPE_IMAGE = 1,
    PAYLOAD_TYPE_RAW_DATA = 2,
    PAYLOAD_TYPE_CHUNK_DATA = 4,
    PAYLOAD_TYPE_MULTI_PART = 10,
};

enum {
    ACQ_QUEUE_ALL_DISCARD = 4,
    ACQ_START_FLAGS_DEFAULT = 0,
    ACQ_STOP_FLAGS_KILL = 1,
    DEVICE_ACCESS_CONTROL = 3,
    DEVICE_ACCESS_EXCLUSIVE = 4,
    EVENT_NEW_BUFFER = 1,
    PART_DATATYPE_2D_IMAGE = 1,
    PIXELENDIANNESS_BIG = 2,
    PIXELFORMAT_NAMESPACE_GEV = 1,
    PIXELFORMAT_NAMESPACE_PFNC_32BIT = 4,
    URL_INFO_URL = 0,
};

#define GENTL_INFINITE UINT64_MAX

struct gentl_new_buffer {
    gentl_handle buffer;
    void *user; /* as it was announced */
};

/* How an answer comes back: its type, its value, and its size, which is the room on the way in. */
#define GENTL_ANSWER int32_t *type, void *value, size_t *size

/* Each returns an int32_t, which is one of GC_ERR. */
/* clang-format off */
#define GENTL_FUNCTIONS(F) \
    F(GCInitLib, void) \
    F(GCCloseLib, void) \
    F(GCGetLastError, int32_t *code, char *text, size_t *size) \
    F(GCReadPort, gentl_handle port, uint64_t address, void *bytes, size_t *size) \
    F(GCWritePort, gentl_handle port, uint64_t address, const void *bytes, size_t *size) \
    F(GCGetPortURL, gentl_handle port, char *url, size_t *size) \
    F(GCGetNumPortURLs, gentl_handle port, uint32_t *count) \
    F(GCGetPortURLInfo, gentl_handle port, uint32_t index, int32_t what, GENTL_ANSWER) \
    F(GCRegisterEvent, gentl_handle source, int32_t kind, gentl_handle *event) \
    F(GCUnregisterEvent, gentl_handle source, int32_t kind) \
    F(EventGetData, gentl_handle event, void *data, size_t *size, uint64_t timeout_ms) \
    F(EventKill, gentl_handle event) \
    F(TLOpen, gentl_handle *system) \
    F(TLClose, gentl_handle system) \
    F(TLUpdateInterfaceList, gentl_handle system, uint8_t *changed, uint64_t timeout_ms) \
    F(TLGetNumInterfaces, gentl_handle system, uint32_t *count) \
    F(TLGetInterfaceID, gentl_handle system, uint32_t index, char *id, size_t *size) \
    F(TLOpenInterface, gentl_handle system, const char *id, gentl_handle *interface) \
    F(IFClose, gentl_handle interface) \
    F(IFUpdateDeviceList, gentl_handle interface, uint8_t *changed, uint64_t timeout_ms) \
    F(IFGetNumDevices, gentl_handle interface, uint32_t *count) \
    F(IFGetDeviceID, gentl_handle interface, uint32_t index, char *id, size_t *size) \
    F(IFGetDeviceInfo, gentl_handle interface, const char *id, int32_t what, GENTL_ANSWER) \
    F(IFOpenDevice, gentl_handle interface, const char *id, int32_t access, gentl_handle *device) \
    F(DevClose, gentl_handle device) \
    F(DevGetPort, gentl_handle device, gentl_handle *port) \
    F(DevGetDataStreamID, gentl_handle device, uint32_t index, char *id, size_t *size) \
    F(DevOpenDataStream, gentl_handle device, const char *id, gentl_handle *stream) \
    F(DSClose, gentl_handle stream) \
    F(DSGetInfo, gentl_handle stream, int32_t what, GENTL_ANSWER) \
    F(DSAnnounceBuffer, gentl_handle stream, void *bytes, size_t size, void *user, \
      gentl_handle *buffer) \
    F(DSRevokeBuffer, gentl_handle stream, gentl_handle buffer, void **bytes, void **user) \
    F(DSQueueBuffer, gentl_handle stream, gentl_handle buffer) \
    F(DSFlushQueue, gentl_handle stream, int32_t operation) \
    F(DSStartAcquisition, gentl_handle stream, int32_t flags, uint64_t frames) \
    F(DSStopAcquisition, gentl_handle stream, int32_t flags) \
    F(DSGetBufferInfo, gentl_handle stream, gentl_handle buffer, int32_t what, GENTL_ANSWER) \
    F(DSGetNumBufferParts, gentl_handle stream, gentl_handle buffer, uint32_t *count) \
    F(DSGetBufferPartInfo, gentl_handle stream, gentl_handle buffer, uint32_t part, int32_t what, \
      GENTL_ANSWER)
/* clang-format on */

/* NULL for what a producer's version of the standard does not have. */
struct gentl_api {
#define GENTL_POINTER(name, ...) int32_t (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
    GENTL_FUNCTIONS(GENTL_POINTER)
#undef GENTL_POINTER
};

#define GENTL_CALL(api, name, ...) ((api)->name ? (api)->name(__VA_ARGS__) : GC_ERR_NOT_IMPLEMENTED)
