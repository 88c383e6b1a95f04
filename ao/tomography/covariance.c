/* All tables share one set of frequencies with positive weights, and so do their splines. So any
 * covariance made from them is positive semi-definite, however the rays lie. */
#include "ao/tomography/covariance.h"

#include <stdlib.h>
#include <string.h>

#define STEPS_TO_A_LENSLET 4
#define MOST_SIDE 2048
#define PERIOD_OF_REACH 2.5 /* the tables' period at high frequencies */
#define STEPS_TO_GROW                                                                              \
    3.0               /* from one frequency to the next, their distance grows e-fold in so many */
#define CONE_STEP 0.1 /* a laser's squares shrink with height in such steps, to share tables */
#define UNRELATED_SCALES 3 /* so many outer scales apart, two rays have nothing in common */

struct table_key {
    double widths[2], blur; /* the blur is the rms of an unknown shift, along each axis */
    int orders[2];          /* of the derivative along x and along y, both rays' together */
};

static double find_reach(const struct system_model *model, const struct turbulence *turbulence,
                         double field, double frames)
{
    double furthest = 0, extent = model->diameter_m / 2, beyond = 0;
    for (const struct model_sensor *sensor = model->sensors;
         sensor < model->sensors + model->sensor_count; sensor++) {
        furthest = fmax(furthest, hypot(sensor->star.x, sensor->star.y));
        for (int i = 0; i < sensor->points; i++)
            extent = fmax(extent, place_length(model_point(sensor, i)));
    }
    for (const struct turbulence_layer *layer = turbulence->layers;
         layer < turbulence->layers + turbulence->count; layer++)
        beyond = fmax(beyond, fabs(layer->height_m) * (furthest + fmax(furthest, field)) +
                                  frames * hypot(layer->wind.x, layer->wind.y));
    return 2.1 * extent + fmin(beyond, UNRELATED_SCALES * turbulence->outer_scale_m);
}

/* They lie close at first, to follow the outer scale, and then evenly. */
static double frequency_at(double index, double closest, double widest)
{
    double grown = index / STEPS_TO_GROW, ratio = fmin(closest / widest, 1);
    return widest * STEPS_TO_GROW * (grown > 100 ? grown + log(ratio) : asinh(ratio * sinh(grown)));
}

static bool make_spectrum(struct covariance *covariance, double outer_scale_m, struct error *error)
{
    double closest = 1 / (6 * outer_scale_m);
    double widest = 1 / (PERIOD_OF_REACH * covariance->side * covariance->step_m);
    int count = 1;
    while (frequency_at(count + 1, closest, widest) < 0.5 / covariance->step_m)
        count++;
    struct matrix shares = {0};
    bool done = matrix_zeros(&covariance->frequencies, 1, count, error) &&
                matrix_zeros(&shares, 1, count, error) &&
                matrix_zeros(&covariance->spectrum, count, count, error);
    double *at = covariance->frequencies.values;
    for (int i = 0; done && i < count; i++) {
        at[i] = frequency_at(i + 0.5, closest, widest);
        shares.values[i] = 100 * (frequency_at(i + 0.51, closest, widest) -
                                  frequency_at(i + 0.49, closest, widest)); /* for both signs */
        for (int k = 0; k <= i; k++)
            matrix_row(&covariance->spectrum, i)[k] = matrix_row(&covariance->spectrum, k)[i] =
                shares.values[i] * shares.values[k] *
                turbulence_spectrum(outer_scale_m, at[i] * at[i] + at[k] * at[k]);
    }
    matrix_free(&shares);
    return done;
}

/* Divided by the splines' own response, so that they pass through the true values. */
static bool make_waves(struct covariance *covariance, struct error *error)
{
    int count = covariance->frequencies.columns;
    if (!matrix_zeros(&covariance->cosines, covariance->side, count, error) ||
        !matrix_zeros(&covariance->sines, covariance->side, count, error))
        return false;
    for (int k = 0; k < count; k++) {
        double turn = 2 * M_PI * covariance->frequencies.values[k] * covariance->step_m;
        double response = (2 + cos(turn)) / 3;
        for (int i = 0; i < covariance->side; i++) {
            matrix_row(&covariance->cosines, i)[k] = cos(turn * (i - 1)) / response;
            matrix_row(&covariance->sines, i)[k] = sin(turn * (i - 1)) / response;
        }
    }
    return true;
}

bool covariance_begin(struct covariance *covariance, const struct system_model *model,
                      const struct turbulence *turbulence, double field, double frames,
                      struct error *error)
{
    *covariance = (struct covariance){0};
    if (!rays_of_slopes(&covariance->rays, model, error))
        return false;
    double finest = model->mirrors[model->main_mirror].pitch_m;
    for (int kind = 1; kind < covariance->rays.kind_count; kind++)
        finest = fmin(finest, covariance->rays.kinds[kind].width_m);
    double reach = find_reach(model, turbulence, field, frames);
    covariance->step_m = finest / STEPS_TO_A_LENSLET;
    if (!(reach / covariance->step_m < MOST_SIDE))
        return error_input(error,
                           "the beams lie up to %.3g m apart, which is over %d lenslets; check "
                           "telescope.diameter_m, the directions and atmosphere.layers",
                           reach, MOST_SIDE / STEPS_TO_A_LENSLET);
    covariance->side = (int)(reach / covariance->step_m) + 4;
    return make_spectrum(covariance, turbulence->outer_scale_m, error) &&
           make_waves(covariance, error);
}

void covariance_free(struct covariance *covariance)
{
    rays_free(&covariance->rays.slopes);
    matrix_free(&covariance->frequencies);
    matrix_free(&covariance->spectrum);
    matrix_free(&covariance->cosines);
    matrix_free(&covariance->sines);
    matrix_free(&covariance->tables);
    free(covariance->keys);
    *covariance = (struct covariance){0};
}

static double sinc(double u)
{
    return u == 0 ? 1 : sin(M_PI * u) / (M_PI * u);
}

/* All but the spectrum separates in x and y. This makes one axis's (side, frequencies). */
static bool make_factor(struct matrix *factor, const struct covariance *covariance,
                        const struct table_key *key, int axis, struct error *error)
{
    int order = key->orders[axis];
    if (!matrix_copy(factor, order % 2 ? &covariance->sines : &covariance->cosines, error))
        return false;
    for (int k = 0; k < factor->columns; k++) {
        double frequency = covariance->frequencies.values[k], wave = 2 * M_PI * frequency;
        double response = pow(wave, order) * sinc(key->widths[0] * frequency) *
                          sinc(key->widths[1] * frequency) *
                          exp(-fmin(0.5 * pow(wave * key->blur, 2), 60));
        for (int i = 0; i < factor->rows; i++)
            matrix_row(factor, i)[k] *= response;
    }
    return true;
}

static bool add_table(struct covariance *covariance, const struct table_key *key,
                      struct error *error)
{
    struct table_key *keys =
        realloc(covariance->keys, (covariance->tables.rows + 1) * sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    covariance->keys = keys;
    keys[covariance->tables.rows] = *key;
    struct matrix across = {0}, down = {0}, half = {0}, table = {0};
    bool done = make_factor(&across, covariance, key, 0, error) &&
                make_factor(&down, covariance, key, 1, error) &&
                matrix_product(&half, &down, AS_IS, &covariance->spectrum, AS_IS, error) &&
                matrix_product(&table, &half, AS_IS, &across, TRANSPOSED, error) &&
                matrix_append(&covariance->tables,
                              &(struct matrix){1, table.rows * table.columns, table.values}, error);
    matrix_free(&across);
    matrix_free(&down);
    matrix_free(&half);
    matrix_free(&table);
    return done;
}

static bool is_same_key(const struct table_key *a, const struct table_key *b)
{
    return a->widths[0] == b->widths[0] && a->widths[1] == b->widths[1] && a->blur == b->blur &&
           a->orders[0] == b->orders[0] && a->orders[1] == b->orders[1];
}

static bool find_table(struct gather_table *table, struct covariance *covariance,
                       const struct ray_kind *row, const struct ray_kind *column,
                       const struct turbulence_layer *layer, double lag, struct error *error)
{
    double cones[2] = {turbulence_cone(layer->height_m, row->star_height_m),
                       turbulence_cone(layer->height_m, column->star_height_m)};
    double widths[2] = {row->width_m * CONE_STEP * round(cones[0] / CONE_STEP),
                        column->width_m * CONE_STEP * round(cones[1] / CONE_STEP)};
    const struct table_key key = {
        {fmin(widths[0], widths[1]), fmax(widths[0], widths[1])},
        fabs(lag) * layer->spread,
        {row->along[0] + column->along[0], row->along[1] + column->along[1]}};
    int index = 0;
    while (index < covariance->tables.rows && !is_same_key(&covariance->keys[index], &key))
        index++;
    *table = (struct gather_table){(size_t)index * covariance->side * covariance->side,
                                   layer->fraction * cones[0] * cones[1], key.orders[0] % 2,
                                   key.orders[1] % 2};
    for (int axis = 0; axis < 2; axis++) /* i times e^(i w x) leaves -sin, and its conjugate +sin */
        table->factor *= row->along[axis] && !column->along[axis] ? -1 : 1;
    return index < covariance->tables.rows || add_table(covariance, &key, error);
}

static unsigned list_kinds(struct ray_bundle bundle)
{
    unsigned kinds = 0;
    for (int i = bundle.starts[0]; i < bundle.starts[bundle.count]; i++)
        kinds |= 1U << bundle.rays[i].kind;
    return kinds;
}

bool covariance_add(const struct matrix *sum, struct covariance *covariance,
                    const struct turbulence *turbulence, struct ray_bundle rows,
                    struct ray_bundle columns, double lag, bool upper, struct error *error)
{
    const struct ray_kind *kinds = covariance->rays.kinds;
    int count = covariance->rays.kind_count;
    unsigned of_rows = list_kinds(rows), of_columns = list_kinds(columns);
    struct gather_layer layers[TURBULENCE_MOST_LAYERS];
    struct gather_table *tables = calloc((size_t)turbulence->count * count * count, sizeof *tables);
    struct gather_table *table = tables;
    bool done = tables || error_no_memory(error);
    for (int i = 0; done && i < turbulence->count; i++) {
        struct turbulence_layer layer = turbulence->layers[i];
        layer.fraction *= turbulence_strength(turbulence);
        layers[i] = (struct gather_layer){layer.height_m, lag * layer.wind.x, lag * layer.wind.y};
        for (int a = 0; a < count; a++)
            for (int b = 0; b < count; b++, table++)
                done = done &&
                       (!(of_rows >> a & of_columns >> b & 1) ||
                        find_table(table, covariance, kinds + a, kinds + b, &layer, lag, error));
    }
    done = done && resident_gather(
                       sum,
                       &(struct gather){rows, columns, upper, turbulence->count, count,
                                        covariance->side, layers, tables, covariance->tables.values,
                                        matrix_count(&covariance->tables), covariance->step_m},
                       error);
    free(tables);
    return done;
}

/* Kolmogorov's spectrum outside a square. */
double covariance_beyond(const struct covariance *covariance, const struct turbulence *turbulence)
{
    double metres = TURBULENCE_WAVELENGTH_M / (2 * M_PI);
    return 0.2313 * metres * metres * pow(covariance->step_m / turbulence->r0_m, 5.0 / 3);
}
