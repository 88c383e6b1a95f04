#include "kernels/cuda/panels.h"

#include "base/core/parallel.h"
#include "kernels/half.h"

#include <stdlib.h>
#include <string.h>

#define VECTOR_BYTES 16
#define LINE_QUADS (CACHE_LINE / VECTOR_BYTES)

/* Shared memory is taken from the L1 cache, where loads wait. With less than this left for them
 * the rest of the matrix comes in more slowly than the resident part saves. */
#define LOADS_IN_FLIGHT_BYTES ((size_t)64 << 10)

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

/* Packs a panel's rows for one step, as [vector][group][quad] of 16 bytes. A vector holds the four
 * rows of one column, or in half precision of two. */
static void pack_step(const struct packing *packing, int panel, int step, void *packed)
{
    const struct panel_layout *layout = packing->layout;
    const struct engine_spec *spec = &packing->engine->spec;
    int rows = layout->quads * QUAD, columns = layout->groups * QUAD;
    int columns_a_vector = QUAD / layout->vectors;
    int padding = step ? 0 : layout->padding, places[QUAD];
    const int *slopes =
        packing->engine->slope_indices + (step * columns + padding - layout->padding);
    for (int k = 0; k < QUAD; k++)
        places[k] = k / columns_a_vector * layout->groups * rows * columns_a_vector +
                    k % columns_a_vector * QUAD;
    memset(packed, 0, step_bytes(layout));
    for (int r = 0, row = panel * rows; r < rows && row < spec->actuators; r++, row++) {
        const float *values = packing->matrix + (size_t)row * 2 * packing->engine->stream_count;
        int first = r / QUAD * columns_a_vector * QUAD + r % QUAD;
        for (int c = padding; c < columns; c++) {
            float value = values[slopes[c - padding]];
            int place = first + c / QUAD * rows * columns_a_vector + places[c % QUAD];
            if (packing->scales)
                ((uint16_t *)packed)[place] = half_from_float(value / packing->scales[row]);
            else
                ((float *)packed)[place] = value;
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

bool panels_upload(struct gpu_engine *shared, const struct panel_layout *layout,
                   const float *matrix, void *target, float *row_scales, struct error *error)
{
    const struct engine_spec *spec = &shared->engine.spec;
    struct packing packing = {&shared->engine, layout, matrix, .staging = shared->matrix_staging};
    if (!matrix)
        return gpu_upload_staged(&shared->gpu, target, NULL, panels_matrix_bytes(layout),
                                 shared->matrix_staging, error);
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
