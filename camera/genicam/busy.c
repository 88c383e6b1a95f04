/* Every feature is reached through these four methods. Aravis's classes are final, and Aravis makes
 * the device of a camera found by name, so they are replaced in the class itself. */
#include "camera/genicam/busy.h"

#include "base/os/clock.h"

#include <pthread.h>
#include <stdbool.h>

#define PAUSE_NS (10 * NS_PER_MS)
#define ATTEMPTS 300

#define PLAIN g_quark_from_static_string("aortc-plain-device-class")

/* The class as it was. */
static const ArvDeviceClass *plain(ArvDevice *device)
{
    return g_type_get_qdata(G_OBJECT_TYPE(device), PLAIN);
}

/* After a failure: waits and returns true, or passes the cause on. */
static bool try_again(GError **cause, int attempt, GError **error)
{
    if (attempt == ATTEMPTS ||
        !g_error_matches(*cause, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_PROTOCOL_ERROR_BUSY)) {
        if (*cause)
            g_propagate_error(error, *cause);
        return false;
    }
    g_clear_error(cause);
    clock_sleep_until(clock_now_ns() + PAUSE_NS);
    return true;
}

#define RETURN_PATIENTLY(method, ...)                                                              \
    GError *cause = NULL;                                                                          \
    for (int attempt = 1; !plain(device)->method(__VA_ARGS__, &cause); attempt++)                  \
        if (!try_again(&cause, attempt, error))                                                    \
            return FALSE;                                                                          \
    return TRUE

static gboolean read_memory(ArvDevice *device, guint64 address, guint32 size, void *buffer,
                            GError **error)
{
    RETURN_PATIENTLY(read_memory, device, address, size, buffer);
}

static gboolean write_memory(ArvDevice *device, guint64 address, guint32 size, void *buffer,
                             GError **error)
{
    RETURN_PATIENTLY(write_memory, device, address, size, buffer);
}

static gboolean read_register(ArvDevice *device, guint64 address, guint32 *value, GError **error)
{
    RETURN_PATIENTLY(read_register, device, address, value);
}

static gboolean write_register(ArvDevice *device, guint64 address, guint32 value, GError **error)
{
    RETURN_PATIENTLY(write_register, device, address, value);
}

static void install(GType type)
{
    ArvDeviceClass *class = g_type_class_ref(type);
    g_type_set_qdata(type, PLAIN, g_memdup2(class, sizeof *class));
    class->read_memory = read_memory;
    class->write_memory = write_memory;
    class->read_register = read_register;
    class->write_register = write_register;
}

void busy_install_retries(GType type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!g_type_get_qdata(type, PLAIN))
        install(type);
    pthread_mutex_unlock(&lock);
}
