/* The production loop between the benchmark's own camera and mirror, which are ordinary drivers. */
#pragma once

#include "bench/take.h"

struct rig;

/* The spec is the scene's, with an engine and threads chosen. */
struct rig *rig_create(const struct scene *scene, const struct loop_spec *spec,
                       struct error *error);
void rig_destroy(struct rig *rig);
struct loop *rig_loop(struct rig *rig);

/* Sleeps until the take's last frame has been answered. The take must outlast the rig. */
bool rig_play(struct rig *rig, struct take *take, struct error *error);
