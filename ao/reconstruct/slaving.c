/* Actuators that are not controlled on their own: masked ones stay, and slaves follow others. */
#include "ao/linalg/resident.h"
#include "ao/linalg/vector.h"
#include "ao/reconstruct/inversion.h"
#include "base/core/quantile.h"

#include <stdlib.h>
#include <string.h>

#define NOISE_OF_MEDIAN 6  /* four times the noise, in a column that is mostly noise */
#define MOST_SAMPLED 256   /* actuators, for the noise of all */
#define FLOOR_OF_PEAK 0.25 /* but no more than this, for an actuator that bends the whole pupil */
#define DEAD_STRENGTH 0.05 /* of the median */
#define MASTERS_REACH 1.5  /* times the distance to the nearest */

static bool add_tie(struct inversion *work, struct tie tie, struct error *error)
{
    struct tie *ties = realloc(work->ties, (work->tie_count + 1) * sizeof *ties);
    if (!ties)
        return error_no_memory(error);
    work->ties = ties;
    ties[work->tie_count++] = tie;
    work->result->roles[tie.slave] = ROLE_SLAVED;
    return true;
}

static void read_sizes(const struct inversion *work, int actuator, double *sizes)
{
    const struct array *interaction = work->request->interaction;
    for (int i = 0; i < work->weights.columns; i++)
        sizes[i] = work->weights.values[i] *
                   fabsf(interaction->values[i * interaction->shape[1] + actuator]);
}

VECTORISED static void add_squares_above(double *sums, const float *row, int count, double weight,
                                         double floor)
{
    for (int i = 0; i < count; i++) {
        double size = weight * fabsf(row[i]);
        sums[i] += size * size * isgreater(size, floor);
    }
}

/* The length of each actuator's response, without the noise that fills the rest of its column. */
static bool measure_strengths(const struct inversion *work, const struct layout_mirror *mirror,
                              double *strengths, struct error *error)
{
    int slopes = work->weights.columns, count = mirror->actuators;
    struct matrix room;
    if (!matrix_zeros(&room, 1, slopes + count, error))
        return false;
    double *sizes = room.values, *floors = sizes + slopes;
    int sampled = 0;
    for (int i = 0; i < count; i += DIVIDE_UP(count, MOST_SAMPLED)) {
        read_sizes(work, mirror->first_actuator + i, sizes);
        double peak = sizes[vector_largest(sizes, slopes)];
        floors[sampled++] =
            fmin(FLOOR_OF_PEAK * peak, NOISE_OF_MEDIAN * quantile(sizes, slopes, 0.5));
    }
    double floor = quantile(floors, sampled, 0.5);
    const struct array *interaction = work->request->interaction;
    const float *row = interaction->values + mirror->first_actuator;
    for (int slope = 0; slope < slopes; slope++, row += interaction->shape[1])
        add_squares_above(strengths, row, count, work->weights.values[slope], floor);
    for (int i = 0; i < count; i++)
        strengths[i] = sqrt(strengths[i]);
    matrix_free(&room);
    return true;
}

static bool is_silent(const struct array *interaction, int actuator)
{
    for (size_t i = 0; i < interaction->shape[0]; i++)
        if (interaction->values[i * interaction->shape[1] + actuator] != 0)
            return false;
    return true;
}

/* Its masters are the free actuators around it, the nearer the more. */
static bool enslave(struct inversion *work, const struct layout_mirror *mirror, int slave,
                    struct error *error)
{
    struct place place = work->request->optics->places[slave];
    int end = mirror->first_actuator + mirror->actuators;
    double nearest = INFINITY, sum = 0;
    size_t first_tie = work->tie_count;
    for (int i = mirror->first_actuator; i < end; i++)
        nearest = fmin(nearest, place_distance(place, work->places[i]));
    for (int i = mirror->first_actuator; i < end; i++) {
        double distance = place_distance(place, work->places[i]);
        if (!(distance <= MASTERS_REACH * nearest))
            continue;
        double weight = 1 / (distance * distance + 1e-12);
        sum += weight;
        if (!add_tie(work, (struct tie){slave, i, weight}, error))
            return false;
    }
    for (size_t i = first_tie; i < work->tie_count; i++)
        work->ties[i].weight /= sum;
    return true;
}

/* A weak actuator is masked, and then slaved if its place is known. Without any places, the columns
 * may be modes, whose strengths say nothing. */
static bool tie_mirror(struct inversion *work, int index, bool *weak, struct error *error)
{
    const struct reconstructor_request *request = work->request;
    const struct layout_mirror *mirror = &request->optics->layout->mirrors[index];
    int first = mirror->first_actuator, count = mirror->actuators;
    bool placed = actuator_positions_count_known(work->places + first, count);
    struct matrix strengths;
    bool done = matrix_zeros(&strengths, 2, count, error) &&
                (!placed || measure_strengths(work, mirror, strengths.values, error));
    int answering = 0;
    for (int i = 0; done && i < count; i++)
        if (strengths.values[i] > 0)
            strengths.values[count + answering++] = strengths.values[i];
    double median = answering ? quantile(strengths.values + count, answering, 0.5) : 0;
    for (int i = first; done && i < first + count; i++) {
        enum actuator_role *role = &work->result->roles[i];
        double strength = strengths.values[i - first];
        bool silent = *role == ROLE_FREE && is_silent(request->interaction, i);
        weak[i] = *role == ROLE_FREE && strength < request->slaving * median;
        work->lost[index] |= *role == ROLE_MASKED || silent ||
                             (*role == ROLE_FREE && strength < DEAD_STRENGTH * median);
        if (weak[i] || (silent && request->basis != BASIS_OWN))
            *role = ROLE_MASKED;
        if (*role != ROLE_FREE)
            work->places[i] = PLACE_UNKNOWN;
    }
    matrix_free(&strengths);
    for (int i = first; done && i < first + count; i++)
        done = !weak[i] || enslave(work, mirror, i, error);
    return done;
}

static bool take_given(struct inversion *work, struct error *error)
{
    const struct reconstructor_request *request = work->request;
    for (size_t i = 0; request->slaves && i < array_count(request->slaves); i += 3) {
        const float *row = request->slaves->values + i;
        if (!add_tie(work, (struct tie){(int)row[0], (int)row[1], row[2]}, error))
            return false;
    }
    for (int i = 0; request->masked && i < request->optics->layout->actuators; i++)
        if (request->masked[i])
            work->result->roles[i] = ROLE_MASKED;
    return true;
}

bool reconstructor_slave_actuators(struct inversion *work, struct error *error)
{
    const struct optics *optics = work->request->optics;
    bool weak[MAX_ACTUATORS];
    work->result->roles = calloc(optics->layout->actuators, sizeof *work->result->roles);
    work->places = calloc(optics->layout->actuators, sizeof *work->places);
    if (!work->result->roles || !work->places)
        return error_no_memory(error);
    memcpy(work->places, optics->places, optics->layout->actuators * sizeof *work->places);
    bool done = take_given(work, error);
    for (int i = 0; done && i < optics->layout->mirror_count; i++)
        done = tie_mirror(work, i, weak, error);
    return done;
}

static bool holds(const struct inversion *work, const struct reconstructor_part *part,
                  struct tie tie)
{
    const enum actuator_role *roles = work->result->roles;
    return part_has(part, tie.slave) && part_has(part, tie.master) &&
           roles[tie.slave] == ROLE_SLAVED && roles[tie.master] == ROLE_FREE;
}

/* to += scale from, for two actuators of a view that has a row for each. */
static void add_row(const struct matrix *matrix, enum matrix_view view, int to, double scale,
                    int from)
{
    struct block target = matrix_block(matrix, view), source = target;
    target.values = matrix->values + to * target.down;
    source.values = matrix->values + from * source.down;
    resident_combine((struct combination){1, view == AS_IS ? matrix->columns : matrix->rows, target,
                                          source, .keep = 1, .scale = scale});
}

static void empty_tied(const struct inversion *work, const struct reconstructor_part *part,
                       const struct matrix *matrix, enum matrix_view view)
{
    for (int i = 0; i < part->actuators; i++)
        if (work->result->roles[part->first + i] != ROLE_FREE)
            add_row(matrix, view, i, -1, i);
}

void reconstructor_gather(const struct inversion *work, const struct reconstructor_part *part,
                          const struct matrix *responses)
{
    for (const struct tie *tie = work->ties; tie < work->ties + work->tie_count; tie++)
        if (holds(work, part, *tie))
            add_row(responses, AS_IS, tie->master - part->first, tie->weight,
                    tie->slave - part->first);
    empty_tied(work, part, responses, AS_IS);
}

void reconstructor_spread(const struct inversion *work, const struct reconstructor_part *part,
                          const struct matrix *commands, enum matrix_view view)
{
    empty_tied(work, part, commands, view);
    for (const struct tie *tie = work->ties; tie < work->ties + work->tie_count; tie++)
        if (holds(work, part, *tie))
            add_row(commands, view, tie->slave - part->first, tie->weight,
                    tie->master - part->first);
}
