#include "base/files/recording_tables.h"

#include "base/core/common.h"

#include <endian.h>
#include <math.h>
#include <string.h>

struct column {
    const char *name, *form, *unit;
    size_t offset, bytes;
};

struct recording_table {
    const struct column *columns;
    size_t count;
};

#define FIELD(row, name) offsetof(struct row, name), sizeof((struct row){0}.name)

static const struct column frame_columns[] = {
    {"FRAME", "1K", NULL, FIELD(frame_row, frame)},
    {"TIME", "1D", "s", FIELD(frame_row, time_s)},
    {"LATENCY", "1E", "us", FIELD(frame_row, latency_us)},
    {"STATE", "8A", NULL, FIELD(frame_row, state)},
    {"GENERATION", "1K", NULL, FIELD(frame_row, generation)},
    {"SENT", "1J", NULL, FIELD(frame_row, sent)},
    {"CLIPPED", "1J", NULL, FIELD(frame_row, clipped)},
    {"LIGHT", "1E", "count", FIELD(frame_row, light)},
    {"SATURATED", "1J", NULL, FIELD(frame_row, saturated)},
    {"RECORD", "1K", NULL, FIELD(frame_row, record)},
    {"MISSED", "1K", NULL, FIELD(frame_row, missed)},
    {"PLANE", "1K", NULL, FIELD(frame_row, plane)},
    {"PROBE", "1E", NULL, FIELD(frame_row, probe)},
    {"SLOPE_RMS", "1E", NULL, FIELD(frame_row, slope_rms)},
};

static const struct column event_columns[] = {
    {"TIME", "1D", "s", FIELD(event_row, time_s)},
    {"NUMBER", "1K", NULL, FIELD(event_row, number)},
    {"LEVEL", "8A", NULL, FIELD(event_row, level)},
    {"KIND", "16A", NULL, FIELD(event_row, kind)},
    {"BY", "128A", NULL, FIELD(event_row, by)},
    {"TEXT", "1024A", NULL, FIELD(event_row, text)},
};

static const struct column sky_columns[] = {
    {"TIME", "1D", "s", FIELD(sky_row, time_s)},
    {"R0", "1E", "m", FIELD(sky_row, r0_m)},
    {"SEEING", "1E", "arcsec", FIELD(sky_row, seeing_arcsec)},
    {"STREHL", "1E", NULL, FIELD(sky_row, strehl)},
    {"RESIDUAL", "1E", "nm", FIELD(sky_row, residual_nm)},
    {"OPTICAL_GAIN", "1E", NULL, FIELD(sky_row, optical_gain)},
    {"WIND_X", "1E", "m/s", FIELD(sky_row, wind_x)},
    {"WIND_Y", "1E", "m/s", FIELD(sky_row, wind_y)},
};

const struct recording_table recording_frames = {frame_columns, COUNT_OF(frame_columns)},
                             recording_events = {event_columns, COUNT_OF(event_columns)},
                             recording_sky = {sky_columns, COUNT_OF(sky_columns)};

static void encode_member(char *field, size_t size, const json_t *event, const char *name)
{
    char plain[sizeof((struct event_row){0}.text)], encoded[3 * sizeof plain];
    snprintf(plain, sizeof plain, "%s", json_member_text(event, name));
    fits_encode_text(encoded, plain);
    memcpy(field, encoded, strnlen(encoded, size));
}

struct event_row recording_event_row(const json_t *event)
{
    struct event_row row = {.time_s = json_member_number(event, "time"),
                            .number = (uint64_t)json_member_number(event, "number")};
    encode_member(row.level, sizeof row.level, event, "level");
    encode_member(row.kind, sizeof row.kind, event, "kind");
    encode_member(row.by, sizeof row.by, event, "by");
    encode_member(row.text, sizeof row.text, event, "text");
    return row;
}

static float figure(const json_t *value, bool *known)
{
    *known |= json_is_number(value);
    return json_is_number(value) ? (float)json_number_value(value) : NAN;
}

bool recording_sky_row(struct sky_row *row, const json_t *sky)
{
    bool known = false;
    row->time_s = json_member_number(sky, "time");
    row->r0_m = figure(json_object_get(sky, "r0_m"), &known);
    row->seeing_arcsec = figure(json_object_get(sky, "seeing_arcsec"), &known);
    row->strehl = figure(json_object_get(sky, "strehl"), &known);
    row->residual_nm = figure(json_object_get(sky, "residual_nm"), &known);
    row->optical_gain = figure(json_object_get(sky, "optical_gain"), &known);
    row->wind_x = figure(json_array_get(json_object_get(sky, "wind_m_s"), 0), &known);
    row->wind_y = figure(json_array_get(json_object_get(sky, "wind_m_s"), 1), &known);
    return known;
}

struct iovec recording_encode_row(const struct recording_table *table, unsigned char *room,
                                  const void *row)
{
    size_t used = 0;
    for (const struct column *column = table->columns; column < table->columns + table->count;
         column++) {
        const unsigned char *value = (const unsigned char *)row + column->offset;
        bool reversed = !strchr(column->form, 'A') && BYTE_ORDER == LITTLE_ENDIAN;
        for (size_t i = 0; i < column->bytes; i++)
            room[used++] = value[reversed ? column->bytes - 1 - i : i];
    }
    return (struct iovec){room, used};
}

static void describe_column(struct fits_cards *cards, const char *key, size_t i, const char *text)
{
    char name[32];
    snprintf(name, sizeof name, "%s%zu", key, i + 1);
    if (text)
        fits_card_text(cards, name, text);
}

void recording_describe_table(const struct recording_table *table, struct fits_cards *cards,
                              uint64_t rows)
{
    uint64_t row_bytes = 0;
    for (size_t i = 0; i < table->count; i++)
        row_bytes += table->columns[i].bytes;
    fits_cards_describe(cards, "BINTABLE", BYTE_IMG, 2, (uint64_t[]){row_bytes, rows});
    fits_card_number(cards, "TFIELDS", (long long)table->count);
    for (size_t i = 0; i < table->count; i++) {
        describe_column(cards, "TTYPE", i, table->columns[i].name);
        describe_column(cards, "TFORM", i, table->columns[i].form);
        describe_column(cards, "TUNIT", i, table->columns[i].unit);
    }
}
