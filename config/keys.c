#include "config/keys.h"

#include "base/core/common.h"
#include "base/files/array_keys.h"
#include "base/files/control_method.h"
#include "base/layout/sensor.h"

#include <float.h>

#define MAX_CORE 1023 /* what a cpu_set_t holds */
#define HOUR_MS 3600000
#define MAX_FIELD 3600 /* arcsec */

#define AS_KEY(id, section, key, shape, ...) {#section, #key, CONFIG_ARRAY, __VA_ARGS__},

/* After a change, `make reference` brings docs/reference/configuration.md up to date. */
const struct config_key config_keys[] = {
    {"service", "socket", CONFIG_PATH,
     .help = "The control socket. Left out: `$AORTC_SOCKET`, else `$XDG_RUNTIME_DIR/aortc.sock`"},
    {"service", "calibration", CONFIG_PATH, "calibration",
     .help = "The folder of calibration sets; the current set is loaded at start"},
    {"service", "group", CONFIG_TEXT,
     .help = "A group whose members may also use the socket and the telemetry"},
    {"service", "freeze_ms", CONFIG_NUMBER, "200", 60, HOUR_MS, "ms",
     .help = "A real-time thread that stands still for this long has frozen: the guardian parks"},
    {"service", "start_s", CONFIG_NUMBER, "300", 0.1, 86400, "s",
     .help = "A start that takes this long has hung, and the guardian ends it"},
    {"service", "stop_s", CONFIG_NUMBER, "20", 0.1, 86400, "s",
     .help = "A stop that gets no further for this long has hung, and the guardian ends it"},
    {"service", "records_mb", CONFIG_INTEGER, "64", 1, 16384, "MiB",
     .help = "The size of the ring of slopes and commands, which is also a trip's history"},
    {"service", "pixels_mb", CONFIG_INTEGER, "12", 1, 16384, "MiB",
     .help = "The size of the ring of raw frames"},
    {"service", "trips", CONFIG_PATH, "trips",
     .help = "The folder in which the seconds before each trip are saved"},

    {"camera", "driver", CONFIG_DRIVER, .required = true,
     .help = "`sim`, `file`, `udp`, `aravis`, `gentl`, `shm`, or the path of a plugin"},
    {"camera", "width", CONFIG_INTEGER, NULL, 1, MAX_FRAME_SIDE, "px",
     .help = "Columns of a frame, where the driver cannot tell"},
    {"camera", "height", CONFIG_INTEGER, NULL, 1, MAX_FRAME_SIDE, "px",
     .help = "Rows of a frame, where the driver cannot tell"},
    {"camera", "pixel_map", CONFIG_PATH,
     .help = "(height, width) of the true image: each pixel's [index in the raw "
             "frame](../how-to/readout.md)"},
    {"camera", "timeout_ms", CONFIG_NUMBER, "2000", 1, HOUR_MS, "ms", .live = true,
     .help = "Silence for this long is a fault while the loop is closed"},
    {"camera", "saturation", CONFIG_NUMBER, NULL, 1, FLT_MAX, "counts", .live = true,
     .help = "A raw pixel this bright counts as saturated. Left out: the camera's full scale"},
    {"camera", "match", CONFIG_CHOICE, "auto", .choices = "auto|number|time", .joint = true,
     .help =
         "How the frames of several cameras are [matched](../how-to/systems.md#matching-frames)"},
    {"camera", "lag_ms", CONFIG_NUMBER, "0", 0, 1000, "ms",
     .help = "With several cameras: how much later than the quickest one's its frames end"},
    {"camera", "core", CONFIG_INTEGER, NULL, 0, MAX_CORE,
     .help = "With several cameras: the core of the thread that reads this one. Left out: any"},

    {"sensor", "type", CONFIG_CHOICE, "shack-hartmann", .choices = "shack-hartmann|pyramid",
     .help = "The kind of wavefront sensor"},
    {"sensor", "method", CONFIG_CHOICE, .choices = "centroid|correlation|slopes|pixels",
     .help = "How pixels become slopes. Left out: `centroid`, or for a pyramid `slopes`"},
    {"sensor", "camera", CONFIG_TEXT,
     .help = "The name of its camera. Left out: that of its own name, else the only one"},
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
    {"sensor", "pupil_diameter", CONFIG_NUMBER, NULL, 1, MAX_FRAME_SIDE, "px",
     .help = "Of each of a pyramid's four pupils, in place of `boxes`"},
    {"sensor", "pupils", CONFIG_TEXT, .unit = "px",
     .help = "Their centres as x,y x,y x,y x,y: top left, top right, bottom left, bottom right. "
             "Left out: those of the frame's quarters"},
    {"sensor", "pupil_obscuration", CONFIG_NUMBER, "0", 0, 0.99,
     .help = "Diameter of their central obscuration, as a fraction of theirs"},
    {"sensor", "noise", CONFIG_NUMBER, NULL, 0, FLT_MAX, "counts", .live = true,
     .help = "The rms of a pixel without light, less the dark. Calibration measures it"},
    {"sensor", "threshold", CONFIG_NUMBER, "0", -FLT_MAX, FLT_MAX, "counts", .live = true,
     .help = "Subtracted from each calibrated pixel; what falls below zero is zero"},
    {"sensor", "relative_threshold", CONFIG_NUMBER, "0", 0, 0.999, .live = true,
     .help = "This part of a box's brightest pixel is subtracted too, for a centroid"},
    {"sensor", "brightest", CONFIG_INTEGER, "0", 0, 65535, "px", .live = true,
     .help = "Only so many of a box's brightest pixels count in a centroid; 0 for all"},
    {"sensor", "search", CONFIG_INTEGER, "2", 1, CORRELATION_MAX_SEARCH, "px", .live = true,
     .help = "The furthest whole shift that correlation tries"},
    {"sensor", "min_flux", CONFIG_NUMBER, "0", 0, FLT_MAX, "counts", .live = true,
     .help = "A box with no more light than this gives slopes of 0"},
    {"sensor", "pixel_arcsec", CONFIG_NUMBER, NULL, 1e-6, 1e4, "arcsec", .live = true,
     .help =
         "A Shack-Hartmann pixel on the sky. This or `mirror.stroke_m` gives the scale in metres"},
    {"sensor", "x_arcsec", CONFIG_NUMBER, "0", -MAX_FIELD, MAX_FIELD, "arcsec", .live = true,
     .help = "Where its star is, along x"},
    {"sensor", "y_arcsec", CONFIG_NUMBER, "0", -MAX_FIELD, MAX_FIELD, "arcsec", .live = true,
     .help = "Where its star is, along y"},
    {"sensor", "height_m", CONFIG_NUMBER, NULL, 1000, 1e6, "m", .live = true,
     .help = "Makes its star a laser at this height, whose tilt is not believed"},
    {"sensor", "believe_focus", CONFIG_SWITCH, "on", .live = true,
     .help = "Off: `calibrate control` leaves a laser's focus to a natural star"},
    SENSOR_ARRAYS(AS_KEY, NOT_NEEDED) // from base/files/array_keys.h

    {"control", "law", CONFIG_CHOICE, "integrator", .choices = "integrator|modal|iir|pol",
     .live = true, .help = "How slopes become a correction; `pol` is pseudo-open-loop control"},
    {"control", "method", CONFIG_CHOICE, "least-squares", .choices = CONTROL_METHOD_CHOICES,
     .live = true, .help = "How the matrix was made; `calibrate control` sets it"},
    {"control", "gain", CONFIG_NUMBER, "0.4", 0, 2, .live = true, .help = "The loop's gain"},
    {"control", "leak", CONFIG_NUMBER, "0.01", 0, 1, .live = true,
     .help = "The part of the correction that is forgotten at each frame"},
    {"control", "numerator", CONFIG_TEXT, .live = true,
     .help = "b0, b1, ... of a filter for `iir` or `pol`"},
    {"control", "denominator", CONFIG_TEXT, .live = true, .help = "a0, a1, ... of that filter"},
    {"control", "proportional", CONFIG_NUMBER, "0", 0, 100, .live = true,
     .help = "Makes `iir` a PI controller, whose proportional gain is this times `gain`"},
    {"control", "lead", CONFIG_TEXT, .unit = "Hz", .live = true,
     .help = "The zero and the pole of a lead filter for `iir` or `pol`, such as `60, 300`"},
    {"control", "notches", CONFIG_TEXT, .unit = "Hz", .live = true,
     .help =
         "Vibrations to reject, as `47, 112 4 26`: a frequency, perhaps a width and a depth in dB"},
    {"control", "frame_rate", CONFIG_NUMBER, NULL, 0.001, 1e6, "Hz", .live = true,
     .help = "The rate for which `lead` and `notches` are worked out"},
    {"control", "delay", CONFIG_NUMBER, NULL, 0, 64, "frames", .live = true,
     .help = "The command for frame n is first seen in frame n + delay. Calibration measures it"},
    CONTROL_ARRAYS(AS_KEY, NOT_NEEDED) // from base/files/array_keys.h

    {"mirror", "driver", CONFIG_DRIVER, "null",
     .help = "`null`, `sim`, `udp`, `shm`, `mmap`, `alpao`, `bmc`, or the path of a plugin"},
    {"mirror", "actuators", CONFIG_INTEGER, NULL, 1, MAX_ACTUATORS,
     .help = "How many there are, where the driver cannot tell"},
    {"mirror", "min", CONFIG_NUMBER, NULL, -FLT_MAX, FLT_MAX, "command units",
     .help = "The lowest command. Left out: -1, but a driver of real hardware needs it"},
    {"mirror", "max", CONFIG_NUMBER, NULL, -FLT_MAX, FLT_MAX, "command units",
     .help = "The highest command. Left out: 1, but a driver of real hardware needs it"},
    {"mirror", "max_step", CONFIG_NUMBER, NULL, FLT_MIN, FLT_MAX, "command units",
     .help = "The most that an actuator moves in one command. Left out: no limit"},
    {"mirror", "max_difference", CONFIG_NUMBER, NULL, FLT_MIN, FLT_MAX, "command units",
     .help = "The most between actuators that share an edge in `map`. Left out: no limit"},
    {"mirror", "max_sum", CONFIG_NUMBER, NULL, FLT_MIN, FLT_MAX, "command units",
     .help = "The largest sum of absolute commands. Left out: no limit"},
    {"mirror", "disabled", CONFIG_ACTUATORS, NULL, 0, MAX_ACTUATORS - 1,
     .help = "Actuators that stay at their park value, counted from 0"},
    {"mirror", "ramp_ms", CONFIG_NUMBER, "1", 0.01, 1000, "ms", .live = true,
     .help = "Between the commands of a ramp without frames"},
    {"mirror", "offload_to", CONFIG_TEXT,
     .help = "The name of another mirror, which [takes over](../how-to/systems.md#offloading) what "
             "it can"},
    {"mirror", "offload_rate", CONFIG_NUMBER, "0.05", 0, 1, .live = true,
     .help = "The part of that which is handed over at each frame"},
    {"mirror", "mount", CONFIG_SWITCH, "off",
     .help = "It is a [mount](../how-to/mounts.md): slow, with a loop of its own, and moved only "
             "by offloading"},
    {"mirror", "mount_period", CONFIG_INTEGER, "100", 1, 1e6, "frames", .live = true,
     .help = "Between a mount's commands"},
    {"mirror", "mount_response", CONFIG_NUMBER, "2000", 0, 1e7, "frames", .live = true,
     .help = "A mount's dead time plus its time constant. Calibration measures it"},
    {"mirror", "mount_rotation_deg", CONFIG_NUMBER, "0", -1e6, 1e6, "degrees", .live = true,
     .help = "Turns what is offloaded, from a mount's first axis towards its second"},
    {"mirror", "mount_home", CONFIG_SWITCH, "off", .live = true,
     .help = "Sends a mount back to its flat, and keeps it there"},
    {"mirror", "stroke_m", CONFIG_NUMBER, NULL, 1e-15, 10, "m", .live = true,
     .help = "The optical path, twice the surface, at the top of one actuator's bump for a command "
             "of 1"},
    {"mirror", "rotation_deg", CONFIG_NUMBER, NULL, -1e6, 1e6, "degrees", .live = true,
     .help = "Its known angle on the sensors, from x towards y, which the matrices "
             "[follow](../how-to/registration.md#a-known-rotation)"},
    {"mirror", "height_m", CONFIG_NUMBER, "0", -1e5, 1e5, "m", .help = "Where it is conjugate"},
    MIRROR_ARRAYS(AS_KEY, NOT_NEEDED) // from base/files/array_keys.h

    {"offset", CONFIG_ANY_NAME, CONFIG_ARRAY, .unit = "command units", .live = true,
     .help = "(actuators): added to the flat. Up to 16, under names of your own"},

    {"supervisor", "tasks", CONFIG_TEXT, "seeing", .live = true,
     .help =
         "The [tasks](../how-to/supervisor.md) that run beside the loop: a list, `all` or `none`"},
    {"supervisor", "period", CONFIG_INTEGER, "250", 1, 1e6, "frames", .live = true,
     .help = "Between the tasks' rounds"},
    {"supervisor", "probe_nm", CONFIG_NUMBER, "20", 0, 1000, "nm", .live = true,
     .help = "The rms wavefront of the probe, which plays only while a task needs it"},

    {"telescope", "diameter_m", CONFIG_NUMBER, NULL, 1e-4, 200, "m", .live = true,
     .help = "Of the pupil"},
    {"telescope", "obscuration", CONFIG_NUMBER, NULL, 0, 0.9, .live = true,
     .help = "As a fraction of the diameter. Left out: from the boxes"},

    {"target", "wavelength_nm", CONFIG_NUMBER, "1650", 100, 1e5, "nm", .live = true,
     .help = "At which the Strehl is given"},
    TARGET_ARRAYS(AS_KEY, NOT_NEEDED) // from base/files/array_keys.h

    {"atmosphere", "r0_m", CONFIG_NUMBER, NULL, 1e-4, 100, "m", .live = true,
     .help = "Fried's parameter at 500 nm. Left out: measured"},
    {"atmosphere", "outer_scale_m", CONFIG_NUMBER, "25", 0.01, 1e4, "m", .live = true,
     .help = "Of the turbulence"},
    ATMOSPHERE_ARRAYS(AS_KEY, NOT_NEEDED) // from base/files/array_keys.h

    {"trip", "light_fraction", CONFIG_NUMBER, "0.2", 0, 1, .live = true,
     .help = "Light is lost below this part of its level. Left out: unless it stands out of the "
             "noise. 0 turns off all [judging of light](trips.md#light)"},
    {"trip", "min_light", CONFIG_NUMBER, "0", 0, FLT_MAX, "counts", .live = true,
     .help = "Light is lost when the mean box has less than this, too"},
    {"trip", "light_ms", CONFIG_NUMBER, "500", 0, HOUR_MS, "ms", .live = true,
     .help = "Lost light puts the loop on hold at once, and after this long is a fault; "
             "the task `recover` eases to the flat instead"},
    {"trip", "recover_ms", CONFIG_NUMBER, "600000", 0, 12 * HOUR_MS, "ms", .live = true,
     .help =
         "The task [`recover`](trips.md#recovering) waits this long for the light; then a fault"},
    {"trip", "recover_attempts", CONFIG_INTEGER, "10", 1, 1000, .live = true,
     .help = "It closes so many times in a row without the light lasting; then a fault"},
    {"trip", "saturation_fraction", CONFIG_NUMBER, "0.25", 0, 1, .live = true,
     .help = "The mirror is saturated when this part of its actuators is at a limit; 0 for never"},
    {"trip", "saturation_ms", CONFIG_NUMBER, "2000", 0, HOUR_MS, "ms", .live = true,
     .help = "A mirror that is saturated for this long is a fault"},
    {"trip", "divergence", CONFIG_SWITCH, "on", .live = true,
     .help =
         "A loop that does harm, or nothing, is a fault. Off only where no sensor sees the mirror"},
    {"trip", "damaged_frames", CONFIG_INTEGER, "20", 0, 1000000, .live = true,
     .help = "So many damaged frames in a row are a fault; 0 for never"},

    {"compute", "engine", CONFIG_CHOICE, "auto", .choices = "auto|cuda|cuda-launch|cpu",
     .help = "`cuda` is the persistent kernel; `cuda-launch` suits a GPU that drives a display"},
    {"compute", "device", CONFIG_INTEGER, "auto", 0, 31, .choices = "auto",
     .help = "The GPU's number. `auto` prefers one without a display"},
    {"compute", "precision", CONFIG_CHOICE, "fp32", .choices = "fp32|fp16",
     .help = "Of the stored matrix; sums are fp32 either way"},
    {"compute", "solver", CONFIG_CHOICE, "auto", .choices = "auto|cuda|lapack",
     .help = "Where large matrices are solved. `auto`: on the engine's GPU, from 2048 actuators"},
    {"compute", "threads", CONFIG_INTEGER, "1", 1, 64,
     .help = "Threads of the CPU engine, the output thread included"},
    {"compute", "timeout_ms", CONFIG_NUMBER, "1000", 1, HOUR_MS, "ms",
     .help = "An engine that is silent for this long has hung"},
    {"compute", "max_kernel_ms", CONFIG_NUMBER, NULL, 1, 1000, "ms",
     .help =
         "The `cuda` engine's kernel leaves the GPU this often, for a display. Left out: never"},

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
