/* A matrix may come from any program, so it is asked itself, with a few random slopes v. If it is a
 * weighted and damped least-squares inverse, its commands c = R v solve the normal equations
 *
 *     sum over the sensors of weight Q' D' (v - D c) = damping Q' c
 *
 * in which Q spans the commands. That gives the weights and the damping. */
#include "ao/registration/recipe.h"

#include "ao/linalg/floats.h"
#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "ao/reconstruct/lasers.h"
#include "base/core/random.h"

#include <stdlib.h>

#define TRIALS 6
#define MOST_ORTHONORMALISED                                                                       \
    1536 /* modes. Larger bases are Karhunen-Loeve's, and all but orthogonal */
#define LEAST_NEW 1e-4
#define OUTSIDE_SPAN 1e-3  /* of a command, beyond which the modes do not hold it */
#define IGNORED_BELOW 0.01 /* of the command for random slopes of the same length */
#define MOST_MISFIT 0.03   /* of the normal equations */
#define RIDGE 1e-6         /* keeps the balanced weight of a sensor that no other competes with */

struct inquiry {
    struct recipe *recipe;
    const struct system_model *model;
    const struct array *control, *interaction;
    struct array slopes, commands; /* a column for each trial */
};

static int slopes_of(const struct model_sensor *sensor)
{
    return model_sensor_layout(sensor).slopes;
}

static double length_of(const struct array *array)
{
    return vector_float_norm(array->values, (int)array_count(array));
}

static bool try_slopes(struct inquiry *inquiry, struct error *error)
{
    struct random random = {1};
    if (!floats_zeros(&inquiry->slopes, inquiry->model->slopes, TRIALS, error))
        return false;
    for (size_t i = 0; i < array_count(&inquiry->slopes); i++)
        inquiry->slopes.values[i] = random_below(&random, 2) ? 1 : -1;
    return floats_product(&inquiry->commands, inquiry->control, AS_IS, &inquiry->slopes, AS_IS,
                          error);
}

static bool span_of_modes(struct array *span, const struct array *modes, struct error *error)
{
    if (modes->shape[1] > MOST_ORTHONORMALISED)
        return floats_copy(span, modes, error);
    struct matrix rows = {0};
    bool done = matrix_from_array(&rows, modes, TRANSPOSED, error) &&
                matrix_orthonormalise(&rows, LEAST_NEW, NULL, error) &&
                matrix_to_array(span, &rows, TRANSPOSED, error);
    matrix_free(&rows);
    return done;
}

static bool span_holds(const struct inquiry *inquiry, bool *holds, struct error *error)
{
    const struct array *span = &inquiry->recipe->span;
    struct array floats = {0};
    struct matrix modes = {0}, gram = {0}, commands = {0}, parts = {0};
    bool done = floats_product(&floats, span, TRANSPOSED, span, AS_IS, error) &&
                resident_from_array(&gram, &floats, AS_IS, error) &&
                resident_from_array(&modes, span, AS_IS, error) &&
                matrix_from_array(&commands, &inquiry->commands, AS_IS, error) &&
                matrix_product(&parts, &modes, TRANSPOSED, &commands, AS_IS, error);
    if (done && matrix_solve(&gram, &parts)) {
        matrix_add_product(&commands, -1, &modes, AS_IS, &parts, AS_IS);
        *holds = vector_norm(commands.values, (int)matrix_count(&commands)) <
                 OUTSIDE_SPAN * length_of(&inquiry->commands);
    }
    array_free(&floats);
    matrix_free(&modes);
    matrix_free(&gram);
    matrix_free(&commands);
    matrix_free(&parts);
    return done && solver_in_use->check(error);
}

static bool span_of_columns(struct array *span, const struct array *control, struct error *error)
{
    struct matrix columns = {0}, vectors = {0}, values = {0};
    bool done = matrix_from_array(&columns, control, AS_IS, error) &&
                matrix_gram(&vectors, &columns, AS_IS, error) &&
                matrix_eigen(&vectors, &values, error);
    while (done && vectors.rows > 0 &&
           !(values.values[vectors.rows - 1] > pow(LEAST_NEW / 10, 2) * values.values[0]))
        vectors.rows--;
    done = done && (vectors.rows || error_input(error, "the control matrix is all zeros")) &&
           matrix_to_array(span, &vectors, TRANSPOSED, error);
    matrix_free(&columns);
    matrix_free(&vectors);
    matrix_free(&values);
    return done;
}

static bool find_span(const struct inquiry *inquiry, const struct array *modes, struct error *error)
{
    struct array *span = &inquiry->recipe->span;
    bool holds = false;
    if (modes->values && !(span_of_modes(span, modes, error) && span_holds(inquiry, &holds, error)))
        return false;
    if (holds)
        return true;
    array_free(span);
    return span_of_columns(span, inquiry->control, error);
}

/* The length of the command for some slopes, which are 0 outside of this sensor. */
static double command_for(const struct inquiry *inquiry, const struct model_sensor *sensor,
                          const double *slopes)
{
    double squares = 0;
    int end = sensor->first_slope + slopes_of(sensor);
    for (int actuator = 0; actuator < inquiry->model->actuators; actuator++) {
        const float *row = floats_row(inquiry->control, actuator);
        double sum = 0;
        for (int i = sensor->first_slope; i < end; i++)
            sum += row[i] * slopes[i];
        squares += sum * sum;
    }
    return sqrt(squares);
}

/* `usual` is the rms length of the sensor's columns of the control matrix. */
static bool find_ignored(const struct inquiry *inquiry, const struct model_sensor *sensor,
                         double usual, struct error *error)
{
    if (sensor_methods[sensor->method].slopes_per_point != 2)
        return true;
    struct matrix patterns;
    bool done = matrix_zeros(&patterns, 0, inquiry->model->slopes, error) &&
                lasers_add_patterns(&patterns, sensor->first_slope, sensor->pixels, sensor->points,
                                    true, error);
    for (int i = 0; done && i < patterns.rows; i++) {
        struct matrix pattern = matrix_rows(&patterns, i, 1);
        if (command_for(inquiry, sensor, pattern.values) < IGNORED_BELOW * usual)
            done = matrix_append(&inquiry->recipe->ignored, &pattern, error);
    }
    matrix_free(&patterns);
    return done;
}

/* A slope that the matrix does not use has no weight, and the others give each sensor the same mean
 * response. */
static bool balance(const struct inquiry *inquiry, const struct model_sensor *sensor,
                    struct error *error)
{
    double *weights = inquiry->recipe->weights.values + sensor->first_slope, used = 0;
    int count = slopes_of(sensor), actuators = inquiry->model->actuators;
    for (int actuator = 0; actuator < actuators; actuator++) {
        const float *row = floats_row(inquiry->control, actuator) + sensor->first_slope;
        for (int i = 0; i < count; i++)
            weights[i] += row[i] * row[i];
    }
    for (int i = 0; i < count; i++)
        used += weights[i];
    double power = floats_squares(inquiry->interaction, sensor->first_slope, count, 0, actuators);
    for (int i = 0; i < count; i++)
        weights[i] = weights[i] > 1e-10 * used / count && power > 0 ? count / power : 0;
    return find_ignored(inquiry, sensor, sqrt(used / count), error);
}

/* Appends Q' x as one row. */
static bool add_in_span(struct matrix *rows, const struct inquiry *inquiry, const struct array *x,
                        struct error *error)
{
    struct array parts = {0};
    struct matrix row = {0};
    bool done =
        floats_product(&parts, &inquiry->recipe->span, TRANSPOSED, x, AS_IS, error) &&
        matrix_from_array(&row, &parts, AS_IS, error) &&
        matrix_append(rows, &(struct matrix){1, (int)matrix_count(&row), row.values}, error);
    array_free(&parts);
    matrix_free(&row);
    return done;
}

/* Appends Q' D' W x for each sensor. It weighs x. */
static bool add_sensors_terms(struct matrix *rows, const struct inquiry *inquiry,
                              const struct array *x, struct error *error)
{
    const struct system_model *model = inquiry->model;
    bool done = recipe_weigh(inquiry->recipe, x, error);
    for (const struct model_sensor *sensor = model->sensors;
         done && sensor < model->sensors + model->sensor_count; sensor++) {
        size_t count = slopes_of(sensor);
        struct array own = {2, {count, TRIALS}, floats_row(x, sensor->first_slope), PIXEL_F32},
                     term = {0};
        struct array block = {2,
                              {count, model->actuators},
                              floats_row(inquiry->interaction, sensor->first_slope),
                              PIXEL_F32};
        done = floats_product(&term, &block, TRANSPOSED, &own, AS_IS, error) &&
               add_in_span(rows, inquiry, &term, error);
        array_free(&term);
    }
    return done;
}

/* `terms` has a row for each sensor and one for the damping; `wholes` has the sensors' Q' D' W v.
 * The factors begin at 1 for each sensor, and the strongest one's stays there. */
static bool solve_factors(const struct matrix *terms, const struct matrix *wholes, double *factors,
                          struct error *error)
{
    int sensors = wholes->rows, strongest = 0;
    struct matrix gram = {0};
    if (!matrix_gram(&gram, terms, AS_IS, error))
        return false;
    double changes[MAX_SENSORS + 1];
    for (int i = 0; i <= sensors; i++) {
        changes[i] = -vector_dot(matrix_row(&gram, i), factors, sensors + 1);
        if (i < sensors && matrix_row_norm(wholes, i) > matrix_row_norm(wholes, strongest))
            strongest = i;
    }
    double whole = pow(matrix_row_norm(wholes, strongest), 2);
    for (int i = 0; i < sensors; i++)
        matrix_row(&gram, i)[i] += (i == strongest ? 1 / RIDGE : RIDGE) * whole;
    if (matrix_solve(&gram, &(struct matrix){sensors + 1, 1, changes}))
        vector_add(factors, 1, changes, sensors + 1, 1);
    matrix_free(&gram);
    return true;
}

/* The length of the rows' sum, each times its factor. It uses up the first row. */
static double combine(const struct matrix *rows, const double *factors)
{
    matrix_scale_row(rows, 0, factors[0]);
    for (int i = 1; i < rows->rows; i++)
        vector_add(rows->values, factors[i], matrix_row(rows, i), rows->columns, 1);
    return matrix_row_norm(rows, 0);
}

static void conclude(const struct inquiry *inquiry, const struct matrix *terms,
                     const struct matrix *wholes, const double *factors)
{
    struct recipe *recipe = inquiry->recipe;
    recipe->least_squares = combine(terms, factors) < MOST_MISFIT * combine(wholes, factors);
    recipe->damping = fmax(-factors[wholes->rows], 0);
    for (int i = 0; i < wholes->rows; i++) {
        const struct model_sensor *sensor = &inquiry->model->sensors[i];
        recipe->least_squares &= factors[i] > 0;
        vector_scale(recipe->weights.values + sensor->first_slope, slopes_of(sensor), factors[i]);
    }
}

static bool test_least_squares(const struct inquiry *inquiry, struct error *error)
{
    struct array rest = {0};
    struct matrix terms = {0}, wholes = {0};
    double factors[MAX_SENSORS + 1] = {0};
    for (int i = 0; i < inquiry->model->sensor_count; i++)
        factors[i] = 1;
    bool done =
        floats_product(&rest, inquiry->interaction, AS_IS, &inquiry->commands, AS_IS, error);
    for (size_t i = 0; done && i < array_count(&rest); i++)
        rest.values[i] = inquiry->slopes.values[i] - rest.values[i];
    done = done && add_sensors_terms(&terms, inquiry, &rest, error) &&
           add_in_span(&terms, inquiry, &inquiry->commands, error) &&
           add_sensors_terms(&wholes, inquiry, &inquiry->slopes, error) &&
           solve_factors(&terms, &wholes, factors, error);
    if (done)
        conclude(inquiry, &terms, &wholes, factors);
    array_free(&rest);
    matrix_free(&terms);
    matrix_free(&wholes);
    return done;
}

bool recipe_find(struct recipe *recipe, const struct system_model *model,
                 const struct array *control, const struct array *interaction,
                 const struct array *modes, struct error *error)
{
    *recipe = (struct recipe){0};
    struct inquiry inquiry = {recipe, model, control, .interaction = interaction};
    bool done = try_slopes(&inquiry, error) && find_span(&inquiry, modes, error) &&
                matrix_zeros(&recipe->weights, 1, model->slopes, error) &&
                matrix_zeros(&recipe->ignored, 0, model->slopes, error);
    for (int i = 0; done && i < model->sensor_count; i++)
        done = balance(&inquiry, &model->sensors[i], error);
    done = done && test_least_squares(&inquiry, error) &&
           floats_make_resident(&recipe->span, error) &&
           floats_row_dots(&recipe->uses, &recipe->span, AS_IS, &recipe->span, AS_IS, error);
    array_free(&inquiry.slopes);
    array_free(&inquiry.commands);
    return done;
}

void recipe_free(struct recipe *recipe)
{
    floats_free(&recipe->span);
    matrix_free(&recipe->uses);
    matrix_free(&recipe->weights);
    matrix_free(&recipe->ignored);
}

static bool remove_ignored(const struct recipe *recipe, const struct array *slopes,
                           struct error *error)
{
    struct array patterns = {0}, parts = {0}, ignored = {0};
    bool done = matrix_to_array(&patterns, &recipe->ignored, AS_IS, error) &&
                floats_product(&parts, &patterns, AS_IS, slopes, AS_IS, error) &&
                floats_product(&ignored, &patterns, TRANSPOSED, &parts, AS_IS, error);
    if (done)
        floats_add(slopes, -1, &ignored, AS_IS);
    array_free(&patterns);
    floats_free(&parts);
    floats_free(&ignored);
    return done;
}

bool recipe_weigh(const struct recipe *recipe, const struct array *slopes, struct error *error)
{
    if (recipe->ignored.rows && !remove_ignored(recipe, slopes, error))
        return false;
    floats_scale(slopes, recipe->weights.values, NULL);
    return true;
}
