/* A lattice grown through peaks from neighbour to neighbour, so that it follows distortion. */
#pragma once

#include "ao/spots/peaks.h"

struct basis {
    point origin, a, b; /* site (i, j) lies at origin + i a + j b */
};

static inline point basis_site(const struct basis *basis, int i, int j)
{
    return basis->origin + i * basis->a + j * basis->b;
}

double basis_pitch(const struct basis *basis); /* the shorter of the two */
bool basis_is_hexagonal(const struct basis *basis);

struct lattice {
    const struct peaks *peaks;
    struct basis basis;
    struct peak **members;
    float *scratch; /* a value for each member */
    int count;
    int joined;    /* the first members, which were reached without a leap */
    int links;     /* steps from a member that end on another; a mere chain has 2 for each */
    int misses;    /* steps from a member to a site on the chip that is empty or out of order */
    double strain; /* the sum of the squared distances of members from where they were expected */
};

/* A first guess: a peak and the steps to two of its neighbours. */
struct seed {
    struct peak *peak;
    point a, b;
};

/* False for want of memory. lattice_free() follows either way. */
bool lattice_create(struct lattice *lattice, const struct peaks *peaks);
void lattice_free(struct lattice *lattice);

/* Starts afresh, and takes in the peaks that are at least so strong and join up with the seed. */
void lattice_grow(struct lattice *lattice, struct seed seed, double weakest);

/* Goes on to fainter neighbours, and to strong ones beyond a gap, such as a spider's shadow. */
void lattice_complete(struct lattice *lattice, double weakest, double weakest_beyond_gap);

/* The member so many steps from this one, or NULL. */
const struct peak *lattice_neighbour(const struct lattice *lattice, const struct peak *from, int di,
                                     int dj);

/* Fits the basis to the members that are `taken`, and numbers the sites so that `a` is the axis
 * nearest to +x, and `b` to +y. */
void lattice_settle(struct lattice *lattice);

/* A quantile of the members' strengths. */
double lattice_strength(const struct lattice *lattice, double fraction);

/* How far the member and its neighbours lie from their sites, on average. */
point lattice_distortion(const struct lattice *lattice, const struct peak *member);
