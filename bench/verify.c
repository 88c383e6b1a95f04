#include "bench/verify.h"

#include "base/core/common.h"
#include "base/os/memory.h"
#include "bench/laws.h"
#include "bench/oracle.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>

#define BLOCK_ROWS 64 /* of the matrix, widened to float64 at a time */
#define NO_VERDICT ((struct verdict){NAN, NAN})

struct check {
    const struct workload *workload;
    const struct samples *samples;
    double *slopes;   /* (samples, slopes) */
    double *products; /* (samples, actuators) */
    double *past;     /* (2, actuators) */
    atomic_bool out_of_memory;
};

bool samples_allocate(struct samples *samples, size_t actuators)
{
    *samples = (struct samples){.earlier = memory_zeroed(SAMPLES_MAX * actuators, sizeof(float)),
                                .before = memory_zeroed(SAMPLES_MAX * actuators, sizeof(float)),
                                .commands = memory_zeroed(SAMPLES_MAX * actuators, sizeof(float))};
    return samples->earlier && samples->before && samples->commands;
}

void samples_free(struct samples *samples)
{
    free(samples->earlier);
    free(samples->before);
    free(samples->commands);
}

static void measure_slopes(void *argument, int part, int parts)
{
    struct check *check = argument;
    const struct workload *workload = check->workload;
    size_t count = workload_pixels(workload);
    uint16_t *pixels = calloc((size_t)workload->raw_width * workload->raw_height, sizeof *pixels);
    float *frame = malloc(count * sizeof *frame);
    double fluxes[MAX_SENSORS];
    bool going = pixels && frame;
    for (int i = part; going && i < check->samples->count; i += parts) {
        workload_draw(workload, check->samples->frames[i], 0, workload->raw_height, pixels);
        for (size_t j = 0; j < count; j++)
            frame[j] = pixels[workload->indices ? (size_t)workload->indices[j] : j];
        going = oracle_measure(&workload->spec.engine, &workload->spec.sensor, frame,
                               check->slopes + i * workload_slopes(workload), fluxes);
        size_t at = i * workload_actuators(workload);
        laws_open_loop(workload, check->samples->earlier + at, check->samples->before + at,
                       check->slopes + i * workload_slopes(workload));
    }
    if (!going)
        check->out_of_memory = true;
    free(pixels);
    free(frame);
}

/* All samples at once, so that the matrix is read once. */
static void multiply(void *argument, int part, int parts)
{
    struct check *check = argument;
    size_t slopes = workload_slopes(check->workload),
           actuators = workload_actuators(check->workload);
    size_t end = actuators * (part + 1) / parts;
    double *block = malloc(BLOCK_ROWS * slopes * sizeof *block);
    if (!block)
        check->out_of_memory = true;
    for (size_t first = actuators * part / parts; block && first < end; first += BLOCK_ROWS) {
        size_t rows = LESSER(BLOCK_ROWS, end - first);
        for (size_t i = 0; i < rows * slopes; i++)
            block[i] = check->workload->spec.matrix[first * slopes + i];
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, check->samples->count, rows, slopes, 1,
                    check->slopes, slopes, block, slopes, 0, check->products + first, actuators);
    }
    free(block);
}

struct squares {
    double wrong, expected;
};

/* Returns the correction that the sample should have, in place of its product. */
static const double *expect(const struct check *check, int sample)
{
    size_t actuators = workload_actuators(check->workload), first = sample * actuators;
    const float *flat = check->workload->spec.shapes[LOOP_FLAT];
    double factor = check->samples->generations[sample] % 2 ? 1 : OTHER_MATRIX_FACTOR;
    struct law_inputs inputs = {check->past, check->past + actuators, check->products + first};
    for (size_t i = 0; i < actuators; i++) {
        inputs.earlier[i] = (double)check->samples->earlier[first + i] - flat[i];
        inputs.before[i] = (double)check->samples->before[first + i] - flat[i];
        inputs.product[i] *= factor;
    }
    laws_expect(check->workload, inputs);
    return inputs.product;
}

static struct squares sum_squares(const struct check *check, int sample)
{
    size_t actuators = workload_actuators(check->workload);
    const float *flat = check->workload->spec.shapes[LOOP_FLAT];
    const double *expected = expect(check, sample);
    struct squares squares = {0, 0};
    for (size_t i = 0; i < actuators; i++) {
        double wrong =
            (double)check->samples->commands[sample * actuators + i] - flat[i] - expected[i];
        squares.wrong += wrong * wrong;
        squares.expected += expected[i] * expected[i];
    }
    return squares;
}

static struct verdict judge(const struct check *check)
{
    double worst_ratio = 0, worst = 0, total = 0;
    for (int i = 0; i < check->samples->count; i++) {
        struct squares squares = sum_squares(check, i);
        if (!isfinite(squares.wrong))
            return NO_VERDICT;
        worst_ratio = fmax(worst_ratio, squares.wrong / squares.expected);
        worst = fmax(worst, squares.wrong);
        total += squares.expected;
    }
    if (total == 0)
        return NO_VERDICT;
    return (struct verdict){sqrt(worst_ratio), sqrt(worst * check->samples->count / total)};
}

bool verify_samples(const struct workload *workload, const struct samples *samples,
                    const struct cores *cores, struct verdict *verdict, struct error *error)
{
    struct check check = {workload,
                          samples,
                          calloc(SAMPLES_MAX * workload_slopes(workload), sizeof(double)),
                          calloc(SAMPLES_MAX * workload_actuators(workload), sizeof(double)),
                          calloc(2 * workload_actuators(workload), sizeof(double)),
                          false};
    bool done = ((check.slopes && check.products && check.past) || error_no_memory(error)) &&
                cores_run_everywhere(cores, measure_slopes, &check, error) &&
                cores_run_everywhere(cores, multiply, &check, error) &&
                (!check.out_of_memory || error_no_memory(error));
    *verdict = done ? judge(&check) : NO_VERDICT;
    free(check.slopes);
    free(check.products);
    free(check.past);
    return done;
}

double verify_tolerance(enum engine_precision precision)
{
    return precision == ENGINE_FP16 ? 2e-3 : 1e-4;
}

bool verify_check(struct verdict verdict, enum engine_precision precision, struct error *error)
{
    double found = verdict.steady_error, tolerance = verify_tolerance(precision);
    if (isnan(found))
        return error_runtime(error, "the commands could not be checked: they are not numbers, or "
                                    "none came, or sensor.threshold or min_flux leaves no box lit");
    return found <= tolerance ||
           error_runtime(error,
                         "the commands are wrong: their error against float64 is %.2g, and "
                         "rounding explains %.0e",
                         found, tolerance);
}
