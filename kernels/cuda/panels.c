#include "kernels/cuda/panels.h"

#include "ao/linalg/solver.h"
#include "base/core/parallel.h"
#include "kernels/cuda/solver/kernels.h"
#include "kernels/half.h"

#include <stdlib.h>
#include <string.h>

#define VECTOR_BYTES 16
#define LINE_QUADS (CACHE_LINE / VECTOR_BYTES)

/* Shared memory is taken from the L1 cache, where loads wait. With less than this left for them
 * the rest of the matrix comes in more slowly than the resident part saves. */
#define LOADS_IN_FLIGHT_BYTES ((size_t)64 << 10)

_Static_assert((MAX_SLOPES + PERSISTENT_THREADS * QUAD) * (sizeof(double) + sizeof(int)) <=
                   GPU_STAGING_BYTES,
               "a panel's list of lines is staged in one piece");

static size_t step_bytes(const struct panel_layout *layout)
{
    return (size_t)layout->quads * layout->groups * layout->vectors * VECTOR_BYTES;
}

size_t panels_shared_bytes(const struct panel_layout *layout)
{
    size_t sums = (size_t)layout->quads * (layout->groups | 1) + layout->product_quads;
    return sums * VECTOR_BYTES + layout->resident_steps * step_bytes(layout);
}

size_t panels_matrix_bytes(const struct panel_layout *layout)
{
    return step_bytes(layout) * layout->steps * layout->panels;
}

size_t panels_row_count(const struct panel_layout *layout)
{
    return (size_t)layout->panels * layout->quads * QUAD;
}

struct panel_layout panels_lay_out(const struct engine_spec *spec, int multipliers,
                                   const struct gpu_capacity *capacity)
{
    int all_quads = DIVIDE_UP(GREATER(spec->actuators, 1), QUAD);
    int all_groups = DIVIDE_UP(engine_slope_count(spec), QUAD);
    struct panel_layout layout = {.vectors = spec->precision == ENGINE_FP16 ? QUAD / 2 : QUAD};
    layout.quads = GREATER(DIVIDE_UP(all_quads, multipliers), LINE_QUADS);
    layout.quads = LESSER(layout.quads, PERSISTENT_THREADS);
    layout.product_quads = ROUND_UP(layout.quads, LINE_QUADS);
    layout.panels = DIVIDE_UP(all_quads, layout.quads);
    layout.groups = LESSER(PERSISTENT_THREADS / layout.quads, GREATER(all_groups, 1));
    layout.steps = DIVIDE_UP(all_groups, layout.groups);
    layout.padding = layout.steps * layout.groups * QUAD - engine_slope_count(spec);

    size_t taken = panels_shared_bytes(&layout) + LOADS_IN_FLIGHT_BYTES;
    if (layout.panels <= multipliers && layout.steps > 1 && capacity->shared_bytes > taken) {
        int room = (int)((capacity->shared_bytes - taken) / step_bytes(&layout));
        layout.resident_steps = LESSER(room, layout.steps - 1); /* the first waits in registers */
    }
    layout.cached_steps = (int)(capacity->l2_bytes / 2 / (step_bytes(&layout) * layout.panels));
    return layout;
}

struct packing {
    const struct engine *engine;
    const struct panel_layout *layout;
    const float *matrix;
    float *scales;
    char *staging;
    size_t first; /* the step at its start, counted through all the panels */
};

/* A step is [vector][group][quad] of 16 bytes, and a vector holds the four rows of one column, or
 * in half precision of two. A value's place in it is the sum of these. */
static int row_place(const struct panel_layout *layout, int row)
{
    return row / QUAD * (QUAD / layout->vectors) * QUAD + row % QUAD;
}

static int column_place(const struct panel_layout *layout, int column)
{
    int columns_a_vector = QUAD / layout->vectors, k = column % QUAD;
    int line = k / columns_a_vector * layout->groups + column / QUAD;
    return (line * layout->quads * columns_a_vector + k % columns_a_vector) * QUAD;
}

static void pack_step(const struct packing *packing, int panel, int step, void *packed)
{
    const struct panel_layout *layout = packing->layout;
    const struct engine_spec *spec = &packing->engine->spec;
    int rows = layout->quads * QUAD, columns = layout->groups * QUAD;
    int padding = step ? 0 : layout->padding, places[PERSISTENT_THREADS * QUAD];
    const int *slopes =
        packing->engine->slope_indices + (step * columns + padding - layout->padding);
    for (int c = padding; c < columns; c++)
        places[c] = column_place(layout, c);
    memset(packed, 0, step_bytes(layout));
    for (int r = 0, row = panel * rows; r < rows && row < spec->actuators; r++, row++) {
        const float *values = packing->matrix + (size_t)row * 2 * packing->engine->stream_count;
        for (int c = padding, first = row_place(layout, r); c < columns; c++) {
            float value = values[slopes[c - padding]];
            if (packing->scales)
                ((uint16_t *)packed)[first + places[c]] =
                    half_from_float(value / packing->scales[row]);
            else
                ((float *)packed)[first + places[c]] = value;
        }
    }
}

static bool pack_steps(void *context, int first, int end)
{
    const struct packing *packing = context;
    const struct panel_layout *layout = packing->layout;
    for (size_t i = packing->first + first; i < packing->first + end; i++)
        pack_step(packing, (int)(i / layout->steps), (int)(i % layout->steps),
                  packing->staging + (i - packing->first) * step_bytes(layout));
    return true;
}

/* A step gathers short pieces of many rows, so each value counts as several. */
static bool upload_steps(struct gpu_engine *shared, struct packing *packing, char *target,
                         struct error *error)
{
    const struct panel_layout *layout = packing->layout;
    size_t bytes = step_bytes(layout), total = (size_t)layout->panels * layout->steps;
    size_t batch = GPU_STAGING_BYTES / bytes;
    for (size_t first = 0; first < total; first += batch) {
        size_t count = LESSER(batch, total - first);
        packing->first = first;
        parallel_run((int)count, 2 * bytes, pack_steps, packing);
        if (!gpu_upload(&shared->gpu, target + first * bytes, shared->matrix_staging, count * bytes,
                        error))
            return false;
    }
    return true;
}

/* In single precision a panel is a list of lines, each with its rows of one column. This gives each
 * line its column, and a factor that is 0 for the padding. */
static void list_lines(const struct packing *packing, double *factors, int *order)
{
    const struct panel_layout *layout = packing->layout;
    int rows = layout->quads * QUAD, columns = layout->groups * QUAD;
    for (int c = 0; c < layout->steps * columns; c++) {
        int line = c - c % columns + column_place(layout, c % columns) / rows;
        factors[line] = c >= layout->padding;
        order[line] = packing->engine->slope_indices[GREATER(c - layout->padding, 0)];
    }
}

/* On the multiprocessors that were left to the solver. Rows beyond the last stay zeros. */
static bool pack_resident(struct gpu_engine *shared, const struct packing *packing, float *target,
                          struct error *error)
{
    const struct panel_layout *layout = packing->layout;
    struct gpu *gpu = &shared->gpu;
    size_t rows = (size_t)layout->quads * QUAD,
           lines = (size_t)layout->steps * layout->groups * QUAD;
    size_t slopes = engine_slope_count(&shared->engine.spec),
           actuators = shared->engine.spec.actuators;
    size_t bytes = lines * (sizeof(double) + sizeof(int));
    double *staged = shared->matrix_staging, *factors;
    list_lines(packing, staged, (int *)(staged + lines));
    if (!gpu_allocate_live(gpu, &factors, bytes, error))
        return false;
    bool done = gpu_upload(gpu, factors, staged, bytes, error);
    for (size_t first = 0; done && first < actuators; first += rows) {
        const struct combination panel = {
            (int)lines,
            (int)LESSER(rows, actuators - first),
            {target + first * lines, rows, 1, true},
            {(float *)packing->matrix + first * slopes, 1, slopes, true},
            .scale = 1,
            .row_factors = factors,
            .order = (int *)(factors + lines)};
        done = GPU_CHECK(combine_launch(&panel, gpu->upload), error);
    }
    done = done && GPU_CHECK(cudaStreamSynchronize(gpu->upload), error);
    gpu_free_live(gpu, factors, bytes);
    return done;
}

bool panels_upload(struct gpu_engine *shared, const struct panel_layout *layout,
                   const float *matrix, void *target, float *row_scales, struct error *error)
{
    const struct engine_spec *spec = &shared->engine.spec;
    struct packing packing = {&shared->engine, layout, matrix, .staging = shared->matrix_staging};
    if (!matrix)
        return gpu_upload_staged(&shared->gpu, target, NULL, panels_matrix_bytes(layout),
                                 shared->matrix_staging, error);
    if (solver_in_use->holds(matrix))
        return pack_resident(shared, &packing, target, error);
    if (spec->precision == ENGINE_FP32)
        return upload_steps(shared, &packing, target, error);

    size_t rows = panels_row_count(layout), slopes = engine_slope_count(spec);
    packing.scales = calloc(rows, sizeof(float));
    if (!packing.scales)
        return error_no_memory(error);
    for (size_t row = 0; row < rows; row++)
        packing.scales[row] =
            row < (size_t)spec->actuators ? half_row_scale(matrix + row * slopes, slopes) : 1;
    bool uploaded = upload_steps(shared, &packing, target, error) &&
                    gpu_upload_staged(&shared->gpu, row_scales, packing.scales,
                                      rows * sizeof(float), shared->matrix_staging, error);
    free(packing.scales);
    return uploaded;
}
