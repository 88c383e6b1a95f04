#include "rtc/service/solve.h"

#include "ao/linalg/call.h"
#include "ao/linalg/matrix.h"
#include "base/core/common.h"
#include "base/os/affinity.h"
#include "base/os/free_memory.h"
#include "rtc/service/server.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MOST_SIDE (1 << 17)
#define PATIENCE_S 10
#define ROOM_FOR_WORK 3 /* times the matrices: LAPACK's eigenvectors need that */

static pthread_mutex_t solving = PTHREAD_MUTEX_INITIALIZER;

static bool read_side(int *side, const json_t *request, const char *name, struct error *error)
{
    double value = json_member_number(request, name);
    if (!(value >= 1 && value <= MOST_SIDE && value == floor(value)))
        return error_input(error, "\"%s\" must be a whole number from 1 to %d", name, MOST_SIDE);
    *side = (int)value;
    return true;
}

static enum matrix_view read_view(const json_t *request, const char *name)
{
    return json_is_true(json_object_get(request, name)) ? TRANSPOSED : AS_IS;
}

static bool read_call(struct solver_call *call, const json_t *request, struct error *error)
{
    *call = (struct solver_call){
        .views = {read_view(request, "transpose_a"), read_view(request, "transpose_b")},
        .keep = json_member_number(request, "keep"),
        .scale = json_member_number(request, "scale")};
    if (!read_side(&call->rows, request, "rows", error) ||
        !read_side(&call->inner, request, "inner", error) ||
        !read_side(&call->columns, request, "columns", error))
        return false;
    for (; call->operation < OPERATIONS; call->operation++)
        if (strcmp(operation_names[call->operation], json_member_text(request, "operation")) == 0)
            return true;
    return error_input(error, "\"operation\" must be product, gram, cholesky, substitute or eigen");
}

static bool make_room(struct matrix *matrices, const struct solver_call *call, struct error *error)
{
    double bytes = 0;
    call_shapes(call, matrices);
    for (int i = 0; i < CALL_MATRICES; i++)
        bytes += (double)(ROOM_FOR_WORK * sizeof(double) * matrix_count(&matrices[i]));
    bool done = bytes <= free_memory() ||
                error_runtime(error, "solving needs %.3g GB, which are not free", bytes / 1e9);
    for (int i = 0; done && i < CALL_MATRICES; i++)
        done = matrix_zeros(&matrices[i], matrices[i].rows, matrices[i].columns, error);
    return done;
}

static bool receive(int connection, const struct matrix *matrix, struct error *error)
{
    size_t bytes = matrix_count(matrix) * sizeof(double);
    for (size_t done = 0; done < bytes;) {
        ssize_t got = recv(connection, (char *)matrix->values + done, bytes - done, 0);
        if (got <= 0)
            return error_input(error, "only %zu of a matrix's %zu bytes came", done, bytes);
        done += got;
    }
    return true;
}

static json_t *find_eigenvectors(const struct matrix *symmetric, struct error *error)
{
    struct matrix values = {0};
    json_t *fields =
        matrix_zeros(&values, 1, symmetric->rows, error) &&
                solver_in_use->eigen(symmetric, values.values, error)
            ? json_pack("{so}", "eigenvalues", json_from_numbers(values.values, values.columns))
            : NULL;
    matrix_free(&values);
    return fields;
}

static json_t *work(const struct solver_call *call, const struct matrix *matrices,
                    struct error *error)
{
    const struct matrix *result = &matrices[CALL_RESULT], *a = &matrices[CALL_A];
    if (call->operation == OPERATION_EIGEN)
        return find_eigenvectors(result, error);
    if (call->operation == OPERATION_CHOLESKY)
        return json_pack("{si}", "finished", solver_in_use->cholesky(result));
    if (call->operation == OPERATION_SUBSTITUTE)
        solver_in_use->substitute(a, result);
    else if (call->operation == OPERATION_GRAM)
        solver_in_use->gram(result, a, call->views[0]);
    else
        solver_in_use->product(result, call->keep, call->scale, a, call->views[0],
                               &matrices[CALL_B], call->views[1]);
    return json_object();
}

static void serve(int connection, const struct solver_call *call, const struct matrix *matrices,
                  struct error *error)
{
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    affinity_lower_thread(gettid(), SCHED_BATCH);
    bool done = server_reply(connection, json_object(), error);
    for (int i = call_first_input(call); done && i < CALL_MATRICES; i++)
        done = receive(connection, &matrices[i], error);
    json_t *fields = done ? work(call, matrices, error) : NULL;
    bool solved = fields;
    if (server_reply(connection, fields, error) && solved)
        json_send_bytes(connection, matrices->values, matrix_count(matrices) * sizeof(double));
}

json_t *solve_answer(int connection, const json_t *request, struct error *error)
{
    struct solver_call call;
    struct matrix matrices[CALL_MATRICES];
    if (!read_call(&call, request, error))
        return NULL;
    pthread_mutex_lock(&solving); /* or two might each find the memory free */
    bool accepted = make_room(matrices, &call, error);
    if (accepted)
        serve(connection, &call, matrices, error);
    for (int i = 0; i < CALL_MATRICES; i++)
        matrix_free(&matrices[i]);
    pthread_mutex_unlock(&solving);
    return accepted ? json_null() : NULL;
}
