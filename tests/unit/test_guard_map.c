#include "base/core/random.h"
#include "base/layout/actuator_map.h"
#include "mirror/guard_limits.h"
#include "tests/support/test.h"

#define SIDE 9
#define CELLS (SIDE * SIDE)

static struct guard_limits limits;

/* The runs must hold each pair of cells that share an edge once, and nothing else. */
static void assert_neighbours(const float *map, const int *cells, int actuators)
{
    struct error error;
    assert_succeeds(guard_set_map(&limits, map, SIDE, SIDE, actuators, &error), error);
    int found[CELLS][CELLS] = {0};
    for (int i = 0; i < limits.run_count; i++)
        for (int n = 0; n < limits.runs[i].count; n++)
            found[limits.runs[i].first + n][limits.runs[i].second + n]++;
    for (int a = 0; a < actuators; a++)
        for (int b = 0; b < actuators; b++) {
            int apart =
                abs(cells[a] / SIDE - cells[b] / SIDE) + abs(cells[a] % SIDE - cells[b] % SIDE);
            assert_int_equal(found[a][b] + found[b][a], apart == 1);
        }
}

static void assert_numbered(const int *cells, int actuators, int first)
{
    float map[CELLS];
    for (int cell = 0; cell < CELLS; cell++)
        map[cell] = (float)(first - 1);
    for (int i = 0; i < actuators; i++)
        map[cells[i]] = (float)(first + i);
    assert_neighbours(map, cells, actuators);
}

static void test_each_kind_of_map_gives_the_neighbours(void **state)
{
    (void)state;
    for (int seed = 0; seed < 60; seed++) {
        struct random random = {seed};
        float mask[CELLS] = {0};
        int cells[CELLS], actuators = 0;
        for (int cell = 0; cell < CELLS; cell++)
            if (random_below(&random, 100) >= seed) {
                mask[cell] = 1;
                cells[actuators++] = cell;
            }
        assert_neighbours(mask, cells, actuators);
        for (int swaps = 0; swaps < seed; swaps++) {
            int other = random_below(&random, actuators), kept = cells[0];
            cells[0] = cells[other];
            cells[other] = kept;
        }
        assert_numbered(cells, actuators, 0);
        assert_numbered(cells, actuators, 1);
    }
}

static void test_dead_actuators_keep_their_places(void **state)
{
    (void)state;
    const struct {
        float map[8];
        int occupants[8];
    } cases[] = {
        {{0, 1, -1, 0, 3, 4, 5, 6}, {-1, 0, 1, -1, 2, 3, 4, 5}},
        {{0, -1, 2, 0, 3, 4, 5, -1}, {-1, 0, 1, -1, 2, 3, 4, 5}},
        {{4, -1, 6, 0, 3, -1, 1, 0}, {3, 4, 5, -1, 2, 1, 0, -1}},
        {{-1, 0, 1, -1, 2, -2, 4, 5}, {-1, 0, 1, -1, 2, 3, 4, 5}},
        {{-1, 0, 1, -1, 2, 3, 4, -9}, {-1, 0, 1, -1, 2, 3, 4, 5}},
        {{0, 1, 1, 0, 1, -1, 1, 1}, {-1, 0, 1, -1, 2, 3, 4, 5}},
        {{-1, 1, 2, -1, 3, 4, 5, 6}, {-1, 0, 1, -1, 2, 3, 4, 5}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int occupants[8], cells[6];
        struct actuator_map layout = {2, 4, 6, occupants, cells};
        assert_true(actuator_map_place(&layout, cases[i].map, &(struct error){0}));
        assert_memory_equal(occupants, cases[i].occupants, sizeof occupants);
        for (int actuator = 0; actuator < 6; actuator++)
            assert_int_equal(occupants[cells[actuator]], actuator);
    }
}

static void test_a_map_that_is_unclear_or_for_another_mirror_is_refused(void **state)
{
    (void)state;
    const struct {
        float map[6];
        int actuators;
        const char *words;
    } cases[] = {
        {{0, 1, 1, 1, 1, 0}, 5, "the mask has 4 actuators, but the mirror has 5"},
        {{0, 1, 2, 3, 4, 0}, 5, "from 0 to 4, which does not suit 5"},
        {{0, 1, 2, 3, 4, 0}, 3, "does not suit 3"},
        {{-1, 1, 2, 0, 5, 0}, 5, "lacks 3"},
        {{-1, 1, 2, 3, 4, -1}, 5, "lacks 0"},
        {{0, 1, 2, 2, 4, 0}, 4, "holds 2 twice"},
        {{0, 1, 2, 0, 4, 0}, 4, "lacks 3"},
        {{0, 1, 0.5F, 1, 1, 0}, 4, "holds 0.5"},
        {{-2, 0, 1, 2, 3, -2}, 4, "holds -2"},
        {{0, 1, 2, 3, 1e30F, 0}, 4, "does not suit 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(guard_set_map(&limits, cases[i].map, 2, 3, cases[i].actuators, &error));
        assert_contains(error.text, cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_kind_of_map_gives_the_neighbours),
        cmocka_unit_test(test_dead_actuators_keep_their_places),
        cmocka_unit_test(test_a_map_that_is_unclear_or_for_another_mirror_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
