#include "base/layout/geometry.h"
#include "tests/support/test.h"
#include "tools/layout_json.h"

static void each_method_has_a_name_that_finds_it_and_its_count_of_slopes(void **state)
{
    (void)state;
    for (enum sensor_method method = 0; method < SENSOR_METHODS; method++) {
        require(sensor_methods[method].name, "method %d has no row", method);
        assert_int_equal(geometry_find_method(sensor_methods[method].name), method);
    }
    assert_int_equal(sensor_slope_count((struct sensor_layout){SENSOR_CORRELATION, 12}), 24);
    assert_int_equal(sensor_slope_count((struct sensor_layout){SENSOR_PYRAMID_SLOPES, 12}), 6);
    assert_int_equal(sensor_slope_count((struct sensor_layout){SENSOR_PYRAMID_PIXELS, 12}), 12);
}

static void a_pyramids_pixels_make_slopes(void **state)
{
    (void)state;
    const float slopes[] = {NAN, 1, 2, 4, 8};
    struct layout_sensor sensor = {
        .method = SENSOR_PYRAMID_PIXELS, .box_count = 4, .first_slope = 1};
    assert_near(layout_slope_along(&sensor, slopes, 1, 0, 0), 2 + 8 - 1 - 4, 0);
    assert_near(layout_slope_along(&sensor, slopes, 1, 0, 1), 4 + 8 - 1 - 2, 0);
    sensor = (struct layout_sensor){.method = SENSOR_CENTROID, .box_count = 2, .first_slope = 1};
    assert_near(layout_slope_along(&sensor, slopes, 1, 1, 0), 2, 0);
    assert_near(layout_slope_along(&sensor, slopes, 1, 1, 1), 8, 0);
}

static void the_maps_of_usual_mirrors_are_guessed(void **state)
{
    (void)state;
    const int mirrors[][3] = {{144, 12, 0}, {140, 12, 1}, {97, 11, 3}, {1377, 41, 14}};
    for (size_t i = 0; i < COUNT_OF(mirrors); i++) {
        int cells[1377];
        struct layout_mirror mirror = {.actuators = mirrors[i][0], .cells = cells};
        layout_guess_map(&mirror);
        assert_true(mirror.rows == mirrors[i][1] && mirror.columns == mirrors[i][1]);
        assert_int_equal(cells[0], mirrors[i][2]);
    }
}

static void the_services_replies_give_the_layout(void **state)
{
    (void)state;
    json_t *status = json_pack("{s:[{ss si si}] s:[{ss ss si si}] s:[{si}]}", "cameras", "name",
                               "b", "y", 40, "width", 16, "sensors", "camera", "b", "method",
                               "correlation", "boxes", 1, "slopes", 2, "mirrors", "actuators", 2);
    json_t *geometry = json_pack("{s:[{s:[[iiii]]}] s:[{s:[[ii] [ii]]}]}", "sensors", "boxes", 1, 2,
                                 3, 4, "mirrors", "map", -1, 1, 0, -1);
    struct system_layout layout = {0};
    struct error error;
    assert_succeeds(layout_from_json(&layout, status, geometry, &error), error);
    assert_true(layout.slopes == 2 && layout.actuators == 2);
    assert_true(layout.sensors[0].method == SENSOR_CORRELATION && layout.sensors[0].area.y == 40);
    assert_memory_equal(layout.sensors[0].boxes, (&(struct box){1, 2, 3, 4}), sizeof(struct box));
    assert_memory_equal(layout.mirrors[0].cells, ((int[]){2, 1}), 2 * sizeof(int));
    layout_free(&layout);
    json_object_del(geometry, "sensors");
    assert_false(layout_from_json(&layout, status, geometry, &error));
    layout_free(&layout);
    json_decref(status);
    json_decref(geometry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_method_has_a_name_that_finds_it_and_its_count_of_slopes),
        cmocka_unit_test(a_pyramids_pixels_make_slopes),
        cmocka_unit_test(the_maps_of_usual_mirrors_are_guessed),
        cmocka_unit_test(the_services_replies_give_the_layout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
