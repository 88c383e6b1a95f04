#include "base/files/recording.h"

#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/files/fits_stream.h"
#include "base/files/recording_layout.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_GAP (UINT64_C(1) << 24) /* frames; a greater leap begins a new sequence */

/* The largest is first, since the first is never copied. It is also what array readers take. */
enum part { PIXELS, SLOPES, COMMANDS, FRAMES, PARTS };

struct row {
    uint64_t frame, generation, record, missed;
    int64_t plane;
    double time_s;
    float latency_us, light, probe;
    uint32_t sent, clipped, saturated;
    char state[8];
};

#define FIELD(name) offsetof(struct row, name), sizeof((struct row){0}.name)

static const struct column {
    const char *name, *form, *unit;
    size_t offset, bytes;
} columns[] = {
    {"FRAME", "1K", NULL, FIELD(frame)},           {"TIME", "1D", "s", FIELD(time_s)},
    {"LATENCY", "1E", "us", FIELD(latency_us)},    {"STATE", "8A", NULL, FIELD(state)},
    {"GENERATION", "1K", NULL, FIELD(generation)}, {"SENT", "1J", NULL, FIELD(sent)},
    {"CLIPPED", "1J", NULL, FIELD(clipped)},       {"LIGHT", "1E", "count", FIELD(light)},
    {"SATURATED", "1J", NULL, FIELD(saturated)},   {"RECORD", "1K", NULL, FIELD(record)},
    {"MISSED", "1K", NULL, FIELD(missed)},         {"PLANE", "1K", NULL, FIELD(plane)},
    {"PROBE", "1E", NULL, FIELD(probe)},
};

struct recording {
    struct fits_stream stream;
    struct ring_geometry size;
    enum recording_pixels pixels;
    enum part first;
    enum pixel_format format;
    uint64_t planes;
    struct recording_totals totals;
    struct row last;
    _Alignas(float) unsigned char room[]; /* for one frame's values, and then its pixels */
};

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
    fits_update_key_lng(output->file, "PIXLOST", totals.pixels_lost, "planes of PIXELS left as 0",
                        &output->status);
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
    recording->format = PIXEL_F32;
    if (!fits_output_open(&recording->stream.output, path, error)) {
        free(recording);
        return NULL;
    }
    write_header(&recording->stream.output, spec);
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

static struct iovec encode_row(unsigned char *room, const struct row *row)
{
    size_t used = 0;
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        const unsigned char *value = (const unsigned char *)row + column->offset;
        bool reversed = column->form[1] != 'A' && BYTE_ORDER == LITTLE_ENDIAN;
        for (size_t i = 0; i < column->bytes; i++)
            room[used++] = value[reversed ? column->bytes - 1 - i : i];
    }
    return (struct iovec){room, used};
}

static struct row make_row(uint64_t index, const struct telemetry_record *record)
{
    struct row row = {.frame = record->frame,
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

static bool write_row(struct recording *recording, const struct row *row, const float *values,
                      const struct telemetry_pixels *pixels, bool has_plane, struct error *error)
{
    size_t slopes = recording->size.slopes, actuators = recording->size.actuators;
    uint32_t *room = (uint32_t *)recording->room;
    unsigned char row_room[sizeof *row];
    swap_32(room, (const uint32_t *)values, slopes + actuators);
    struct iovec data[PARTS] = {[SLOPES] = {room, slopes * sizeof *room},
                                [COMMANDS] = {room + slopes, actuators * sizeof *room},
                                [FRAMES] = encode_row(row_room, row)};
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
    struct row row = make_row(index, record);
    row.probe = telemetry_probe(record, recording->size.slopes, recording->size.actuators)->size;
    uint64_t unread = totals->frames ? index - recording->last.record - 1 : 0;
    uint64_t leap = totals->frames ? row.frame - recording->last.frame - 1 : 0;
    row.missed = GREATER(unread, leap < LONGEST_GAP ? leap : 0);
    row.plane = pixels ? (int64_t)recording->planes : -1;
    bool has_plane = pixels || recording->pixels == RECORDING_ALL_PIXELS;
    if (!write_row(recording, &row, record->values, pixels, has_plane, error))
        return false;
    recording->last = row;
    recording->planes += has_plane;
    totals->frames++;
    totals->missed += row.missed;
    totals->unread += unread;
    totals->pixels_lost += has_plane && !pixels;
    return true;
}

struct recording_totals recording_totals(const struct recording *recording)
{
    return recording->totals;
}

/* The axes are in FITS order, which is the reverse of numpy's. */
static void describe_data(struct fits_cards *cards, const char *kind, int bitpix, int rank,
                          const uint64_t *axes)
{
    static const char *const names[] = {"NAXIS1", "NAXIS2", "NAXIS3"};
    fits_card_text(cards, "XTENSION", kind);
    fits_card_number(cards, "BITPIX", bitpix);
    fits_card_number(cards, "NAXIS", rank);
    for (int axis = 0; axis < rank; axis++)
        fits_card_number(cards, names[axis], axes[axis]);
    fits_card_number(cards, "PCOUNT", 0);
    fits_card_number(cards, "GCOUNT", 1);
}

static void describe_pixels(struct fits_cards *cards, const struct recording *recording)
{
    enum pixel_format format = recording->format;
    describe_data(cards, "IMAGE", format == PIXEL_F32 ? FLOAT_IMG : 8 * (int)pixel_bytes(format), 3,
                  (uint64_t[]){recording->size.width, recording->size.height, recording->planes});
    if (format == PIXEL_U16) {
        fits_card_number(cards, "BSCALE", 1);
        fits_card_number(cards, "BZERO", 0x8000);
    }
}

static void describe_column(struct fits_cards *cards, const char *key, size_t i, const char *text)
{
    char name[32];
    snprintf(name, sizeof name, "%s%zu", key, i + 1);
    if (text)
        fits_card_text(cards, name, text);
}

static void describe_table(struct fits_cards *cards, uint64_t rows)
{
    uint64_t row_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        row_bytes += columns[i].bytes;
    describe_data(cards, "BINTABLE", BYTE_IMG, 2, (uint64_t[]){row_bytes, rows});
    fits_card_number(cards, "TFIELDS", COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        describe_column(cards, "TTYPE", i, columns[i].name);
        describe_column(cards, "TFORM", i, columns[i].form);
        describe_column(cards, "TUNIT", i, columns[i].unit);
    }
}

bool recording_finish(struct recording *recording, struct error *error)
{
    static const char *const names[PARTS] = {"PIXELS", "SLOPES", "COMMANDS", "FRAMES"};
    struct fits_cards headers[PARTS] = {0};
    struct ring_geometry size = recording->size;
    uint64_t rows = recording->totals.frames;
    describe_pixels(&headers[PIXELS], recording);
    describe_data(&headers[SLOPES], "IMAGE", FLOAT_IMG, 2, (uint64_t[]){size.slopes, rows});
    describe_data(&headers[COMMANDS], "IMAGE", FLOAT_IMG, 2, (uint64_t[]){size.actuators, rows});
    describe_table(&headers[FRAMES], rows);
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
