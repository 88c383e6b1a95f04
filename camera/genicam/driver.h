/* All of a GenICam camera's driver but the way to the camera. */
#pragma once

#include "camera/genicam/connection.h"

void *genicam_open(const struct genicam_settings *settings, connection_reacher *reach,
                   struct aortc_camera_setup *setup, struct aortc_error *error);

enum aortc_read_result genicam_read(void *device, struct aortc_frame *frame, int64_t timeout_ns);
enum aortc_read_result genicam_lend(void *device, struct aortc_frame *frame,
                                    struct aortc_loan *loan, int64_t timeout_ns);
int genicam_set(void *device, size_t key, const struct aortc_value *value,
                struct aortc_error *error);
size_t genicam_report(void *device, struct aortc_reading *readings, size_t room);
size_t genicam_explain(void *device, struct aortc_note *notes, size_t room);
void genicam_close(void *device);

/* The members of a descriptor that are the same in each such driver. */
#define GENICAM_DRIVER                                                                             \
    .abi = AORTC_CAMERA_ABI, .size = sizeof(struct aortc_camera_driver),                           \
    .key_count = GENICAM_KEYS, .read = genicam_read, .lend = genicam_lend, .set = genicam_set,     \
    .report = genicam_report, .explain = genicam_explain, .close = genicam_close
