/* What one sensor shows of a wavefront, for a gain of 1. A response is an x and a y at each point.
 */
#pragma once

#include "ao/model/model.h"

/* A bump with a top of 1, or one of Noll's polynomials. */
struct wave {
    struct affine from_pixels; /* to pitches from the bump's top, or to the unit disc */
    double falloff;            /* the logarithm of the bump's coupling */
    int noll;                  /* 0 for a bump */
    struct place top;          /* in pixels */
    double reach;              /* likewise; beyond it there is nothing */
};

/* The pitches at which a bump has all but ended. */
static inline double bump_reach(double coupling)
{
    return sqrt(log(3e-4) / log(coupling));
}

struct wave wave_of_bump(struct affine to_grid, struct place actuator, double coupling);
struct wave wave_of_zernike(const struct model_sensor *sensor, int noll);
double wave_at(const struct wave *wave, struct place pixel);

/* The part of a small square that lies in the pupil. */
double response_light(const struct model_sensor *sensor, struct place pixel, double side);

/* A sensor, with the tables that its responses share. */
struct responder {
    struct model_sensor sensor;
    struct pyramid *pyramid; /* NULL for a Shack-Hartmann sensor */
};

/* The caller frees it, whether this failed or not. */
bool responder_begin(struct responder *responder, const struct model_sensor *sensor,
                     struct error *error);
void responder_free(struct responder *responder);

/* Lists the points whose squares come within the wave's reach, and returns their count. */
int response_points_near(const struct model_sensor *sensor, const struct wave *wave, int *points);

void response_at(const struct responder *responder, const struct wave *wave, const int *points,
                 int count, struct place *responses);

/* pyramid.c */
struct pyramid *pyramid_create(const struct model_sensor *sensor, struct error *error);
void pyramid_destroy(struct pyramid *pyramid); /* takes NULL */
void pyramid_respond(const struct responder *responder, const struct wave *wave, const int *points,
                     int count, struct place *responses);

/* What an actuator's response counts for in parallel_run(). */
size_t response_cost(const struct model_sensor *sensor);
