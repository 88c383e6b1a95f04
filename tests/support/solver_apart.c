#include "tests/support/solver_apart.h"

#include "tests/support/test.h"

#include <sys/mman.h>

#define ROOM ((size_t)1 << 27) /* values; none is used twice */

static double *forbidden, *twins;
static size_t used;
struct apart_state apart_state;

static double *zeros(size_t count)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!forbidden) {
        forbidden = mmap(NULL, ROOM * sizeof(double), PROT_NONE, flags, -1, 0);
        twins = mmap(NULL, ROOM * sizeof(double), PROT_READ | PROT_WRITE, flags, -1, 0);
    }
    apart_state.made++;
    assert_true((used += count + 1) < ROOM);
    apart_state.alive++;
    return forbidden + used - count - 1;
}

static bool holds(const void *values)
{
    return forbidden && (uintptr_t)values - (uintptr_t)forbidden < ROOM * sizeof(double);
}

static void release(double *values)
{
    assert_true(holds(values));
    apart_state.alive--;
}

static bool check(struct error *error)
{
    return !apart_state.fails || error_runtime(error, "the device has gone");
}

static void *reach(void *values)
{
    return holds(values) ? (char *)twins + ((char *)values - (char *)forbidden) : values;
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

const struct solver solver_apart = {"apart",   zeros,        holds,
                                    release,   check,        combine,
                                    row_dots,  add_gathered, add_sparse_product,
                                    distances, product,      float_product,
                                    gram,      cholesky,     substitute,
                                    eigen};
