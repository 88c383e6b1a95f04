#include "camera/gentl/port.h"

#include "camera/description_url.h"
#include "camera/genicam/busy.h"

#include <string.h>

#define URL_BYTES (3 * PATH_MAX)
#define MOST_URLS 16

typedef struct {
    ArvDevice parent;
    const struct gentl_api *api;
    gentl_handle handle;
    ArvGc *genicam;
} AortcPort;

typedef struct {
    ArvDeviceClass parent;
} AortcPortClass;

GType aortc_port_get_type(void);
G_DEFINE_TYPE(AortcPort, aortc_port, ARV_TYPE_DEVICE) // NOLINT(performance-no-int-to-ptr)

static bool check_moved(size_t moved, guint32 size, guint64 address, GError **error)
{
    if (moved != size)
        g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_TRANSFER_ERROR,
                    "the producer moved %zu of %u bytes at %#" G_GINT64_MODIFIER "x", moved, size,
                    address);
    return moved == size;
}

static gboolean read_memory(ArvDevice *device, guint64 address, guint32 size, void *bytes,
                            GError **error)
{
    AortcPort *port = (AortcPort *)device;
    size_t moved = size;
    return GENTL_TRY(port->api, error, GCReadPort, port->handle, address, bytes, &moved) &&
           check_moved(moved, size, address, error);
}

static gboolean write_memory(ArvDevice *device, guint64 address, guint32 size, void *bytes,
                             GError **error)
{
    AortcPort *port = (AortcPort *)device;
    size_t moved = size;
    return GENTL_TRY(port->api, error, GCWritePort, port->handle, address, bytes, &moved) &&
           check_moved(moved, size, address, error);
}

static ArvGc *get_genicam(ArvDevice *device)
{
    return ((AortcPort *)device)->genicam;
}

static void finalize(GObject *object)
{
    if (((AortcPort *)object)->genicam)
        g_object_unref(((AortcPort *)object)->genicam);
    G_OBJECT_CLASS(aortc_port_parent_class)->finalize(object);
}

static void aortc_port_init(AortcPort *self)
{
    (void)self;
}

/* Aravis asks for single registers, and for a stream, only of its own kinds of device. */
static void aortc_port_class_init(AortcPortClass *klass)
{
    G_OBJECT_CLASS(klass)->finalize = finalize;
    klass->parent.get_genicam = get_genicam;
    klass->parent.read_memory = read_memory;
    klass->parent.write_memory = write_memory;
}

static char *fetch(ArvDevice *device, const char *text, size_t *size, GError **error)
{
    struct description_url url;
    g_autofree char *bytes = NULL;
    if (!description_url_read(&url, text)) {
        g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_GENICAM_NOT_FOUND,
                    "only one of up to %d MB in the device or in a file is read",
                    DESCRIPTION_MOST_BYTES >> 20);
        return NULL;
    }
    if (*url.path)
        return g_file_get_contents(url.path, &bytes, size, error) ? g_steal_pointer(&bytes) : NULL;
    bytes = g_malloc0(url.length + 1);
    *size = url.length;
    return arv_device_read_memory(device, url.address, url.length, bytes, error)
               ? g_steal_pointer(&bytes)
               : NULL;
}

static char *unzip(const char *bytes, size_t *size)
{
    ArvZip *zip = arv_zip_new(bytes, *size);
    char *xml = NULL;
    for (const GSList *each = arv_zip_get_file_list(zip); each && !xml; each = each->next) {
        const char *name = arv_zip_file_get_name(each->data), *ending = strrchr(name, '.');
        if (ending && strcasecmp(ending, ".xml") == 0)
            xml = arv_zip_get_file(zip, name, size);
    }
    arv_zip_free(zip);
    return xml;
}

/* A description in registers may be padded with zeros. */
static ArvGc *load(ArvDevice *device, const char *url, GError **error)
{
    size_t size = 0;
    g_autofree char *bytes = fetch(device, url, &size, error);
    bool zipped = bytes && g_str_has_prefix(bytes, "PK\3\4");
    g_autofree char *xml = zipped ? unzip(bytes, &size) : g_memdup2(bytes, size);
    ArvGc *genicam = xml && *xml ? arv_gc_new(device, xml, strnlen(xml, size)) : NULL;
    if (bytes && !genicam)
        g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_GENICAM_NOT_FOUND,
                    "it is no GenICam XML");
    g_prefix_error(error, "its description, %.200s: ", url);
    return genicam;
}

/* The first that serves. A producer of GenTL 1.0 has only one, and another call for it. */
static ArvGc *load_any(AortcPort *port, GError **error)
{
    uint32_t count = 0;
    if (GENTL_CALL(port->api, GCGetNumPortURLs, port->handle, &count) != GC_ERR_SUCCESS || !count) {
        char url[URL_BYTES] = "";
        return GENTL_TRY(port->api, error, GCGetPortURL, port->handle, GENTL_TEXT(url))
                   ? load(&port->parent, url, error)
                   : NULL;
    }
    ArvGc *genicam = NULL;
    for (uint32_t i = 0; !genicam && i < MIN(count, MOST_URLS); i++) {
        char url[URL_BYTES] = "";
        g_clear_error(error);
        if (GENTL_TRY(port->api, error, GCGetPortURLInfo, port->handle, i, URL_INFO_URL,
                      &(int32_t){0}, GENTL_TEXT(url)))
            genicam = load(&port->parent, url, error);
    }
    return genicam;
}

ArvDevice *port_device_new(const struct gentl_api *api, gentl_handle handle, GError **error)
{
    busy_install_retries(aortc_port_get_type());
    AortcPort *port = g_object_new(aortc_port_get_type(), NULL);
    port->api = api;
    port->handle = handle;
    if ((port->genicam = load_any(port, error)))
        return &port->parent;
    g_object_unref(port);
    return NULL;
}
