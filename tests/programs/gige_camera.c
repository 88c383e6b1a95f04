/* A GigE Vision camera that shows the simulated bench, whose mirror takes commands over UDP.
 * It is Aravis's fake camera, with every format that aortc takes. docs/reference/cameras.md shows
 * its use. */
#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/udp.h"
#include "camera/unpack.h"
#include "sim/sim.h"
#include "tests/support/datagram.h"
#include "tests/support/drivers.h"
#include "tools/options.h"

#include <arv.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK_IDS 65535
#define LATEST_ANSWER 100 /* frames */
#define COMMAND_HEADER_BYTES 32
#define PHOTONS_PER_US 2
#define MORE_FORMATS "Mono10 Mono12 Mono14 Mono10p Mono12p Mono12Packed"
#define MONO8 "<EnumEntry Name=\"Mono8\""
#define LONGEST_EXPOSURE "<Max>10000000.0</Max>"
#define HEARTBEAT_FEATURE                                                                          \
    "<IntReg Name=\"GevHeartbeatTimeout\"><Address>0x938</Address><Length>4</Length>"              \
    "<AccessMode>RW</AccessMode><pPort>Device</pPort><Endianess>BigEndian</Endianess></IntReg>"

static struct {
    struct test_camera camera;
    struct mirror mirror;
    int actuators;
    _Atomic uint64_t frame, id_lead; /* the simulator's, and how far its block id is ahead */
    ArvGvFakeCamera *server;
} bench;

/* Written apart from camera/unpack.c, a bit at a time, so that each checks the other. */
static void put_pixel(uint8_t *bytes, size_t index, unsigned value,
                      const struct wire_format *format)
{
    int depth = (int)strtol(format->name + strlen("Mono"), NULL, 10);
    value = LESSER(value, (1U << depth) - 1);
    if (strstr(format->name, "Packed") && index % 2 == 0)
        value = value >> 4 | (value & 15) << 8;
    for (size_t bit = index * format->bits; value; bit++, value >>= 1)
        bytes[bit / 8] |= (value & 1) << bit % 8;
}

static void fill(ArvBuffer *buffer, void *unused, guint32 exposure_us, guint32 gain,
                 ArvPixelFormat code)
{
    (void)unused, (void)gain;
    test_camera_set(&bench.camera, "flux", (double)exposure_us * PHOTONS_PER_US);
    test_camera_read(&bench.camera);
    bench.frame = bench.camera.frame.number;
    bench.id_lead = arv_buffer_get_frame_id(buffer) + BLOCK_IDS - bench.frame % BLOCK_IDS;
    const struct wire_format *format = wire_format_coded(code);
    if (!format)
        return;
    gint left, top, width, height;
    arv_buffer_get_image_region(buffer, &left, &top, &width, &height);
    size_t size = (size_t)width * height * format->bits / 8, index = 0;
    uint8_t *bytes = g_malloc0(size + 1); /* the fake camera rounds a last part of a byte away */
    const uint16_t *pixels = bench.camera.frame.pixels;
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++, index++)
            if (x < bench.camera.width && y < bench.camera.height)
                put_pixel(bytes, index, pixels[y * bench.camera.width + x], format);
    memcpy((void *)arv_buffer_get_data(buffer, NULL), bytes, size);
    g_free(bytes);
}

/* Returns a file in memory with the fake camera's description, and more features in it. */
static int describe_camera(bool rate_bounds_exposure)
{
    ArvFakeCamera *plain = arv_fake_camera_new("0");
    GString *xml = g_string_new(arv_fake_camera_get_genicam_xml(plain, NULL));
    char names[] = MORE_FORMATS, entry[128];
    for (char *rest = names, *name; (name = strsep(&rest, " "));) {
        snprintf(entry, sizeof entry, "<EnumEntry Name=\"%s\"><Value>%u</Value></EnumEntry>" MONO8,
                 name, wire_format_named(name)->code);
        g_string_replace(xml, MONO8, entry, 1);
    }
    g_string_replace(xml, "<Port ", HEARTBEAT_FEATURE "<Port ", 1);
    if (rate_bounds_exposure)
        g_string_replace(xml, LONGEST_EXPOSURE, "<pMax>AcquisitionFramePeriod</pMax>", 1);
    int file = memfd_create("genicam", 0);
    dprintf(file, "%s", xml->str);
    g_string_free(xml, TRUE);
    g_object_unref(plain);
    return file;
}

static bool serve(const char *address, const char *serial, double loss, int description,
                  struct error *error)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", description);
    g_random_set_seed(1);
    bench.server = arv_gv_fake_camera_new_full(address, serial, path);
    if (!arv_gv_fake_camera_is_running(bench.server))
        return error_input(error, "--address: this host has no interface with %s", address);
    g_object_set(bench.server, "gvsp-lost-ratio", loss, NULL);
    ArvFakeCamera *fake = arv_gv_fake_camera_get_fake_camera(bench.server);
    arv_fake_camera_set_fill_pattern(fake, fill, NULL);
    arv_fake_camera_write_register(fake, ARV_FAKE_CAMERA_REGISTER_WIDTH, bench.camera.width);
    arv_fake_camera_write_register(fake, ARV_FAKE_CAMERA_REGISTER_HEIGHT, bench.camera.height);
    return true;
}

static bool open_bench(const char *settings, struct error *error)
{
    if (!test_camera_open(&bench.camera, &sim_camera_driver, 0, 0, settings))
        return error_input(error, "--sim: %s", bench.camera.error.text);
    struct driver_values parsed;
    const struct aortc_mirror_driver *driver = &sim_mirror_driver;
    struct aortc_mirror_setup setup = {driver_parse(&parsed, driver->keys, driver->key_count, ""),
                                       0};
    struct aortc_error cause = {.key = -1};
    bench.mirror = (struct mirror){driver, driver->open(&setup, &cause)};
    bench.actuators = setup.actuators;
    return bench.mirror.device || error_runtime(error, "%s", cause.text);
}

/* A number from before a restart of this program answers the present frame. */
static uint64_t frame_answered(uint64_t number)
{
    uint64_t now = bench.frame;
    uint64_t back = (now + bench.id_lead + BLOCK_IDS - number % BLOCK_IDS) % BLOCK_IDS;
    return back < LESSER(now, LATEST_ANSWER) ? now - back : now;
}

static void take_command(int socket)
{
    static struct datagram datagram;
    static float values[MAX_ACTUATORS];
    ssize_t size = recv(socket, datagram.bytes, sizeof datagram.bytes, 0);
    if (size < COMMAND_HEADER_BYTES || memcmp(datagram.bytes, "AODM", 4) != 0)
        return;
    size_t first = datagram_get(&datagram, 24, 4), actuators = bench.actuators;
    size_t count = (size - COMMAND_HEADER_BYTES) / sizeof *values;
    if (datagram_get(&datagram, 28, 4) != actuators || first + count > actuators)
        return;
    memcpy(values + first, datagram.bytes + COMMAND_HEADER_BYTES, count * sizeof *values);
    struct aortc_command command = {.values = values,
                                    .frame = frame_answered(datagram_get(&datagram, 8, 8))};
    if (first + count == actuators)
        bench.mirror.driver->send(bench.mirror.device, &command);
}

static bool is_live_key(const char *name)
{
    for (size_t i = 0; i < sim_camera_driver.key_count; i++)
        if (sim_camera_driver.keys[i].live && strcmp(sim_camera_driver.keys[i].name, name) == 0)
            return true;
    return false;
}

static void report(void)
{
    printf("{\"width\": %d, \"height\": %d, \"actuators\": %d, \"residual_nm\": %.1f}\n",
           bench.camera.width, bench.camera.height, bench.actuators,
           test_camera_reading(&bench.camera, "residual_nm"));
    fflush(stdout);
}

/* False at the end of the input. */
static bool obey(void)
{
    char line[128], *value = line;
    if (!fgets(line, sizeof line, stdin))
        return false;
    const char *name = strsep(&value, "=\n");
    double number = !value ? 0 : strncmp(value, "on", 2) == 0 ? 1 : strtod(value, NULL);
    if (strcmp(name, "loss") == 0)
        g_object_set(bench.server, "gvsp-lost-ratio", number, NULL);
    else if (is_live_key(name))
        test_camera_set(&bench.camera, name, number);
    else if (*name)
        log_warning("%s is neither loss nor a live key of the simulator", name);
    report();
    return true;
}

static bool run(int argc, char **argv, struct error *error)
{
    const char *address = "127.0.0.1", *serial = "SIM1", *mirror = "127.0.0.1:50002", *sim = "";
    double loss = 0;
    bool bounded = false;
    const struct command_option options[] = {
        {"address", "IP", "One of this host's, for the camera (127.0.0.1)", .text = &address},
        {"serial", "TEXT", "Its serial number, of up to 15 characters (SIM1)", .text = &serial},
        {"mirror", "HOST:PORT", "Where commands arrive (127.0.0.1:50002)", .text = &mirror},
        {"loss", "SHARE", "Of the packets, that are never sent (0)", .number = &loss, .max = 1},
        {"bounded-exposure", NULL, "Refuse an exposure over the frame period, as some cameras do",
         .flag = &bounded},
        {"sim", "'KEY=VALUE ...'", "Keys of the simulator", .text = &sim},
    };
    const struct usage usage = {
        .synopsis = "gige_camera [options]",
        .about = "Serves the simulated bench as a GigE Vision camera until its input ends. A line\n"
                 "such as turbulence=off or loss=0.001 changes it; any line shows the residual.",
        .example = "gige_camera --sim 'r0=0.15' --loss 0.001",
        .options = options,
        .option_count = COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    char settings[512]; /* the fake camera sets the pace, at up to this rate */
    snprintf(settings, sizeof settings, "frame_rate=1000 %s", sim);
    int socket = udp_open_receiver(mirror, error);
    if (socket < 0 || !open_bench(settings, error) ||
        !serve(address, serial, loss, describe_camera(bounded), error))
        return false;
    setbuf(stdin, NULL);
    report();
    struct pollfd inputs[] = {{STDIN_FILENO, POLLIN, 0}, {socket, POLLIN, 0}};
    while (poll(inputs, COUNT_OF(inputs), -1) > 0 && (!inputs[0].revents || obey()))
        take_command(socket);
    g_object_unref(bench.server);
    return true;
}

int main(int argc, char **argv)
{
    struct error error = {0};
    if (!run(argc, argv, &error) && error.kind != ERROR_NONE)
        log_error("%s", error.text);
    return error.kind;
}
