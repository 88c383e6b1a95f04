#include "tools/monitor/spectra.h"

#include "ao/estimate/spectrum.h"
#include "ao/linalg/matrix.h"
#include "ao/linalg/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FEWEST_FRAMES 16

/* The latest frames of one state, by their place in time: one that was lost leaves its row empty.
 */
struct window {
    struct spectrum_frames frames;
    size_t row_length;
    float *rows; /* (SPECTRUM_MOST_FRAMES, slopes + actuators), the newest first */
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
        if (back >= SPECTRUM_MOST_FRAMES || back < (uint64_t)span || record->state != newest.state)
            break;
        memcpy(window->rows + back * window->row_length, record->values,
               window->row_length * sizeof(float));
        window->frames.present[back] = true;
        window->frames.present_count++;
        span = (int)back + 1;
        window->frames.rate_hz =
            (double)back * NS_PER_S / (double)(newest.pixel_ns - record->pixel_ns);
    }
    return span;
}

static bool read_window(struct window *window, const struct ring *ring)
{
    struct ring_geometry size = ring_geometry(ring);
    window->row_length = size.slopes + size.actuators;
    window->rows = calloc(SPECTRUM_MOST_FRAMES * window->row_length, sizeof(float));
    struct telemetry_record *record = malloc(telemetry_record_bytes(size.slopes, size.actuators));
    window->frames.count = window->rows && record ? read_rows(window, ring, record) : 0;
    free(record);
    return window->frames.present_count >= FEWEST_FRAMES && isfinite(window->frames.rate_hz);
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
    int frames = window->frames.count;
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
        double whole = vector_float_norm(row, frames) / sqrt(window->frames.present_count);
        double varying = spectrum_remove_mean(&window->frames, row);
        json_array_append_new(rms, json_from_number(series.about_mean ? varying : whole));
    }
    double power[SPECTRUM_MOST_FRAMES / 2];
    int bins = spectrum_power_density(power, &window->frames, amounts + (size_t)chosen * frames);
    free(amounts);
    return json_pack("{sssoso}", "name", series.name, "rms", rms, "power",
                     bins < 0 ? NULL : json_from_numbers(power, bins));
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
    if (given_hz > 0)
        window.frames.rate_hz = given_hz; /* as the loop's own frequencies go */
    for (size_t i = 0; enough && i < COUNT_OF(all); i++)
        json_array_append_new(list, describe_series(&window, all[i], projection->modes, mode));
    free(window.rows);
    return json_pack("{ss ss so si sf so}", "basis", projection->basis, "unit", projection->unit,
                     "note", json_from_text(projection->note), "mode", mode, "step_hz",
                     enough ? window.frames.rate_hz / window.frames.count : 0, "series", list);
}
