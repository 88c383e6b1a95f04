#include "sim/science.h"

#include "base/core/common.h"
#include "base/telemetry/ring.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SIDE SIM_IMAGE_SIDE
#define PIXELS_PER_RESOLUTION 2 /* across a wavelength over the diameter */
#define MOST_NODES 101          /* along a side; a finer wavefront is thinned */
#define FRAMES_APART 16
#define SNAPSHOTS 6 /* in an image */

struct snapshot {
    uint64_t frame;
    float path_nm[];
};

struct science {
    struct pupil pupil;
    int stride, nodes;                     /* of the thinned wavefront */
    float complex turns[SIDE][MOST_NODES]; /* the Fourier transform along one axis */
    struct ring *snapshots;
};

struct science *science_create(const struct pupil *pupil)
{
    struct science *science = calloc(1, sizeof *science);
    if (!science)
        return NULL;
    science->pupil = *pupil;
    science->stride = DIVIDE_UP(pupil_nodes(pupil), MOST_NODES);
    science->nodes = DIVIDE_UP(pupil_nodes(pupil), science->stride);
    double period = PIXELS_PER_RESOLUTION * (pupil_nodes(pupil) - 1.0) / science->stride;
    for (int pixel = 0; pixel < SIDE; pixel++) {
        int from_axis = pixel - SIDE / 2;
        bool sampled = abs(from_axis) <= period / 2; /* further out, the image would repeat */
        for (int node = 0; sampled && node < science->nodes; node++)
            science->turns[pixel][node] = cexp(-2 * M_PI * I * from_axis * node / period);
    }
    struct error unused;
    size_t bytes = sizeof(struct snapshot) + sizeof(float) * science->nodes * science->nodes;
    science->snapshots = ring_create(&(struct ring_spec){.group = RING_NO_GROUP,
                                                         .entry_bytes = bytes,
                                                         .capacity = (size_t)4 * SNAPSHOTS},
                                     &unused);
    if (science->snapshots)
        return science;
    free(science);
    return NULL;
}

void science_destroy(struct science *science)
{
    if (science)
        ring_close(science->snapshots);
    free(science);
}

void science_note(struct science *science, uint64_t frame, const float *path_nm)
{
    if (frame % FRAMES_APART != 0)
        return;
    struct snapshot *snapshot = ring_begin(science->snapshots);
    snapshot->frame = frame;
    int nodes = pupil_nodes(&science->pupil);
    float *kept = snapshot->path_nm;
    for (int y = 0; y < nodes; y += science->stride)
        for (int x = 0; x < nodes; x += science->stride)
            *kept++ = path_nm[y * nodes + x];
    ring_commit(science->snapshots);
}

/* In real arithmetic: C's complex product checks each result for infinities. */
static float complex dot(const float complex *one, const float complex *other, int count)
{
    float real = 0, imaginary = 0;
    for (int i = 0; i < count; i++) {
        real += crealf(one[i]) * crealf(other[i]) - cimagf(one[i]) * cimagf(other[i]);
        imaginary += crealf(one[i]) * cimagf(other[i]) + cimagf(one[i]) * crealf(other[i]);
    }
    return real + I * imaginary;
}

static void add_star(const struct science *science, const float *path_nm, struct sim_image *image)
{
    float complex field[MOST_NODES], columns[SIDE][MOST_NODES];
    int nodes = science->nodes;
    float lit = 0;
    for (int y = 0; y < nodes; y++) {
        for (int x = 0; x < nodes; x++) {
            bool passes = pupil_passes(&science->pupil, x * science->stride, y * science->stride);
            field[x] = passes ? cexp(2 * M_PI * I * path_nm[y * nodes + x] / H_BAND_NM) : 0;
            lit += passes;
        }
        for (int x = 0; x < SIDE; x++)
            columns[x][y] = dot(science->turns[x], field, nodes);
    }
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            image->pixels[y][x] += powf(cabsf(dot(science->turns[y], columns[x], nodes)) / lit, 2);
}

/* Returns how many it added: the bench may overwrite some meanwhile. */
static int add_newest(const struct science *science, struct snapshot *room, struct sim_image *image)
{
    const struct ring *ring = science->snapshots;
    uint64_t count = ring_count(ring);
    int added = 0;
    for (uint64_t index = count - LESSER(count, SNAPSHOTS); index < count; index++)
        if (ring_read(ring, index, room, ring_entry_bytes(ring)) == RING_OK) {
            add_star(science, room->path_nm, image);
            image->frame = room->frame;
            added++;
        }
    return added;
}

bool science_image(const struct science *science, struct sim_image *image)
{
    struct snapshot *room = malloc(ring_entry_bytes(science->snapshots));
    if (!room)
        return false;
    memset(image, 0, sizeof *image);
    image->wavelength_nm = H_BAND_NM;
    image->pixel_arcsec =
        H_BAND_NM * 1e-9 / science->pupil.diameter_m / PIXELS_PER_RESOLUTION / RADIANS_PER_ARCSEC;
    int added = 0;
    while (added == 0)
        added = add_newest(science, room, image);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            image->pixels[y][x] /= added;
    free(room);
    return true;
}
