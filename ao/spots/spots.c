/* Finds a Shack-Hartmann's spots. Neither their size nor their pitch is known, so lattices are
 * grown from many seeds among the peaks of every size, and the best one is kept. */
#include "ao/spots/defects.h"
#include "ao/spots/extended.h"
#include "ao/spots/lattice_check.h"
#include "ao/spots/lattice_score.h"
#include "ao/spots/rings.h"
#include "ao/spots/spot_map.h"
#include "ao/spots/star.h"
#include "ao/spots/strays.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define NEIGHBOURS 6    /* of a seed, whose pairs are tried as a basis */
#define PEER_RATIO 0.4  /* of the strengths of a seed and such a neighbour */
#define GROWN_RATIO 0.3 /* of a member's strength to the seed's, in a trial */
#define SEEN_RATIO 0.15 /* of a spot's strength to a bright one's, in the end */
#define NOISE_PEAKS 4.5 /* standard deviations that noise seldom reaches */
#define MAX_PITCH_RATIO 2.3
#define FEWEST_SPOTS 4
#define ENOUGH_SEEDS 6  /* that grew into a lattice, in one band */
#define SMALLEST_SIDE 8 /* px of a binned frame */
#define WELL_LIT 0.75   /* quantile */
#define DISTORTED 0.12  /* of the pitch */

/* One way of cleaning the frame, and the sizes of spot for which it is tried. */
struct cleaning {
    const struct image *image;
    double smallest_px, largest_px;
    double preference; /* each cleaning costs the spots some strength */
};

struct views {
    const struct image *frame;
    struct image median, despiked;
    struct image smooth, filled; /* before and after its hollows are filled */
};

struct search {
    const struct image *frame;
    double noise; /* of its pixels */

    /* The best lattice so far grows from this seed, among these peaks of this cleaned frame. */
    struct lattice_score score;
    struct seed seed;
    struct peaks peaks;
    const struct image *cleaned;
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

static void grow_in_full(struct lattice *lattice, struct seed seed)
{
    lattice_grow(lattice, seed, GROWN_RATIO * seed.peak->strength);
    double bright = lattice_strength(lattice, 0.9), typical = lattice_strength(lattice, 0.5);
    double noise = NOISE_PEAKS * lattice->peaks->noise;
    double weakest = fmax(SEEN_RATIO * bright, fmin(noise, 0.7 * typical));
    lattice_grow(lattice, seed, fmax(weakest, GROWN_RATIO * seed.peak->strength));
    lattice_complete(lattice, weakest, fmax(fmax(weakest, noise), 0.4 * typical));
    lattice_settle(lattice);
}

/* Returns the score of the first lattice through this peak that is accepted, if any. It is grown in
 * full for that, or one that happens to bridge a spider would beat a better one. */
static struct lattice_score try_peak(struct lattice *lattice, const struct image *frame,
                                     struct peak *peak, struct seed *seed)
{
    point steps[NEIGHBOURS + 1];
    int count = find_neighbours(lattice->peaks, peak, steps);
    double weakest = GROWN_RATIO * peak->strength;
    for (int second = 1; second < count; second++)
        for (int first = 0; first < second; first++) {
            *seed = (struct seed){peak, steps[first], steps[second]};
            if (!may_be_basis(seed->a, seed->b))
                continue;
            lattice_grow(lattice, *seed, weakest);
            if (!lattice_check(lattice, frame, weakest))
                continue;
            double lower_quartile = lattice_strength(lattice, 0.25);
            grow_in_full(lattice, *seed);
            /* A far brighter member can leave the rest unseen. */
            if (lattice->count >= FEWEST_SPOTS)
                return lattice_score(lattice, frame, lower_quartile);
        }
    return (struct lattice_score){0};
}

/* Seeds come from every rank of strength, since the strongest peaks may all be defects. */
static struct lattice_score try_peaks(struct lattice *lattice, const struct image *frame,
                                      struct seed *best)
{
    const struct peaks *peaks = lattice->peaks;
    struct lattice_score most = {0};
    for (int k = 0, grown = 0; k < peaks->count && grown < ENOUGH_SEEDS; k += 1 + k / 8) {
        struct seed seed = {0};
        struct lattice_score score = try_peak(lattice, frame, &peaks->all[k], &seed);
        grown += score.peaks > 0;
        if (lattice_score_beats(score, most)) {
            most = score;
            *best = seed;
        }
        if (score.peaks > 0 &&
            lattice->count > 0.95 * peaks_above(peaks, lattice_strength(lattice, 0)))
            break; /* little is left for another lattice */
    }
    for (int k = 0; k < lattice->count; k++)
        lattice->members[k]->taken = false;
    return most;
}

static bool try_band(struct search *search, const struct image *image, int binning, double sigma,
                     const struct cleaning *cleaning)
{
    struct peaks peaks;
    struct lattice lattice = {0};
    struct seed seed = {0};
    bool done = peaks_find(&peaks, image, binning, sigma, search->noise) &&
                lattice_create(&lattice, &peaks);
    struct lattice_score score =
        done ? try_peaks(&lattice, search->frame, &seed) : (struct lattice_score){0};
    score.peaks *= cleaning->preference;
    lattice_free(&lattice);
    if (lattice_score_beats(score, search->score)) {
        peaks_free(&search->peaks);
        *search =
            (struct search){search->frame, search->noise, score, seed, peaks, cleaning->image};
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
        done = done && try_band(search, image, binning, size / binning, &cleaning);
    }
    free(binned.values);
    return done;
}

static bool make_views(struct views *views, const struct image *frame)
{
    views->frame = frame;
    if (!defects_median(&views->median, frame) || !defects_despike(&views->despiked, frame))
        return false;
    defects_level_lines(&views->despiked);
    return image_blur(&views->smooth, &views->despiked, M_SQRT1_2) &&
           rings_fill(&views->filled, &views->smooth);
}

static void free_views(struct views *views)
{
    free(views->median.values);
    free(views->despiked.values);
    free(views->smooth.values);
    free(views->filled.values);
}

static bool try_median(struct search *search, const struct views *views)
{
    return try_sizes(search, (struct cleaning){&views->median, M_SQRT2, INFINITY, 1.2});
}

/* Each cleaning harms some spots: they can be as sharp as hot pixels, or fill their columns. */
static bool try_cleanings(struct search *search, const struct views *views)
{
    return try_median(search, views) &&
           try_sizes(search, (struct cleaning){&views->despiked, M_SQRT1_2, 3, 1}) &&
           try_sizes(search, (struct cleaning){search->frame, M_SQRT1_2, 0.8, 0.75});
}

/* A lenslet that is partly lit loses more of its peak than of its sum, so the peak can only vouch
 * for it: which helps where noise or a step in the background has spoilt the sum. */
static void measure_light(struct spot *spots, const struct lattice *lattice,
                          const struct image *image)
{
    double pitch = basis_pitch(&lattice->basis), well_peaked = lattice_strength(lattice, WELL_LIT);
    int reach = fmax(2, fmin(0.5 * pitch + 0.1, 4 * lattice->peaks->size_px + 1));
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = spots[k].light = image_light(image, spots[k].at, reach);
    double well_lit = values_quantile(lattice->scratch, lattice->count, WELL_LIT);
    for (int k = 0; k < lattice->count; k++)
        spots[k].light = fmax(well_lit > 0 ? spots[k].light / well_lit : 0,
                              lattice->members[k]->strength / well_peaked);
}

static int compare_spots(const void *a, const void *b)
{
    const struct spot *first = a, *second = b;
    return first->j != second->j ? first->j - second->j : first->i - second->i;
}

static bool list_spots(struct spot_map *map, const struct lattice *lattice,
                       const struct image *image)
{
    if (!(map->spots = calloc(lattice->count + 1, sizeof *map->spots)))
        return false;
    double pitch = basis_pitch(&lattice->basis), squares = 0;
    for (int k = 0; k < lattice->count; k++) {
        const struct peak *member = lattice->members[k];
        point site = basis_site(&lattice->basis, member->i, member->j);
        point distortion = lattice_distortion(lattice, member);
        map->spots[k] = (struct spot){
            .at = member->at, .site = site + distortion, .i = member->i, .j = member->j};
        squares += point_dot(member->at - site, member->at - site);
        lattice->scratch[k] = cabs(distortion);
    }
    map->spot_count = lattice->count;
    map->basis = lattice->basis;
    map->scatter_px = sqrt(squares / lattice->count);
    map->distorted = values_quantile(lattice->scratch, lattice->count, 0.95) > DISTORTED * pitch;
    map->signal_to_noise = lattice_strength(lattice, 0.5) / lattice->peaks->noise;
    measure_light(map->spots, lattice, image);
    qsort(map->spots, map->spot_count, sizeof *map->spots, compare_spots);
    return true;
}

/* The best lattice, which has no members if there is none. It points into the search. */
static bool grow_best(struct lattice *lattice, const struct search *search)
{
    if (!lattice_create(lattice, &search->peaks))
        return false;
    if (search->seed.peak)
        grow_in_full(lattice, search->seed);
    return true;
}

/* Rings are sought first, since the summits along them can form a finer lattice. */
static bool find_lattice(struct lattice *lattice, struct search *search, const struct views *views,
                         double noise)
{
    *search = (struct search){.frame = &views->filled, .noise = noise};
    if (!try_sizes(search, (struct cleaning){&views->filled, 2, INFINITY, 1}) ||
        !grow_best(lattice, search))
        return false;
    if (rings_are_members(lattice, &views->filled, &views->smooth))
        return true;
    lattice_free(lattice);
    peaks_free(&search->peaks);
    *search = (struct search){.frame = views->frame, .noise = noise};
    return try_cleanings(search, views) && grow_best(lattice, search);
}

/* Strays add to a lattice's score, so it may have won in a band that suits them and not the spots,
 * and have lost count of its sites on its way through them. */
static bool search_median_alone(struct lattice *lattice, struct search *search,
                                const struct views *views)
{
    struct search again = {.frame = search->frame, .noise = search->noise};
    bool done = try_median(&again, views);
    if (!done || !again.seed.peak) {
        peaks_free(&again.peaks);
        return done;
    }
    lattice_free(lattice);
    peaks_free(&search->peaks);
    *search = again;
    if (!grow_best(lattice, search))
        return false;
    strays_drop(lattice, &views->median, &views->median);
    return true;
}

static bool conclude(struct spot_map *map, struct lattice *lattice, struct search *search,
                     const struct views *views, struct error *error)
{
    if (lattice->count == 0)
        return error_runtime(error, "no spots: nothing in the frame forms a lattice of at least "
                                    "2 x 2 of them; check the light, the focus and the exposure");
    /* Rings have no middle. */
    const struct image *calm = search->cleaned == &views->filled ? &views->filled : &views->median;
    if (star_explains(lattice, calm))
        return error_runtime(error, "no spots: the frame shows one star and its side lobes; check "
                                    "that the lenslets are in the beam, and which camera this is");
    /* Only now, since strays count against a lattice in the search. */
    if (strays_drop(lattice, search->cleaned, calm) && search->cleaned != calm &&
        !search_median_alone(lattice, search, views))
        return error_no_memory(error);
    extended_centre(lattice, search->frame, search->cleaned);
    return list_spots(map, lattice, search->cleaned) || error_no_memory(error);
}

bool spots_find(struct spot_map *map, struct image *frame, struct error *error)
{
    struct views views = {0};
    struct search search = {0};
    struct lattice lattice = {0};
    double noise = image_noise(frame); /* while its values may still be whole numbers */
    defects_remove_banding(frame);
    bool found = make_views(&views, frame) && find_lattice(&lattice, &search, &views, noise)
                     ? conclude(map, &lattice, &search, &views, error)
                     : error_no_memory(error);
    lattice_free(&lattice);
    peaks_free(&search.peaks);
    free_views(&views);
    return found;
}
