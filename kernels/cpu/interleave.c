/* From a frame's rows to a box in each lane, by transposing eight pixels of eight boxes at a time.
 */
#include "kernels/cpu/light.h"

#if defined(__x86_64__)

SPECIALISED TARGET_AVX2 void store_transposed(const __m256 rows[ROW_PIXELS], float *to,
                                              size_t lanes)
{
    __m256 pairs[ROW_PIXELS], fours[ROW_PIXELS];
    for (int i = 0; i < ROW_PIXELS; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    for (int i = 0; i < ROW_PIXELS; i += 2) {
        int first = i / 4 * 4 + i % 4 / 2;
        fours[i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
        fours[i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
    }
    for (size_t i = 0; i < ROW_PIXELS / 2; i++) {
        _mm256_store_ps(to + i * lanes, _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20));
        _mm256_store_ps(to + (i + 4) * lanes, _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31));
    }
}

/* Eight columns of eight boxes. Loads stop at the frame's edge, since the row beyond may not have
 * arrived, and their lanes are then moved down. */
struct columns {
    size_t corners[ROW_PIXELS];
    int past_edge[ROW_PIXELS];
    bool any_past_edge;
};

static inline struct columns columns_of(struct alike alike, int first_box, int x, int width)
{
    struct columns columns = {.any_past_edge = false};
    for (int i = 0; i < ROW_PIXELS; i++) {
        const struct box *box = &alike.boxes[LESSER(first_box + i, alike.count - 1)].box;
        columns.past_edge[i] = GREATER(box->x + x + ROW_PIXELS - width, 0);
        columns.corners[i] = (size_t)box->y * width + box->x + x - columns.past_edge[i];
        columns.any_past_edge |= columns.past_edge[i];
    }
    return columns;
}

SPECIALISED TARGET_AVX2 __m256 move_down(__m256 row, int by)
{
    return _mm256_permutevar8x32_ps(
        row, _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(by)));
}

/* The exposure is a copy, which stays in registers while vectors are stored. Columns go from the
 * last to the first, so that those past the box's end are overwritten by the next row's. */
SPECIALISED TARGET_AVX2 void interleave(struct exposure exposure, enum pixel_format format,
                                        const float *image, struct alike alike, int lanes,
                                        int pitch, float *vectors)
{
    const float *dark = exposure.sensor->dark, *flat_field = exposure.sensor->flat_field;
    struct box size = alike.boxes->box;
    exposure.format = format; /* the same, but a constant */
    for (int lane = 0; lane < lanes; lane += ROW_PIXELS)
        for (int x = (size.width - 1) / ROW_PIXELS * ROW_PIXELS; x >= 0; x -= ROW_PIXELS) {
            struct columns columns = columns_of(alike, lane, x, exposure.width);
            for (size_t y = 0; y < (size_t)size.height; y++) {
                __m256 rows[ROW_PIXELS];
#pragma GCC unroll 8
                for (int i = 0; i < ROW_PIXELS; i++) {
                    size_t at = columns.corners[i] + y * exposure.width;
                    rows[i] = image ? _mm256_loadu_ps(image + at)
                                    : load_light(&exposure, dark, flat_field, at);
                }
                if (columns.any_past_edge)
#pragma GCC unroll 8
                    for (int i = 0; i < ROW_PIXELS; i++)
                        rows[i] = move_down(rows[i], columns.past_edge[i]);
                store_transposed(rows, vectors + (y * pitch + x) * lanes + lane, lanes);
            }
        }
}

TARGET_AVX2 void interleave_boxes(const struct exposure *exposure, const float *image,
                                  struct alike alike, int lanes, int pitch, float *vectors)
{
    if (image)
        interleave(*exposure, PIXEL_F32, image, alike, lanes, pitch, vectors);
    else if (exposure->format == PIXEL_U16)
        interleave(*exposure, PIXEL_U16, NULL, alike, lanes, pitch, vectors);
    else
        interleave(*exposure, exposure->format, NULL, alike, lanes, pitch, vectors);
}
#endif
