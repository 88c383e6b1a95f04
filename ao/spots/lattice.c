#include "ao/spots/lattice.h"

#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define TOLERANCE 0.25 /* of the pitch: how far from its expected place a spot may lie */
#define WIDEST_GAP 4   /* sites */
#define FIRST_FIT 8    /* members */

static const int sides[4][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};

double basis_pitch(const struct basis *basis)
{
    return sqrt(fmin(point_dot(basis->a, basis->a), point_dot(basis->b, basis->b)));
}

bool basis_is_hexagonal(const struct basis *basis)
{
    double third = fmin(cabs(basis->a - basis->b), cabs(basis->a + basis->b));
    return fmax(third, fmax(cabs(basis->a), cabs(basis->b))) < 1.2 * basis_pitch(basis);
}

bool lattice_create(struct lattice *lattice, const struct peaks *peaks)
{
    *lattice = (struct lattice){.peaks = peaks,
                                .members = calloc(peaks->count + 1, sizeof(struct peak *)),
                                .scratch = calloc(peaks->count + 1, sizeof(float))};
    return lattice->members && lattice->scratch;
}

void lattice_free(struct lattice *lattice)
{
    free(lattice->members);
    free(lattice->scratch);
    *lattice = (struct lattice){0};
}

/* Least squares over the members within `furthest` of their sites. A spot at the chip's edge is
 * cut, so it has little say. Members in one line leave the basis as it is. */
static void fit_basis(struct lattice *lattice, double furthest)
{
    const struct peaks *peaks = lattice->peaks;
    double n = 0, i = 0, j = 0, ii = 0, ij = 0, jj = 0;
    point p = 0, ip = 0, jp = 0;
    for (int k = 0; k < lattice->count; k++) {
        const struct peak *m = lattice->members[k];
        if (!m->taken || cabs(m->at - basis_site(&lattice->basis, m->i, m->j)) > furthest)
            continue;
        double margin = image_margin(&peaks->band, peaks_binned(peaks, m->at)) * peaks->binning;
        double w = margin < 2.5 * peaks->size_px ? 0.01 : 1;
        n += w, i += w * m->i, j += w * m->j;
        ii += w * m->i * m->i, ij += w * m->i * m->j, jj += w * m->j * m->j;
        p += w * m->at, ip += w * m->i * m->at, jp += w * m->j * m->at;
    }
    if (n == 0)
        return;
    ii -= i * i / n, ij -= i * j / n, jj -= j * j / n;
    ip -= i * p / n, jp -= j * p / n;
    double determinant = ii * jj - ij * ij;
    if (determinant < 1e-6 * (1 + ii * jj))
        return;
    point a = (jj * ip - ij * jp) / determinant, b = (ii * jp - ij * ip) / determinant;
    lattice->basis = (struct basis){(p - i * a - j * b) / n, a, b};
}

static void take(struct lattice *lattice, struct peak *peak, int i, int j)
{
    peak->taken = true;
    peak->i = i;
    peak->j = j;
    int count = ++lattice->count;
    lattice->members[count - 1] = peak;
    if (count >= FIRST_FIT && (count & (count - 1)) == 0)
        fit_basis(lattice, INFINITY);
}

static point beside(const struct lattice *lattice, const struct peak *from, int di, int dj)
{
    return from->at + di * lattice->basis.a + dj * lattice->basis.b;
}

static struct peak *peak_at(const struct lattice *lattice, point at, double weakest)
{
    return peaks_near(lattice->peaks, at, TOLERANCE * basis_pitch(&lattice->basis), weakest);
}

const struct peak *lattice_neighbour(const struct lattice *lattice, const struct peak *from, int di,
                                     int dj)
{
    const struct peak *peak = peak_at(lattice, beside(lattice, from, di, dj), 0);
    return peak && peak->taken ? peak : NULL;
}

/* A site has one member, even if its spot has two summits. */
static bool is_free(const struct lattice *lattice, const struct peak *peak, double weakest)
{
    return !peaks_near(lattice->peaks, peak->at, 0.55 * basis_pitch(&lattice->basis), weakest)
                ->taken;
}

static void step(struct lattice *lattice, const struct peak *from, int di, int dj, double weakest)
{
    const struct peaks *peaks = lattice->peaks;
    point expected = beside(lattice, from, di, dj);
    struct peak *peak = peak_at(lattice, expected, weakest);
    if (peak && is_free(lattice, peak, weakest)) {
        lattice->strain += point_dot(peak->at - expected, peak->at - expected);
        take(lattice, peak, from->i + di, from->j + dj);
    }
    if (peak && peak->taken && peak->i == from->i + di && peak->j == from->j + dj) {
        lattice->links++;
    } else {
        lattice->misses += image_margin(&peaks->band, peaks_binned(peaks, expected)) >= 1;
    }
}

static void spread(struct lattice *lattice, int first, double weakest)
{
    for (int k = first; k < lattice->count; k++) {
        int links = lattice->links;
        for (size_t side = 0; side < COUNT_OF(sides); side++)
            step(lattice, lattice->members[k], sides[side][0], sides[side][1], weakest);
        lattice->members[k]->on_rim = lattice->links - links < (int)COUNT_OF(sides);
    }
}

void lattice_grow(struct lattice *lattice, struct seed seed, double weakest)
{
    while (lattice->count)
        lattice->members[--lattice->count]->taken = false;
    lattice->basis = (struct basis){seed.peak->at, seed.a, seed.b};
    lattice->links = lattice->misses = 0;
    lattice->strain = 0;
    take(lattice, seed.peak, 0, 0);
    spread(lattice, 0, weakest);
}

/* Beyond a gap, a peak on its own may as well be a hot pixel. */
static bool has_company(const struct lattice *lattice, const struct peak *peak, double weakest)
{
    for (int k = 0; k < 9; k++) {
        const struct peak *other =
            k == 4 ? NULL : peak_at(lattice, beside(lattice, peak, k % 3 - 1, k / 3 - 1), weakest);
        if (other &&
            fminf(other->strength, peak->strength) > 0.3 * fmaxf(other->strength, peak->strength))
            return true;
    }
    return false;
}

static void leap(struct lattice *lattice, const struct peak *from, int reach, double weakest,
                 double weakest_beyond_gap)
{
    for (int dj = -reach; from->on_rim && dj <= reach; dj++)
        for (int di = -reach; di <= reach; di += abs(dj) == reach ? 1 : 2 * reach) {
            struct peak *peak = peak_at(lattice, beside(lattice, from, di, dj), weakest_beyond_gap);
            if (!peak || peak->taken || !is_free(lattice, peak, weakest) ||
                !has_company(lattice, peak, weakest_beyond_gap))
                continue;
            take(lattice, peak, from->i + di, from->j + dj);
            spread(lattice, lattice->count - 1, weakest);
        }
}

void lattice_complete(struct lattice *lattice, double weakest, double weakest_beyond_gap)
{
    spread(lattice, 0, weakest);
    lattice->joined = lattice->count;
    /* Members tried at each reach. Short leaps are safer, so they go first. */
    int tried[WIDEST_GAP + 1] = {0};
    for (int reach = 1; reach <= WIDEST_GAP;) {
        if (tried[reach] == lattice->count) {
            reach++;
            continue;
        }
        leap(lattice, lattice->members[tried[reach]++], reach, weakest, weakest_beyond_gap);
        reach = 1;
    }
}

/* Lagrange's reduction to the two shortest steps, with an acute angle between them. */
static struct basis reduce(struct basis basis)
{
    for (int pass = 0; pass < 8; pass++) {
        point shorter = cabs(basis.a) <= cabs(basis.b) ? basis.a : basis.b;
        point longer = basis.a + basis.b - shorter;
        basis.a = shorter;
        basis.b =
            longer - round(point_dot(shorter, longer) / point_dot(shorter, shorter)) * shorter;
    }
    if (point_dot(basis.a, basis.b) < 0)
        basis.b = -basis.b;
    return basis;
}

/* Takes the step that points most nearly along the axis, either way, out of the list. */
static point take_nearest(point *steps, int count, point axis)
{
    int best = 0;
    for (int k = 1; k < count; k++)
        if (fabs(point_dot(steps[k], axis)) / cabs(steps[k]) >
            fabs(point_dot(steps[best], axis)) / cabs(steps[best]))
            best = k;
    point nearest = steps[best];
    steps[best] = steps[count - 1];
    return point_dot(nearest, axis) < 0 ? -nearest : nearest;
}

static void renumber(struct lattice *lattice)
{
    struct basis old = lattice->basis, new = reduce(old);
    point steps[] = {new.a, new.b, new.b - new.a};
    int count = basis_is_hexagonal(&new) ? 3 : 2;
    new.a = take_nearest(steps, count, 1);
    new.b = take_nearest(steps, count - 1, I);
    for (int k = 0; k < lattice->count; k++) {
        struct peak *member = lattice->members[k];
        point site = member->i * old.a + member->j * old.b;
        member->i = lround(point_cross(site, new.b) / point_cross(new.a, new.b));
        member->j = lround(point_cross(new.a, site) / point_cross(new.a, new.b));
    }
    lattice->basis = new;
}

static point displacement(const struct lattice *lattice, const struct peak *member)
{
    return member->at - basis_site(&lattice->basis, member->i, member->j);
}

void lattice_settle(struct lattice *lattice)
{
    fit_basis(lattice, INFINITY);
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = cabs(displacement(lattice, lattice->members[k]));
    fit_basis(lattice, 3 * values_quantile(lattice->scratch, lattice->count, 0.75));
    renumber(lattice);
}

double lattice_strength(const struct lattice *lattice, double fraction)
{
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = lattice->members[k]->strength;
    return values_quantile(lattice->scratch, lattice->count, fraction);
}

point lattice_distortion(const struct lattice *lattice, const struct peak *member)
{
    point sum = displacement(lattice, member);
    int count = 1;
    for (int k = 0; k < 4; k++) { /* in opposite pairs, or the rim would be drawn inwards */
        int di = k % 3 - 1, dj = k / 3 - 1;
        const struct peak *one = lattice_neighbour(lattice, member, di, dj);
        const struct peak *other = lattice_neighbour(lattice, member, -di, -dj);
        if (one && other) {
            sum += displacement(lattice, one) + displacement(lattice, other);
            count += 2;
        }
    }
    return sum / count;
}
