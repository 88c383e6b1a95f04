/* A camera's GenICam features, and Aravis's failures in a driver's terms. */
#pragma once

#include "camera/aortc_camera.h"

#include <arv.h>
#include <stdbool.h>

bool feature_exists(ArvCamera *camera, const char *feature);

/* NaN and "" for one that the camera does not have. */
double feature_integer(ArvCamera *camera, const char *feature);
const char *feature_text(ArvCamera *camera, const char *feature);

/* Fails with Aravis's text after `what`, and frees the cause. Without a cause it returns 0. */
int feature_check(GError **cause, int key, const char *what, struct aortc_error *error);

/* The same, and lists an enumeration's choices, which Aravis does not. */
int feature_check_choice(ArvCamera *camera, const char *feature, GError **cause, int key,
                         const char *what, struct aortc_error *error);
