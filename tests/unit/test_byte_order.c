/* What a frame says of its byte order, over the scenes and converters of wavefront sensors. */
#include "base/core/common.h"
#include "base/core/random.h"
#include "camera/byte_order.h"
#include "tests/support/test.h"

#include <math.h>

enum { SIDE = 96, PIXELS = SIDE * SIDE };

struct scene {
    int depth, shift; /* of the converter; of its value in the word */
    double bias, noise, peak;
    int pitch;
};

static struct random chance = {1};
static size_t samples = BYTE_ORDER_SAMPLES;

static enum byte_order_verdict judge(const char *format, struct scene scene, bool swapped)
{
    static uint16_t sent[PIXELS], read[PIXELS];
    for (int i = 0; i < PIXELS; i++) {
        double x = i % SIDE % scene.pitch - scene.pitch / 2.0;
        double y = (i - i % SIDE) / (double)SIDE;
        y = fmod(y, scene.pitch) - scene.pitch / 2.0;
        double value = scene.bias + scene.peak * exp(-(x * x + y * y) / 3) +
                       scene.noise * random_uniform(&chance, -1.7, 1.7);
        sent[i] = (int)fmin(fmax(value, 0), (1 << scene.depth) - 1) << scene.shift;
    }
    struct wire_layout layout = {wire_format_named(format), SIDE, SIDE, 0, swapped};
    wire_unpack(&layout, (const uint8_t *)sent, 0, SIDE, read);
    assert_int_equal(read[7], swapped ? (uint16_t)(sent[7] << 8 | sent[7] >> 8) : sent[7]);
    return byte_order_judge(&layout, read, samples);
}

static void no_scene_gets_the_wrong_verdict(void **state)
{
    (void)state;
    for (int trial = 0; trial < 1000; trial++) {
        int depth = 8 + 2 * random_below(&chance, 5);
        double range = 1 << depth;
        struct scene scene = {depth,
                              trial % 2 ? 16 - depth : 0,
                              range * random_uniform(&chance, -0.02, 0.3),
                              range * pow(10, random_uniform(&chance, -4, -0.5)),
                              range * pow(10, random_uniform(&chance, -3, 1)),
                              2 + random_below(&chance, 23)};
        assert_int_not_equal(judge("Mono16", scene, false), BYTE_ORDER_SWAPPED);
        assert_int_not_equal(judge("Mono16", scene, true), BYTE_ORDER_RIGHT);
    }
}

static void usual_scenes_tell(void **state)
{
    (void)state;
    static const struct scene scenes[] = {
        {12, 0, 100, 5, 3000, 8}, {12, 4, 100, 5, 3000, 12}, {16, 0, 1000, 30, 20000, 12},
        {16, 0, 1000, 3, 0, 8},   {12, 4, 100, 2, 0, 8},     {10, 0, 30, 2, 600, 6},
    };
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        assert_int_equal(judge("Mono16", scenes[i], false), BYTE_ORDER_RIGHT);
        assert_int_equal(judge("Mono16", scenes[i], true), BYTE_ORDER_SWAPPED);
        samples = BYTE_ORDER_GLANCE;
        assert_int_equal(judge("Mono16", scenes[i], true), BYTE_ORDER_SWAPPED);
        samples = BYTE_ORDER_SAMPLES;
    }
}

static void a_dim_frame_tells_only_where_the_format_has_spare_bits(void **state)
{
    (void)state;
    struct scene dim = {12, 0, 100, 5, 0, 8};
    assert_int_equal(judge("Mono16", dim, false), BYTE_ORDER_UNTOLD);
    assert_int_equal(judge("Mono16", dim, true), BYTE_ORDER_DOUBTFUL);
    assert_int_equal(judge("Mono12", dim, true), BYTE_ORDER_SWAPPED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_scene_gets_the_wrong_verdict),
        cmocka_unit_test(usual_scenes_tell),
        cmocka_unit_test(a_dim_frame_tells_only_where_the_format_has_spare_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
