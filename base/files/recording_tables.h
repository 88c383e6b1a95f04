/* The tables of a recording: FRAMES, EVENTS and SKY. */
#pragma once

#include "base/core/json.h"
#include "base/files/fits_stream.h"

struct frame_row {
    uint64_t frame, generation, record, missed;
    int64_t plane;
    double time_s;
    float latency_us, light, probe, slope_rms;
    uint32_t sent, clipped, saturated;
    char state[8];
};

struct event_row {
    double time_s;
    uint64_t number;
    char level[8], kind[16], by[128], text[1024]; /* percent-encoded */
};

struct sky_row {
    double time_s;
    float r0_m, seeing_arcsec, strehl, residual_nm, optical_gain, wind_x, wind_y;
};

struct recording_table;
extern const struct recording_table recording_frames, recording_events, recording_sky;

struct event_row recording_event_row(const json_t *event);
bool recording_sky_row(struct sky_row *row, const json_t *sky); /* false if nothing is known */

/* `room` is as large as the row. */
struct iovec recording_encode_row(const struct recording_table *table, unsigned char *room,
                                  const void *row);

void recording_describe_table(const struct recording_table *table, struct fits_cards *cards,
                              uint64_t rows);
