/* Finds a Shack-Hartmann's spots. Neither their size nor their pitch is known, so lattices are
 * grown from many seeds among the peaks of every size, and the best one is kept. */
#include "base/common.h"
#include "tools/spots/survey.h"
#include "tools/spots/verdict.h"

#include <math.h>
#include <stdlib.h>

#define NEIGHBOURS 6    /* of a seed, whose pairs are tried as a basis */
#define PEER_RATIO 0.4  /* of the strengths of a seed and such a neighbour */
#define GROWN_RATIO 0.3 /* of a member's strength to the seed's, in a trial */
#define SEEN_RATIO 0.15 /* of a spot's strength to a bright one's, in the end */
#define MAX_PITCH_RATIO 2.3
#define ENOUGH_SEEDS 3  /* that grew into a lattice, in one band */
#define SMALLEST_SIDE 8 /* px of a binned frame */
#define DISTORTED 0.12  /* of the pitch */

/* One way of cleaning the frame, and the sizes of spot for which it is tried. */
struct cleaning {
    const struct image *image;
    double smallest_px, largest_px;
    double preference; /* each cleaning costs the spots some strength */
};

struct search {
    double noise; /* of the frame's pixels */
    double merit; /* of the best lattice so far, which grows from this seed among these peaks */
    struct seed seed;
    struct peaks peaks;
};

/* The steps to the nearest peaks of about its own strength, shortest first. */
static int find_neighbours(const struct peaks *peaks, const struct peak *peak,
                           point steps[NEIGHBOURS + 1])
{
    int count = 0, end = peaks_above(peaks, PEER_RATIO * peak->strength);
    for (int k = peaks_above(peaks, peak->strength / PEER_RATIO); k < end; k++) {
        point step = peaks->all[k].at - peak->at;
        if (step == 0)
            continue;
        int at = count;
        for (; at > 0 && point_dot(step, step) < point_dot(steps[at - 1], steps[at - 1]); at--)
            steps[at] = steps[at - 1];
        steps[at] = step;
        count += count < NEIGHBOURS;
    }
    return count;
}

/* `a` is the shorter. */
static bool may_be_basis(point a, point b)
{
    return cabs(a) >= SPOTS_MIN_PITCH && cabs(b) <= MAX_PITCH_RATIO * cabs(a) &&
           fabs(point_dot(a, b)) <= 0.65 * point_dot(a, a);
}

/* Returns the best merit of the lattices through this peak. */
static double try_peak(struct lattice *lattice, const struct image *image, struct peak *peak,
                       struct seed *best)
{
    point steps[NEIGHBOURS + 1];
    int count = find_neighbours(lattice->peaks, peak, steps);
    double most = 0, weakest = GROWN_RATIO * peak->strength;
    for (int second = 1; second < count; second++)
        for (int first = 0; first < second; first++) {
            struct seed seed = {peak, steps[first], steps[second]};
            if (!may_be_basis(seed.a, seed.b))
                continue;
            lattice_grow(lattice, seed, weakest);
            double merit = verdict_merit(lattice, image, weakest);
            if (merit > most) {
                most = merit;
                *best = seed;
            }
        }
    return most;
}

/* Seeds come from every rank of strength, since the strongest peaks may all be defects. */
static double try_peaks(struct lattice *lattice, const struct image *image, struct seed *best)
{
    const struct peaks *peaks = lattice->peaks;
    double most = 0;
    for (int k = 0, grown = 0; k < peaks->count && grown < ENOUGH_SEEDS; k += 1 + k / 8) {
        struct seed seed = {0};
        double merit = try_peak(lattice, image, &peaks->all[k], &seed);
        grown += merit > 0;
        if (merit > most) {
            most = merit;
            *best = seed;
        }
    }
    for (int k = 0; k < lattice->count; k++)
        lattice->members[k]->taken = false;
    return most;
}

static bool try_band(struct search *search, const struct image *image, int binning, double sigma,
                     double preference)
{
    struct peaks peaks;
    struct lattice lattice = {0};
    struct seed seed = {0};
    bool done = peaks_find(&peaks, image, binning, sigma, search->noise) &&
                lattice_create(&lattice, &peaks);
    double merit = done ? preference * try_peaks(&lattice, image, &seed) : 0;
    lattice_free(&lattice);
    if (merit > search->merit) {
        peaks_free(&search->peaks);
        *search = (struct search){search->noise, merit, seed, peaks};
    } else {
        peaks_free(&peaks);
    }
    return done;
}

static bool try_sizes(struct search *search, struct cleaning cleaning)
{
    struct image binned = {0};
    const struct image *image = cleaning.image;
    bool done = true;
    int binning = 1;
    for (int step = 0; done && LESSER(image->width, image->height) >= SMALLEST_SIDE; step++) {
        double size = cleaning.smallest_px * pow(M_SQRT2, step);
        if (size > cleaning.largest_px)
            break;
        if (size / binning > 2.4) {
            struct image half;
            done = image_halve(&half, image);
            free(binned.values);
            binned = half;
            image = &binned;
            binning *= 2;
        }
        done = done && try_band(search, image, binning, size / binning, cleaning.preference);
    }
    free(binned.values);
    return done;
}

/* A spot can be as sharp as a hot pixel, so the frame is also tried as it is. */
static bool try_cleanings(struct search *search, const struct image *frame,
                          const struct image *despiked)
{
    struct image median;
    bool done = image_median(&median, frame) &&
                try_sizes(search, (struct cleaning){&median, M_SQRT2, INFINITY, 1.2}) &&
                try_sizes(search, (struct cleaning){despiked, M_SQRT1_2, 3, 1}) &&
                try_sizes(search, (struct cleaning){frame, M_SQRT1_2, 0.8, 0.75});
    free(median.values);
    return done;
}

static void grow_in_full(struct lattice *lattice, struct seed seed)
{
    lattice_grow(lattice, seed, GROWN_RATIO * seed.peak->strength);
    double bright = lattice_strength(lattice, 0.9), typical = lattice_strength(lattice, 0.5);
    double weakest = fmax(SEEN_RATIO * bright, fmin(4.5 * lattice->peaks->noise, 0.5 * typical));
    lattice_grow(lattice, seed, fmax(weakest, GROWN_RATIO * seed.peak->strength));
    lattice_complete(lattice, weakest, fmax(weakest, 0.4 * typical));
    lattice_settle(lattice);
}

/* The sum over a square, less the median of its rim. */
static double light_around(const struct image *image, point at, int reach)
{
    int x = lround(creal(at)), y = lround(cimag(at));
    int left = GREATER(x - reach, 0), right = LESSER(x + reach, image->width - 1);
    int top = GREATER(y - reach, 0), bottom = LESSER(y + reach, image->height - 1);
    float rim[4 * MAX_FRAME_SIDE];
    size_t count = 0;
    double sum = 0;
    for (y = top; y <= bottom; y++)
        for (x = left; x <= right; x++) {
            sum += image_at(image, x, y);
            if (x == left || x == right || y == top || y == bottom)
                rim[count++] = image_at(image, x, y);
        }
    return sum - values_quantile(rim, count, 0.5) * (right - left + 1) * (bottom - top + 1);
}

static int compare_spots(const void *a, const void *b)
{
    const struct spot *first = a, *second = b;
    return first->j != second->j ? first->j - second->j : first->i - second->i;
}

static bool list_spots(struct survey *survey, const struct lattice *lattice,
                       const struct image *image)
{
    if (!(survey->spots = calloc(lattice->count + 1, sizeof *survey->spots)))
        return false;
    double pitch = basis_pitch(&lattice->basis), squares = 0;
    int reach = fmax(2, fmin(0.5 * pitch + 0.1, 4 * lattice->peaks->size_px + 1));
    for (int k = 0; k < lattice->count; k++) {
        const struct peak *member = lattice->members[k];
        point site = basis_site(&lattice->basis, member->i, member->j);
        point distortion = lattice_distortion(lattice, member);
        survey->spots[k] = (struct spot){member->at,
                                         site + distortion,
                                         member->i,
                                         member->j,
                                         light_around(image, member->at, reach),
                                         false};
        squares += point_dot(member->at - site, member->at - site);
        lattice->scratch[k] = cabs(distortion);
    }
    survey->spot_count = lattice->count;
    survey->basis = lattice->basis;
    survey->scatter_px = sqrt(squares / lattice->count);
    survey->distorted = values_quantile(lattice->scratch, lattice->count, 0.95) > DISTORTED * pitch;
    survey->signal_to_noise = lattice_strength(lattice, 0.5) / lattice->peaks->noise;
    qsort(survey->spots, survey->spot_count, sizeof *survey->spots, compare_spots);
    return true;
}

static bool conclude(struct survey *survey, const struct search *search, const struct image *image)
{
    struct lattice lattice;
    bool done = lattice_create(&lattice, &search->peaks);
    if (done)
        grow_in_full(&lattice, search->seed);
    done = done && list_spots(survey, &lattice, image);
    lattice_free(&lattice);
    return done;
}

bool spots_find(struct survey *survey, const struct image *frame, struct error *error)
{
    struct search search = {.noise = image_noise(frame)};
    struct image despiked;
    bool done = image_despike(&despiked, frame) && try_cleanings(&search, frame, &despiked);
    if (done && search.merit > 0)
        done = conclude(survey, &search, search.peaks.size_px < 0.8 ? frame : &despiked);
    peaks_free(&search.peaks);
    free(despiked.values);
    if (!done)
        return error_no_memory(error);
    return survey->spot_count > 0 ||
           error_runtime(error, "no spots: nothing in the frame forms a lattice of at least 2 x 2 "
                                "of them; check the light, the focus and the exposure");
}
