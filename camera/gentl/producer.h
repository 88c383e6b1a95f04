/* A producer's library and its interfaces. The standard lets a process open each only once, so
 * cameras share them. Each is closed with its last user, and one that has broken starts afresh. */
#pragma once

#include "camera/genicam.h"
#include "camera/gentl/api.h"

#include <arv.h>

struct producer {
    char *path;
    struct gentl_api api;
    gentl_handle system;
    int users;
    GSList *interfaces;
};

struct interface {
    struct producer *producer;
    char id[GENICAM_ID_BYTES];
    gentl_handle handle;
    int users;
};

/* Around the next four, and all calls on a system or an interface. */
void producers_lock(void);
void producers_unlock(void);

/* `path` is a real one, so that a library has one name. */
struct producer *producer_acquire(const char *path, GError **error);
void producer_release(struct producer *producer);

/* An interface holds its producer. */
struct interface *interface_acquire(struct producer *producer, uint32_t index, GError **error);
void interface_release(struct interface *interface);

/* Turns a failure into one of Aravis's, in the producer's own words. On the thread that called. */
bool producer_check(const struct gentl_api *api, int32_t status, const char *name, GError **error);

#define GENTL_TRY(api, error, name, ...)                                                           \
    producer_check(api, GENTL_CALL(api, name, __VA_ARGS__), #name, error)

/* The last two arguments of a call that fills a zeroed array with text. */
#define GENTL_TEXT(array)                                                                          \
    (array), &(size_t)                                                                             \
    {                                                                                              \
        sizeof(array) - 1                                                                          \
    }
