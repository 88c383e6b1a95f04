/* A camera's GenICam features, and Aravis's failures in a driver's terms. */
#pragma once

#include "camera/aortc_camera.h"

#include <arv.h>
#include <stdbool.h>

/* Takes over the device, which may be NULL. */
ArvCamera *feature_adopt(ArvDevice *device, GError **error);

/* NULL for one that the camera's description does not name. */
ArvGcNode *feature_node(ArvCamera *camera, const char *feature);

bool feature_exists(ArvCamera *camera, const char *feature);

/* NaN and "" for one that the camera does not have. */
double feature_integer(ArvCamera *camera, const char *feature);
const char *feature_text(ArvCamera *camera, const char *feature);

/* The values that an integer takes lie a step apart, which Aravis does not check. This gives the
 * highest that is not above `value`, and the step. */
gint64 feature_round_down(ArvCamera *camera, const char *feature, gint64 value, gint64 *step);

/* Fails, naming the nearest values, for one between two steps. */
int feature_check_step(ArvCamera *camera, const char *feature, gint64 value, int key,
                       struct aortc_error *error);

/* For TLParamsLocked, without which some cameras do not start, and with which they keep their
 * frames' size. Aravis gives every camera the feature, and never sets it. */
void feature_lock_transport(ArvCamera *camera, bool locked, GError **cause);

/* Fails with Aravis's text after `what`, and frees the cause. Without a cause it returns 0. */
int feature_check(GError **cause, int key, const char *what, struct aortc_error *error);

/* The same, and lists an enumeration's choices, which Aravis does not. */
int feature_check_choice(ArvCamera *camera, const char *feature, GError **cause, int key,
                         const char *what, struct aortc_error *error);
