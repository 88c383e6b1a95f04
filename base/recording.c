#include "base/recording.h"

#include "base/common.h"
#include "base/fits.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 1

/* cfitsio reads a header again at each change of HDU, so records are written in batches. */
#define BATCH_BYTES ((size_t)4 << 20)

enum hdu { SLOPES = 2, COMMANDS, FRAMES };

struct recording {
    struct fits_output output;
    size_t frames, slopes, actuators;
    size_t written, waiting; /* records in the file, and in the batch */
    size_t record_bytes, batch_records;
    unsigned char *batch;
};

#define FIELD(name) offsetof(struct telemetry_record, name)

static const struct column {
    char *name, *form, *unit;
    int type;
    size_t offset;
} columns[] = {
    {"FRAME", "1K", "", TLONGLONG, FIELD(frame)},
    {"TIME", "1D", "s", TDOUBLE, FIELD(time_s)},
    {"LATENCY", "1E", "us", TFLOAT, FIELD(latency_us)},
    {"STATE", "8A", "", TSTRING, FIELD(state)},
    {"GENERATION", "1K", "", TLONGLONG, FIELD(generation)},
    {"SENT", "1J", "", TUINT, FIELD(sent)},
    {"CLIPPED", "1J", "", TUINT, FIELD(clipped)},
};

static void write_header(struct fits_output *output, const struct recording_spec *spec)
{
    fits_write_key_lng(output->file, "FORMAT", FORMAT_VERSION, "version of the recording's format",
                       &output->status);
    fits_output_text(output, "CALIB", spec->calibration, "calibration set");
    fits_output_text(output, "CONFIG", spec->configuration, "");
}

static void create_image(struct fits_output *output, const char *name, size_t width, size_t frames)
{
    LONGLONG axes[] = {width, frames};
    fits_create_imgll(output->file, FLOAT_IMG, 2, axes, &output->status);
    fits_write_key_str(output->file, "EXTNAME", name, "", &output->status);
}

static void create_table(struct fits_output *output)
{
    char *names[COUNT_OF(columns)], *forms[COUNT_OF(columns)], *units[COUNT_OF(columns)];
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        names[i] = columns[i].name;
        forms[i] = columns[i].form;
        units[i] = columns[i].unit;
    }
    fits_create_tbl(output->file, BINARY_TBL, 0, COUNT_OF(columns), names, forms, units, "FRAMES",
                    &output->status);
}

static void release(struct recording *recording)
{
    free(recording->batch);
    free(recording);
}

static struct recording *allocate(const struct recording_spec *spec)
{
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return NULL;
    recording->frames = spec->frames;
    recording->slopes = spec->slopes;
    recording->actuators = spec->actuators;
    recording->record_bytes = ROUND_UP(telemetry_record_bytes(spec->slopes, spec->actuators),
                                       _Alignof(struct telemetry_record));
    recording->batch_records = DIVIDE_UP(BATCH_BYTES, recording->record_bytes);
    recording->batch = calloc(recording->batch_records, recording->record_bytes);
    if (recording->batch)
        return recording;
    release(recording);
    return NULL;
}

struct recording *recording_create(const char *path, const struct recording_spec *spec,
                                   struct error *error)
{
    struct recording *recording = allocate(spec);
    if (!recording) {
        (void)error_no_memory(error);
        return NULL;
    }
    struct fits_output *output = &recording->output;
    if (!fits_output_open(output, path, error)) {
        release(recording);
        return NULL;
    }
    write_header(output, spec);
    create_image(output, "SLOPES", spec->slopes, spec->frames);
    create_image(output, "COMMANDS", spec->actuators, spec->frames);
    create_table(output);
    if (fits_output_check(output, error))
        return recording;
    recording_discard(recording);
    return NULL;
}

static struct telemetry_record *batch_record(const struct recording *recording, size_t index)
{
    return (struct telemetry_record *)(recording->batch + index * recording->record_bytes);
}

static void write_image_rows(struct recording *recording, enum hdu hdu, size_t first, size_t width)
{
    struct fits_output *output = &recording->output;
    fits_movabs_hdu(output->file, hdu, NULL, &output->status);
    for (size_t i = 0; i < recording->waiting && width > 0; i++)
        fits_write_img(output->file, TFLOAT, (recording->written + i) * width + 1, width,
                       batch_record(recording, i)->values + first, &output->status);
}

static void write_table_row(struct fits_output *output, size_t row, struct telemetry_record *record)
{
    const char *state = state_name(record->state);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        void *value = (char *)record + columns[i].offset;
        fits_write_col(output->file, columns[i].type, i + 1, row + 1, 1, 1,
                       columns[i].type == TSTRING ? &state : value, &output->status);
    }
}

static void write_batch(struct recording *recording)
{
    struct fits_output *output = &recording->output;
    write_image_rows(recording, SLOPES, 0, recording->slopes);
    write_image_rows(recording, COMMANDS, recording->slopes, recording->actuators);
    fits_movabs_hdu(output->file, FRAMES, NULL, &output->status);
    for (size_t i = 0; i < recording->waiting; i++)
        write_table_row(output, recording->written + i, batch_record(recording, i));
    recording->written += recording->waiting;
    recording->waiting = 0;
}

bool recording_add(struct recording *recording, const struct telemetry_record *record,
                   struct error *error)
{
    if (recording->written + recording->waiting == recording->frames)
        return error_runtime(error, "%s: already has the %zu frames that it was made for",
                             recording->output.draft.path, recording->frames);
    memcpy(batch_record(recording, recording->waiting++), record,
           telemetry_record_bytes(recording->slopes, recording->actuators));
    if (recording->waiting == recording->batch_records)
        write_batch(recording);
    return fits_output_check(&recording->output, error);
}

static void shorten_image(struct recording *recording, enum hdu hdu, size_t width)
{
    struct fits_output *output = &recording->output;
    LONGLONG axes[] = {width, recording->written};
    fits_movabs_hdu(output->file, hdu, NULL, &output->status);
    fits_resize_imgll(output->file, FLOAT_IMG, 2, axes, &output->status);
}

bool recording_finish(struct recording *recording, struct error *error)
{
    write_batch(recording);
    if (recording->written < recording->frames) {
        shorten_image(recording, COMMANDS, recording->actuators);
        shorten_image(recording, SLOPES, recording->slopes);
    }
    bool done = fits_output_commit(&recording->output, error);
    release(recording);
    return done;
}

void recording_discard(struct recording *recording)
{
    if (!recording)
        return;
    fits_output_discard(&recording->output);
    release(recording);
}
