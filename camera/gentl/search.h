/* Finds producers, and the devices behind them. */
#pragma once

#include "camera/gentl/producer.h"

struct listed_device {
    struct interface *interface; /* which it holds */
    char id[GENICAM_ID_BYTES], serial[GENICAM_ID_BYTES], user_name[GENICAM_ID_BYTES];
    char vendor[GENICAM_ID_BYTES], model[GENICAM_ID_BYTES], link[GENICAM_ID_BYTES];
};

/* The real paths that the key `producer` stands for; NULL, with the reason, if there are none. */
GPtrArray *search_producers(const char *producer, struct aortc_error *error);

/* Of struct listed_device. What fails is passed over, and said in a line of `failures`. Hold the
 * producers' lock for this, and until the array is freed. */
GPtrArray *search_devices(const GPtrArray *paths, GPtrArray *failures);

/* Takes out those that crash, exit or hang when a child process lists their devices, each with a
 * line of `failures`. One that was `named` is trusted. Hold the producers' lock. */
void search_drop_deadly(GPtrArray *paths, bool named, GPtrArray *failures);

/* The one that the settings name, or NULL. */
const struct listed_device *search_choose(const GPtrArray *devices, const GPtrArray *failures,
                                          const struct genicam_settings *settings,
                                          struct aortc_error *error);
