#include "ao/control/lines.h"

#include "ao/linalg/vector.h"
#include "base/core/common.h"
#include "base/core/quantile.h"

#include <math.h>
#include <string.h>

/* In bins. */
#define LOWEST 7 /* below, the air is stronger, and the loop does well without a notch */
#define LOBE 2   /* to either side of a steady line */
#define FLANK 9  /* beyond that, on each side, which show the floor */
#define NEAR 4   /* a line moves less from one look to the next; two lines are further apart */

#define SLOW_FRAMES 64
#define FEW_GAPS 2
#define LEAST_LEFT 0.3  /* of the residual, for a system of few modes */
#define UNREJECTED 0.06 /* the frequency from which on a plain loop leaves all of a line */

/* A peak's height over the floor, and its strength. Noise passes 20 once in a million bins. Frozen
 * flow makes true lines, by aliasing, but they come and go, and hold a few hundredths of even the
 * best residual. */
struct threshold {
    double height, strength;
};

static const struct threshold at_once = {20, 0.25}, if_lasting = {20, 0.05}, to_keep = {6, 0.025},
                              to_hold = {6, 0.002};

/* Structures shake the low orders, and frozen flow makes strong lines in the high ones. Whatever
 * the basis, the low orders are those that move most, and slowly, for what the sensor's noise
 * gives. */
static double slow_motion(const struct series *series, int mode)
{
    const double *open = series_of_mode(series, mode).open;
    int blocks = series->frames / SLOW_FRAMES;
    double sum = 0, squares = 0, noise = series->model->noises.values[mode];
    for (int block = 0; block < blocks; block++) {
        double total = 0;
        for (int i = 0; i < SLOW_FRAMES; i++)
            total += open[block * SLOW_FRAMES + i];
        sum += total;
        squares += total * total;
    }
    return noise > 0 ? (squares - sum * sum / blocks) / noise : 0;
}

static void choose_modes(struct lines *lines, const struct series *series)
{
    double motions[LINES_MODES + 1];
    int modes[LINES_MODES + 1], count = 0;
    for (int mode = 0; mode < series->open.rows; mode++) {
        double motion = slow_motion(series, mode);
        int place = count;
        for (; place > 0 && motions[place - 1] < motion; place--) {
            motions[place] = motions[place - 1];
            modes[place] = modes[place - 1];
        }
        motions[place] = motion;
        modes[place] = mode;
        count = LESSER(count + 1, LINES_MODES);
    }
    lines->mode_count = count;
    memcpy(lines->modes, modes, count * sizeof *modes);
}

static double residual_of_mode(const struct series *series, int mode)
{
    struct mode_series one = series_of_mode(series, mode);
    double sum = 0;
    for (int i = one.frames - LINES_FRAMES; i < one.frames; i++)
        sum += pow(one.open[i] + one.applied[i], 2);
    return series->model->weights.values[mode] * sum / LINES_FRAMES;
}

struct top_two {
    double first, second;
};

static void rank(struct top_two *top, double value)
{
    top->second = fmax(top->second, fmin(top->first, value));
    top->first = fmax(top->first, value);
}

/* Without the two worst of the watched modes, so that one line does not hide another. */
static double residual_power(const struct lines *lines, const struct series *series)
{
    struct top_two worst = {0};
    double sum = 0;
    for (int mode = 0; mode < series->open.rows; mode++)
        sum += residual_of_mode(series, mode);
    for (int i = 0; i < lines->mode_count; i++)
        rank(&worst, residual_of_mode(series, lines->modes[i]));
    return fmax(sum - worst.first - worst.second, LEAST_LEFT * sum);
}

int lines_count_spectra(const struct series *series)
{
    int gaps = 0, frames = series->frames;
    for (int i = 1; i < series->frames; i++)
        if (series->uses[i] == FRAME_FIRST) {
            gaps++;
            frames = series->frames - i + LINES_FRAMES / 8; /* where the window is all but 0 */
        }
    frames = gaps > FEW_GAPS ? series->frames : LESSER(frames, series->frames);
    return LESSER(GREATER(2 * frames / LINES_FRAMES - 1, 0), LINES_AGES);
}

/* Hann's window and Goertzel's recurrence, for all bins at once. */
VECTORISED static void measure_spectrum(double *restrict spectrum, const struct mode_series *mode,
                                        int first, double scale)
{
    double turns[LINES_BINS], last[LINES_BINS] = {0}, before[LINES_BINS] = {0};
    for (int bin = 0; bin < LINES_BINS; bin++)
        turns[bin] = 2 * cos(2 * M_PI * bin / LINES_FRAMES);
    for (int frame = first + 1; frame < first + LINES_FRAMES; frame++) {
        double window = pow(sin(M_PI * (frame - first) / LINES_FRAMES), 2);
        double change =
            mode->uses[frame] == FRAME_FIRST ? 0 : mode->open[frame] - mode->open[frame - 1];
        for (int bin = 0; bin < LINES_BINS; bin++) {
            double next = window * change + turns[bin] * last[bin] - before[bin];
            before[bin] = last[bin];
            last[bin] = next;
        }
    }
    scale *= 16.0 / 3 / LINES_FRAMES / LINES_FRAMES;
    for (int bin = 0; bin < LINES_BINS; bin++)
        spectrum[bin] = scale * (last[bin] * (last[bin] - turns[bin] * before[bin]) +
                                 before[bin] * before[bin]);
}

static double flank_median(const double *spectrum, int first)
{
    double values[FLANK];
    int count = 0;
    for (int bin = GREATER(first, 1); bin < LESSER(first + FLANK, LINES_BINS); bin++)
        values[count++] = spectrum[bin];
    return count ? quantile(values, count, 0.5) : 0;
}

/* The higher flank, so that the knee of the air's spectrum is no peak. */
static double floor_at(const double *spectrum, int bin)
{
    return fmax(flank_median(spectrum, bin - LOBE - FLANK), flank_median(spectrum, bin + LOBE + 1));
}

/* What a plain loop would leave of a peak, unless it is too low. The law in force is no measure,
 * since a predictor may be spending itself on the line. */
static double strength_at(const double *spectrum, int bin, double height)
{
    double floor = floor_at(spectrum, bin), sum = 0, frequency = (double)bin / LINES_FRAMES;
    if (!(spectrum[bin] > height * floor))
        return 0;
    for (int i = bin - LOBE; i <= bin + LOBE; i++)
        sum += spectrum[i] - floor;
    return sum * pow(fmin(frequency / UNREJECTED, 1) / (2 * sin(M_PI * frequency)), 2);
}

/* A tilt lies in two modes, but what the air makes is spread over many. */
static double two_strongest(const struct lines *lines, int age, int bin, double height)
{
    struct top_two top = {0};
    for (int i = 0; i < lines->mode_count; i++)
        rank(&top, strength_at(lines->spectra[age][i], bin, height));
    return top.first + top.second;
}

static bool passes(const struct lines *lines, int age, int bin, struct threshold least)
{
    return two_strongest(lines, age, bin, least.height) > least.strength;
}

static bool has_lasted(const struct lines *lines, int bin)
{
    for (int near = bin - LOBE; lines->ages == LINES_AGES && near <= bin + LOBE; near++)
        if (passes(lines, LINES_AGES - 1, near, if_lasting))
            return true;
    return false;
}

static bool is_line(const struct lines *lines, int bin, bool known)
{
    if (known)
        return passes(lines, 0, bin, to_keep);
    return passes(lines, 0, bin, if_lasting) &&
           (passes(lines, 0, bin, at_once) || has_lasted(lines, bin));
}

static double power_at(const struct lines *lines, const struct line *line, int age, int bin)
{
    double sum = 0;
    for (int i = 0; bin > 0 && bin < LINES_BINS && i < lines->mode_count; i++)
        sum += line->holds[i] ? lines->spectra[age][i][bin] : 0;
    return sum;
}

static int highest_near(const struct lines *lines, const struct line *line, int age, int centre)
{
    int best = centre;
    for (int bin = centre - NEAR + 1; bin < centre + NEAR; bin++)
        if (power_at(lines, line, age, bin) > power_at(lines, line, age, best))
            best = bin;
    return best;
}

static double centroid(const struct lines *lines, const struct line *line, int age, int centre)
{
    double sum = 0, moment = 0;
    for (int bin = centre - LOBE; bin <= centre + LOBE; bin++) {
        sum += power_at(lines, line, age, bin);
        moment += power_at(lines, line, age, bin) * bin;
    }
    return (sum > 0 ? moment / sum : centre) / LINES_FRAMES;
}

/* A drift counts only as far as two steps agree on it, which a wandering phase seldom does. */
static void measure_frequency(struct line *line, const struct lines *lines, int bin)
{
    double past[LINES_AGES] = {0};
    for (int age = 0; age < lines->ages; age++) {
        bin = highest_near(lines, line, age, bin);
        past[age] = centroid(lines, line, age, bin);
    }
    double newer = past[0] - past[1], older = past[1] - past[2];
    line->frequency = past[0];
    if (lines->ages == LINES_AGES && fabs(newer - older) < fmin(fabs(newer), fabs(older)))
        line->drift = copysign(fmin(fabs(newer), fabs(older)), newer) * 2 / LINES_FRAMES;
}

static bool is_near(double frequency, int bin)
{
    return frequency > 0 && fabs(frequency * LINES_FRAMES - bin) < NEAR;
}

static int find_known(const double *known, int bin)
{
    int nearest = -1;
    for (int i = 0; i < LAW_MAX_VIBRATIONS; i++)
        if (is_near(known[i], bin) &&
            (nearest < 0 ||
             fabs(known[i] * LINES_FRAMES - bin) < fabs(known[nearest] * LINES_FRAMES - bin)))
            nearest = i;
    return nearest;
}

/* Takes the strongest of what is left, and clears its surroundings. False if nothing is. */
static bool take_line(struct lines *lines, double *strengths, const double *known)
{
    int bin = vector_largest(strengths, LINES_BINS);
    if (!strengths[bin])
        return false;
    struct line line = {.strength = strengths[bin], .known = find_known(known, bin)};
    for (int i = 0; i < lines->mode_count; i++)
        line.holds[i] = strength_at(lines->spectra[0][i], bin, to_hold.height) > to_hold.strength;
    measure_frequency(&line, lines, bin);
    for (int other = 0; other < LINES_BINS; other++)
        if (other == bin || is_near(line.frequency, other))
            strengths[other] = 0;
    for (int i = 0; i < lines->count; i++) {
        if (is_near(lines->found[i].frequency, (int)lround(line.frequency * LINES_FRAMES)))
            return true; /* it was that one's skirt */
        if (lines->found[i].known == line.known)
            line.known = -1;
    }
    lines->found[lines->count++] = line;
    return true;
}

void lines_mean_spectrum(double *spectrum, const struct lines *lines, int line, int watched)
{
    memset(spectrum, 0, LINES_BINS * sizeof *spectrum);
    for (int age = 0; age < lines->ages; age++) {
        const double *old = lines->spectra[age][watched];
        double moved = lines->found[line].drift * age * LINES_FRAMES / 2 * LINES_FRAMES;
        int whole = (int)floor(moved);
        for (int bin = GREATER(whole + 1, 0); bin < LESSER(LINES_BINS + whole, LINES_BINS); bin++)
            spectrum[bin] +=
                (old[bin - whole] + (moved - whole) * (old[bin - whole - 1] - old[bin - whole])) /
                lines->ages;
    }
}

void lines_find(struct lines *lines, const struct series *series,
                const double known[LAW_MAX_VIBRATIONS])
{
    choose_modes(lines, series);
    lines->count = 0;
    lines->ages = lines_count_spectra(series);
    double residual = residual_power(lines, series), strengths[LINES_BINS] = {0};
    for (int age = 0; age < lines->ages; age++)
        for (int i = 0; i < lines->mode_count; i++) {
            struct mode_series mode = series_of_mode(series, lines->modes[i]);
            double weight = series->model->weights.values[lines->modes[i]];
            measure_spectrum(lines->spectra[age][i], &mode,
                             mode.frames - (2 + age) * LINES_FRAMES / 2,
                             residual > 0 ? weight / residual : 0);
        }
    for (int bin = LOWEST; bin < LINES_BINS - LOWEST; bin++)
        if (is_line(lines, bin, find_known(known, bin) >= 0))
            strengths[bin] = two_strongest(lines, 0, bin, to_keep.height);
    while (lines->count < LAW_MAX_VIBRATIONS && take_line(lines, strengths, known))
        continue;
}
