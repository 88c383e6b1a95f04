#include "tools/monitor/monitor.h"

#define STATUS_NS (200 * NS_PER_MS)
#define KEYS_NS NS_PER_S

void monitor_close(struct monitor *monitor)
{
    client_close(monitor->client);
    json_decref(monitor->status);
    system_free(&monitor->system);
    ring_close(monitor->records);
    ring_close(monitor->pixels);
    *monitor = (struct monitor){.socket_path = monitor->socket_path};
}

void monitor_tidy(struct monitor *monitor)
{
    if (monitor->records && ring_abandoned(monitor->records))
        monitor_close(monitor);
}

static bool ask_status(struct monitor *monitor, struct error *error)
{
    json_decref(monitor->status);
    monitor->status = client_command(monitor->client, "status", error);
    monitor->status_due_ns = clock_now_ns() + STATUS_NS;
    return monitor->status;
}

static bool ask_keys(struct monitor *monitor, struct error *error)
{
    json_t *reply = client_command(monitor->client, "keys", error);
    if (!reply)
        return false;
    json_t *keys = system_index_keys(reply);
    json_decref(reply);
    monitor->key_changes += !json_equal(keys, monitor->system.keys);
    json_decref(monitor->system.keys);
    monitor->system.keys = keys;
    monitor->keys_due_ns = clock_now_ns() + KEYS_NS;
    return true;
}

static bool ring_suits(const struct ring *ring, const json_t *status)
{
    struct ring_geometry size = ring_geometry(ring);
    return size.width == json_member_number(status, "width") &&
           size.height == json_member_number(status, "height") &&
           size.slopes == json_member_number(status, "slopes") &&
           size.actuators == json_member_number(status, "actuators");
}

static bool open_rings(struct monitor *monitor, struct error *error)
{
    const json_t *names = json_object_get(monitor->status, "rings");
    return (monitor->records = ring_open(json_member_text(names, "records"), error)) &&
           (monitor->pixels = ring_open(json_member_text(names, "pixels"), error)) &&
           ((ring_suits(monitor->records, monitor->status) &&
             ring_suits(monitor->pixels, monitor->status)) ||
            error_runtime(error, "the service is making its rings anew"));
}

static bool attach(struct monitor *monitor, struct error *error)
{
    monitor->client = client_connect_timed(monitor->socket_path, MONITOR_PATIENCE_NS, error);
    if (!monitor->client || !ask_status(monitor, error))
        return false;
    affinity_leave_cores(monitor->status);
    json_t *geometry =
        open_rings(monitor, error) ? client_command(monitor->client, "geometry", error) : NULL;
    bool done = geometry && system_read(&monitor->system, monitor->status, geometry, error);
    json_decref(geometry);
    monitor->attached_ns = clock_now_ns();
    return done;
}

static bool same_sensors(const struct monitor *monitor)
{
    return json_equal(json_object_get(monitor->status, "sensors"),
                      json_object_get(monitor->system.status, "sensors"));
}

static bool bring_up_to_date(struct monitor *monitor, struct error *error)
{
    if (monitor->client && clock_now_ns() >= monitor->status_due_ns) {
        if (!ask_status(monitor, error))
            return false;
        if (!same_sensors(monitor))
            monitor_close(monitor);
    }
    return (monitor->client || attach(monitor, error)) &&
           (clock_now_ns() < monitor->keys_due_ns || ask_keys(monitor, error));
}

bool monitor_refresh(struct monitor *monitor, struct error *error)
{
    monitor_tidy(monitor);
    if (bring_up_to_date(monitor, error))
        return true;
    monitor_close(monitor);
    return false;
}
