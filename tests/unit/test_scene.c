/* The comparison that the engines are held to must be able to fail. */
#include "tests/support/scene.h"
#include "tests/support/test.h"

static void small_errors_and_nan_are_seen(void **state)
{
    (void)state;
    struct scene *scene = scene_create(layout_grid(12, 6, 6, 4), 1);
    struct scene_frame *frame = scene_frame_create(scene, PIXEL_U16);
    float slopes[4], product[4];
    for (int i = 0; i < 4; i++) {
        slopes[i] = (float)(frame->slopes[i] + (i == 2 ? -2e-4 : 0));
        product[i] = (float)(frame->product[i] * (1 + 2e-5));
    }
    assert_near(scene_slope_error(scene, frame, slopes), 2e-4, 1e-6);
    assert_near(scene_product_error(scene, frame, product), 2e-5, 1e-6);
    slopes[0] = product[0] = NAN;
    assert_true(isnan(scene_slope_error(scene, frame, slopes)));
    assert_true(isnan(scene_product_error(scene, frame, product)));
    scene_frame_destroy(frame);
    scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_errors_and_nan_are_seen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
