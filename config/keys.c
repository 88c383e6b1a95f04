#include "config/keys.h"

#include "base/common.h"

#include <float.h>

#define MAX_CORE 1023 /* what a cpu_set_t holds */
#define HOUR_MS 3600000

/* After a change, `make reference` brings docs/configuration.md up to date. */
const struct config_key config_keys[] = {
    {"service", "socket", CONFIG_PATH,
     .help = "The control socket. Left out: `$AORTC_SOCKET`, else `$XDG_RUNTIME_DIR/aortc.sock`"},
    {"service", "calibration", CONFIG_PATH, "calibration",
     .help = "The folder of calibration sets; the current set is loaded at start"},
    {"service", "group", CONFIG_TEXT,
     .help = "A group whose members may also use the socket and the telemetry"},

    {"camera", "driver", CONFIG_DRIVER, .required = true,
     .help = "`sim`, `file`, `udp`, or the path of a plugin"},
    {"camera", "width", CONFIG_INTEGER, NULL, 1, MAX_FRAME_SIDE, "px",
     .help = "Columns of a frame, where the driver cannot tell"},
    {"camera", "height", CONFIG_INTEGER, NULL, 1, MAX_FRAME_SIDE, "px",
     .help = "Rows of a frame, where the driver cannot tell"},
    {"camera", "timeout_ms", CONFIG_NUMBER, "2000", 1, HOUR_MS, "ms", .live = true,
     .help = "Silence for this long is a fault while the loop is closed"},

    {"sensor", "type", CONFIG_CHOICE, "shack-hartmann", .choices = "shack-hartmann",
     .help = "The kind of wavefront sensor"},
    {"sensor", "boxes", CONFIG_ARRAY, .unit = "px",
     .help = "(N, 4): x, y, width and height of each box"},
    {"sensor", "grid", CONFIG_INTEGER, NULL, 1, MAX_FRAME_SIDE,
     .help = "Boxes across a regular grid, in place of `boxes`"},
    {"sensor", "grid_pitch", CONFIG_NUMBER, NULL, 1, MAX_FRAME_SIDE, "px",
     .help = "From box to box; may be fractional. Left out: the grid fills the frame"},
    {"sensor", "grid_x", CONFIG_NUMBER, NULL, 0, MAX_FRAME_SIDE, "px",
     .help = "Column of the grid's centre. Left out: the frame's"},
    {"sensor", "grid_y", CONFIG_NUMBER, NULL, 0, MAX_FRAME_SIDE, "px",
     .help = "Row of the grid's centre. Left out: the frame's"},
    {"sensor", "grid_pupil", CONFIG_CHOICE, "round", .choices = "round|square",
     .help = "Which boxes of the grid are used"},
    {"sensor", "grid_obscuration", CONFIG_NUMBER, "0", 0, 0.99,
     .help = "Diameter of the central obscuration, as a fraction of the pupil's"},
    {"sensor", "dark", CONFIG_ARRAY, .unit = "counts", .live = true,
     .help = "(height, width): subtracted from each frame"},
    {"sensor", "flat_field", CONFIG_ARRAY, .live = true,
     .help = "(height, width): multiplies each frame, after the dark"},
    {"sensor", "reference", CONFIG_ARRAY, .unit = "px", .live = true,
     .help = "(slopes): subtracted from the slopes; every x, then every y"},
    {"sensor", "threshold", CONFIG_NUMBER, "0", -FLT_MAX, FLT_MAX, "counts", .live = true,
     .help = "Subtracted from each calibrated pixel; what falls below zero is zero"},
    {"sensor", "min_flux", CONFIG_NUMBER, "0", 0, FLT_MAX, "counts", .live = true,
     .help = "A box with no more light than this gives slopes of 0"},

    {"control", "matrix", CONFIG_ARRAY, .live = true,
     .help = "(actuators, slopes): the control matrix"},
    {"control", "gain", CONFIG_NUMBER, "0.4", 0, 2, .live = true, .help = "The integrator's gain"},
    {"control", "leak", CONFIG_NUMBER, "0.01", 0, 1, .live = true,
     .help = "The part of the correction that is forgotten at each frame"},

    {"mirror", "driver", CONFIG_DRIVER, "null",
     .help = "`null`, `sim`, `udp`, or the path of a plugin"},
    {"mirror", "actuators", CONFIG_INTEGER, NULL, 1, MAX_ACTUATORS,
     .help = "How many there are, where the driver cannot tell"},
    {"mirror", "min", CONFIG_NUMBER, NULL, -FLT_MAX, FLT_MAX, "command units",
     .help = "The lowest command. Left out: -1, but a driver of real hardware needs it"},
    {"mirror", "max", CONFIG_NUMBER, NULL, -FLT_MAX, FLT_MAX, "command units",
     .help = "The highest command. Left out: 1, but a driver of real hardware needs it"},
    {"mirror", "max_step", CONFIG_NUMBER, NULL, FLT_MIN, FLT_MAX, "command units",
     .help = "The most that an actuator moves in one command. Left out: no limit"},
    {"mirror", "flat", CONFIG_ARRAY, .unit = "command units", .live = true,
     .help = "(actuators): the flat. Left out: zeros, but a driver of real hardware needs it"},
    {"mirror", "park", CONFIG_ARRAY, .unit = "command units", .live = true,
     .help = "(actuators): the safe shape. Left out: the flat"},
    {"mirror", "offset", CONFIG_ARRAY, .unit = "command units", .live = true,
     .help = "(actuators): added to the flat"},
    {"mirror", "ramp_ms", CONFIG_NUMBER, "1", 0.01, 1000, "ms", .live = true,
     .help = "Between the commands of a ramp without frames"},

    {"compute", "engine", CONFIG_CHOICE, "auto", .choices = "auto|cuda|cuda-launch|cpu",
     .help = "`cuda` is the persistent kernel; `cuda-launch` suits a GPU that drives a display"},
    {"compute", "device", CONFIG_INTEGER, "auto", 0, 31, .choices = "auto",
     .help = "The GPU's number. `auto` prefers one without a display"},
    {"compute", "precision", CONFIG_CHOICE, "fp32", .choices = "fp32|fp16",
     .help = "Of the stored matrix; sums are fp32 either way"},
    {"compute", "threads", CONFIG_INTEGER, "1", 1, 64,
     .help = "Threads of the CPU engine, the output thread included"},
    {"compute", "timeout_ms", CONFIG_NUMBER, "1000", 1, HOUR_MS, "ms",
     .help = "An engine that is silent for this long has hung"},

    {"realtime", "ingest_core", CONFIG_INTEGER, NULL, 0, MAX_CORE,
     .help = "The core of the thread that reads the camera. Left out: any"},
    {"realtime", "output_core", CONFIG_INTEGER, NULL, 0, MAX_CORE,
     .help = "The core of the thread that commands the mirror. Left out: any"},
    {"realtime", "worker_cores", CONFIG_CORES, NULL, 0, MAX_CORE,
     .help = "A core for each further thread of the CPU engine. Left out: any"},
    {"realtime", "priority", CONFIG_INTEGER, "0", 0, 99,
     .help = "SCHED_FIFO priority of these threads; 0 for ordinary scheduling"},
    {"realtime", "lock_memory", CONFIG_SWITCH, "off",
     .help = "Keep the service's memory from being paged out"},
};

const size_t config_key_count = COUNT_OF(config_keys);
