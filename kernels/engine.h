/* An engine turns pixels into slopes and multiplies them by the control matrix, working on a
 * frame's rows as they become ready. It allocates all but side matrices when created, and keeps no
 * control state. docs/design/architecture.md has the arithmetic. */
#pragma once

#include "base/core/common.h"
#include "base/core/error.h"
#include "base/core/pixel.h"
#include "base/layout/box.h"
#include "base/layout/sensor.h"
#include "base/os/thread.h"

#include <stdint.h>

#define ENGINE_SLOTS 3 /* frames in the pool: one filling, one waiting, one in use */
#define ENGINE_BANKS 2 /* copies of a parameter: one in use, one loading */
#define ENGINE_MAX_SIDES 40
#define ENGINE_MAX_WORKERS 63
#define ENGINE_ANY_DEVICE (-1)

enum engine_precision { ENGINE_FP32, ENGINE_FP16 };

/* Whether an engine on a GPU brings the solver there too; see ao/linalg/solver.h. */
enum engine_solver { ENGINE_SOLVER_LAPACK, ENGINE_SOLVER_AUTO, ENGINE_SOLVER_CUDA };

struct engine_spec {
    const char *name; /* "auto", "cuda", "cuda-launch" or "cpu" */
    int width, height;
    const struct box *boxes; /* inside the frame, in any order; they may overlap */
    int box_count;           /* may be 0 */
    int actuators;           /* may be 0 */

    /* (height, width): the count of announced rows at which each pixel is final. NULL for a frame
     * that comes from the top down. */
    const uint16_t *end_rows;

    /* They share out the boxes, in order. None stands for one of centroids, with every box. */
    int sensor_count;
    struct sensor_layout sensors[MAX_SENSORS];

    bool camera_streams; /* it is known to report rows before a frame's end; for "auto" */

    enum engine_precision precision; /* of the stored matrix; sums are fp32 either way */
    int device;                      /* the GPU's number, or ENGINE_ANY_DEVICE */
    enum engine_solver solver;       /* see engine_expect_solver() */
    int64_t timeout_ns;              /* work that takes longer than this has hung */
    int64_t max_kernel_ns;  /* the persistent kernel leaves the GPU this often; 0 for never */
    bool consumes_matrices; /* loading one may wipe the caller's array, to save memory */
    int worker_count;       /* threads of the CPU engine, besides its caller's */
    struct thread_wish workers[ENGINE_MAX_WORKERS];

    /* Or NULL. Called over and over while the output thread waits in the engine, within its
     * timeout. It takes a microsecond or so. */
    void (*meanwhile)(void *argument);
    void *meanwhile_argument;

    /* For tests. */
    const char *instructions; /* "avx512", "avx2" or "portable"; NULL for the best */
    uint32_t first_ticket;    /* where the count of jobs starts, so that it really wraps */
    int multiprocessors;      /* use only so many, as on a smaller card; 0 for all */
};

/* p = max(0, (raw - dark) * flat_field - threshold), and 0 for a pixel that is NaN. */
struct engine_sensor {
    const float *dark;       /* (height, width), or NULL for zeros */
    const float *flat_field; /* (height, width), or NULL for ones */
    const float *bad_pixels; /* (height, width), or NULL: where it is not 0, p is 0 */
    const float *weights;    /* (height, width), or NULL for ones: of a centroid's pixels */
    const float *pattern;    /* (height, width), or NULL for zeros: what correlation looks for */
    const float *reference;  /* (slopes), or NULL for zeros */
    struct sensor_levels levels[MAX_SENSORS];
};

/* One frame's work. */
struct engine_job {
    int slot, sensor_bank, matrix_bank;
    bool relaxed; /* no mirror waits for it, so the GPU is left free until the frame is there */
};

enum engine_progress {
    ENGINE_NEEDS_ROWS, /* nothing for the caller to do until more are announced */
    ENGINE_BUSY,       /* poll again */
    ENGINE_DONE,       /* the product is there */
    ENGINE_FAILED,     /* for good */
};

struct engine_info {
    const char *name;    /* never "auto" */
    char device[128];    /* "GPU 0, NVIDIA H200", or "CPU, AVX2, 1 thread" */
    char choice[384];    /* why this engine and this device */
    size_t device_bytes; /* allocated on the GPU, with the side matrices that are loaded */
    int worker_count;
    struct thread_report workers[ENGINE_MAX_WORKERS];
};

struct engine;

static inline int engine_sensor_count(const struct engine_spec *spec)
{
    return GREATER(spec->sensor_count, 1);
}

static inline struct sensor_layout engine_sensor_layout(const struct engine_spec *spec, int sensor)
{
    return spec->sensor_count ? spec->sensors[sensor]
                              : (struct sensor_layout){SENSOR_CENTROID, spec->box_count};
}

int engine_slope_count(const struct engine_spec *spec);

/* Main thread. The spec's arrays are not kept. A bank must be loaded before a job names it. */
struct engine *engine_create(const struct engine_spec *spec, struct error *error);
void engine_destroy(struct engine *engine); /* takes NULL, and an unfinished job */
const struct engine_info *engine_info(const struct engine *engine);

/* Any ordinary thread, one at a time for each function, while no job uses that bank.
 * The matrix is (actuators, slopes), or NULL for zeros. */
bool engine_load_sensor(struct engine *engine, int bank, const struct engine_sensor *sensor,
                        struct error *error);
bool engine_load_matrix(struct engine *engine, int bank, const float *matrix, struct error *error);

/* Whether that matrix, and a side matrix, may lie in the solver's memory; see ao/linalg/solver.h.
 */
bool engine_reads_resident(const struct engine *engine);

/* Like a load: says that a bank is out of use, so that the engine may give back its memory. */
void engine_unload_matrix(struct engine *engine, int bank);

/* A side matrix serves a control law between frames, and has memory only while it is loaded. It is
 * (rows, columns), with no more of either than there are actuators. These two are called in turn
 * with engine_load_matrix(), while the output thread does not use that side. */
bool engine_load_side(struct engine *engine, int side, int rows, int columns, const float *matrix,
                      struct error *error);
void engine_unload_side(struct engine *engine, int side); /* takes one that is not loaded */

/* result = side matrix . vector */
struct side_product {
    int side;
    const float *vector;
    float *result;
};

#define ENGINE_SIDES_AT_ONCE 2

/* Output thread, between a finish and the next start. It returns when all are done, in one trip to
 * the GPU if there is one and the system is large, and leaves the last job's product and slopes as
 * they are. No result may be another's vector. False if the engine has failed. */
bool engine_multiply_sides(struct engine *engine, const struct side_product *products, int count);

static inline bool engine_multiply_side(struct engine *engine, int side, const float *vector,
                                        float *result)
{
    return engine_multiply_sides(engine, &(struct side_product){side, vector, result}, 1);
}

/* A slot of the pool, pinned where there is a GPU, with room for a frame of any format. */
void *engine_pixels(struct engine *engine, int slot);

/* Ingest thread: the slot's first `rows` rows are final. Announce 0 rows before a slot is filled
 * again, and before a job starts on it; a job may start at any time after that. */
void engine_announce(struct engine *engine, int slot, enum pixel_format format, int rows);

/* One camera's part of a frame, in that camera's own memory. */
struct engine_loan {
    const void *start; /* of that memory */
    size_t bytes;
    int *holders; /* counts the engine, atomically, for as long as it needs the memory mapped */
    const void *pixels;
    struct box place; /* in the frame */
};

/* Ingest thread, before the slot's first rows. True if the engine will read them there rather than
 * in the slot. Only `cuda` can, and only some frames after it has first seen that memory. */
bool engine_borrow(struct engine *engine, int slot, const struct engine_loan *loans, int count,
                   enum pixel_format format);

/* Output thread, between jobs: the slot itself now has all of its frame, and is to be read. */
void engine_return(struct engine *engine, int slot);

/* Output thread: start, poll until done, use the product, finish, use the slopes. The CPU engine
 * does its work inside engine_poll(). A job can be done before the frame is whole, when no box
 * needs the last rows. */
void engine_start(struct engine *engine, struct engine_job job);
enum engine_progress engine_poll(struct engine *engine);

/* Ends the job, done or not; one that is not done is dropped with its partial sums. Afterwards the
 * engine touches neither the slot nor the banks. False if the engine has failed. */
bool engine_finish(struct engine *engine);

/* Both hold until the next start. */
const float *engine_product(const struct engine *engine); /* once done: matrix . slopes */
const float *engine_slopes(const struct engine *engine);  /* once done and finished */

/* Once done: the sum of p over every box of a sensor, the faint ones too. */
float engine_flux(const struct engine *engine, int sensor);

/* Any thread, once the engine has failed: a static text. */
const char *engine_failure(struct engine *engine);

/* Whether an engine on a GPU would bring the solver there. */
bool engine_wants_solver(const struct engine_spec *spec);

/* A program that will ask an engine for the solver calls this first, if it lists GPUs earlier. */
void engine_expect_solver(void);

/* For a process without an engine: moves its solver to a GPU. */
bool engine_start_solver(int device, struct error *error);

/* Round trips from the host to a waiting kernel that does no arithmetic. */
struct engine_echoes {
    size_t bytes_in, bytes_out; /* that it reads from the host, and writes */
    int64_t pause_ns;           /* before each */
    size_t count;
    float *times_us; /* from the moment at which each was due */
};

/* What the hardware allows at best: for the benchmark, while no engine exists. They fail without a
 * GPU. The second reads the GPU's own memory. */
bool engine_time_echoes(int device, const struct engine_echoes *echoes, struct error *error);
bool engine_measure_bandwidth(int device, double *gb_per_s, struct error *error);

/* Gets a kernel's time from launch to completion, and says whether to launch another. */
typedef bool engine_neighbour_turn(void *argument, double took_us);

/* For the benchmark's second process: kernels that each fill the GPU for `busy_ns`. */
bool engine_run_neighbour(int device, int64_t busy_ns, engine_neighbour_turn *turn, void *argument,
                          struct error *error);

struct gpu_info {
    char name[96];
    char pci_address[16]; /* as in /sys/bus/pci/devices */
    bool has_display;     /* the driver's watchdog ends long kernels on it */
};

/* Returns how many GPUs there are, at most `room`; for none, `why_none` says why. */
int engine_list_gpus(struct gpu_info *gpus, int room, struct error *why_none);

/* The one that an engine takes: the one named, else the first without a display, else the first. */
int engine_pick_gpu(int named, const struct gpu_info *gpus, int count);
