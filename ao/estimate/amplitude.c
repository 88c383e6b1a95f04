#include "ao/estimate/amplitude.h"

#include <string.h>

#define PROBES 3           /* patterns. Each is measured twice, which tells signal from any noise */
#define FIRST_RUNG 0.00125 /* of the mirror's range */
#define USUAL_AMPLITUDE 0.05 /* likewise; more only for want of signal */
#define MOST_DESCENTS 3
#define BEND_OF_SPOTS 0.03   /* the loss of gain that is put up with */
#define BEND_OF_PYRAMID 0.10 /* more, since a closed loop's residual lowers its gain anyway */
#define SIGNIFICANT 3.5      /* standard errors */
#define HELD_BACK 0.02       /* of the stroke */
#define MOST_FREEDOMS 200    /* noise in the air is shared among slopes */
#define AMPLE_SNR 12         /* of one pattern */
#define MOST_RAMP_FRAMES 32

/* Diffraction changes a lenslet's gain beyond this, too slowly to be seen. */
#define AMPLE_SLOPE 0.35

struct rung {
    double amplitude;
    double gain;   /* of the sensor, in arbitrary units; 0 if it was lost in the noise */
    double spread; /* its relative standard error */
    double stroke; /* the part that the guard let through */
    double snr;
    double slope; /* the size of those slopes that respond */
};

struct ladder {
    const struct amplitude_search *search;
    struct matrix probes;
    double bend;
};

static struct rung judge(const struct ladder *ladder, const struct response *response,
                         double amplitude)
{
    size_t count = (size_t)PROBES * response->slopes.columns;
    const double *first = response->slopes.values, *second = first + count;
    double signal = 0, squares = 0, noise = 0, sent = 0, asked = 0;
    for (size_t i = 0; i < count; i++) {
        signal += first[i] * second[i];
        squares += pow(first[i] * second[i], 2);
        noise += pow(first[i] - second[i], 2) / 2 + pow(RESPONSE_SLOPE_ACCURACY, 2);
    }
    for (int row = 0; row < ladder->probes.rows; row++) {
        sent += pow(matrix_row_norm(&response->commands, row), 2);
        asked += pow(amplitude * matrix_row_norm(&ladder->probes, row), 2);
    }
    double spread = sqrt((2 * fabs(signal) + noise) * noise / LESSER(count, MOST_FREEDOMS));
    bool seen = signal > 4 * spread && sent > 0;
    return (struct rung){
        amplitude,          seen ? sqrt(signal / sent) : 0,  spread / fabs(signal) / 2,
        sqrt(sent / asked), seen ? sqrt(signal / noise) : 0, seen ? sqrt(squares / signal) : 0};
}

static bool try_rung(const struct ladder *ladder, double amplitude, struct rung *rung,
                     struct error *error)
{
    struct response response = {0};
    bool done = ladder->search->measure(ladder->search->context, &ladder->probes, amplitude,
                                        &response, error);
    if (done)
        *rung = judge(ladder, &response, amplitude);
    response_free(&response);
    return done;
}

/* The loss of gain at the higher rung, less what noise explains. It grows as the square. */
static double bend_between(struct rung low, struct rung high)
{
    if (!low.gain)
        return 0;
    double change = fabs(1 - high.gain / low.gain) -
                    (high.gain ? SIGNIFICANT * hypot(low.spread, high.spread) : 0);
    return change / (1 - pow(low.amplitude / high.amplitude, 2));
}

/* The amplitude that would give an ample signal, if the sensor were linear. */
static double ample_amplitude(const struct amplitude_search *search, struct rung rung)
{
    if (!rung.gain)
        return INFINITY;
    return fmax(rung.amplitude * AMPLE_SNR / rung.snr,
                fmin(rung.amplitude * AMPLE_SLOPE / rung.slope, USUAL_AMPLITUDE * search->range));
}

static bool climb(const struct ladder *ladder, double start, double *best, struct error *error)
{
    const struct amplitude_search *search = ladder->search;
    double top = fmin(AMPLITUDE_LARGEST * search->range, MOST_RAMP_FRAMES * search->max_step / 2);
    struct rung low, high;
    if (!try_rung(ladder, fmin(start, top), &low, error))
        return false;
    for (double stroke = low.stroke; 1.5 * low.amplitude <= top; low = high) {
        if (ample_amplitude(search, low) <= low.amplitude)
            break;
        if (!try_rung(ladder, fmin(2 * low.amplitude, top), &high, error))
            return false;
        if (high.stroke < stroke - HELD_BACK)
            break;
        double bend = bend_between(low, high);
        if (bend > ladder->bend) {
            *best = fmin(high.amplitude * sqrt(ladder->bend / bend), ample_amplitude(search, low));
            return true;
        }
    }
    *best = fmin(low.amplitude, ample_amplitude(search, low));
    return true;
}

/* A result under the first rung means that the ladder began too high to tell. */
static bool find_best(const struct ladder *ladder, double *best, struct error *error)
{
    double start = FIRST_RUNG * ladder->search->range;
    for (int descent = 0; climb(ladder, start, best, error); descent++, start /= 8)
        if (*best >= start || descent == MOST_DESCENTS)
            return true;
    return false;
}

static bool begin_ladder(struct ladder *ladder, const struct matrix *patterns, struct error *error)
{
    const struct system_layout *layout = ladder->search->layout;
    ladder->bend = BEND_OF_SPOTS;
    for (int i = 0; i < layout->sensor_count; i++)
        if (sensor_is_pyramid(layout->sensors[i].method))
            ladder->bend = BEND_OF_PYRAMID;
    if (!matrix_zeros(&ladder->probes, 2 * PROBES, patterns->columns, error))
        return false;
    /* Uneven places, so that single actuators do not all lie at the edge or in the middle. */
    static const double places[PROBES] = {0.27, 0.58, 0.83};
    for (int row = 0; row < ladder->probes.rows; row++)
        memcpy(matrix_row(&ladder->probes, row),
               matrix_row(patterns, (int)(places[row % PROBES] * patterns->rows)),
               patterns->columns * sizeof(double));
    return true;
}

static double two_digits(double value)
{
    double unit = pow(10, 1 - floor(log10(value)));
    return floor(value * unit + 1e-6) / unit;
}

bool amplitude_choose(const struct amplitude_search *search, const struct matrix *patterns,
                      struct amplitude *amplitude, struct error *error)
{
    struct ladder ladder = {.search = search};
    struct rung half, whole;
    double given = search->given, best = given;
    bool done =
        begin_ladder(&ladder, patterns, error) && (given || find_best(&ladder, &best, error));
    best = given || !done ? given : two_digits(best);
    done =
        done && try_rung(&ladder, best / 2, &half, error) && try_rung(&ladder, best, &whole, error);
    if (done)
        *amplitude = (struct amplitude){best, half.gain ? whole.gain / half.gain : NAN, whole.snr};
    matrix_free(&ladder.probes);
    return done;
}
