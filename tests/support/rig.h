/* An engine on a scene, with the test playing both the ingest and the output thread. */
#pragma once

#include "tests/support/scene.h"

struct rig {
    /* Its name, workers, precision, timeout and test switches; rig_open() sets the geometry. */
    struct engine_spec spec;

    struct scene *scene;
    struct engine *engine;
    struct engine_job job;           /* the slot moves on with each frame */
    const struct scene_frame *frame; /* the one being delivered */
    int rows;                        /* announced so far */
    int rows_needed;
    float *product;            /* as it was at the moment when the job was first seen to be done */
    float fluxes[MAX_SENSORS]; /* likewise */
};

/* Closes what was open, makes a scene and an engine, and loads both banks 0. */
void rig_open(struct rig *rig, struct layout layout);
void rig_close(struct rig *rig);

/* Fills the next slot with poison and announces no rows. */
void rig_begin(struct rig *rig, const struct scene_frame *frame);

/* Writes the frame up to that row, and announces it. */
void rig_deliver(struct rig *rig, int rows);

/* Lets the started job do what it can, and checks that it then waits for rows. */
void rig_assert_waits(struct rig *rig);

/* Begins, starts, and delivers that many rows, fewer than are needed. */
void rig_start_partly(struct rig *rig, const struct scene_frame *frame, int rows);

/* Polls until done, keeps the product, and finishes. */
void rig_await(struct rig *rig);

/* Compares the finished job's slopes, product and flux with the frame's answer. */
void rig_assert_answer(struct rig *rig);

/* Delivers the rest, awaits, and compares with the frame's answer. */
void rig_assert_completes(struct rig *rig);

/* A whole job, without the comparison. */
void rig_run(struct rig *rig, const struct scene_frame *frame, int strips, bool starts_first);

/* A frame whole and in strips, with the job started before and after the first rows. */
void rig_assert_frame(struct rig *rig, const struct scene_frame *frame);

/* Opens the layout and runs a fresh frame of each format, each delivered in another way. */
void rig_assert_layout(struct rig *rig, struct layout layout);

/* cmocka fixtures. The state comes in as a `struct engine_spec` and becomes a `struct rig`. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
