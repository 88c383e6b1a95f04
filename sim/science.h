/* The science camera. The bench only keeps a few wavefronts; whoever asks makes the image. */
#pragma once

#include "sim/pupil.h"
#include "sim/sim.h"

struct science;

struct science *science_create(const struct pupil *pupil); /* NULL if out of memory */
void science_destroy(struct science *science);             /* takes NULL */

/* The bench's thread, for each frame from 0 on. */
void science_note(struct science *science, uint64_t frame, const float *path_nm);

/* Any other thread. False if out of memory. */
bool science_image(const struct science *science, struct sim_image *image);
