#include "tools/service_solver.h"

#include "ao/linalg/call.h"
#include "ao/linalg/matrix.h"
#include "base/core/common.h"
#include "base/core/log.h"
#include "tools/client.h"

/* Below these the trip costs more than the work. */
#define LEAST_SIDE 128
#define LEAST_MULTIPLICATIONS 1e8

static const char *service_path;
static struct error loss; /* of a result that came only in part, over what it was made from */

static json_t *describe(const struct solver_call *call)
{
    return json_pack("{sssssisisisbsbsfsf}", "command", "solve", "operation",
                     operation_names[call->operation], "rows", call->rows, "inner", call->inner,
                     "columns", call->columns, "transpose_a", call->views[0] == TRANSPOSED,
                     "transpose_b", call->views[1] == TRANSPOSED, "keep", call->keep, "scale",
                     call->scale);
}

static json_t *send_call(struct client *client, const struct solver_call *call,
                         const struct matrix *const *matrices, struct error *error)
{
    json_t *accepted = client_request(client, describe(call), error);
    bool sent = accepted;
    json_decref(accepted);
    for (int i = call_first_input(call); sent && i < CALL_MATRICES && matrices[i]; i++)
        sent = client_send_bytes(client, matrices[i]->values,
                                 matrix_count(matrices[i]) * sizeof(double), error);
    return sent ? client_read_reply(client, error) : NULL;
}

/* The reply, for the caller to release; or NULL, if the work is still to be done. */
static json_t *ask(struct solver_call call, const struct matrix *result, const struct matrix *a,
                   const struct matrix *b)
{
    if (LESSER(call.rows, LESSER(call.inner, call.columns)) < LEAST_SIDE ||
        (double)call.rows * call.inner * call.columns < LEAST_MULTIPLICATIONS)
        return NULL;
    struct error error;
    struct client *client = client_connect(service_path, &error);
    json_t *reply =
        client ? send_call(client, &call, (const struct matrix *[]){result, a, b}, &error) : NULL;
    if (reply)
        client_read_bytes(client, result->values, matrix_count(result) * sizeof(double), &loss);
    else
        log_warning("solving on the CPU, since %s", error.text);
    client_close(client);
    return reply;
}

static bool check(struct error *error)
{
    return loss.kind == ERROR_NONE || error_runtime(error, "%s", loss.text);
}

static struct solver_call on_square(enum operation operation, const struct matrix *square)
{
    return (struct solver_call){operation, square->rows, square->rows, .columns = square->rows};
}

static void product(const struct matrix *sum, double keep, double scale, const struct matrix *a,
                    enum matrix_view a_view, const struct matrix *b, enum matrix_view b_view)
{
    int inner = a_view == AS_IS ? a->columns : a->rows;
    const struct solver_call call = {OPERATION_PRODUCT, sum->rows, inner, sum->columns,
                                     {a_view, b_view},  keep,      scale};
    json_t *reply = ask(call, sum, a, b);
    if (!reply)
        solver_lapack.product(sum, keep, scale, a, a_view, b, b_view);
    json_decref(reply);
}

static void gram(const struct matrix *square, const struct matrix *a, enum matrix_view view)
{
    struct solver_call call = on_square(OPERATION_GRAM, square);
    call.inner = view == AS_IS ? a->columns : a->rows;
    call.views[0] = view;
    json_t *reply = ask(call, square, a, NULL);
    if (!reply)
        solver_lapack.gram(square, a, view);
    json_decref(reply);
}

static int cholesky(const struct matrix *a)
{
    json_t *reply = ask(on_square(OPERATION_CHOLESKY, a), a, NULL, NULL);
    int finished = reply ? (int)json_member_number(reply, "finished") : solver_lapack.cholesky(a);
    json_decref(reply);
    return finished;
}

static void substitute(const struct matrix *factor, const struct matrix *sides)
{
    struct solver_call call = on_square(OPERATION_SUBSTITUTE, factor);
    call.columns = sides->columns;
    json_t *reply = ask(call, sides, factor, NULL);
    if (!reply)
        solver_lapack.substitute(factor, sides);
    json_decref(reply);
}

static bool eigen(const struct matrix *symmetric, double *eigenvalues, struct error *error)
{
    json_t *reply = ask(on_square(OPERATION_EIGEN, symmetric), symmetric, NULL, NULL);
    if (!reply)
        return solver_lapack.eigen(symmetric, eigenvalues, error);
    const json_t *values = json_object_get(reply, "eigenvalues");
    for (int i = 0; i < symmetric->rows; i++)
        eigenvalues[i] = json_number_value(json_array_get(values, i));
    json_decref(reply);
    return check(error);
}

void service_solver_use(const char *socket_path)
{
    static struct solver solver;
    service_path = socket_path;
    solver = solver_lapack;
    solver.name = "service";
    solver.check = check;
    solver.product = product;
    solver.gram = gram;
    solver.cholesky = cholesky;
    solver.substitute = substitute;
    solver.eigen = eigen;
    solver_in_use = &solver;
}
