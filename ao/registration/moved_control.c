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
#include "base/core/parallel.h"

#include <stdlib.h>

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
    struct array normal;       /* at first the sensors' part alone; it may be resident */
    struct matrix responses;   /* one row: the diagonal of that part */
    struct array terms, *pull; /* on the host; the first is the rest of `normal` */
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

static double mean_response(const struct equations *equations, const struct model_mirror *mirror)
{
    double sum = 0;
    for (int i = 0; i < mirror->actuators; i++)
        sum += equations->responses.values[mirror->first_actuator + i];
    return sum / mirror->actuators;
}

static bool keep_wavefront(const struct equations *equations, int index, double weight,
                           struct error *error)
{
    struct influence old = {0}, new = {0};
    bool done = influence_alone(&old, equations->from, index, error) &&
                influence_alone(&new, equations->to, index, error);
    size_t width = equations->terms.shape[1],
           corner = equations->to->mirrors[index].first_actuator * (width + 1);
    double power = done ? pow(influence_of_random_signs(
                                  &new, &(struct model_mirror){.actuators = new.actuators}),
                              2)
                        : 0;
    double scale = power > 0 ? weight * new.actuators / power : 0;
    done =
        done &&
        influence_add_overlap(equations->terms.values + corner, width, scale, &new, &new, error) &&
        influence_add_overlap(equations->pull->values + corner, width, scale, &new, &old, error);
    influence_free(&old);
    influence_free(&new);
    return done;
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

struct stencil {
    int count, members[STENCIL];
};

struct stencilling {
    const struct recipe *recipe;
    const struct model_mirror *mirror;
    struct stencil *stencils;
};

static bool find_stencils(void *context, int first, int end)
{
    const struct stencilling *job = context;
    const struct model_mirror *mirror = job->mirror;
    for (int i = first; i < end; i++) {
        struct stencil own = {1, {i}};
        for (int j = 0; j < mirror->actuators && own.count < STENCIL; j++)
            if (place_distance_squared(mirror->grid[j], mirror->grid[i]) < NEAR * NEAR && j != i &&
                recipe_drives(job->recipe, mirror->first_actuator + j))
                own.members[own.count++] = j;
        job->stencils[i] = own;
    }
    return true;
}

static bool add_smoothness(const struct equations *equations, const struct model_mirror *mirror,
                           double weight, struct error *error)
{
    int first = mirror->first_actuator;
    struct stencil *stencils = calloc(mirror->actuators, sizeof *stencils);
    if (!stencils)
        return error_no_memory(error);
    parallel_run(mirror->actuators, mirror->actuators, find_stencils,
                 &(struct stencilling){equations->recipe, mirror, stencils});
    for (int i = 0; i < mirror->actuators; i++) {
        const int *members = stencils[i].members, count = stencils[i].count;
        if (count == 1 || !recipe_drives(equations->recipe, first + i))
            continue;
        double row[STENCIL];
        find_curvature(row, mirror->grid, members, count);
        for (int j = 0; j < count; j++)
            for (int k = 0; k < count; k++)
                floats_row(&equations->terms, first + members[j])[first + members[k]] +=
                    (float)(weight * row[j] * row[k]);
    }
    free(stencils);
    return true;
}

static bool add_mirror(const struct equations *equations, int index, struct error *error)
{
    const struct model_mirror *mirror = &equations->to->mirrors[index];
    struct registration old = equations->from->mirrors[index].registration;
    bool moves = !registration_equal(old, mirror->registration);
    double damping = equations->recipe->least_squares ? equations->recipe->damping : 0;
    double usual = mean_response(equations, mirror);
    usual = usual > 0 ? usual : 1;
    float weight = (float)(usual * (moves ? SAME_COMMAND : SAME_WAVEFRONT));
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++) {
        const struct blend *blend = &equations->blends[i];
        floats_row(&equations->terms, i)[i] += weight + (float)damping;
        for (int k = 0; k < blend->count; k++)
            floats_row(equations->pull, i)[blend->sources[k]] += weight * blend->weights[k];
    }
    bool aliases = !sensor_is_pyramid(equations->to->sensors[equations->to->main_sensor].method);
    double same = SAME_WAVEFRONT;
    if (moves && aliases && mirror->has_bumps && equations->recipe->least_squares) {
        double move[MOVES];
        double length = registration_move(equations->to, index, old, mirror->registration, move);
        double part = fmin(pow(length / FULL_MOVE, 2), 1);
        if (!add_smoothness(equations, mirror, usual * SMOOTH * part, error))
            return false;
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
    if (done) {
        half = floats_view(half.values, sides.rows, sides.columns);
        matrix_to_floats(half.values, &sides, AS_IS);
    }
    matrix_free(&square);
    matrix_free(&sides);
    floats_free(&floats);
    done = done && floats_product(inverse, span, AS_IS, &half, AS_IS, error);
    floats_free(&half);
    return done;
}

static bool multiply_column(struct array *product, const struct array *square,
                            const struct array *column, struct error *error)
{
    return floats_product(product, square, AS_IS, column, AS_IS, error) &&
           floats_bring_back(product, error);
}

static double dot(const struct array *a, const struct array *b)
{
    return vector_float_dot(a->values, b->values, (int)array_count(a));
}

/* The main mirror's, as a column; but no values unless the sensors see it, and most else is
 * corrected. */
static bool find_piston(struct array *piston, const struct equations *equations,
                        struct error *error)
{
    const struct model_mirror *mirror = &equations->to->mirrors[equations->to->main_mirror];
    struct array seen = {0};
    if (!floats_zeros(piston, equations->to->actuators, 1, error))
        return false;
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        piston->values[i] = recipe_drives(equations->recipe, i);
    bool done = multiply_column(&seen, &equations->normal, piston, error);
    double driven = dot(piston, piston);
    bool helps =
        done && equations->recipe->may_add_piston &&
        (double)equations->recipe->span.shape[1] > driven / 2 &&
        dot(piston, &seen) > pow(PISTON_SEEN, 2) * driven * mean_response(equations, mirror);
    if (!helps)
        array_free(piston);
    floats_free(&seen);
    return done;
}

/* Once the mirror's rim has come into the pupil, piston p bends the wavefront there as nothing else
 * can. So the span gains v, what it cannot mimic of p. */
static bool add_piston(struct moved_control *moved, const struct array *normal, struct error *error)
{
    const struct array *inverse = &moved->inverse, *piston = &moved->piston;
    struct array seen = {0}, own = {0}, square = {0};
    bool done = multiply_column(&seen, normal, piston, error) &&
                multiply_column(&own, inverse, &seen, error);
    for (size_t i = 0; done && i < array_count(piston); i++)
        own.values[i] = piston->values[i] - own.values[i];
    double response = done ? dot(&own, &seen) : 0; /* v' N p, which is v' N v */
    bool span_lacks_it = response > 0 && dot(&own, piston) > 0.9 * dot(piston, piston);
    if (!span_lacks_it)
        array_free(&moved->piston);
    else if ((done = floats_product(&square, &own, AS_IS, &own, TRANSPOSED, error)))
        floats_add(inverse, 1 / response, &square, AS_IS);
    floats_free(&seen);
    floats_free(&own);
    floats_free(&square);
    return done;
}

static bool weigh(struct moved_control *moved, struct array *normal,
                  const struct array *interaction, struct error *error)
{
    struct array room = {0};
    interaction = floats_at_hand(&room, interaction);
    bool done = floats_copy(&moved->weighed, interaction, error) &&
                recipe_weigh(moved->recipe, &moved->weighed, error) &&
                floats_product(normal, interaction, TRANSPOSED, &moved->weighed, AS_IS, error);
    floats_free(&room);
    return done;
}

bool moved_control_begin(struct moved_control *moved, const struct recipe *recipe,
                         const struct system_model *from, const struct system_model *to,
                         const struct array *interaction, struct error *error)
{
    *moved = (struct moved_control){.recipe = recipe};
    struct blend *blends = blend_make(from, to, error);
    struct equations equations = {from, to, recipe, blends, .pull = &moved->pull};
    struct array *normal = &equations.normal;
    bool done =
        blends && floats_zeros(&moved->pull, to->actuators, to->actuators, error) &&
        floats_zeros(&equations.terms, to->actuators, to->actuators, error) &&
        (recipe->least_squares ? weigh(moved, normal, interaction, error)
                               : floats_zeros(normal, to->actuators, to->actuators, error)) &&
        floats_diagonal(&equations.responses, normal, error) &&
        find_piston(&moved->piston, &equations, error);
    for (int i = 0; done && i < to->mirror_count; i++)
        done = add_mirror(&equations, i, error);
    if (done)
        floats_add(normal, 1, &equations.terms, AS_IS);
    array_free(&equations.terms);
    done = done && invert_in_span(&moved->inverse, normal, &recipe->span, error) &&
           (!moved->piston.values || add_piston(moved, normal, error));
    free(blends);
    floats_free(normal);
    matrix_free(&equations.responses);
    return done;
}

void moved_control_free(struct moved_control *moved)
{
    floats_free(&moved->weighed);
    array_free(&moved->pull);
    floats_free(&moved->inverse);
    array_free(&moved->piston);
}

bool moved_control_matrix(struct array *control, const struct moved_control *moved,
                          const struct array *old, struct error *error)
{
    struct array sides = {0};
    bool done = floats_product(&sides, &moved->pull, AS_IS, old, AS_IS, error);
    if (done && moved->recipe->least_squares)
        floats_add(&sides, 1, &moved->weighed, TRANSPOSED);
    done = done && floats_product(control, &moved->inverse, AS_IS, &sides, AS_IS, error);
    floats_free(&sides);
    if (!done)
        floats_free(control);
    return done && floats_bring_back(control, error);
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
