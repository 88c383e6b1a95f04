#include "base/common.h"
#include "tests/support/test.h"
#include "tools/inverse.h"

#define MODES 5
#define MAX_VALUES 256

static const double singular[MODES] = {8, 4, 1, 0.5, 0.1};

/* Cosines are orthonormal, so a matrix made from them has a pseudo-inverse in closed form. */
static double cosine(int mode, size_t place, size_t length)
{
    return sqrt(2.0 / length) * cos(M_PI * (mode + 1) * (place + 0.5) / length);
}

static double element(size_t row, size_t column, const size_t *shape, int modes, double power)
{
    double sum = 0;
    for (int mode = 0; mode < modes; mode++)
        sum += cosine(mode, row, shape[0]) * pow(singular[mode], power) *
               cosine(MODES - 1 - mode, column, shape[1]);
    return sum;
}

static struct array make_matrix(float *values, size_t rows, size_t columns, double scale)
{
    struct array matrix = {.rank = 2, .shape = {rows, columns}, .values = values};
    for (size_t i = 0; i < rows * columns; i++)
        values[i] = scale * element(i / columns, i % columns, matrix.shape, MODES, 1);
    return matrix;
}

static void check_inverse(size_t rows, size_t columns, double scale, struct inverse_limit limit,
                          int modes)
{
    float values[MAX_VALUES];
    struct array matrix = make_matrix(values, rows, columns, scale), inverse;
    struct inverse_report report;
    struct error error;
    assert_succeeds(inverse_truncated(&inverse, &matrix, limit, &report, &error), error);
    assert_int_equal(report.modes, modes);
    assert_int_equal(report.modes_possible, LESSER(rows, columns));
    assert_near(report.condition * singular[modes - 1] / singular[0], 1, 1e-4);
    assert_int_equal(inverse.shape[0], columns);
    assert_int_equal(inverse.shape[1], rows);
    for (size_t i = 0; i < rows * columns; i++)
        assert_near(scale * inverse.values[i], element(i % rows, i / rows, matrix.shape, modes, -1),
                    1e-5 / singular[modes - 1]);
    array_free(&inverse);
}

static void inverts_tall_wide_and_square_matrices(void **state)
{
    (void)state;
    const struct inverse_limit limit = {.cutoff = 0.05};
    check_inverse(23, 7, 1, limit, 4);
    check_inverse(7, 23, 1, limit, 4);
    check_inverse(11, 11, 1, limit, 4);
}

static void the_cutoff_is_relative_to_the_largest_value(void **state)
{
    (void)state;
    check_inverse(23, 7, 1e-9, (struct inverse_limit){.cutoff = 0.1}, 3);
    check_inverse(23, 7, 1e9, (struct inverse_limit){.cutoff = 0.1}, 3);
    check_inverse(23, 7, 1, (struct inverse_limit){.cutoff = 1}, 1);
}

static void a_number_of_modes_overrides_the_cutoff(void **state)
{
    (void)state;
    for (int modes = 1; modes <= MODES; modes++)
        check_inverse(23, 7, 1, (struct inverse_limit){.cutoff = 0.05, .modes = modes}, modes);
}

static void rounding_noise_is_never_inverted(void **state)
{
    (void)state;
    check_inverse(23, 7, 1, (struct inverse_limit){.cutoff = 0}, MODES);
}

static void check_refusal(double scale, int modes, const char *cause)
{
    float values[MAX_VALUES];
    struct array matrix = make_matrix(values, 23, 7, scale), inverse;
    struct inverse_report report;
    struct error error;
    assert_false(
        inverse_truncated(&inverse, &matrix, (struct inverse_limit){0.05, modes}, &report, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.text, cause);
}

static void refuses_what_has_no_inverse(void **state)
{
    (void)state;
    check_refusal(0, 0, "all zeros");
    check_refusal(1, MODES + 1, "only 5 independent modes");
    check_refusal(1, 1000, "only 5 independent modes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inverts_tall_wide_and_square_matrices),
        cmocka_unit_test(the_cutoff_is_relative_to_the_largest_value),
        cmocka_unit_test(a_number_of_modes_overrides_the_cutoff),
        cmocka_unit_test(rounding_noise_is_never_inverted),
        cmocka_unit_test(refuses_what_has_no_inverse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
