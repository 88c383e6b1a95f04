/* Single actuators, each against the model's bump at a site, on every sensor that sees the mirror.
 */
#include "ao/model/fitting.h"

#include "base/core/quantile.h"

#include <stdlib.h>

#define DEVIATIONS 5     /* for a response to stand out of the scatter */
#define USUAL_SPREAD 0.1 /* of the strengths, and of the model's error against a whole bump */
#define DEAD 0.15        /* of the usual strength */
#define MOST_ROUNDS 8

struct matcher {
    const struct fitting *fitting;
    int index;
    struct model_mirror *mirror;
    struct {
        struct responder responder;
        int count, *points;
        struct place *responses;
    } sensors[MAX_SENSORS];
    double power; /* of the bump at the last site, over the scatter's */
};

static bool matcher_begin(struct matcher *matcher, const struct fitting *fitting, int index,
                          struct error *error)
{
    *matcher = (struct matcher){fitting, index, .mirror = &fitting->model->mirrors[index]};
    for (int i = 0; i < fitting->model->sensor_count; i++) {
        const struct model_sensor *sensor = &fitting->model->sensors[i];
        matcher->sensors[i].points = calloc(sensor->points, sizeof(int));
        matcher->sensors[i].responses = calloc(sensor->points, sizeof(struct place));
        if (!matcher->sensors[i].points || !matcher->sensors[i].responses)
            return error_no_memory(error);
        if (!responder_begin(&matcher->sensors[i].responder, sensor, error))
            return false;
    }
    return true;
}

static void matcher_free(struct matcher *matcher)
{
    for (int i = 0; i < MAX_SENSORS; i++) {
        responder_free(&matcher->sensors[i].responder);
        free(matcher->sensors[i].points);
        free(matcher->sensors[i].responses);
    }
}

/* Of a sensor's slopes. A matrix without noise must not divide by 0. */
static double weight_of(const struct model_view *view)
{
    return 1 / hypot(view->scatter, 1e-6 * view->gain);
}

static void go_to_site(struct matcher *matcher, struct place site)
{
    const struct system_model *model = matcher->fitting->model;
    matcher->power = 0;
    for (int i = 0; i < model->sensor_count; i++) {
        const struct model_view *view = &model->views[i][matcher->index];
        if (view->gain == 0)
            continue;
        struct wave wave = wave_of_bump(view->to_grid, site, matcher->mirror->coupling);
        struct place *responses = matcher->sensors[i].responses;
        int count = matcher->sensors[i].count =
            response_points_near(&model->sensors[i], &wave, matcher->sensors[i].points);
        response_at(&matcher->sensors[i].responder, &wave, matcher->sensors[i].points, count,
                    responses);
        for (int k = 0; k < count; k++)
            matcher->power +=
                pow(view->gain * weight_of(view), 2) * place_dot(responses[k], responses[k]);
    }
}

/* How much of that bump is in an actuator's response; NaN where none would be seen. */
static double strength_at_site(const struct matcher *matcher, int actuator)
{
    const struct system_model *model = matcher->fitting->model;
    double sum = 0;
    for (int i = 0; i < model->sensor_count; i++) {
        const struct model_view *view = &model->views[i][matcher->index];
        for (int k = 0; k < matcher->sensors[i].count; k++)
            sum += view->gain * weight_of(view) * weight_of(view) *
                   place_dot(matcher->sensors[i].responses[k],
                             fitting_measured(matcher->fitting, i,
                                              matcher->mirror->first_actuator + actuator,
                                              matcher->sensors[i].points[k]));
    }
    return matcher->power > 0 ? sum / matcher->power : NAN;
}

/* Fills three rows: each actuator's strength and power, and room. Returns the power of a bump in
 * full view. */
static double measure_all(struct matcher *matcher, const struct matrix *table)
{
    int count = 0;
    for (int i = 0; i < table->columns; i++) {
        matrix_row(table, 0)[i] = NAN;
        if (!place_known(matcher->mirror->grid[i]))
            continue;
        go_to_site(matcher, matcher->mirror->grid[i]);
        matrix_row(table, 0)[i] = strength_at_site(matcher, i);
        matrix_row(table, 1)[i] = matrix_row(table, 2)[count++] = matcher->power;
    }
    return quantile(matrix_row(table, 2), count, 0.75);
}

static bool is_unusual(double strength, double power, double usual_power)
{
    return fabs(strength - 1) >
           USUAL_SPREAD + (DEVIATIONS + USUAL_SPREAD * sqrt(usual_power)) / sqrt(power);
}

static bool is_taken(const struct model_mirror *mirror, struct place site, int but)
{
    for (int i = 0; i < mirror->actuators; i++)
        if (i != but && fabs(mirror->grid[i].x - site.x) < 0.25 &&
            fabs(mirror->grid[i].y - site.y) < 0.25)
            return true;
    return false;
}

struct claim {
    struct place site;
    double score; /* by how much the bump there lowers the actuator's squared misfit */
    double held;  /* the same for the site that it has; infinite if that is not in doubt */
};

static void claim_site(struct matcher *matcher, struct place site, struct claim *claims)
{
    const struct model_mirror *mirror = matcher->mirror;
    go_to_site(matcher, site);
    for (int i = 0; i < mirror->actuators; i++) {
        double score =
            isinf(claims[i].held) ? 0 : (2 * strength_at_site(matcher, i) - 1) * matcher->power;
        if (score > fmax(fmax(claims[i].score, claims[i].held), DEVIATIONS * DEVIATIONS))
            claims[i] = (struct claim){site, score, claims[i].held};
    }
}

/* The best claim goes first. Only the sites beside those in use are tried, so a later round may
 * offer an actuator a better one. Returns whether any has claimed a site. */
static bool fill_vacancies(struct matcher *matcher, const struct lattice_steps *lattice,
                           struct claim *claims)
{
    struct model_mirror *mirror = matcher->mirror;
    for (int i = 0; i < mirror->actuators; i++)
        claims[i].score = 0;
    for (int i = 0; i < mirror->actuators; i++)
        for (int step = 0; place_known(mirror->grid[i]) && step < lattice->count; step++) {
            struct place site = place_step(mirror->grid[i], 1, lattice->steps[step]);
            if (!is_taken(mirror, site, -1))
                claim_site(matcher, site, claims);
        }
    for (bool any = false;; any = true) {
        int best = 0;
        for (int i = 0; i < mirror->actuators; i++)
            best = claims[i].score > claims[best].score ? i : best;
        if (claims[best].score == 0)
            return any;
        if (!is_taken(mirror, claims[best].site, -1)) {
            mirror->grid[best] = claims[best].site;
            claims[best].held = claims[best].score;
        }
        claims[best].score = 0;
    }
}

/* An actuator that no other site suits is only weak, and goes back to where it was seen. */
static void settle(struct matcher *matcher, const struct lattice_steps *lattice,
                   const struct matrix *table, struct claim *claims, struct place *before)
{
    struct model_mirror *mirror = matcher->mirror;
    double usual = measure_all(matcher, table);
    for (int i = 0; i < mirror->actuators; i++) {
        before[i] = mirror->grid[i];
        double power = matrix_row(table, 1)[i];
        if (power < usual / 2 || is_unusual(matrix_row(table, 0)[i], power, usual) ||
            is_taken(mirror, before[i], i))
            mirror->grid[i] = PLACE_UNKNOWN;
        claims[i].held = place_known(mirror->grid[i]) ? INFINITY : 0;
    }
    for (int round = 0; round < MOST_ROUNDS; round++)
        if (!fill_vacancies(matcher, lattice, claims))
            break;
    for (int i = 0; i < mirror->actuators; i++)
        if (!place_known(mirror->grid[i]) && !is_taken(mirror, before[i], -1))
            mirror->grid[i] = before[i];
}

bool fit_sites(const struct fitting *fitting, int mirror, const struct lattice_steps *lattice,
               struct error *error)
{
    int actuators = fitting->model->mirrors[mirror].actuators;
    struct matcher matcher;
    struct matrix table = {0};
    struct claim *claims = calloc(actuators, sizeof *claims);
    struct place *before = calloc(actuators, sizeof *before);
    bool done = matcher_begin(&matcher, fitting, mirror, error) &&
                matrix_zeros(&table, 3, actuators, error) &&
                ((claims && before) || error_no_memory(error));
    if (done)
        settle(&matcher, lattice, &table, claims, before);
    matcher_free(&matcher);
    matrix_free(&table);
    free(claims);
    free(before);
    return done;
}

/* Dead actuators have lowered the views' gains, which the median of the well seen puts right. */
static void judge(struct matcher *matcher, const struct matrix *table)
{
    struct model_mirror *mirror = matcher->mirror;
    struct system_model *model = matcher->fitting->model;
    double usual = measure_all(matcher, table), *found = matrix_row(table, 0),
           *room = matrix_row(table, 2);
    int count = 0;
    for (int i = 0; i < mirror->actuators; i++)
        if (matrix_row(table, 1)[i] > usual / 2)
            room[count++] = found[i];
    double median = quantile(room, count, 0.5);
    if (!(median > DEAD))
        return;
    for (int i = 0; i < model->sensor_count; i++)
        model->views[i][matcher->index].gain *= median;
    for (int i = 0; i < mirror->actuators; i++) {
        double strength = found[i] / median;
        if (!place_known(mirror->grid[i]))
            mirror->strengths[i] = 0;
        else if (is_unusual(strength, matrix_row(table, 1)[i], usual))
            mirror->strengths[i] = fabs(strength) < DEAD ? 0 : strength;
    }
}

bool fit_strengths(const struct fitting *fitting, int mirror, struct error *error)
{
    struct matcher matcher;
    struct matrix table = {0};
    bool done = matcher_begin(&matcher, fitting, mirror, error) &&
                matrix_zeros(&table, 3, matcher.mirror->actuators, error);
    if (done)
        judge(&matcher, &table);
    matcher_free(&matcher);
    matrix_free(&table);
    return done;
}
