/* Boxes for the spots: on the lattice rather than on each spot, whose place holds the aberration of
 * the moment, and as large as they can be without overlapping. */
#include "ao/spots/spot_map.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define SNAP_PX 0.5 /* how far a site may move for the sake of a whole pitch */

/* The air stretches the lattice by a few times as much as it scatters the spots about it. */
#define AIR_STRETCH 5
#define MOST_AIR 0.2 /* of the pitch */

/* A measured pitch of 7.99 px is a lenslet of 8 pixels, not of 7. */
static struct basis snap_to_pixels(const struct spot_map *map, bool turbulent)
{
    const struct basis *basis = &map->basis;
    double air = fmin(AIR_STRETCH * map->scatter_px, MOST_AIR * basis_pitch(basis));
    double furthest = turbulent ? fmax(air, SNAP_PX) : SNAP_PX;
    struct basis whole = {0, point_round(basis->a), point_round(basis->b)};
    point origin = 0;
    for (int k = 0; k < map->spot_count; k++) {
        int i = map->spots[k].i, j = map->spots[k].j;
        origin += basis_site(basis, i, j) - basis_site(&whole, i, j);
    }
    whole.origin = origin / map->spot_count;
    for (int k = 0; k < map->spot_count; k++) {
        int i = map->spots[k].i, j = map->spots[k].j;
        if (cabs(basis_site(basis, i, j) - basis_site(&whole, i, j)) > furthest)
            return *basis;
    }
    return whole;
}

/* The shortest distance along `axis` to a site that is less than `across` to the side. For an
 * `across` of 0, the side of the largest square. */
static int room_along(const struct basis *basis, point axis, int across)
{
    double room = 2.5 * basis_pitch(basis);
    for (int k = 0; k < 12; k++) { /* half of the 5 x 5 sites around */
        int i = k % 5 - 2, j = k / 5 - 2;
        point step = i * basis->a + j * basis->b;
        double along = fabs(point_dot(step, axis)), aside = fabs(point_cross(step, axis));
        if (across == 0)
            room = fmin(room, fmax(along, aside));
        else if (aside < across)
            room = fmin(room, along);
    }
    return (int)room;
}

static struct box largest_box(const struct basis *basis)
{
    int side = room_along(basis, 1, 0);
    if (basis_is_hexagonal(basis))
        return (struct box){.width = side, .height = side};
    int width = room_along(basis, 1, side);
    return (struct box){.width = width, .height = room_along(basis, I, width)};
}

/* What the chip's edge takes from one side goes from the other too, so the spot stays central. */
static bool place_span(double centre, int chip, int *first, int *length)
{
    int full = *length;
    *first = (int)floor(centre - (full - 1) / 2.0 + 0.5 + 1e-6);
    int cut = GREATER(0, GREATER(-*first, *first + full - chip));
    *first += cut;
    *length -= 2 * cut;
    return 2 * *length >= full && *length >= 2;
}

bool spots_place_boxes(struct spot_map *map, const struct image *frame,
                       struct spot_map_options options, struct error *error)
{
    map->boxes = calloc(map->spot_count, sizeof *map->boxes);
    if (!map->boxes)
        return error_no_memory(error);
    struct basis basis = snap_to_pixels(map, options.turbulent);
    struct box full = largest_box(&basis);
    for (int k = 0; k < map->spot_count; k++) {
        struct spot *spot = &map->spots[k];
        struct box box = full;
        if (!map->distorted)
            spot->site = basis_site(&basis, spot->i, spot->j);
        if (!place_span(creal(spot->site), frame->width, &box.x, &box.width) ||
            !place_span(cimag(spot->site), frame->height, &box.y, &box.height))
            map->cut_count++;
        else if (spot->light < options.light_fraction)
            map->dim_count++;
        else
            spot->boxed = true;
        if (spot->boxed)
            map->boxes[map->box_count++] = box;
    }
    return true;
}
