/* For slopes s, the new matrix gives the command c within the old span that has the least
 *
 *     |D c - s|^2 + damping |c|^2 + SAME_WAVEFRONT |F c - F0 c0|^2 + SAME_COMMAND |c - B c0|^2
 *     + SMOOTH |L c|^2
 *
 * where c0 is the old matrix's command, F the influence functions, B the blend and L the Laplacian.
 * The terms with c0 decide what the sensors now hardly see, and all of it unless the old matrix is
 * least squares. The last holds back the finest shapes, which a mirror out of place makes of the
 * Shack-Hartmann sensor's aliasing; the old wavefront has less of those, so it then counts for
 * more. If nothing has moved, c = c0. */
#include "ao/registration/moved_control.h"

#include "ao/linalg/floats.h"
#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "ao/model/influence.h"
#include "ao/registration/blend.h"
#include "ao/registration/moves.h"

#include <stdlib.h>
#include <string.h>

/* Each is relative to a mean actuator's response. */
#define SAME_WAVEFRONT 0.2
#define SAME_COMMAND 0.002
#define SMOOTH 0.3
#define ALIASED 0.8       /* is added to SAME_WAVEFRONT */
#define PISTON_SEEN 0.125 /* in rms */

#define FULL_MOVE 0.4 /* pitches, from which on all of SMOOTH and ALIASED counts */
#define STENCIL 9     /* an actuator and its neighbours, at most, */
#define NEAR 1.2      /* within so many pitches */

struct equations {
    const struct system_model *from, *to;
    const struct recipe *recipe;
    const struct blend *blends;
    struct array normal, *pull;
};

/* One mirror, on a pupil that holds all of it that any star may see. */
static bool influence_alone(struct influence *influence, const struct system_model *model,
                            int index, struct error *error)
{
    struct system_model alone = *model;
    struct model_mirror *mirror = &alone.mirrors[0];
    *mirror = model->mirrors[index];
    mirror->first_actuator = 0;
    alone.mirror_count = 1;
    alone.actuators = mirror->actuators;
    if (mirror->height_m != 0) {
        alone.diameter_m =
            fmax(alone.diameter_m, mirror->pitch_m * (sqrt(4 / M_PI * mirror->actuators) - 1));
        alone.obscuration = 0;
    }
    return influence_make(influence, &alone, ORIGIN, 0, error);
}

static double mean_diagonal(const struct array *square, const struct model_mirror *mirror)
{
    double sum = 0;
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        sum += floats_row(square, i)[i];
    return sum / mirror->actuators;
}

static bool keep_wavefront(const struct equations *equations, int index, double weight,
                           struct error *error)
{
    struct influence old = {0}, new = {0};
    bool done = influence_alone(&old, equations->from, index, error) &&
                influence_alone(&new, equations->to, index, error);
    size_t width = equations->normal.shape[1],
           corner = equations->to->mirrors[index].first_actuator * (width + 1);
    double power = done ? pow(influence_of_random_signs(
                                  &new, &(struct model_mirror){.actuators = new.actuators}),
                              2)
                        : 0;
    double scale = power > 0 ? weight * new.actuators / power : 0;
    done =
        done &&
        influence_add_overlap(equations->normal.values + corner, width, scale, &new, &new, error) &&
        influence_add_overlap(equations->pull->values + corner, width, scale, &new, &old, error);
    influence_free(&old);
    influence_free(&new);
    return done;
}

/* Not dead, masked or disabled. */
static bool is_driven(const struct recipe *recipe, int actuator)
{
    return vector_float_norm(floats_row(&recipe->span, actuator), (int)recipe->span.shape[1]) >
           1e-6;
}

/* Takes from `row` what lies along `axis`. */
static void remove_part(double *row, const double *axis, int count)
{
    double square = vector_dot(axis, axis, count);
    double part = square > 1e-6 ? vector_dot(row, axis, count) / square : 0;
    for (int i = 0; i < count; i++)
        row[i] -= part * axis[i];
}

/* The first actuator less the mean of the others, but blind to a plane. At the rim they lie to one
 * side, and a tilt would pass for roughness; `pol` leaves for good what the matrix holds back. */
static void find_curvature(double *row, const struct place *grid, const int *stencil, int count)
{
    double ones[STENCIL], x[STENCIL], y[STENCIL];
    for (int i = 0; i < count; i++) {
        row[i] = i ? -1.0 / (count - 1) : 1;
        ones[i] = 1;
        x[i] = grid[stencil[i]].x;
        y[i] = grid[stencil[i]].y;
    }
    remove_part(x, ones, count);
    remove_part(y, ones, count);
    remove_part(y, x, count);
    remove_part(row, x, count);
    remove_part(row, y, count);
}

static void add_smoothness(const struct equations *equations, const struct model_mirror *mirror,
                           double weight)
{
    int first = mirror->first_actuator;
    for (int i = 0; i < mirror->actuators; i++) {
        int stencil[STENCIL] = {i}, count = 1;
        for (int j = 0; j < mirror->actuators && count < STENCIL; j++)
            if (j != i && place_distance_squared(mirror->grid[j], mirror->grid[i]) < NEAR * NEAR &&
                is_driven(equations->recipe, first + j))
                stencil[count++] = j;
        if (count == 1 || !is_driven(equations->recipe, first + i))
            continue;
        double row[STENCIL];
        find_curvature(row, mirror->grid, stencil, count);
        for (int j = 0; j < count; j++)
            for (int k = 0; k < count; k++)
                floats_row(&equations->normal, first + stencil[j])[first + stencil[k]] +=
                    (float)(weight * row[j] * row[k]);
    }
}

static bool add_mirror(const struct equations *equations, int index, struct error *error)
{
    const struct model_mirror *mirror = &equations->to->mirrors[index];
    struct registration old = equations->from->mirrors[index].registration;
    bool moves = !registration_equal(old, mirror->registration);
    double damping = equations->recipe->least_squares ? equations->recipe->damping : 0;
    double usual = mean_diagonal(&equations->normal, mirror);
    usual = usual > 0 ? usual : 1;
    float weight = (float)(usual * (moves ? SAME_COMMAND : SAME_WAVEFRONT));
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++) {
        const struct blend *blend = &equations->blends[i];
        floats_row(&equations->normal, i)[i] += weight + (float)damping;
        for (int k = 0; k < blend->count; k++)
            floats_row(equations->pull, i)[blend->sources[k]] += weight * blend->weights[k];
    }
    bool aliases = !sensor_is_pyramid(equations->to->sensors[equations->to->main_sensor].method);
    double same = SAME_WAVEFRONT;
    if (moves && aliases && mirror->has_bumps && equations->recipe->least_squares) {
        double move[MOVES];
        double length = registration_move(equations->to, index, old, mirror->registration, move);
        double part = fmin(pow(length / FULL_MOVE, 2), 1);
        add_smoothness(equations, mirror, usual * SMOOTH * part);
        same += ALIASED * part;
    }
    return !moves || keep_wavefront(equations, index, usual * same, error);
}

/* Q (Q' N Q)^-1 Q' */
static bool invert_in_span(struct array *inverse, const struct array *normal,
                           const struct array *span, struct error *error)
{
    struct array half = {0}, floats = {0};
    struct matrix square = {0}, sides = {0};
    bool done =
        floats_product(&half, normal, AS_IS, span, AS_IS, error) &&
        floats_product(&floats, span, TRANSPOSED, &half, AS_IS, error) &&
        resident_from_array(&square, &floats, AS_IS, error) &&
        resident_from_array(&sides, span, TRANSPOSED, error) &&
        (matrix_solve(&square, &sides) ||
         (solver_in_use->check(error) && error_runtime(error, "the modes are not independent")));
    array_free(&half);
    done = done && matrix_to_array(&half, &sides, AS_IS, error);
    matrix_free(&square);
    matrix_free(&sides);
    array_free(&floats);
    done = done && floats_product(inverse, span, AS_IS, &half, AS_IS, error);
    array_free(&half);
    return done;
}

static double dot(const struct array *a, const struct array *b)
{
    return vector_float_dot(a->values, b->values, (int)array_count(a));
}

/* The main mirror's, as a column; but zeros unless the sensors see it, and most else is corrected.
 * `normal` is theirs alone. */
static bool find_piston(struct array *piston, const struct equations *equations,
                        struct error *error)
{
    const struct model_mirror *mirror = &equations->to->mirrors[equations->to->main_mirror];
    struct array seen = {0};
    if (!floats_zeros(piston, equations->to->actuators, 1, error))
        return false;
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        piston->values[i] = is_driven(equations->recipe, i);
    bool done = floats_product(&seen, &equations->normal, AS_IS, piston, AS_IS, error);
    double driven = dot(piston, piston);
    bool helps = done && equations->recipe->may_add_piston &&
                 (double)equations->recipe->span.shape[1] > driven / 2 &&
                 dot(piston, &seen) >
                     pow(PISTON_SEEN, 2) * driven * mean_diagonal(&equations->normal, mirror);
    if (!helps)
        memset(piston->values, 0, array_count(piston) * sizeof(float));
    array_free(&seen);
    return done;
}

/* Once the mirror's rim has come into the pupil, piston p bends the wavefront there as nothing else
 * can. So the span gains v, what it cannot mimic of p. */
static bool add_piston(struct moved_control *moved, const struct array *normal, struct error *error)
{
    const struct array *inverse = &moved->inverse, *piston = &moved->piston;
    struct array seen = {0}, own = {0};
    bool done = floats_product(&seen, normal, AS_IS, piston, AS_IS, error) &&
                floats_product(&own, inverse, AS_IS, &seen, AS_IS, error);
    size_t count = done ? array_count(piston) : 0;
    for (size_t i = 0; i < count; i++)
        own.values[i] = piston->values[i] - own.values[i];
    double response = done ? dot(&own, &seen) : 0;                     /* v' N p, which is v' N v */
    if (response > 0 && dot(&own, piston) > 0.9 * dot(piston, piston)) /* the span lacks it */
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < count; j++)
                floats_row(inverse, i)[j] += (float)(own.values[i] * own.values[j] / response);
    else
        array_free(&moved->piston);
    array_free(&seen);
    array_free(&own);
    return done;
}

bool moved_control_begin(struct moved_control *moved, const struct recipe *recipe,
                         const struct system_model *from, const struct system_model *to,
                         const struct array *interaction, struct error *error)
{
    *moved = (struct moved_control){.recipe = recipe};
    struct blend *blends = blend_make(from, to, error);
    struct equations equations = {from, to, recipe, blends, .pull = &moved->pull};
    bool done = blends && floats_zeros(&moved->pull, to->actuators, to->actuators, error);
    if (recipe->least_squares)
        done = done && floats_copy(&moved->weighed, interaction, error) &&
               recipe_weigh(recipe, &moved->weighed, error) &&
               floats_product(&equations.normal, interaction, TRANSPOSED, &moved->weighed, AS_IS,
                              error);
    else
        done = done && floats_zeros(&equations.normal, to->actuators, to->actuators, error);
    done = done && find_piston(&moved->piston, &equations, error);
    for (int i = 0; done && i < to->mirror_count; i++)
        done = add_mirror(&equations, i, error);
    done = done && invert_in_span(&moved->inverse, &equations.normal, &recipe->span, error) &&
           add_piston(moved, &equations.normal, error);
    free(blends);
    array_free(&equations.normal);
    return done;
}

void moved_control_free(struct moved_control *moved)
{
    array_free(&moved->weighed);
    array_free(&moved->pull);
    array_free(&moved->inverse);
    array_free(&moved->piston);
}

static void add_transposed(const struct array *sum, const struct array *matrix)
{
    const struct block to = {sum->values, sum->shape[1], 1, true},
                       from = {matrix->values, 1, matrix->shape[1], true};
    resident_combine((struct combination){(int)sum->shape[0], (int)sum->shape[1], to, from,
                                          .keep = 1, .scale = 1});
}

bool moved_control_matrix(struct array *control, const struct moved_control *moved,
                          const struct array *old, struct error *error)
{
    struct array sides = {0};
    bool done = floats_product(&sides, &moved->pull, AS_IS, old, AS_IS, error);
    if (done && moved->recipe->least_squares)
        add_transposed(&sides, &moved->weighed);
    done = done && floats_product(control, &moved->inverse, AS_IS, &sides, AS_IS, error);
    array_free(&sides);
    return done;
}

bool moved_control_modes(struct array *modes, const struct moved_control *moved,
                         const struct array *old, struct error *error)
{
    const float *piston = moved->piston.values;
    size_t actuators = array_count(&moved->piston), count = array_count(old) / actuators;
    size_t last = 0;
    double driven = dot(&moved->piston, &moved->piston), size = 0;
    for (size_t mode = 0; mode < count; mode++) {
        double whole = 0, own = 0, along = 0;
        for (size_t i = 0; i < actuators; i++) {
            double value = old->values[i * count + mode];
            whole += value * value;
            own += piston[i] * value * value;
            along += piston[i] * value;
        }
        if (along * along > 0.5 * whole * driven)
            return true;
        if (own > 0.9 * whole) {
            last = mode;
            size = sqrt(whole / driven);
        }
    }
    if (size == 0)
        return true;
    if (!floats_copy(modes, old, error))
        return false;
    for (size_t i = 0; i < actuators; i++)
        modes->values[i * count + last] = (float)(size * piston[i]);
    return true;
}
