/* A change to the running service's setup, prepared apart from it so that nobody waits while files
 * are read, and so that a failure leaves nothing half done. It is begun, given its new values,
 * caught up, completed, put into use by the loop, and committed. */
#pragma once

#include "rtc/parameters/setup.h"

struct revision {
    struct setup next; /* with its own configuration, and at first no arrays but the new ones */
    struct geometry_hash began_with;
    bool replaced[ROLES][MAX_DEVICES]; /* by a new array, or by none */
    bool rejoined[ROLES];
    bool loads_set;
    struct array spent[ROLES]; /* large ones that the law no longer needs */
};

/* These take the service's setup, with its configuration locked. From catching up to committing the
 * caller also holds the revision's turns, or has the service to itself if it moves boxes. */
struct revision *revision_begin(const struct setup *setup, struct error *error);
bool revision_catch_up(struct revision *revision, struct setup *setup, struct error *error);
void revision_commit(struct revision *revision, struct setup *setup);

/* Each reads files, and needs no lock. The change is one proposed to `next.config`. */
bool revision_set(struct revision *revision, const struct config_change *change,
                  struct error *error);
bool revision_load_set(struct revision *revision, struct error *error);

bool revision_replaces(const struct revision *revision, enum array_role role);
bool revision_needs_turn(const struct revision *revision, enum turn turn);
bool revision_moves_boxes(const struct revision *revision);

/* Makes `next` a whole setup, and checks it. */
bool revision_complete(struct revision *revision, struct error *error);

void revision_free(struct revision *revision); /* takes NULL */
