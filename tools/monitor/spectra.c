#include "tools/monitor/spectra.h"

#include "ao/linalg/matrix.h"
#include "ao/linalg/vector.h"

#include <kissfft/kiss_fft.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_FRAMES 512
#define FEWEST_FRAMES 16

/* The latest frames of one state, by their place in time: one that was lost leaves its row empty.
 */
struct window {
    int frames, present_count;
    bool present[MOST_FRAMES];
    double rate_hz;
    size_t row_length;
    float *rows; /* (MOST_FRAMES, slopes + actuators), the newest first */
};

/* Returns how many frames the rows span. */
static int read_rows(struct window *window, const struct ring *ring,
                     struct telemetry_record *record)
{
    struct telemetry_record newest = {0};
    int span = 0;
    for (uint64_t i = ring_count(ring); i-- > 0;) {
        if (ring_read(ring, i, record, sizeof *record + window->row_length * sizeof(float)) !=
            RING_OK)
            break;
        if (!span)
            newest = *record;
        uint64_t back = newest.frame - record->frame;
        if (back >= MOST_FRAMES || back < (uint64_t)span || record->state != newest.state)
            break;
        memcpy(window->rows + back * window->row_length, record->values,
               window->row_length * sizeof(float));
        window->present[back] = true;
        window->present_count++;
        span = (int)back + 1;
        window->rate_hz = (double)back * NS_PER_S / (double)(newest.pixel_ns - record->pixel_ns);
    }
    return span;
}

static bool read_window(struct window *window, const struct ring *ring)
{
    struct ring_geometry size = ring_geometry(ring);
    window->row_length = size.slopes + size.actuators;
    window->rows = calloc(MOST_FRAMES * window->row_length, sizeof(float));
    struct telemetry_record *record = malloc(telemetry_record_bytes(size.slopes, size.actuators));
    window->frames = window->rows && record ? read_rows(window, ring, record) : 0;
    free(record);
    return window->present_count >= FEWEST_FRAMES && isfinite(window->rate_hz);
}

/* Takes out the mean, and gives the rms about it. */
static double centre(const struct window *window, float *amounts)
{
    double sum = 0, squares = 0;
    for (int i = 0; i < window->frames; i++)
        sum += amounts[i];
    for (int i = 0; i < window->frames; i++) {
        amounts[i] = window->present[i] ? amounts[i] - (float)(sum / window->present_count) : 0;
        squares += (double)amounts[i] * amounts[i];
    }
    return sqrt(squares / window->present_count);
}

/* One-sided, under a Hann window, from the first frequency above 0. */
static json_t *power_density(const struct window *window, const float *amounts)
{
    int count = window->frames;
    kiss_fft_cfg forward = kiss_fft_alloc(count, false, NULL, NULL);
    if (!forward)
        return NULL;
    kiss_fft_cpx tapered[MOST_FRAMES], spectrum[MOST_FRAMES];
    double weight = 0;
    for (int i = 0; i < count; i++) {
        double taper = window->present[i] ? 1 - cos(2 * M_PI * i / count) : 0;
        tapered[i] = (kiss_fft_cpx){.r = (float)(taper * amounts[i])};
        weight += taper * taper;
    }
    kiss_fft(forward, tapered, spectrum);
    kiss_fft_free(forward);
    json_t *power = json_array();
    for (int k = 1; 2 * k < count; k++) {
        double size = hypotf(spectrum[k].r, spectrum[k].i);
        json_array_append_new(power,
                              json_from_number(2 * size * size / (weight * window->rate_hz)));
    }
    return power;
}

struct series {
    const char *name;
    const float *fit;  /* (modes, length) */
    int first, length; /* within a row */
    bool about_mean;   /* a command holds the flat, whereas a static residual matters */
};

static json_t *describe_series(const struct window *window, struct series series, int modes,
                               int chosen)
{
    int frames = window->frames;
    float *amounts = series.fit ? malloc((size_t)modes * frames * sizeof *amounts) : NULL;
    if (!amounts)
        return NULL;
    matrix_float_product(
        amounts, (struct float_factor){series.fit, series.length, AS_IS},
        (struct float_factor){window->rows + series.first, (int)window->row_length, TRANSPOSED},
        modes, series.length, frames);
    json_t *rms = json_array();
    for (int mode = 0; mode < modes; mode++) {
        float *row = amounts + (size_t)mode * frames;
        double whole = vector_float_norm(row, frames) / sqrt(window->present_count);
        double varying = centre(window, row);
        json_array_append_new(rms, json_from_number(series.about_mean ? varying : whole));
    }
    json_t *power = power_density(window, amounts + (size_t)chosen * frames);
    free(amounts);
    return json_pack("{sssoso}", "name", series.name, "rms", rms, "power", power);
}

json_t *spectra_describe(const struct projection *projection, const struct monitor *monitor,
                         long wanted)
{
    const struct ring *ring = monitor->records;
    struct ring_geometry size = ring_geometry(ring);
    const struct series all[] = {
        {"residual", projection->of_slopes, 0, (int)size.slopes, false},
        {"correction", projection->of_command, (int)size.slopes, (int)size.actuators, true}};
    int mode = (int)GREATER(LESSER(wanted, projection->modes - 1), 0);
    struct window window = {0};
    json_t *list = json_array();
    bool enough = projection->modes && read_window(&window, ring);
    double given_hz =
        json_number_value(system_value(&monitor->system, "control", "", "frame_rate"));
    window.rate_hz =
        given_hz > 0 ? given_hz : window.rate_hz; /* as the loop's own frequencies go */
    for (size_t i = 0; enough && i < COUNT_OF(all); i++)
        json_array_append_new(list, describe_series(&window, all[i], projection->modes, mode));
    free(window.rows);
    return json_pack("{ss ss so si sf so}", "basis", projection->basis, "unit", projection->unit,
                     "note", json_from_text(projection->note), "mode", mode, "step_hz",
                     enough ? window.rate_hz / window.frames : 0, "series", list);
}
