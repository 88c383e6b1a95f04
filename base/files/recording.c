#include "base/files/recording.h"

#include "base/core/common.h"
#include "base/core/dot.h"
#include "base/files/fits_stream.h"
#include "base/files/recording_layout.h"
#include "base/files/recording_tables.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_GAP (UINT64_C(1) << 24) /* frames; a greater leap begins a new sequence */

/* The largest is first, since the first is never copied. It is also what array readers take. */
enum part { PIXELS, SLOPES, COMMANDS, FRAMES, EVENTS, SKY, PARTS };

struct recording {
    struct fits_stream stream;
    struct ring_geometry size;
    enum recording_pixels pixels;
    enum part first;
    enum pixel_format format;
    int pixels_every;
    uint64_t planes, events, skies;
    struct recording_totals totals;
    struct recording_place last;
    _Alignas(float) unsigned char room[]; /* for one frame's values, and then its pixels */
};

/* Other programs have FORMAT cards too. */
long recording_format(fitsfile *file)
{
    char creator[FLEN_VALUE];
    long format = 0;
    int status = 0;
    fits_read_key_str(file, "CREATOR", creator, NULL, &status);
    fits_read_key_lng(file, "FORMAT", &format, NULL, &status);
    return !status && strncmp(creator, "aortc ", strlen("aortc ")) == 0 ? format : 0;
}

bool recording_check_format(long format, struct error *error)
{
    return format <= RECORDING_FORMAT ||
           error_input(error, "a recording of format %ld, but this aortc reads up to %d; update it",
                       format, RECORDING_FORMAT);
}

static size_t plane_pixels(struct ring_geometry size)
{
    return (size_t)size.width * size.height;
}

static void write_totals(struct fits_output *output, struct recording_totals totals)
{
    fits_update_key_lng(output->file, "MISSED", totals.missed, "frames missing between the rows",
                        &output->status);
    fits_update_key_lng(output->file, "UNREAD", totals.unread, "those of them that the loop used",
                        &output->status);
    fits_update_key_lng(output->file, "PIXLOST", totals.pixels_lost,
                        "frames whose pixels were lost", &output->status);
}

static void write_header(struct fits_output *output, const struct recording_spec *spec)
{
    fits_write_key_lng(output->file, "FORMAT", RECORDING_FORMAT,
                       "version of the recording's format", &output->status);
    write_totals(output, (struct recording_totals){0});
    if (spec->trip) {
        fits_output_text(output, "TRIP", spec->trip, "");
        fits_write_key_lng(output->file, "TRIPREC", spec->trip_record,
                           "RECORD of the first frame after the trip", &output->status);
    }
    if (spec->generation)
        fits_write_key_lng(output->file, "CONFGEN", spec->generation,
                           "the GENERATION that CONFIG describes", &output->status);
    recording_write_layout(output, spec->layout);
    fits_output_text(output, "CALIB", spec->calibration, "calibration set");
    fits_output_text(output, "CONFIG", spec->configuration, "");
}

struct recording *recording_create(const char *path, const struct recording_spec *spec,
                                   struct error *error)
{
    struct ring_geometry size = spec->geometry;
    size_t values = size.slopes + size.actuators + (spec->pixels ? plane_pixels(size) : 0);
    struct recording *recording = calloc(1, sizeof *recording + values * sizeof(float));
    if (!recording) {
        (void)error_no_memory(error);
        return NULL;
    }
    recording->size = size;
    recording->pixels = spec->pixels;
    recording->first = spec->pixels ? PIXELS : SLOPES;
    recording->format = spec->format ? spec->format : PIXEL_F32;
    recording->pixels_every = spec->pixels == RECORDING_ALL_PIXELS ? 1 : spec->pixels_every;
    recording->last = spec->follows;
    if (!fits_output_open(&recording->stream.output, path, error)) {
        free(recording);
        return NULL;
    }
    write_header(&recording->stream.output, spec);
    recording->stream.optional = PARTS - EVENTS;
    if (fits_stream_begin(&recording->stream, PARTS - recording->first, error))
        return recording;
    recording_discard(recording);
    return NULL;
}

VECTORISED static void swap_32(uint32_t *to, const uint32_t *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = htobe32(from[i]);
}

/* FITS has only signed 16-bit numbers, so unsigned ones are stored less 32768. */
VECTORISED static void swap_16(uint16_t *to, const uint16_t *from, size_t count, uint16_t zero)
{
    for (size_t i = 0; i < count; i++)
        to[i] = htobe16(from[i] ^ zero);
}

static struct iovec encode_plane(const struct recording *recording, void *room,
                                 const struct telemetry_pixels *pixels)
{
    size_t count = plane_pixels(recording->size), bytes = count * pixel_bytes(recording->format);
    const void *from = pixels ? pixels->pixels : memset(room, 0, bytes);
    if (recording->format == PIXEL_F32)
        swap_32(room, from, count);
    else if (recording->format == PIXEL_U8)
        memmove(room, from, bytes);
    else
        swap_16(room, from, count, recording->format == PIXEL_U16 ? 0x8000 : 0);
    return (struct iovec){room, bytes};
}

VECTORISED static float root_mean_square(const float *values, size_t count)
{
    return count ? sqrtf(dot(values, values, count) / (float)count) : NAN;
}

static struct frame_row make_row(uint64_t index, const struct telemetry_record *record)
{
    struct frame_row row = {.frame = record->frame,
                            .generation = record->generation,
                            .record = index,
                            .time_s = record->time_s,
                            .latency_us = record->latency_us,
                            .light = record->light,
                            .sent = record->sent,
                            .clipped = record->clipped,
                            .saturated = record->saturated};
    snprintf(row.state, sizeof row.state, "%s", state_name(record->state));
    return row;
}

static bool write_row(struct recording *recording, const struct frame_row *row, const float *values,
                      const struct telemetry_pixels *pixels, bool has_plane, struct error *error)
{
    size_t slopes = recording->size.slopes, actuators = recording->size.actuators;
    uint32_t *room = (uint32_t *)recording->room;
    unsigned char row_room[sizeof *row];
    swap_32(room, (const uint32_t *)values, slopes + actuators);
    struct iovec data[PARTS] = {[SLOPES] = {room, slopes * sizeof *room},
                                [COMMANDS] = {room + slopes, actuators * sizeof *room},
                                [FRAMES] = recording_encode_row(&recording_frames, row_room, row)};
    if (has_plane)
        data[PIXELS] = encode_plane(recording, room + slopes + actuators, pixels);
    return fits_stream_append(&recording->stream, data + recording->first, error);
}

bool recording_add(struct recording *recording, uint64_t index,
                   const struct telemetry_record *record, const struct telemetry_pixels *pixels,
                   struct error *error)
{
    if (pixels && recording->planes == 0)
        recording->format = pixels->format;
    if (pixels && pixels->format != recording->format)
        return error_runtime(error, "the camera's pixel format has changed; record again");
    struct recording_totals *totals = &recording->totals;
    struct frame_row row = make_row(index, record);
    row.probe = telemetry_probe(record, recording->size.slopes, recording->size.actuators)->size;
    row.slope_rms = root_mean_square(record->values, recording->size.slopes);
    uint64_t unread = recording->last.known ? index - recording->last.record - 1 : 0;
    uint64_t leap = recording->last.known ? row.frame - recording->last.frame - 1 : 0;
    row.missed = GREATER(unread, leap < LONGEST_GAP ? leap : 0);
    row.plane = pixels ? (int64_t)recording->planes : -1;
    bool has_plane = pixels || recording->pixels == RECORDING_ALL_PIXELS;
    if (!write_row(recording, &row, record->values, pixels, has_plane, error))
        return false;
    recording->last = (struct recording_place){true, row.frame, index};
    recording->planes += has_plane;
    totals->frames++;
    totals->missed += row.missed;
    totals->unread += unread;
    totals->pixels_lost +=
        !pixels && recording->pixels_every && index % recording->pixels_every == 0;
    return true;
}

static bool append_to(struct recording *recording, enum part part, struct iovec row, uint64_t *rows,
                      struct error *error)
{
    struct iovec data[PARTS] = {0};
    data[part] = row;
    bool added = fits_stream_append(&recording->stream, data + recording->first, error);
    *rows += added;
    return added;
}

bool recording_add_events(struct recording *recording, const json_t *events, struct error *error)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        struct event_row row = recording_event_row(json_array_get(events, i));
        unsigned char room[sizeof row];
        if (!append_to(recording, EVENTS, recording_encode_row(&recording_events, room, &row),
                       &recording->events, error))
            return false;
    }
    return true;
}

bool recording_add_sky(struct recording *recording, const json_t *sky, struct error *error)
{
    struct sky_row row;
    unsigned char room[sizeof row];
    return !recording_sky_row(&row, sky) ||
           append_to(recording, SKY, recording_encode_row(&recording_sky, room, &row),
                     &recording->skies, error);
}

struct recording_totals recording_totals(const struct recording *recording)
{
    return recording->totals;
}

static void describe_pixels(struct fits_cards *cards, const struct recording *recording)
{
    enum pixel_format format = recording->format;
    fits_cards_describe(
        cards, "IMAGE", format == PIXEL_F32 ? FLOAT_IMG : 8 * (int)pixel_bytes(format), 3,
        (uint64_t[]){recording->size.width, recording->size.height, recording->planes});
    if (format == PIXEL_U16) {
        fits_card_number(cards, "BSCALE", 1);
        fits_card_number(cards, "BZERO", 0x8000);
    }
}

bool recording_finish(struct recording *recording, struct error *error)
{
    static const char *const names[PARTS] = {"PIXELS", "SLOPES", "COMMANDS",
                                             "FRAMES", "EVENTS", "SKY"};
    struct fits_cards headers[PARTS] = {0};
    struct ring_geometry size = recording->size;
    uint64_t rows = recording->totals.frames;
    describe_pixels(&headers[PIXELS], recording);
    fits_cards_describe(&headers[SLOPES], "IMAGE", FLOAT_IMG, 2, (uint64_t[]){size.slopes, rows});
    fits_cards_describe(&headers[COMMANDS], "IMAGE", FLOAT_IMG, 2,
                        (uint64_t[]){size.actuators, rows});
    recording_describe_table(&recording_frames, &headers[FRAMES], rows);
    recording_describe_table(&recording_events, &headers[EVENTS], recording->events);
    recording_describe_table(&recording_sky, &headers[SKY], recording->skies);
    for (enum part part = PIXELS; part < PARTS; part++)
        fits_card_text(&headers[part], "EXTNAME", names[part]);
    if (!fits_stream_join(&recording->stream, headers + recording->first, error)) {
        recording_discard(recording);
        return false;
    }
    write_totals(&recording->stream.output, recording->totals);
    bool done = fits_output_commit(&recording->stream.output, error);
    free(recording);
    return done;
}

void recording_discard(struct recording *recording)
{
    if (recording)
        fits_stream_discard(&recording->stream);
    free(recording);
}
