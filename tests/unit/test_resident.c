/* Without a GPU, a solver stands in whose memory cannot be touched from outside: it hands out
 * addresses in a range without access, and works on their twins. */
#include "ao/linalg/resident.h"
#include "tests/support/solver_agreement.h"
#include "tests/support/test.h"

#include <sys/mman.h>

#define ROOM ((size_t)1 << 27) /* values; none is used twice */

static double *forbidden, *twins;
static size_t used;
static int alive;
static bool fails;

static double *zeros(size_t count)
{
    assert_true((used += count + 1) < ROOM);
    alive++;
    return forbidden + used - count - 1;
}

static bool holds(const void *values)
{
    return (uintptr_t)values - (uintptr_t)forbidden < ROOM * sizeof(double);
}

static void release(double *values)
{
    assert_true(holds(values));
    alive--;
}

static bool check(struct error *error)
{
    return !fails || error_runtime(error, "the device has gone");
}

static void *reach(void *values)
{
    return holds(values) ? twins + ((double *)values - forbidden) : values;
}

#define TWIN(of) (&(struct matrix){(of)->rows, (of)->columns, reach((of)->values)})

static void combine(const struct combination *combination)
{
    struct combination twin = *combination;
    twin.to.values = reach(twin.to.values);
    twin.from.values = reach(twin.from.values);
    solver_lapack.combine(&twin);
}

static void row_dots(double *dots, const struct matrix *a, const struct matrix *b)
{
    solver_lapack.row_dots(dots, TWIN(a), TWIN(b));
}

static void add_gathered(const struct matrix *sum, const struct gather *gather)
{
    solver_lapack.add_gathered(TWIN(sum), gather);
}

static void add_sparse_product(const struct matrix *sum, const struct matrix *dense,
                               const struct sparse_columns *sparse)
{
    solver_lapack.add_sparse_product(TWIN(sum), TWIN(dense), sparse);
}

static void distances(const struct matrix *square, const double *points, double exponent)
{
    solver_lapack.distances(TWIN(square), points, exponent);
}

static void product(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    solver_lapack.product(TWIN(sum), keep, scale, TWIN(a), a_view, TWIN(b), b_view);
}

static void float_product(float *values, struct float_factor a, struct float_factor b, int rows,
                          int inner, int columns)
{
    a.values = reach((void *)a.values);
    b.values = reach((void *)b.values);
    solver_lapack.float_product(reach(values), a, b, rows, inner, columns);
}

static void gram(const struct matrix *square, const struct matrix *a, enum matrix_view view)
{
    solver_lapack.gram(TWIN(square), TWIN(a), view);
}

static int cholesky(const struct matrix *a)
{
    return solver_lapack.cholesky(TWIN(a));
}

static void substitute(const struct matrix *factor, const struct matrix *sides)
{
    solver_lapack.substitute(TWIN(factor), TWIN(sides));
}

static bool eigen(const struct matrix *symmetric, double *eigenvalues, struct error *error)
{
    return solver_lapack.eigen(TWIN(symmetric), eigenvalues, error);
}

static struct solver apart = {"apart",   zeros,        holds,
                              release,   check,        combine,
                              row_dots,  add_gathered, add_sparse_product,
                              distances, product,      float_product,
                              gram,      cholesky,     substitute,
                              eigen};

static void least_squares_never_touches_a_resident_matrix(void **state)
{
    (void)state;
    assert_least_squares_agree(&apart, 90);
    assert_true(used > 0 && alive == 0);
}

static void nor_does_minimum_variance(void **state)
{
    (void)state;
    size_t before = used;
    assert_minimum_variances_agree(&apart, 63);
    assert_true(used > before && alive == 0);
}

static void nor_do_a_laws_products(void **state)
{
    (void)state;
    assert_float_products_agree(&apart, 45);
    assert_int_equal(alive, 0);
}

static void no_result_leaves_a_solver_that_has_failed(void **state)
{
    (void)state;
    struct matrix matrix;
    struct array array;
    struct error error;
    solver_in_use = &apart;
    assert_succeeds(resident_zeros(&matrix, 2, 2, &error), error);
    fails = true;
    assert_false(matrix_to_array(&array, &matrix, AS_IS, &error));
    assert_contains(error.text, "device");
    array_free(&array);
    matrix_free(&matrix);
}

int main(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    forbidden = mmap(NULL, ROOM * sizeof(double), PROT_NONE, flags, -1, 0);
    twins = mmap(NULL, ROOM * sizeof(double), PROT_READ | PROT_WRITE, flags, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(least_squares_never_touches_a_resident_matrix),
        cmocka_unit_test(nor_does_minimum_variance),
        cmocka_unit_test(nor_do_a_laws_products),
        cmocka_unit_test(no_result_leaves_a_solver_that_has_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
