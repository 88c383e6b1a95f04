#include "ao/control/vibrations.h"

#include "ao/control/lines.h"
#include "ao/linalg/floats.h"
#include "ao/linalg/vector.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WIDTHS 7 /* in equal ratios */
#define NARROWEST 0.002
#define WIDTH_RATIO 1.5
#define MOST_WIDTH 0.3  /* of the frequency */
#define MUST_SAVE 0.002 /* of the residual, for each step in width */
#define STILL 1e-4      /* a frequency that moves less stays as it is */

/* Less than the tuner's, which has used up the rest, and will restore it around the notch. */
#define MARGIN_DB 2

struct job {
    const struct tuning_request *request;
    const struct series *series;
    struct law_spec law; /* with the new table */
    float *table;
    struct lines lines;
    int rows[LAW_MAX_VIBRATIONS]; /* of each line */
};

static float *row_of(const struct job *job, int line)
{
    return job->table + (size_t)job->rows[line] * (1 + job->law.vibrations.modes);
}

static double known_frequency(struct law_vibrations table, int row)
{
    return row < table.rows ? table.values[(size_t)row * (1 + table.modes)] : 0;
}

/* A line keeps its row, and so its resonators' state. A new one rather takes a row that was vacant,
 * since the last line may still ring in another. */
static void place_lines(struct job *job, const double *known)
{
    bool taken[LAW_MAX_VIBRATIONS] = {0};
    const struct lines *lines = &job->lines;
    for (int i = 0; i < lines->count; i++)
        if ((job->rows[i] = lines->found[i].known) >= 0)
            taken[job->rows[i]] = true;
    for (int i = 0; i < lines->count; i++)
        for (int turn = 0; job->rows[i] < 0; turn++) {
            int row = turn % LAW_MAX_VIBRATIONS;
            if (!taken[row] && (!known[row] || turn > row))
                taken[job->rows[i] = row] = true;
        }
}

/* Where it will be in the middle of the plan's life; but no drift is trusted for long. */
static void set_frequency(const struct job *job, int line, const double *known, int lifetime)
{
    const struct line *found = &job->lines.found[line];
    double ahead = (LINES_FRAMES + LESSER(lifetime, LINES_FRAMES)) / 2.0;
    double frequency = found->frequency + found->drift * ahead, before = known[job->rows[line]];
    *row_of(job, line) = (float)(fabs(frequency - before) < STILL ? before : frequency);
}

static double widest(const struct job *job, int line)
{
    double frequency = *row_of(job, line), most = MOST_WIDTH * fmin(frequency, 0.5 - frequency);
    for (int other = 0; other < job->lines.count; other++)
        if (other != line)
            most = fmin(most, fabs(*row_of(job, other) - frequency) / 2);
    return most;
}

/* The line will have moved on, and the spectrum is taken to move with it. */
static double forecast(const struct job *job, const struct trials *trials, int line, int watched)
{
    double spectrum[LINES_BINS], power = 0;
    double shift = *row_of(job, line) - job->lines.found[line].frequency;
    lines_mean_spectrum(spectrum, &job->lines, line, watched);
    for (int bin = 1; bin < LINES_BINS; bin++) {
        double frequency = (double)bin / LINES_FRAMES;
        double complex left = trials_rejection(trials, 0, frequency + shift);
        power += spectrum[bin] * pow(cabs(left) / (2 * sin(M_PI * frequency)), 2);
    }
    return power;
}

/* The power is infinite without the margin. */
static bool try_table(const struct job *job, int line, int watched, double *power,
                      struct error *error)
{
    int mode = job->lines.modes[watched];
    struct mode_loop loop = tuning_loop_of(job->request, &job->law, job->series, mode);
    struct mode_setting setting = tuning_setting_of(job->request, mode);
    struct trials one;
    loop.margin = pow(10, MARGIN_DB / 20.0);
    bool made = trials_create_one(&one, &loop, setting, error);
    *power = made && setting.gain > 0 && trials_have_margin(&one, 0)
                 ? forecast(job, &one, line, watched)
                 : INFINITY;
    trials_free(&one);
    return made;
}

/* The spectrum's own blur makes it choose wide enough for an error in the frequency. */
static bool choose_width(const struct job *job, int line, int watched, int widths,
                         struct error *error)
{
    int mode = job->lines.modes[watched];
    float *width = row_of(job, line) + 1 + mode, best = *width;
    double least = INFINITY, power;
    for (int i = 0; i < widths; i++) {
        *width = (float)(NARROWEST * pow(WIDTH_RATIO, i));
        if (*width > widest(job, line) ||
            !law_vibration_notch(&job->law, job->rows[line], mode).width_hz)
            break;
        if (!try_table(job, line, watched, &power, error))
            return false;
        if (power < least - MUST_SAVE) {
            least = power;
            best = *width;
        }
    }
    *width = best;
    return true;
}

/* Each gets its narrowest notch first, so that the strongest does not take all the margin. */
static bool choose_widths(const struct job *job, struct error *error)
{
    const struct lines *lines = &job->lines;
    for (int pass = 0; pass < 2; pass++)
        for (int line = 0; line < lines->count; line++)
            for (int i = 0; i < lines->mode_count; i++)
                if (lines->found[line].holds[i] &&
                    !choose_width(job, line, i, pass ? WIDTHS : 1, error))
                    return false;
    return true;
}

static bool is_users(const struct law_spec *law, double frequency)
{
    for (const struct law_notch *notch = law->notches; notch < law->notches + law->notch_count;
         notch++)
        if (fabs(notch->frequency_hz - frequency * law_rate(law)) <
            (notch->width_hz + NARROWEST * law_rate(law)) / 2)
            return true;
    return false;
}

static void list_frequency(struct vibration_plan *plan, double frequency)
{
    int place = plan->count++;
    for (; place > 0 && plan->frequencies[place - 1] > frequency; place--)
        plan->frequencies[place] = plan->frequencies[place - 1];
    plan->frequencies[place] = frequency;
}

/* Returns how many rows are needed. */
static int sum_up(struct vibration_plan *plan, const struct job *job)
{
    int rows = 0;
    for (int line = 0; line < job->lines.count; line++) {
        float *row = row_of(job, line);
        bool notched = vector_float_norm(row + 1, job->law.vibrations.modes) > 0;
        if (notched || is_users(&job->law, *row))
            list_frequency(plan, *row);
        else
            plan->unsafe++;
        if (notched)
            rows = GREATER(rows, job->rows[line] + 1);
        else
            *row = 0;
    }
    return rows;
}

static bool make_plan(struct vibration_plan *plan, struct job *job, int lifetime,
                      struct error *error)
{
    struct law_vibrations old = job->request->law.vibrations;
    double known[LAW_MAX_VIBRATIONS];
    for (int row = 0; row < LAW_MAX_VIBRATIONS; row++)
        known[row] = known_frequency(old, row);
    lines_find(&job->lines, job->series, known);
    place_lines(job, known);
    for (int line = 0; line < job->lines.count; line++)
        set_frequency(job, line, known, lifetime);
    if (!choose_widths(job, error))
        return false;
    int rows = sum_up(plan, job);
    plan->table.shape[0] = rows;
    plan->differs =
        rows != old.rows ||
        (rows && memcmp(job->table, old.values, array_count(&plan->table) * sizeof(float)) != 0);
    if (!rows)
        array_free(&plan->table);
    return true;
}

bool vibrations_plan(struct vibration_plan *plan, const struct tuning_request *request,
                     const struct series *series, int lifetime, struct error *error)
{
    struct job *job = calloc(1, sizeof *job);
    bool done = (job || error_no_memory(error)) &&
                floats_zeros(&plan->table, LAW_MAX_VIBRATIONS, 1 + series->open.rows, error);
    if (done) {
        job->request = request;
        job->series = series;
        job->table = plan->table.values;
        job->law = request->law;
        job->law.vibrations = law_vibrations_of(&plan->table);
        done = make_plan(plan, job, lifetime, error);
    }
    free(job);
    return done;
}
