/* A map is kept as runs, since real cameras read whole rows, or parts of rows in turn. */
#include "camera/pixel_map.h"

#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define OUTPUTS 8 /* that are taken apart at once, */
#define BLOCK 16  /* by so many pixels of each */

/* Neighbours in a row of the image, which are evenly spaced in one raw row. */
struct pixel_run {
    int from; /* the raw index of the leftmost */
    int16_t step, count, x, y;
    bool woven; /* it and the next seven are interleaved pixel by pixel */
};

bool pixel_map_check_shape(const struct array *indices, struct error *error)
{
    bool fits = indices->rank == 2 && array_count(indices) > 0 &&
                GREATER(indices->shape[0], indices->shape[1]) <= MAX_FRAME_SIDE;
    return fits ||
           error_input(error,
                       "its shape is %s, but must be the true image's (height, width), of "
                       "1 to %d a side",
                       array_shape_text(indices->rank, indices->shape).text, MAX_FRAME_SIDE);
}

static bool check_range(const struct pixel_map *map, const float *indices, struct error *error)
{
    int count = map->raw_width * map->raw_height;
    for (int i = 0; i < map->width * map->height; i++)
        if (!(indices[i] >= 0 && indices[i] < (float)count) || indices[i] != floorf(indices[i]))
            return error_input(error,
                               "row %d, column %d has %.9g, but the pixels of a raw frame %d wide "
                               "and %d high have the whole numbers from 0 to %d%s",
                               i / map->width, i % map->width, indices[i], map->raw_width,
                               map->raw_height, count - 1,
                               indices[i] == (float)count ? "; count from 0, not from 1" : "");
    return true;
}

static bool check_repeats(const struct pixel_map *map, const float *indices, struct error *error)
{
    int *users = calloc((size_t)map->raw_width * map->raw_height, sizeof *users);
    bool good = users || error_no_memory(error);
    for (int i = 0; good && i < map->width * map->height; i++) {
        int index = (int)indices[i], earlier = users[index] - 1;
        users[index] = i + 1;
        if (earlier >= 0)
            good = error_input(error,
                               "row %d, column %d and row %d, column %d both have the raw pixel "
                               "%d; give each pixel of the image its own, not each raw pixel its "
                               "place in the image",
                               earlier / map->width, earlier % map->width, i / map->width,
                               i % map->width, index);
    }
    free(users);
    return good;
}

static struct pixel_run run_from(const struct pixel_map *map, const float *indices, int x, int y)
{
    const float *index = indices + (size_t)y * map->width + x;
    const uint16_t *end_row = map->end_rows + (size_t)y * map->width + x;
    struct pixel_run run = {(int)*index, 1, 1, (int16_t)x, (int16_t)y, false};
    for (; x + run.count < map->width && end_row[run.count] == *end_row; run.count++) {
        int step = (int)index[run.count] - (int)index[run.count - 1];
        if (run.count > 1 && step != run.step)
            break;
        run.step = (int16_t)step;
    }
    return run;
}

static int earliest_of(const struct pixel_run *run)
{
    return run->from + LESSER(run->step * (run->count - 1), 0);
}

static int compare_runs(const void *left, const void *right)
{
    return earliest_of(left) - earliest_of(right);
}

static bool is_woven(const struct pixel_run *run, const struct pixel_run *end)
{
    for (int output = 1; output < OUTPUTS; output++)
        if (run + output == end || run[output].count != run->count ||
            abs(run[output].step) != abs(run->step) ||
            earliest_of(&run[output]) != earliest_of(run) + output)
            return false;
    return run->count >= BLOCK;
}

/* Returns how many there are. Without room for them it only counts. */
static int list_runs(const struct pixel_map *map, const float *indices, struct pixel_run *runs)
{
    int count = 0;
    for (int y = 0; y < map->height; y++)
        for (int x = 0; x < map->width; count++) {
            struct pixel_run run = run_from(map, indices, x, y);
            x += run.count;
            if (runs)
                runs[count] = run;
        }
    return count;
}

static bool make_runs(struct pixel_map *map, const float *indices)
{
    size_t pixels = (size_t)map->width * map->height;
    if (!(map->end_rows = calloc(pixels, sizeof *map->end_rows)))
        return false;
    for (size_t i = 0; i < pixels; i++)
        map->end_rows[i] = (uint16_t)((int)indices[i] / map->raw_width + 1);
    int count = list_runs(map, indices, NULL);
    map->runs = calloc(count + 1, sizeof *map->runs);
    map->first_runs = calloc(map->raw_height + 1, sizeof *map->first_runs);
    if (!map->runs || !map->first_runs)
        return false;
    qsort(map->runs, list_runs(map, indices, map->runs), sizeof *map->runs, compare_runs);
    for (int row = 0, i = 0; row < map->raw_height; row++) {
        while (i < count && map->runs[i].from < (row + 1) * map->raw_width)
            i++;
        map->first_runs[row + 1] = i;
        for (int j = map->first_runs[row]; j < i; j += map->runs[j].woven ? OUTPUTS : 1)
            map->runs[j].woven = is_woven(&map->runs[j], &map->runs[i]);
    }
    return true;
}

struct pixel_map *pixel_map_create(const struct array *indices, int raw_width, int raw_height,
                                   struct error *error)
{
    if (!pixel_map_check_shape(indices, error))
        return NULL;
    struct pixel_map *map = malloc(sizeof *map);
    if (map)
        *map = (struct pixel_map){raw_width, raw_height, .width = (int)indices->shape[1],
                                  .height = (int)indices->shape[0]};
    if ((map || error_no_memory(error)) && check_range(map, indices->values, error) &&
        check_repeats(map, indices->values, error) &&
        (make_runs(map, indices->values) || error_no_memory(error)))
        return map;
    pixel_map_destroy(map);
    return NULL;
}

void pixel_map_destroy(struct pixel_map *map)
{
    if (!map)
        return;
    free(map->end_rows);
    free(map->runs);
    free(map->first_runs);
    free(map);
}

#ifdef __x86_64__
/* In each half of the registers, three perfect shuffles transpose eight rows of eight. */
static inline __attribute__((always_inline, target("avx2"))) void transpose(__m256i rows[OUTPUTS])
{
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        __m256i before[OUTPUTS] = {rows[0], rows[1], rows[2], rows[3],
                                   rows[4], rows[5], rows[6], rows[7]};
#pragma GCC unroll 4
        for (size_t i = 0; i < OUTPUTS / 2; i++) {
            rows[2 * i] = _mm256_unpacklo_epi16(before[i], before[i + OUTPUTS / 2]);
            rows[2 * i + 1] = _mm256_unpackhi_epi16(before[i], before[i + OUTPUTS / 2]);
        }
    }
}

/* Eight outputs of 16 bits at once. The last block may overlap the one before. */
__attribute__((target("avx2"))) static void
unweave(const struct pixel_run *runs, const uint16_t *raw, uint16_t *image, size_t pitch)
{
    const __m256i backwards = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(14, 15, 12, 13, 10, 11, 8, 9, 6, 7, 4, 5, 2, 3, 0, 1));
    ptrdiff_t count = runs->count, stride = abs(runs->step);
    uint16_t *starts[OUTPUTS];
    for (int i = 0; i < OUTPUTS; i++)
        starts[i] = image + runs[i].y * pitch + runs[i].x;
    raw += earliest_of(runs);
    for (ptrdiff_t done = 0; done < count; done += BLOCK) {
        ptrdiff_t at = LESSER(done, count - BLOCK);
        __m256i rows[OUTPUTS];
#pragma GCC unroll 8
        for (int i = 0; i < OUTPUTS; i++)
            rows[i] = _mm256_loadu2_m128i((const void *)(raw + (at + i + BLOCK / 2) * stride),
                                          (const void *)(raw + (at + i) * stride));
        transpose(rows);
#pragma GCC unroll 8
        for (int i = 0; i < OUTPUTS; i++)
            if (runs[i].step > 0)
                _mm256_storeu_si256((void *)(starts[i] + at), rows[i]);
            else
                _mm256_storeu_si256(
                    (void *)(starts[i] + count - BLOCK - at),
                    _mm256_permute4x64_epi64(_mm256_shuffle_epi8(rows[i], backwards), 0x4e));
    }
}
#endif

static inline __attribute__((always_inline)) void gather(char *restrict to,
                                                         const char *restrict from, ptrdiff_t step,
                                                         ptrdiff_t count, ptrdiff_t bytes)
{
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + i * step * bytes, bytes);
}

VECTORISED static void copy_run(const struct pixel_run *run, char *restrict to,
                                const char *restrict from, size_t bytes)
{
    if (run->step == 1)
        memcpy(to, from, run->count * bytes);
    else if (run->step == -1 && bytes == 2)
        gather(to, from, -1, run->count, 2);
    else if (bytes == 2)
        gather(to, from, run->step, run->count, 2);
    else if (bytes == 1)
        gather(to, from, run->step, run->count, 1);
    else
        gather(to, from, run->step, run->count, 4);
}

static char *place_of(const struct pixel_run *run, const struct pixel_transfer *transfer)
{
    return (char *)transfer->image +
           (run->y * transfer->pitch + run->x) * pixel_bytes(transfer->format);
}

void pixel_map_copy(const struct pixel_map *map, const struct pixel_transfer *transfer)
{
    ptrdiff_t raw_bytes = (ptrdiff_t)pixel_bytes(transfer->raw_format);
    size_t bytes = pixel_bytes(transfer->format);
    const struct pixel_run *end = map->runs + map->first_runs[transfer->end];
    for (const struct pixel_run *run = map->runs + map->first_runs[transfer->first]; run < end;
         run++) {
        const char *from = (const char *)transfer->raw + run->from * raw_bytes;
        char *to = place_of(run, transfer);
        if (transfer->raw_format != transfer->format) {
            for (ptrdiff_t i = 0; i < run->count; i++)
                pixels_widen(to + i * bytes, transfer->format, from + i * run->step * raw_bytes,
                             transfer->raw_format, 1);
#ifdef __x86_64__
        } else if (run->woven && bytes == 2 && __builtin_cpu_supports("avx2")) {
            unweave(run, transfer->raw, transfer->image, transfer->pitch);
            run += OUTPUTS - 1;
#endif
        } else {
            copy_run(run, to, from, bytes);
        }
    }
}

#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
void pixel_map_prefetch(const struct pixel_map *map, const struct pixel_transfer *transfer)
{
    for (int i = map->first_runs[transfer->first]; i < map->first_runs[transfer->end]; i++) {
        const char *to = place_of(&map->runs[i], transfer);
        const char *end = to + map->runs[i].count * pixel_bytes(transfer->format);
        for (to -= (uintptr_t)to % CACHE_LINE; to < end; to += CACHE_LINE)
            __builtin_prefetch(to, 1);
    }
}
