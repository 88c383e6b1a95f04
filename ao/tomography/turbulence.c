#include "ao/tomography/turbulence.h"

#include "base/core/common.h"

#define LEAST_SPREAD 0.02 /* of the speed */
#define OTHER_WIND 0.15   /* of the speed */
#define OTHER_HEIGHT_M 2000.0

/* Half is near the ground at most sites. The rest lies close enough together for any asterism. */
static const float usual_layers[][2] = {{0, 0.5F},      {1000, 0.08F},  {2500, 0.07F},
                                        {4500, 0.07F},  {6500, 0.06F},  {8500, 0.06F},
                                        {10500, 0.07F}, {12500, 0.05F}, {15500, 0.04F}};

void turbulence_read_layers(struct turbulence *turbulence, const struct array *layers,
                            double frame_rate_hz)
{
    const float *row = layers->values ? layers->values : usual_layers[0];
    size_t columns = layers->values ? layers->shape[layers->rank - 1] : 2;
    size_t rows = layers->values ? array_count(layers) / columns : COUNT_OF(usual_layers);
    turbulence->count = (int)LESSER(rows, TURBULENCE_MOST_LAYERS);
    for (int i = 0; i < turbulence->count; i++, row += columns) {
        turbulence->layers[i] = (struct turbulence_layer){row[0], .fraction = row[1]};
        if (columns == 4 && frame_rate_hz > 0)
            turbulence_set_wind(&turbulence->layers[i],
                                (struct place){row[2] / frame_rate_hz, row[3] / frame_rate_hz}, 0);
    }
    turbulence_normalise(turbulence);
}

void turbulence_normalise(struct turbulence *turbulence)
{
    double total = 0;
    int kept = 0;
    for (int i = 0; i < turbulence->count; i++)
        if (turbulence->layers[i].fraction > 0) {
            total += turbulence->layers[i].fraction;
            turbulence->layers[kept++] = turbulence->layers[i];
        }
    turbulence->count = kept;
    for (int i = 0; i < kept; i++)
        turbulence->layers[i].fraction /= total;
}

void turbulence_set_wind(struct turbulence_layer *layer, struct place wind, double spread)
{
    layer->has_wind = true;
    layer->wind = wind;
    layer->spread = fmax(spread, LEAST_SPREAD * hypot(wind.x, wind.y));
}

void turbulence_set_speed(struct turbulence *turbulence, double speed)
{
    for (int i = 0; i < turbulence->count; i++)
        if (!turbulence->layers[i].has_wind)
            turbulence->layers[i].spread = speed / M_SQRT2;
}

size_t turbulence_write_layer(double row[4], const struct turbulence_layer *layer,
                              double frame_rate_hz)
{
    row[0] = layer->height_m;
    row[1] = layer->fraction;
    row[2] = layer->wind.x * frame_rate_hz;
    row[3] = layer->wind.y * frame_rate_hz;
    return layer->has_wind && frame_rate_hz > 0 ? 4 : 2;
}

void turbulence_merge(struct turbulence *turbulence)
{
    struct turbulence_layer *layers = turbulence->layers;
    int kept = 0;
    for (int first = 0, end = 0; first < turbulence->count; first = end) {
        int strongest = first;
        double sum = 0;
        for (; end < turbulence->count && layers[end].height_m == layers[first].height_m; end++) {
            sum += layers[end].fraction;
            strongest = layers[end].fraction > layers[strongest].fraction ? end : strongest;
        }
        layers[kept] = layers[strongest];
        layers[kept++].fraction = sum;
    }
    turbulence->count = kept;
}

/* 1 for two that are all one layer, falling to 0 as their heights or their winds part. */
static double find_overlap(const struct turbulence *a, const struct turbulence *b)
{
    double sum = 0;
    for (const struct turbulence_layer *p = a->layers; p < a->layers + a->count; p++)
        for (const struct turbulence_layer *q = b->layers; q < b->layers + b->count; q++) {
            double speeds = hypot(p->wind.x, p->wind.y) + hypot(q->wind.x, q->wind.y);
            double blown =
                speeds ? place_distance(p->wind, q->wind) / (OTHER_WIND * speeds / 2) : 0;
            double risen = (p->height_m - q->height_m) / OTHER_HEIGHT_M;
            sum += p->fraction * q->fraction * exp(-0.5 * (blown * blown + risen * risen));
        }
    return sum;
}

double turbulence_difference(const struct turbulence *a, const struct turbulence *b)
{
    double apart = find_overlap(a, a) + find_overlap(b, b) - 2 * find_overlap(a, b);
    return fmax(sqrt(fmax(apart, 0)), 0.5 * fabs(log(a->r0_m / b->r0_m)));
}

double turbulence_spectrum(double outer_scale_m, double frequency_squared)
{
    double metres = TURBULENCE_WAVELENGTH_M / (2 * M_PI);
    return 0.0229 * metres * metres *
           pow(frequency_squared + 1 / (outer_scale_m * outer_scale_m), -11.0 / 6);
}
