#include "ao/tomography/smoothing.h"

#include "ao/linalg/vector.h"
#include "ao/tomography/rays.h"

#define GAIN_STEP 0.02
#define MOST_GAIN 0.7 /* more gains little, and passes on more of the calibration's errors */
#define RINGS 32
#define LAGS 256 /* by when the least gain has all but forgotten */

/* The inverse of the gradient's noise, for each square metre of the pupil. */
static double find_information(const struct minimum_variance_request *request)
{
    const struct system_model *model = request->model;
    double sum = 0;
    for (const struct model_sensor *sensor = model->sensors;
         sensor < model->sensors + model->sensor_count; sensor++) {
        double scale = rays_slope_scale(sensor);
        for (int i = 0; sensor->points > 1 && i < 2 * sensor->points; i++)
            sum += 0.5 * scale * scale / fmax(request->noise[sensor->first_slope + i], 1e-30);
    }
    return sum / (M_PI / 4 * model->diameter_m * model->diameter_m);
}

/* Of a wave with itself later on, as the mean over its directions. */
static double correlation(const struct turbulence *turbulence, double frequency, double lag)
{
    double sum = 0, turn = 2 * M_PI * frequency * lag;
    for (const struct turbulence_layer *layer = turbulence->layers;
         layer < turbulence->layers + turbulence->count; layer++)
        sum += layer->fraction * j0(turn * hypot(layer->wind.x, layer->wind.y)) *
               exp(-0.5 * pow(turn * layer->spread, 2));
    return sum;
}

/* One ring of frequencies. */
struct ring_of_waves {
    double signal, noise;
    double ahead[LAGS], apart[LAGS]; /* correlations: beyond the delay, and between frames */
};

static void add_errors(double *total, double *lag, const struct ring_of_waves *ring, double gain)
{
    double passed = smoothing_noise(gain), with_truth = 0, with_itself = 0, kept = 1;
    for (int k = 0; k < LAGS; k++, kept *= 1 - gain) {
        with_truth += gain * kept * (1 - ring->ahead[k]);
        with_itself += 2 * passed * kept * (1 - ring->apart[k]);
    }
    double believed = ring->signal / (ring->signal + passed * ring->noise);
    double late = ring->signal * believed * (2 * with_truth - believed * with_itself);
    *lag += late;
    *total += late + ring->signal * (1 - believed);
}

struct smoothing smoothing_choose(const struct minimum_variance_request *request)
{
    enum { GAINS = 35 };
    const struct system_model *model = request->model;
    const struct turbulence *turbulence = request->turbulence;
    double width = model_point_width(&model->sensors[model->main_sensor]);
    double last = 1 / (sqrt(M_PI) * fmax(width, model->mirrors[model->main_mirror].pitch_m));
    double first = 0.3 / model->diameter_m, growth = log(last / first) / RINGS;
    double information = find_information(request), totals[GAINS] = {0}, lags[GAINS] = {0};
    for (int i = 0; i < RINGS; i++) {
        double frequency = first * exp((i + 0.5) * growth), half = M_PI * frequency * width;
        double area = 2 * M_PI * frequency * frequency * growth;
        struct ring_of_waves ring = {
            area * turbulence_strength(turbulence) *
                turbulence_spectrum(turbulence->outer_scale_m, frequency * frequency),
            .noise = area / (information * pow(2 * sin(half) / width, 2))};
        for (int k = 0; k < LAGS; k++) {
            ring.ahead[k] = correlation(turbulence, frequency, request->delay + k);
            ring.apart[k] = correlation(turbulence, frequency, k);
        }
        for (int k = 0; k < GAINS; k++)
            add_errors(&totals[k], &lags[k], &ring, MOST_GAIN - k * GAIN_STEP);
    }
    int best = vector_lowest(totals, GAINS);
    return (struct smoothing){MOST_GAIN - best * GAIN_STEP, lags[best]};
}
